"""How much of a difference the rounding of a lossy model's own constants explains."""

import math
from collections.abc import Callable, Iterator, Sequence

import ml_dtypes
import numpy as np

from luci_interp.core import Array, DataType, TensorType
from luci_interp.golden.align.lanes import SAMPLES
from luci_interp.golden.numerics.values import difference, rms

# The draws move each constant by half a step, 1.7 times what rounding does on average.
_WHOLE_MULTIPLE, _SLICE_MULTIPLE, _ELEMENT_MULTIPLE = 1.75, 3.5, 5
# An error far below the step of the tensor that stores it is lost in that tensor's rounding.
_WHOLE_STEPS, _SLICE_STEPS = 0.1, 0.3
_LEAST_SLICE = 8


def honest_step(real: Array, scale: Array, kind: DataType) -> Array:
    """The scale, unless it is far coarser than the values need: that must not excuse itself."""
    if real.size < 16 or kind.bits > 16:
        return scale
    coarsest = np.abs(real).max() / 2 ** max(min(kind.bits, 8) - 3, 2)
    return np.asarray(np.minimum(scale, coarsest))


def top_of_range_from_zero(grid: TensorType | None) -> float | None:
    if grid is None or grid.quantization is None or grid.quantization.is_per_channel:
        return None
    low, high = grid.quantization.dequantize(np.array(grid.element_type.finite_range))
    return float(high) if low == 0 else None


def folded_activation(grid: TensorType | None) -> Callable[[Array], Array] | None:
    """The Relu or Relu6 that a range from zero may stand for."""
    top = top_of_range_from_zero(grid)
    if top is None:
        return None
    return lambda x: np.clip(x, 0, 6 if abs(top - 6) < 0.01 else None)


def clamped_forms(arrays: Sequence[Array], grid: TensorType | None) -> Iterator[list[Array]]:
    """The arrays after each activation that their range would make needless."""
    top = top_of_range_from_zero(grid)
    for most in () if top is None else (6, None) if top < 6.01 else (None,):
        yield [np.clip(array, 0, most) for array in arrays]


def step_of(grid: TensorType | None, values: Array) -> float:
    """The typical distance between the values that the tensor can store."""
    if grid is None:
        return 0.0
    if grid.quantization is not None and grid.element_type.is_integer:
        return min(grid.quantization.scale)
    return float(ml_dtypes.finfo(grid.element_type.numpy).eps) * rms(values)


def rounding_excess(
    arrays: Sequence[Array], error: Array, grid: TensorType | None
) -> tuple[float, float]:
    """The error as a multiple of what rounding explains, and that amount as a root mean square.

    Besides the whole tensor, each element must agree, and each slice: one channel, or one border.
    """
    if not np.isfinite(error).all():
        return math.inf, 0.0
    power: Array = np.zeros(error.shape[1:])
    for lane in range(SAMPLES, len(arrays)):
        shift = np.nan_to_num(difference(arrays[lane], arrays[lane % SAMPLES]), posinf=0)
        power += np.square(shift) / (len(arrays) - SAMPLES)
    noise, step = math.sqrt(power.mean()), step_of(grid, arrays[0])
    # Few elements give a poor estimate.
    allowed = _WHOLE_MULTIPLE * (1 + 2 / math.sqrt(power.size)) * noise + _WHOLE_STEPS * step
    # With no rounded constant behind it, a layer must be as exact as in any conversion.
    if noise == 0:
        return math.inf, 0.0
    excess, squares = rms(error) / allowed, np.square(error).mean(axis=0)
    most = _ELEMENT_MULTIPLE * math.sqrt(power.max()) + step_of(grid, np.abs(arrays[0]).max())
    excess = max(excess, float(np.abs(error).max()) / most)
    for axis, size in enumerate(power.shape):
        if size > 1 and power.size // size >= _LEAST_SLICE:
            others = tuple(other for other in range(power.ndim) if other != axis)
            local = np.maximum(np.sqrt(power.mean(others)), noise)
            ratios = np.sqrt(squares.mean(others)) / (_SLICE_MULTIPLE * local + _SLICE_STEPS * step)
            excess = max(excess, float(ratios.max()))
    return excess, allowed
