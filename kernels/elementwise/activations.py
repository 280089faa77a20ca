"""Activations that curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from luci_interp.core import Arity, Array, DataType, Shape, Tensor, Trait, check
from luci_interp.core.data_type import QUANTIZED, QUANTIZED_8
from luci_interp.core.kernel import Params
from luci_interp.kernels.common import fixed_point
from luci_interp.kernels.common.lookup import int16_sigmoid, int16_tanh, nearest_power_of_two
from luci_interp.kernels.common.operands import check_shape, widen
from luci_interp.kernels.common.special import gelu, sigmoid, softplus, tanh_gelu
from luci_interp.kernels.elementwise.elementwise import (
    Binary,
    Computed,
    Elementwise,
    Unary,
    scale32,
)
from luci_interp.kernels.elementwise.rectifiers import AlphaParams


def _check_int16_fraction(y: Tensor) -> None:
    check(
        nearest_power_of_two(y.scale) == -15 and y.zero_point == 0,
        f"an int16 result needs scale 1/32768 and zero point 0, not {y.quantization}",
    )


class Sigmoid(Unary[None]):
    quantized_types = QUANTIZED
    traits = Trait.ACTIVATES | Trait.SQUASHES | Trait.APPROXIMATED
    turning_points = ()

    def compute(self, x: Array) -> Computed:
        return sigmoid(x)

    def sample(self, x: Array) -> Computed:
        return 1 / (1 + np.exp(-x.astype(np.float64)).astype(np.float32))

    def compute_steps(self, steps: Array) -> Computed:
        if self.output.element_type is not DataType.INT16:
            return super().compute_steps(steps)
        _check_int16_fraction(self.output)
        return int16_sigmoid(steps, self.inputs[0].scale)


class Tanh(Unary[None]):
    quantized_types = QUANTIZED
    traits = Trait.ACTIVATES | Trait.SQUASHES | Trait.APPROXIMATED
    turning_points = ()

    def compute(self, x: Array) -> Computed:
        return np.tanh(x)

    def compute_steps(self, steps: Array) -> Computed:
        if self.output.element_type is not DataType.INT16:
            return super().compute_steps(steps)
        _check_int16_fraction(self.output)
        return int16_tanh(steps, self.inputs[0].scale)


class HardSwish(Unary[None]):
    quantized_types = QUANTIZED_8
    traits = Trait.ACTIVATES
    turning_points = (-1.5,)

    def compute(self, x: Array) -> Computed:
        # The gate first, or six times the largest floats would overflow.
        return x * (np.clip(x + 3, 0, 6) / 6)

    def compute_steps(self, steps: Array) -> Computed:
        times = partial(fixed_point.doubling_high_multiply, width=16)
        shift_left = partial(fixed_point.saturating_shift_left, width=16)
        fine, fine_scale = steps << 7, scale32(self.inputs[0]) / 128
        to_output = fixed_point.quantize_multiplier(fine_scale / scale32(self.output))
        check(to_output.exponent <= 0, "the input's scale must be below 128 times the output's")
        # The gate is x / 3, saturated to [-1, 1] and then moved to [0, 1].
        to_gate = fixed_point.quantize_multiplier(fine_scale / np.float32(3 / 32768))
        mantissa, exponent = fixed_point.narrow_mantissa(to_gate), int(to_gate.exponent)
        if exponent > 0:
            gate = shift_left(times(shift_left(fine, exponent - 1), mantissa), 1)
        else:
            gate = fixed_point.rounding_shift_right(times(fine, mantissa), -exponent)
        product = ((gate + 32768) >> 1) * times(fine, fixed_point.narrow_mantissa(to_output))
        truncated = np.sign(product) * (np.abs(product) >> 15)
        return fixed_point.rounding_shift_right(truncated, -to_output.exponent)


def _elu(x: Array, alpha: float, stretch: float = 1) -> Computed:
    return np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0) / stretch)


class Elu(Unary[AlphaParams]):
    quantized_types = frozenset({DataType.INT8})
    traits = Trait.ACTIVATES | Trait.APPROXIMATED
    turning_points = ()

    def compute(self, x: Array) -> Computed:
        return _elu(x, self.params.alpha)


class Celu(Unary[AlphaParams]):
    traits = Trait.APPROXIMATED
    turning_points = ()

    def configure(self) -> None:
        check(self.params.alpha != 0, "alpha must not be 0")
        super().configure()

    def compute(self, x: Array) -> Computed:
        return _elu(x, self.params.alpha, stretch=self.params.alpha)


@dataclass(frozen=True)
class SeluParams:
    alpha: float = 1.67326319217681884765625
    gamma: float = 1.05070102214813232421875


class Selu(Unary[SeluParams]):
    traits = Trait.ACTIVATES | Trait.APPROXIMATED
    turning_points = ()

    def compute(self, x: Array) -> Computed:
        return self.params.gamma * _elu(x, self.params.alpha)


class Softplus(Unary[None]):
    traits = Trait.ACTIVATES | Trait.APPROXIMATED
    turning_points = ()

    def compute(self, x: Array) -> Computed:
        return softplus(x)


class Softsign(Unary[None]):
    turning_points = ()

    def compute(self, x: Array) -> Computed:
        return x / (1 + np.abs(x))


class Mish(Unary[None]):
    traits = Trait.ACTIVATES | Trait.APPROXIMATED
    turning_points = (-1.1924,)

    def compute(self, x: Array) -> Computed:
        return x * np.tanh(softplus(x))


class Swish(Unary[AlphaParams]):
    traits = Trait.ACTIVATES | Trait.APPROXIMATED

    def compute(self, x: Array) -> Computed:
        return x * sigmoid(self.params.alpha * x)


@dataclass(frozen=True)
class GeluParams:
    # By tanh, in place of erf.
    approximate: bool = False


def _gelu(x: Array, params: GeluParams) -> Array:
    return tanh_gelu(x) if params.approximate else gelu(x)


class Gelu(Unary[GeluParams]):
    quantized_types = QUANTIZED
    traits = Trait.ACTIVATES | Trait.APPROXIMATED
    turning_points = (-0.7518,)

    def compute(self, x: Array) -> Computed:
        return _gelu(x, self.params)

    def sample(self, x: Array) -> Computed:
        """Each step rounds to float32, which shows in an int16 table."""
        from scipy.special import erfc

        if not self.params.approximate:
            return 0.5 * x * erfc((x * -(0.5**0.5)).astype(np.float64)).astype(np.float32)
        inner = (2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)
        return 0.5 * x * (1 + np.tanh(inner, dtype=np.float64).astype(np.float32))


class BiasGelu(Elementwise[GeluParams]):
    """Gelu, after an optional bias along the last axis."""

    takes = Arity(1, optional=1)

    @property
    def operands(self) -> Sequence[Tensor]:
        return [tensor for tensor in self.inputs if not tensor.is_omitted]

    def result_shape(self) -> Shape:
        x, bias = self.inputs
        if not bias.is_omitted:
            check_shape(bias, x.shape[-1:], "the bias")
        return x.shape

    def execute(self) -> None:
        x, bias = self.inputs
        biased = widen(x.data) if bias.is_omitted else widen(x.data) + widen(bias.data)
        self.output.write_rounded(_gelu(biased, self.params))


class _Gated(Binary[Params]):
    """The activation of the first input, times the second."""

    def result_shape(self) -> Shape:
        gate, value = self.inputs
        check_shape(value, gate.shape, "the gated input")
        return gate.shape


class SwiGLU(_Gated[AlphaParams]):
    def compute(self, a: Array, b: Array) -> Computed:
        return a * sigmoid(self.params.alpha * a) * b


class GeGLU(_Gated[GeluParams]):
    def compute(self, a: Array, b: Array) -> Computed:
        return _gelu(a, self.params) * b
