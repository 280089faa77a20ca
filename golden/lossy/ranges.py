"""Whether a rounded tensor's range suits the values that come to it."""

import math

import numpy as np

from luci_interp.core import Array, TensorType
from luci_interp.core.data_type import FLOAT8S
from luci_interp.golden.numerics.values import as_float64, real_values

# Shares of the tensor's norm. On generated inputs, right public models lose up to 0.25 by clipping.
_MOST_LOST_TO_ROUNDING = 0.25
_MOST_LOST_TO_CLIPPING, _MOST_LOST_BY_CHANCE = 0.5, 0.9
_MOST_LOST_IF_LOPSIDED = 0.05
# Fewer values than this, as with logits, say little about a range.
_FEW = 256
# Values this large stand for infinity.
_MASKING = 1e8


class RangeUse:
    def __init__(self, grid: TensorType) -> None:
        self.grid = grid
        self._saturates = grid.is_quantized or grid.element_type in FLOAT8S
        self._count = self._clipped = self._overflows = 0
        # Sums of squares: of the values, and of what clipping and rounding take from them.
        self.energy = self.lost_to_clipping = self.lost_to_rounding = 0.0
        self.least, self.most = np.inf, -np.inf
        # For each channel: whether it has a value, and whether it still has one once rounded.
        # By their number, since the axis that we take for channels may follow a sample's length.
        self._channels: dict[int, Array] = {}

    def add(self, values: Array, channel_axis: int) -> None:
        values = as_float64(values)
        values = np.where(np.abs(values) < _MASKING, values, 0)
        low, high, step = self.bounds(values.ndim)
        inside = np.clip(values, low, high)
        stored = as_float64(real_values(self.grid.nearest(inside), self.grid))
        outside = int((np.abs(values - inside) > step).sum())
        self._count += values.size
        self._clipped += outside
        # A negative overflow is most often a mask, which the next softmax turns to zero.
        self._overflows += 0 if self._saturates else int((values > high).sum())
        self.energy += float(np.square(values).sum())
        self.lost_to_clipping += float(np.square(values - inside).sum())
        self.lost_to_rounding += float(np.square(inside - stored).sum())
        self.least, self.most = min(self.least, values.min()), max(self.most, values.max())
        if values.ndim > 1 and values.size >= 4 * values.shape[channel_axis]:
            others = tuple(
                axis for axis in range(values.ndim) if axis != channel_axis % values.ndim
            )
            seen = np.array([inside.any(others), stored.any(others)])
            count = values.shape[channel_axis]
            self._channels[count] = seen | self._channels.get(count, False)

    def bounds(self, rank: int) -> tuple[Array | float, Array | float, Array | float]:
        """The least and greatest value that can be stored, and the step."""
        if self.grid.quantization is None:
            return *self.grid.element_type.finite_range, 0
        scale, zero_point = self.grid.quantization.broadcast(rank)
        low, high = self.grid.element_type.finite_range
        return scale * (low - zero_point), scale * (high - zero_point), scale

    @property
    def clipped_share(self) -> float:
        return self._clipped / self._count

    @property
    def collapsed_channels(self) -> int:
        if len(self._channels) != 1:
            return 0
        ((alive, kept),) = self._channels.values()
        return int(np.sum(alive & ~kept))

    @property
    def clipping_loss(self) -> float:
        is_measured = self.energy and self._saturates
        return math.sqrt(self.lost_to_clipping / self.energy) if is_measured else 0.0

    @property
    def has_collapsed(self) -> bool:
        return self.lost_to_rounding > _MOST_LOST_TO_ROUNDING**2 * self.energy

    @property
    def is_doubtful(self) -> bool:
        """Clipped too much to pass, though generated inputs may be to blame."""
        most = _MOST_LOST_TO_CLIPPING / 2 if self._is_lopsided() else _MOST_LOST_TO_CLIPPING
        return self.clipping_loss > most

    @property
    def usage(self) -> float:
        """How far the values reach towards the nearer end of the range, as a share of the way."""
        low, high = (float(np.max(end)) for end in self.bounds(1)[:2])
        return float(max(self.most / high if high > 0 else 0, self.least / low if low < 0 else 0))

    @property
    def is_telling(self) -> bool:
        return self._count >= _FEW

    def fault(self, usual_loss: float, is_real_data: bool) -> str | None:
        """What no difference between the calibration data and these inputs would explain.

        `usual_loss` is the most that the model's other tensors lose to clipping.
        """
        if self._overflows:
            return f"overflows {self.grid.element_type} in {self._overflows:,} values"
        span = f"its values, {self.least:.3g} to {self.most:.3g},"
        storage = self.grid.quantization or self.grid.element_type
        if self.has_collapsed:
            return f"collapses towards zero: {span} are too small for its {storage}"
        loss = self.clipping_loss
        stands_out = self.is_telling and loss > 2 * usual_loss
        if loss > (_MOST_LOST_TO_CLIPPING if stands_out or is_real_data else _MOST_LOST_BY_CHANCE):
            return f"is clipped: {span} lie far outside the range of its {storage}"
        if stands_out and loss > _MOST_LOST_IF_LOPSIDED and self._is_lopsided():
            return f"is clipped on one side: {span} would fit its {storage} with another zero point"
        return None

    def _is_lopsided(self) -> bool:
        if self.grid.quantization is None or self.grid.quantization.is_per_channel:
            return False
        low, high = (float(end) for end in self.bounds(0)[:2])
        unused = max(self.least - low, high - self.most)
        is_signed = low < 0 < high
        return (
            is_signed and unused > (high - low) / 6 and self.most - self.least < 1.15 * (high - low)
        )
