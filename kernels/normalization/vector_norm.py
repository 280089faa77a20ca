"""Operators that divide each value by a norm of its neighbours along one axis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Array, DataType, Kernel, check
from luci_interp.core.data_type import FLOATS, QUANTIZED_8
from luci_interp.core.kernel import Bounds
from luci_interp.kernels.common import fixed_point
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.common.operands import resolve_axis, widen
from luci_interp.kernels.common.window import Window
from luci_interp.kernels.reduction.pooling import fold_windows

# A quantized unit vector has steps of 2**-7.
_UNIT_BITS = 7


@dataclass(frozen=True)
class LpNormalizationParams:
    p: int = 2
    axis: int = -1
    # A smaller norm counts as this.
    least_norm: float = 0


class LpNormalization(Kernel[LpNormalizationParams]):
    """Scale each vector along the axis to a norm of 1. A vector of zeros stays as it is."""

    types = FLOATS | QUANTIZED_8

    def configure(self) -> None:
        x, y, p = self.inputs[0], self.output, self.params.p
        self.check_type(x)
        check(p in (1, 2), f"the norm's order must be 1 or 2, not {p}")
        self.axis = resolve_axis(self.params.axis, x.rank)
        y.resize(x.shape, like=x)
        if not x.element_type.is_float:
            check(p == 2, f"quantized values have only the norm of order 2, not {p}")
            middle = 128 if x.element_type is DataType.UINT8 else 0
            check(
                (y.scale, y.zero_point) == (2**-_UNIT_BITS, middle),
                f"the output needs scale 1/128 and zero point {middle}, not {y.quantization}",
            )

    def execute(self) -> None:
        if not self.output.element_type.is_float:
            self.output.write(self._normalize_codes())
            return
        x, p = widen(self.inputs[0].data), self.params.p
        norms = (np.abs(x) ** p).sum(self.axis, keepdims=True) ** (1 / p)
        norms = np.maximum(norms, self.params.least_norm)
        self.output.write_rounded(np.divide(x, norms, out=np.zeros_like(x), where=norms != 0))

    def _normalize_codes(self) -> Array:
        x, y = self.inputs[0], self.output
        steps = x.data.astype(np.int64) - x.zero_point
        inverse = fixed_point.inverse_sqrt_multiplier((steps**2).sum(self.axis, keepdims=True))
        if x.element_type is DataType.UINT8:
            steps <<= _UNIT_BITS
        else:
            inverse = inverse._replace(exponent=inverse.exponent + _UNIT_BITS)
        codes = fixed_point.multiply(steps, inverse) + y.zero_point
        return fixed_point.saturate(codes, y.element_type)

    @classmethod
    def result_bounds(cls, params: LpNormalizationParams, operands: Sequence[Array]) -> Bounds:
        return -1, 1


@dataclass(frozen=True)
class LocalResponseNormalizationParams:
    # The channels in a window. An even one has its extra channel after the centre.
    size: int
    alpha: float = 1e-4
    beta: float = 0.75
    bias: float = 1
    layout: Layout = Layout.CHANNELS_LAST
    # Whether alpha weighs the window's mean square, as in ONNX, or its sum, as in circle.
    averages: bool = False


class LocalResponseNormalization(Kernel[LocalResponseNormalizationParams]):
    """x / (bias + alpha * sum(x²)) ** beta, summing over a window of channels."""

    types = FLOATS

    def configure(self) -> None:
        x, size, layout = self.inputs[0], self.params.size, self.params.layout
        self.check_type(x)
        check(x.rank >= 2, f"the input must have at least rank 2, not {x.rank}")
        check(size > 0, f"the window's size {size} is not positive")
        self.axis = layout.channel_axis % x.rank
        channels = x.shape[self.axis]
        before, after = (size - 1) // 2, size // 2
        if layout is Layout.CHANNELS_LAST and not self.context.arithmetic.closed_response_window:
            after -= 1
            self.context.warn(
                "leaves the last channel out of each window, as LiteRT's reference kernel does; "
                "--arithmetic luci includes it"
            )
        self.pads = min(before, channels), min(after, channels)
        self.output.resize(x.shape, like=x)

    def execute(self) -> None:
        x, params = widen(self.inputs[0].data), self.params
        alpha = params.alpha / params.size if params.averages else params.alpha
        self.output.write_rounded(x / (params.bias + alpha * self._sum_squares(x)) ** params.beta)

    def _sum_squares(self, x: Array) -> Array:
        taps = sum(self.pads) + 1
        if taps == 0:
            return np.zeros_like(x)
        slides = Window(pads=(self.pads,)).slide((x.shape[self.axis],), (taps,))
        return fold_windows(np.square(x), slides, self.axis, np.add, fill=0)
