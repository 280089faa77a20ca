"""Activations made of straight pieces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from luci_interp.core import Arity, Array, DataType, Shape, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS, NUMBERS, QUANTIZED, SIGNED, Types
from luci_interp.core.tensor_type import format_shape
from luci_interp.kernels.common.fused import codes_between
from luci_interp.kernels.common.operands import check_same_type, widen
from luci_interp.kernels.elementwise.elementwise import (
    Binary,
    Computed,
    Elementwise,
    Unary,
    centered,
    rescale,
    scale32,
)

_UINT8 = frozenset({DataType.UINT8})


class Relu(Unary[None]):
    plain_types = FLOATS | SIGNED
    quantized_types = QUANTIZED
    bounds: ClassVar[tuple[int, int | None]] = (0, None)
    # Those that luci has a kernel for.
    luci_types: ClassVar[Types] = _UINT8 | {DataType.INT16}
    traits = Trait.RECTIFIES
    turning_points = ()

    def compute(self, x: Array) -> Computed:
        return np.clip(x, *self.bounds)

    def compute_steps(self, steps: Array) -> Computed:
        y = self.output
        codes = rescale(steps, self.input_scale(self.luci_types) / y.scale) + y.zero_point
        return np.clip(codes, *codes_between(*self.bounds, y)) - y.zero_point


class Relu6(Relu):
    bounds = (0, 6)
    luci_types = _UINT8


class Relu0To1(Relu):
    bounds = (0, 1)
    luci_types = _UINT8


class ReluN1To1(Relu):
    bounds = (-1, 1)
    luci_types = frozenset()


class Clip(Elementwise[None]):
    """min(max(x, low), high). An omitted bound is the type's last finite value."""

    takes = Arity(1, optional=2)
    plain_types = NUMBERS
    traits = Trait.COUNTS | Trait.RECTIFIES
    turning_points = ()

    @property
    def operands(self) -> Sequence[Tensor]:
        return self.inputs[:1]

    def result_shape(self) -> Shape:
        x, *bounds = (tensor for tensor in self.inputs if not tensor.is_omitted)
        for bound in bounds:
            check(bound.size == 1, f"a bound must be one value, not {bound.type}")
            # Before opset 11 the bounds are float32, whichever float the input is.
            if not (x.element_type.is_float and bound.element_type.is_float):
                check_same_type(x, bound)
        return x.shape

    def execute(self) -> None:
        x, *bounds = self.inputs
        low, high = (
            limit if bound.is_omitted else bound.data.item()
            for bound, limit in zip(bounds, x.element_type.finite_range)
        )
        self.output.write_rounded(np.clip(widen(x.data), low, high))


@dataclass(frozen=True)
class AlphaParams:
    """The one coefficient of several activations."""

    alpha: float = 1.0


def _leak(x: Array, slope: Array | float) -> Computed:
    # Several times faster than `np.where`, whose branches the processor cannot predict.
    if np.isfinite(slope).all():
        return np.maximum(x, 0) + slope * np.minimum(x, 0)
    return np.where(x < 0, slope * x, x)


class LeakyRelu(Unary[AlphaParams]):
    quantized_types = QUANTIZED
    traits = Trait.ACTIVATES
    turning_points = (0,)

    def compute(self, x: Array) -> Computed:
        return _leak(x, self.params.alpha)

    def compute_steps(self, steps: Array) -> Computed:
        scale, y = self.input_scale(_UINT8), self.output
        below = rescale(steps, scale * self.params.alpha / y.scale)
        return np.where(steps < 0, below, rescale(steps, scale / y.scale))


class PRelu(Binary[None]):
    """A leaky Relu whose slopes are a tensor, which broadcasts to the input."""

    plain_types = NUMBERS
    quantized_types = QUANTIZED
    traits = Trait.ACTIVATES
    turning_points = (0,)

    def check_types(self) -> None:
        x, slope = self.inputs
        has_narrow_slopes = (x.element_type, slope.element_type) == (DataType.INT16, DataType.INT8)
        if not (x.is_quantized and has_narrow_slopes):
            super().check_types()

    def result_shape(self) -> Shape:
        x, slope = self.inputs
        check(
            super().result_shape() == x.shape,
            f"slopes {format_shape(slope.shape)} enlarge a {format_shape(x.shape)} input",
        )
        return x.shape

    def compute(self, a: Array, b: Array) -> Computed:
        return _leak(a, b)

    def compute_codes(self, a: Array, b: Array) -> Computed:
        (x, slope), y = self.inputs, self.output
        assert slope.quantization
        scales, zero_points = slope.quantization.broadcast(slope.rank)
        if slope.element_type is DataType.INT16:
            # Only luci takes int16 slopes, so its recipe holds under both profiles.
            scale: float | np.float32 = scale32(x)
            factors = (scale * scales).astype(np.float64) / y.scale
        else:
            scale = self.input_scale(_UINT8)
            factors = scale * scales.astype(type(scale)) / y.scale
        steps = centered(a, x)
        below = rescale(steps * (b - zero_points), factors)
        return self.to_codes(np.where(steps < 0, below, rescale(steps, scale / y.scale)))


class ThresholdedRelu(Unary[AlphaParams]):
    def compute(self, x: Array) -> Computed:
        return np.where(x > self.params.alpha, x, 0)


@dataclass(frozen=True)
class ShrinkParams:
    threshold: float = 0.5
    bias: float = 0.0


class Shrink(Unary[ShrinkParams]):
    """Values within the threshold become 0, and the others move towards it by the bias."""

    plain_types = NUMBERS

    def compute(self, x: Array) -> Computed:
        threshold, bias = self.params.threshold, self.params.bias
        return np.where(x < -threshold, x + bias, np.where(x > threshold, x - bias, 0))


@dataclass(frozen=True)
class HardSigmoidParams:
    alpha: float = 0.2
    beta: float = 0.5


class HardSigmoid(Unary[HardSigmoidParams]):
    traits = Trait.ACTIVATES | Trait.SATURATES
    turning_points = ()

    def compute(self, x: Array) -> Computed:
        return np.clip(self.params.alpha * x + self.params.beta, 0, 1)
