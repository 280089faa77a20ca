"""Between floats and codes, in circle and TFLite, whose tensors carry their own scales."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Array, DataType, Kernel, Tensor, Trait, check
from luci_interp.core.data_type import FLOAT8S, FLOATS, QUANTIZED
from luci_interp.core.errors import fail
from luci_interp.kernels.common.fixed_point import round_half_away, saturate
from luci_interp.kernels.common.operands import widen
from luci_interp.kernels.elementwise.elementwise import Computed, Unary, centered, rescale, scale32

_CODES = QUANTIZED | {DataType.INT2, DataType.INT4, DataType.UINT4, DataType.UINT16, DataType.INT32}


def _scales_and_zero_points(tensor: Tensor) -> tuple[Array, Array]:
    quantization = tensor.quantization
    if quantization is None:
        fail(f"{tensor.element_type} tensor '{tensor.name}' has no scale")
    axis, count = quantization.axis, len(quantization.scale)
    check(
        axis is None or (0 <= axis < tensor.rank and tensor.shape[axis] == count),
        f"{count} scales do not fit axis {axis} of {tensor.type}",
    )
    return quantization.broadcast(tensor.rank)


class Quantize(Kernel[None]):
    """Floats, or codes of another scale, as codes of the output's declared type and scale."""

    types = FLOATS | QUANTIZED | {DataType.INT32}
    traits = Trait.CONVERTS | Trait.ENCODES

    def configure(self) -> None:
        x, y = self.inputs[0], self.output
        self.check_type(x)
        y.resize(x.shape)
        self.check_type(y, _CODES, "a result")
        self._scale, self._zero_point = _scales_and_zero_points(y)
        check((self._scale > 0).all(), f"the result needs a positive scale, not {y.quantization}")

    def execute(self) -> None:
        x, y, arithmetic = self.inputs[0], self.output, self.context.arithmetic
        luci_has_kernel = y.element_type in QUANTIZED and self._scale.size == 1
        if x.element_type.is_float:
            in_float64 = luci_has_kernel and arithmetic.float64_quantize
            quotient = widen(x.data) / self._scale.astype(np.float64 if in_float64 else np.float32)
            steps = round_half_away(np.nan_to_num(quotient))
        else:
            luci_has_kernel &= x.element_type in QUANTIZED
            scale = scale32(x) if luci_has_kernel and arithmetic.float32_scale_ratios else x.scale
            steps = rescale(centered(x.data, x), scale / y.scale)
        y.write(saturate(steps + self._zero_point, y.element_type))


class Dequantize(Kernel[None]):
    """Codes, or narrow floats, as float32."""

    types = FLOATS | FLOAT8S | _CODES
    traits = Trait.CONVERTS | Trait.DECODES

    def configure(self) -> None:
        x = self.inputs[0]
        self.check_type(x)
        if x.element_type.is_integer:
            self._scale, self._zero_point = _scales_and_zero_points(x)
        self.output.resize(x.shape, DataType.FLOAT32)

    def execute(self) -> None:
        self.output.write(self.prepared("floats", self.inputs[0], self._to_floats))

    def _to_floats(self, x: Array) -> Array:
        floats = x.astype(self.output.dtype)
        if self.inputs[0].element_type.is_integer:
            floats -= self._zero_point.astype(floats.dtype)
            floats *= self._scale
        return floats


@dataclass(frozen=True)
class FakeQuantParams:
    low: float
    high: float
    bits: int = 8
    # The lowest code is left out.
    narrow_range: bool = False


class FakeQuant(Unary[FakeQuantParams]):
    """Round floats to the values that codes of this range could stand for, 0 among them."""

    def configure(self) -> None:
        low, high, bits = self.params.low, self.params.high, self.params.bits
        check(low < high, f"the range from {low} to {high} is empty")
        check(2 <= bits <= 16, f"codes take 2 to 16 bits, not {bits}")
        super().configure()

    def compute(self, x: Array) -> Computed:
        first, last = int(self.params.narrow_range), (1 << self.params.bits) - 1
        low, high = np.float32(self.params.low), np.float32(self.params.high)
        scale = (high - low) / (last - first)
        zero_point = round_half_away(np.clip(first - low / scale, first, last))
        least, most = (first - zero_point) * scale, (last - zero_point) * scale
        return round_half_away((np.clip(x, least, most) - least) * (1 / scale)) * scale + least
