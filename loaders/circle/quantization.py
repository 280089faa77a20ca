"""A tensor's quantization record, as luci and TFLite read it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from luci_interp.core import (
    AffineQuantization,
    Array,
    CheckError,
    DataType,
    Shape,
    UnsupportedError,
    check,
)
from luci_interp.kernels.common.block_quantization import BlockQuantization
from luci_interp.loaders.circle.schema import ints
from luci_interp.loaders.circle.storage import BLOCKWISE_TAGS, BlockDetails

# The two schemas number these differently, and the bindings know only circle's.
_DETAILS = {
    "circle": {1: "custom", 2: "MX"},
    "tflite": {1: "custom", 3: "multi-axis"},
}


def refuse_details(stored: Any, format: str) -> None:
    """Only affine quantization is supported. `stored` is a `QuantizationParametersT` or None."""
    if stored is not None and stored.detailsType not in (0, BLOCKWISE_TAGS[format]):
        kind = _DETAILS[format].get(stored.detailsType, f"kind {stored.detailsType} of")
        reason = ": the format gives no layout for its data" if kind in ("MX", "custom") else ""
        raise UnsupportedError(f"{kind} quantization is not supported{reason}")


def has_scales(stored: Any, element_type: DataType) -> bool:
    """Runtimes skip what calibration leaves: records on floats, and ranges with no scale."""
    if stored is None or stored.scale is None or not element_type.is_integer:
        return False
    # Old converters mark shapes and indices with a scale of zero.
    return bool(stored.scale.any() if element_type.bits > 16 else stored.scale.size)


def read_leniently(stored: Any) -> AffineQuantization | None:
    """For a tensor that is no operand, whose record can do no harm."""
    with suppress(CheckError):
        return AffineQuantization(stored.scale, ints(stored.zeroPoint), stored.quantizedDimension)
    return None


def read_quantization(
    stored: Any,
    element_type: DataType,
    shape: Shape,
    is_constant: bool,
    format: str,
    warn: Callable[[str], None],
) -> AffineQuantization | None:
    scales, zero_points = stored.scale, ints(stored.zeroPoint)
    if not zero_points and format == "circle":
        warn("has a scale but no zero point, so luci takes it for plain integers, and so do we")
        return None
    axis = _channel_axis(stored, shape, warn) if scales.size > 1 else None
    quantization = AffineQuantization(scales, zero_points, axis)
    for scale in scales[~(np.isfinite(scales) & (scales > 0))][:1]:
        # A channel of weights that are all zero has no range to take a scale from.
        is_dead = is_constant and np.all(np.isfinite(scales) & (scales >= 0))
        check(is_dead, f"its scale must be positive and finite, not {scale:g}")
        warn("has a scale of zero, which makes zeros of the values that it covers")
    low, high = element_type.integer_range
    for zero_point in (min(zero_points), max(zero_points)):
        check(-(2**31) <= zero_point < 2**31, f"its zero point {zero_point} is out of range")
    if min(zero_points) < low or max(zero_points) > high:
        warn(f"has a zero point outside the range of {element_type}")
    return quantization


def read_blocks(
    details: BlockDetails, shape: Shape, constant_at: Callable[[int], Array]
) -> BlockQuantization:
    scales = constant_at(details.scales)
    is_real = DataType.from_numpy(scales.dtype).is_float
    check(is_real and np.isfinite(scales).all(), "its scales must be finite floats")
    zero_points = None if details.zero_points < 0 else constant_at(details.zero_points)
    if zero_points is not None and not DataType.from_numpy(zero_points.dtype).is_integer:
        if zero_points.any():
            raise UnsupportedError("blockwise zero points that are not integers are not supported")
        zero_points = None
    block = details.block_shape or (*[1] * (len(shape) - 1), details.block_size)
    return BlockQuantization(shape, block, scales, zero_points, not details.block_shape)


def _channel_axis(stored: Any, shape: Shape, warn: Callable[[str], None]) -> int:
    axis: int = stored.quantizedDimension
    if len(shape) == 1 and axis > 0:
        # Early converters gave a depthwise bias the axis of its filter.
        warn(f"has rank 1 but is quantized along axis {axis}; we take axis 0, LiteRT refuses it")
        axis = 0
    check(0 <= axis < len(shape), f"it has rank {len(shape)} but is quantized along axis {axis}")
    check(
        shape[axis] == stored.scale.size,
        f"it has {stored.scale.size} scales for the {shape[axis]} channels of axis {axis}",
    )
    return axis
