"""Whether a rounded tensor's range suits the values that come to it."""

from __future__ import annotations

import ml_dtypes
import numpy as np

from luci_interp.core import Array, Graph, Node, TensorType
from luci_interp.golden.values import as_float64, real_values, stored_values

# Shares of the tensor's norm.
_MOST_LOST_TO_ROUNDING = 0.5
_MOST_LOST_TO_CLIPPING = 0.9
_BIAS_SCALE_SLACK = 0.02


class RangeUse:
    def __init__(self, grid: TensorType) -> None:
        self.grid = grid
        self._count = self._clipped = self._overflows = 0
        # Sums of squares: of the values, and of what clipping and rounding take from them.
        self.energy = self.lost_to_clipping = self.lost_to_rounding = 0.0
        self.least, self.most = np.inf, -np.inf
        # For each channel: whether it has a value, and whether it still has one once rounded.
        self._alive: Array = np.zeros((), bool)
        self._kept: Array = np.zeros((), bool)

    def add(self, values: Array, channel_axis: int) -> None:
        values = as_float64(values)
        values = np.where(np.isfinite(values), values, 0)
        low, high, step = self.bounds(values.ndim)
        inside = np.clip(values, low, high)
        stored = as_float64(real_values(stored_values(inside, self.grid), self.grid))
        outside = int((np.abs(values - inside) > step).sum())
        self._count += values.size
        self._clipped += outside
        self._overflows += 0 if self.grid.is_quantized else outside
        self.energy += float(np.square(values).sum())
        self.lost_to_clipping += float(np.square(values - inside).sum())
        self.lost_to_rounding += float(np.square(inside - stored).sum())
        self.least, self.most = min(self.least, values.min()), max(self.most, values.max())
        if values.ndim > 1 and values.size >= 4 * values.shape[channel_axis]:
            others = tuple(
                axis for axis in range(values.ndim) if axis != channel_axis % values.ndim
            )
            self._alive = self._alive | inside.any(others)
            self._kept = self._kept | stored.any(others)

    def bounds(self, rank: int) -> tuple[Array | float, Array | float, Array | float]:
        """The least and greatest value that can be stored, and the step."""
        if self.grid.quantization is None:
            most = float(ml_dtypes.finfo(self.grid.element_type.numpy).max)
            return -most, most, 0
        scale, zero_point = self.grid.quantization.broadcast(rank)
        low, high = self.grid.element_type.integer_range
        return scale * (low - zero_point), scale * (high - zero_point), scale

    @property
    def clipped_share(self) -> float:
        return self._clipped / self._count

    @property
    def collapsed_channels(self) -> int:
        return int(np.sum(self._alive & ~self._kept))

    def fault(self) -> str | None:
        """What no difference between calibration data and these inputs would explain."""
        if self._overflows:
            return f"overflows {self.grid.element_type} in {self._overflows:,} values"
        span = f"its values, {self.least:.3g} to {self.most:.3g},"
        storage = self.grid.quantization or self.grid.element_type
        if self.lost_to_rounding > _MOST_LOST_TO_ROUNDING**2 * self.energy:
            return f"collapses towards zero: {span} are too small for its {storage}"
        if self.lost_to_clipping > _MOST_LOST_TO_CLIPPING**2 * self.energy:
            return f"is clipped: {span} lie far outside the range of its {storage}"
        return None


def bias_scale_ratio(graph: Graph, node: Node) -> float | None:
    """How far a bias's scale is from the input's times the weights', which kernels assume."""
    types = [None if tensor is None else graph.tensors[tensor].type for tensor in node.operands[:3]]
    scales = [np.array(each.quantization.scale) for each in types if each and each.quantization]
    if len(scales) < 3 or len({each.size for each in scales} - {1}) > 1:
        return None
    x, weights, bias = scales
    with np.errstate(all="ignore"):
        # Quantizers tamper with the scales of channels that are all but dead.
        ratio = float(np.median(bias / (x * weights)))
    return ratio if abs(ratio - 1) > _BIAS_SCALE_SLACK and ratio > 0 else None
