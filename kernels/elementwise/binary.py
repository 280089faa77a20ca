"""Arithmetic on two values, or on any number of them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

import numpy as np

from luci_interp.core import Arity, Array, DataType, Tensor, Trait, check
from luci_interp.core.context import Concern
from luci_interp.core.data_type import FLOATS, NUMBERS, QUANTIZED
from luci_interp.core.domains import NONZERO
from luci_interp.core.kernel import Bounds, Params
from luci_interp.kernels.common import fixed_point
from luci_interp.kernels.common.fused import Activation, activate, code_range
from luci_interp.kernels.common.lookup import nearest_power_of_two
from luci_interp.kernels.common.operands import widen
from luci_interp.kernels.elementwise.elementwise import (
    Binary,
    Computed,
    Elementwise,
    centered,
    rescale,
)


@dataclass(frozen=True)
class BinaryParams:
    activation: Activation | None = None
    # int16 Add and Sub only shift their operands, if all the scales are powers of two.
    power_of_two_scales: bool = False


class _Fused(Binary[BinaryParams]):
    plain_types = NUMBERS
    quantized_types = QUANTIZED
    can_tabulate = True
    # Whether luci has an int16 kernel. It has none for int8, and uint8 is alike in both profiles.
    luci_has_int16: ClassVar[bool] = False

    @property
    def has_luci_recipe(self) -> bool:
        return self.luci_has_int16 and self.output.element_type is DataType.INT16

    def compute(self, a: Array, b: Array) -> Computed:
        activation = self.params.activation
        if a.dtype.kind == "c":
            check(activation in (None, Activation.NONE), "complex values take no activation")
            activation = None
        return activate(self.combine(a, b), activation)

    def compute_codes(self, a: Array, b: Array) -> Computed:
        y = self.output
        steps = self.combine_steps(*map(centered, (a, b), self.inputs))
        arithmetic = self.context.arithmetic if self.has_luci_recipe else None
        low, high = code_range(self.params.activation, y, arithmetic)
        return np.clip(steps + y.zero_point, low, high).astype(y.dtype)

    @abstractmethod
    def combine(self, a: Array, b: Array) -> Computed: ...

    @abstractmethod
    def combine_steps(self, a: Array, b: Array) -> Computed: ...


def _on_one_scale(
    a: Array, b: Array, tensors: Sequence[Tensor], headroom: int
) -> tuple[Array, Array, float]:
    """Both operands' steps on a common scale, some bits finer than theirs; and that scale."""
    common = 2 * max(tensor.scale for tensor in tensors)
    a, b = (rescale(x << headroom, tensor.scale / common) for x, tensor in zip((a, b), tensors))
    return a, b, common / 2**headroom


class _Additive(_Fused):
    traits = Trait.ADDS
    turning_points = ()

    def combine_steps(self, a: Array, b: Array) -> Computed:
        headroom = 20
        if self.output.element_type is DataType.INT16:
            like_luci = self.has_luci_recipe and self.context.arithmetic.short_int16_add_shift
            if not like_luci and (shifts := self._aligning_shifts()):
                return self.combine(*map(fixed_point.rounding_shift_right, (a, b), shifts))
            headroom = 12 if like_luci else 15
        a, b, scale = _on_one_scale(a, b, self.inputs, headroom)
        return rescale(self.combine(a, b), scale / self.output.scale)

    def _aligning_shifts(self) -> list[int] | None:
        """The right shift that brings each operand to the result's scale, if that recipe holds."""
        a, b, y = (nearest_power_of_two(t.scale) for t in (*self.inputs, self.output))
        if not self.params.power_of_two_scales or a is None or b is None or y != max(a, b):
            return None
        return [y - a, y - b]


class Add(_Additive):
    luci_has_int16 = True

    def combine(self, a: Array, b: Array) -> Computed:
        return a + b


class Sub(_Additive):
    def combine(self, a: Array, b: Array) -> Computed:
        return a - b


class Mul(_Fused):
    plain_types = NUMBERS | {DataType.COMPLEX64}
    luci_has_int16 = True
    traits = Trait.COUNTS
    turning_points = (0,)

    def combine(self, a: Array, b: Array) -> Computed:
        return a * b

    def combine_steps(self, a: Array, b: Array) -> Computed:
        return rescale(a * b, self.inputs[0].scale * self.inputs[1].scale / self.output.scale)


def _check_divisor(b: Array, result: Tensor) -> None:
    check(b.dtype.kind == "f" or b.all() or not result.size, "an integer is divided by zero")


class Div(_Fused):
    """Integer quotients are truncated."""

    can_tabulate = False
    domains = {1: NONZERO}
    turning_points = (0,)

    def combine(self, a: Array, b: Array) -> Computed:
        _check_divisor(b, self.output)
        return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b

    def combine_steps(self, a: Array, b: Array) -> Computed:
        factor = self.inputs[0].scale / (self.inputs[1].scale * self.output.scale)
        mantissa, exponent = fixed_point.quantize_multiplier(factor)
        a = np.where(b < 0, -a, a)
        inverse, shift = fixed_point.reciprocal(np.maximum(np.abs(b), 1), 31)
        spare = 31 - fixed_point.bit_length(np.where(a < 0, ~a, a))
        quotient = fixed_point.doubling_high_multiply(a << spare, inverse)
        bits = np.clip(shift + spare - exponent, 0, 62)
        if (bits > 31).any():
            self.context.warn(
                "has quotients far below a step, which LiteRT leaves undefined", Concern.UNDEFINED
            )
        steps = fixed_point.multiply(quotient, fixed_point.Multiplier(mantissa, -bits))
        if b.all():
            return steps
        self.context.warn(
            "divides by a quantized zero, which runtimes leave undefined", Concern.UNDEFINED
        )
        return np.where(b == 0, np.sign(a) * fixed_point.INT32_MAX, steps)


class _WholeDivision(Binary[Params]):
    plain_types = NUMBERS
    quantized_types = QUANTIZED
    ignores_scales = True
    domains = {1: NONZERO}


class FloorDiv(_WholeDivision[None]):
    def configure(self) -> None:
        super().configure()
        if self.output.is_quantized:
            self.context.warn("divides quantized codes as they are, without their scales")

    def compute(self, a: Array, b: Array) -> Computed:
        _check_divisor(b, self.output)
        return np.floor(a / b) if a.dtype.kind == "f" else a // b


@dataclass(frozen=True)
class ModParams:
    # The remainder takes the dividend's sign, as C's does, and not the divisor's.
    truncate: bool = False


class Mod(_WholeDivision[ModParams]):
    def compute(self, a: Array, b: Array) -> Computed:
        _check_divisor(b, self.output)
        return np.fmod(a, b) if self.params.truncate else np.mod(a, b)

    @classmethod
    def result_bounds(cls, params: ModParams, operands: Sequence[Array]) -> Bounds:
        size = np.abs(operands[1]) - (operands[1].dtype.kind != "f")
        return np.where(params.truncate | (operands[1] < 0), -1.0 * size, 0), size


class Pow(Binary[None]):
    """The result has the base's type, whatever the exponent's is."""

    plain_types = NUMBERS
    turning_points = (0,)

    @property
    def operands(self) -> Sequence[Tensor]:
        return self.inputs[:1]

    def configure(self) -> None:
        super().configure()
        self.check_type(self.inputs[1], role="an exponent")
        check(not self.inputs[1].is_quantized, "the exponent must not be quantized")

    def compute(self, a: Array, b: Array) -> Computed:
        if b.size == 1 and b.ndim <= a.ndim and b.item() in (2, 3):
            return a * a if b.item() == 2 else a * a * a
        if "f" in (a.dtype.kind, b.dtype.kind):
            return np.power(a, b)
        # Truncated, a negative power is 0 unless the base is 1 or -1.
        power = np.power(a.astype(np.uint64), np.where(b < 0, b & 1, b).astype(np.uint64))
        return np.where((b < 0) & (np.abs(a) != 1), 0, power)


class SquaredDifference(Binary[None]):
    plain_types = NUMBERS
    quantized_types = frozenset({DataType.INT8})
    can_tabulate = True

    def compute(self, a: Array, b: Array) -> Computed:
        return np.square(a - b)

    def compute_codes(self, a: Array, b: Array) -> Computed:
        a, b = map(centered, (a, b), self.inputs)
        a, b, scale = _on_one_scale(a, b, self.inputs, 7)
        return self.to_codes(rescale(self.compute(a, b), scale * scale / self.output.scale))

    @classmethod
    def result_bounds(cls, params: None, operands: Sequence[Array]) -> Bounds:
        return 0, np.inf


class Atan2(Binary[None]):
    def compute(self, a: Array, b: Array) -> Computed:
        return np.arctan2(a, b)


class _Variadic(Elementwise[Params]):
    takes = Arity(1, variadic=True)
    plain_types = NUMBERS

    @abstractmethod
    def combine(self, a: Array, b: Array) -> Computed: ...

    def fold(self) -> Array:
        return reduce(self.combine, (widen(x.data) for x in self.inputs))

    def execute(self) -> None:
        self.output.write_rounded(self.fold())


class _Extreme(_Variadic[None]):
    quantized_types = QUANTIZED
    ignores_scales = True
    turning_points = ()


class Maximum(_Extreme):
    def combine(self, a: Array, b: Array) -> Computed:
        return np.maximum(a, b)


class Minimum(_Extreme):
    def combine(self, a: Array, b: Array) -> Computed:
        return np.minimum(a, b)


@dataclass(frozen=True)
class AddNParams:
    # Each partial sum stops at the largest finite float, as in TFLite.
    clamps_infinity: bool = False


class AddN(_Variadic[AddNParams]):
    traits = Trait.MONOTONE

    def combine(self, a: Array, b: Array) -> Computed:
        return activate(a + b, Activation.NONE if self.params.clamps_infinity else None)


class MeanN(_Variadic[None]):
    plain_types = FLOATS

    def combine(self, a: Array, b: Array) -> Computed:
        return a + b

    def fold(self) -> Array:
        return super().fold() / len(self.inputs)
