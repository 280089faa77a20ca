"""Between floats and codes in ONNX, where scales and zero points are operands."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, Trait, check
from luci_interp.core.data_type import FLOAT8S, FLOATS
from luci_interp.core.domains import Within
from luci_interp.kernels.common.operands import check_same_type, check_shape, resolve_axis, widen
from luci_interp.kernels.elementwise.cast import CastParams, convert

_CODES = frozenset(
    kind
    for kind in DataType
    if (kind.is_integer and kind.bits <= 16) or (kind.is_float and kind.bits < 8) or kind in FLOAT8S
) | {DataType.INT32}
_SCALES = FLOATS | {DataType.INT32, DataType.FLOAT8E8M0}


def round_to_codes(quotient: Array, zero_point: Array | int, to: DataType) -> Array:
    """Round halves to even, add the zero point and saturate. NaN becomes the least code."""
    least, most = to.integer_range
    codes = np.asarray(np.rint(quotient, dtype=np.float64 if to.bits > 16 else None))
    codes += zero_point
    np.fmin(np.fmax(codes, least, out=codes), most, out=codes)
    return (codes if to.bits >= 8 else codes.astype(np.int8)).astype(to.numpy)


@dataclass(frozen=True)
class QuantizeLinearParams:
    axis: int = 1
    # 0 means one scale for the tensor, or one for each position along the axis.
    block_size: int = 0
    # None leaves it to the zero point when quantizing, and to the scale when dequantizing.
    output_type: DataType | None = None
    # The type that x / scale is computed in. None means the scale's.
    precision: DataType | None = None
    saturate: bool = True


class _Linear(Kernel[QuantizeLinearParams]):
    takes = Arity(2, optional=1)
    domains = {1: Within(0.01, 0.1)}

    def check_operands(self) -> None:
        x, scale, zero_point = self.inputs
        block = self.params.block_size
        self.check_type(x)
        self.check_type(scale, _SCALES, "a scale")
        check(block >= 0, f"block size {block} is negative")
        self._axis = None
        if scale.size != 1 or (scale.rank > 1 and block):
            self._axis = axis = resolve_axis(self.params.axis, x.rank)
            size = x.shape[axis]
            blocks = (*x.shape[:axis], -(-size // max(block, 1)), *x.shape[axis + 1 :])
            check_shape(scale, blocks if block else (size,), "the scale")
        if not zero_point.is_omitted and (scale.size, zero_point.size) != (1, 1):
            check_shape(zero_point, scale.shape, "the zero point")

    def spread(self, operand: Tensor, dtype: np.dtype[Any]) -> Array:
        """A scale or zero point in a form that broadcasts over the input."""
        x, axis, block = self.inputs[0], self._axis, self.params.block_size
        if operand.is_omitted:
            return np.zeros((), dtype)
        values = operand.data.astype(dtype, copy=False)
        if axis is None:
            return values.reshape(())
        if block:
            return values.take(np.arange(x.shape[axis]) // block, axis)
        return values.reshape(-1, *[1] * (x.rank - axis - 1))


class QuantizeLinear(_Linear):
    """saturate(x / scale + zero_point), for the whole tensor, along an axis or by blocks."""

    types = FLOATS | {DataType.INT32}
    traits = Trait.ENCODES | Trait.GIVES_CODES

    def configure(self) -> None:
        self.check_operands()
        x, _, zero_point = self.inputs
        implied = DataType.UINT8 if zero_point.is_omitted else zero_point.element_type
        self.output.resize(x.shape, self.params.output_type or implied)
        self.check_type(self.output, _CODES, "a result")
        check_same_type(zero_point, self.output)
        precision = self.params.precision
        check(precision is None or precision in FLOATS, f"cannot divide in {precision}")

    def execute(self) -> None:
        x, scale, zero_point = self.inputs
        precision, to = self.params.precision or scale.element_type, self.output.element_type
        if scale.is_widened:
            precision = DataType.FLOAT64
        elif precision not in FLOATS:
            precision = DataType.FLOAT32 if x.element_type.is_float else DataType.FLOAT64
        dtype = precision.numpy
        quotient = widen(np.asarray(x.data.astype(dtype, copy=False) / self.spread(scale, dtype)))
        offset = self.spread(zero_point, quotient.dtype)
        if to.is_integer:
            self.output.write(round_to_codes(quotient, offset, to))
        else:
            # Adding a zero point of 0 would turn -0 into 0.
            shifted = np.asarray(quotient + offset) if offset.any() else quotient
            self.output.write(convert(shifted, to, CastParams(saturate=self.params.saturate)))


class DequantizeLinear(_Linear):
    """(x - zero_point) * scale, for the whole tensor, along an axis or by blocks."""

    types = _CODES
    traits = Trait.DECODES | Trait.CODED

    def configure(self) -> None:
        self.check_operands()
        x, scale, zero_point = self.inputs
        check_same_type(x, zero_point)
        self.output.resize(x.shape, self.params.output_type or scale.element_type)
        self.check_type(self.output, FLOATS, "a result")

    def execute(self) -> None:
        x, scale, zero_point = self.inputs
        floats: Array = x.data.astype(np.float64 if self.output.dtype == np.float64 else np.float32)
        floats -= self.spread(zero_point, floats.dtype)
        floats *= self.spread(scale, floats.dtype)
        self.output.write_rounded(floats)


class DynamicQuantizeLinear(Kernel[None]):
    """uint8 codes over the input's own range and 0, with their scale and zero point."""

    gives = Arity(3)
    types = frozenset({DataType.FLOAT32, DataType.FLOAT64})
    traits = Trait.GIVES_CODES

    def configure(self) -> None:
        x, (codes, scale, zero_point) = self.inputs[0], self.outputs
        self.check_type(x)
        codes.resize(x.shape, DataType.UINT8)
        scale.resize((), like=x)
        zero_point.resize((), DataType.UINT8)

    def execute(self) -> None:
        for output, value in zip(self.outputs, quantize_dynamically(self.inputs[0].data)):
            output.write(value)


def quantize_dynamically(x: Array) -> tuple[Array, Array, Array]:
    low, high = x.min(initial=0), x.max(initial=0)
    scale = np.asarray((high - low) / 255 if high != low else 1, x.dtype)
    zero_point = round_to_codes(-low / scale, 0, DataType.UINT8)
    return round_to_codes(x / scale, zero_point, DataType.UINT8), scale, zero_point
