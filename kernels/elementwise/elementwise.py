"""What operators that work element by element share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Shape, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS, Types
from luci_interp.core.errors import UnsupportedTypeError, fail
from luci_interp.core.kernel import Params
from luci_interp.kernels.common.fixed_point import (
    multiply,
    quantize_multiplier,
    round_half_away,
    saturate,
)
from luci_interp.kernels.common.lookup import (
    all_codes,
    interpolate,
    interpolation_table,
    look_up,
    look_up_pairs,
)
from luci_interp.kernels.common.operands import (
    broadcast_shapes,
    check_same_type,
    warn_if_rescaled,
    widen,
)

# What a formula gives. NumPy hands back a scalar where the operands have rank 0.
Computed: TypeAlias = Any

# With this many results, a table of all pairs of 8-bit codes pays for itself in a few runs.
_WORTH_A_TABLE = 1024


def centered(codes: Array, tensor: Tensor) -> Array:
    """The codes less the tensor's zero point: "steps"."""
    return np.asarray(codes.astype(np.int64) - tensor.zero_point)


def rescale(steps: Array, factor: float | np.floating[Any] | Array) -> Array:
    return multiply(steps, quantize_multiplier(factor))


def scale32(tensor: Tensor) -> np.float32:
    """The scale, for a recipe that combines scales in float32."""
    return np.float32(tensor.scale)


class Elementwise(Kernel[Params]):
    """Operands of one type that broadcast together, either all quantized or none."""

    plain_types: ClassVar[Types] = FLOATS
    quantized_types: ClassVar[Types] = frozenset()
    # None stands for the operands' type.
    result_type: ClassVar[DataType | None] = None
    # Quantized codes are computed on as they are, whatever their scales.
    ignores_scales: ClassVar[bool] = False
    traits = Trait.ELEMENTWISE

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.types = cls.plain_types | cls.quantized_types

    @property
    def operands(self) -> Sequence[Tensor]:
        """The inputs that share a type."""
        return self.inputs

    def result_shape(self) -> Shape:
        return broadcast_shapes(*(x.shape for x in self.inputs))

    def check_types(self) -> None:
        self.check_type(self.operands[0])
        check_same_type(*self.operands)

    def configure(self) -> None:
        self.check_types()
        x = self.operands[0]
        like = x if self.ignores_scales else None
        self.output.resize(self.result_shape(), self.result_type or x.element_type, like=like)
        self.uses_scales = self._check_quantization() and not self.ignores_scales

    def _check_quantization(self) -> bool:
        kind, name = self.operands[0].element_type, type(self).__name__
        tensors = [*self.operands] if self.result_type else [*self.operands, self.output]
        if not any(tensor.is_quantized for tensor in tensors):
            if kind not in self.plain_types:
                fail(f"{name} takes {kind} only if it is quantized", UnsupportedTypeError)
            return False
        if kind not in self.quantized_types:
            fail(f"{name} does not take quantized {kind}", UnsupportedTypeError)
        if self.ignores_scales:
            for operand in self.operands:
                warn_if_rescaled(self, operand, self.output)
            return True
        for tensor in tensors:
            scales = tensor.quantization.scale if tensor.quantization else (0,)
            check(
                min(scales) > 0, f"'{tensor.name}' needs a positive scale among quantized tensors"
            )
        return True

    def input_scale(self, luci_types: Types) -> float | np.float32:
        """The first scale, in the float type that the profile combines it with others in."""
        x = self.inputs[0]
        like_luci = self.context.arithmetic.float32_scale_ratios and x.element_type in luci_types
        return scale32(x) if like_luci else x.scale

    def to_codes(self, steps: Array) -> Array:
        y = self.output
        return saturate(steps + y.zero_point, y.element_type)


class Unary(Elementwise[Params]):
    """A function of one value. Quantized, it is a table of all the codes."""

    def configure(self) -> None:
        super().configure()
        if self.uses_scales:
            x = self.inputs[0]
            self._table = self.to_codes(self.compute_steps(centered(all_codes(x.element_type), x)))

    def execute(self) -> None:
        x = self.inputs[0].data
        if self.uses_scales:
            self.output.write(look_up(self._table, x))
        else:
            self.output.write_rounded(self.compute(widen(x)))

    @abstractmethod
    def compute(self, x: Array) -> Computed: ...

    def sample(self, x: Array) -> Computed:
        """The function in float32 for a table: rounded once, so that no SIMD variant shows."""
        return self.compute(x.astype(np.float64)).astype(np.float32)

    def compute_steps(self, steps: Array) -> Computed:
        """The integer recipe, between codes that count from their zero points."""
        x, y = self.inputs[0], self.output
        if x.element_type is DataType.INT16:
            check(y.zero_point == 0, f"an int16 result needs zero point 0, not {y.zero_point}")
            table = interpolation_table(self.sample, scale32(x), x.zero_point, scale32(y))
            return interpolate(table, steps + x.zero_point)
        real = self.sample(scale32(x) * steps.astype(np.float32))
        return round_half_away(real * (1 / scale32(y)))


class Binary(Elementwise[Params]):
    """A function of two values."""

    takes = Arity(2)
    # Whether `compute_codes` depends on the two codes alone, wherever they stand, and never warns.
    can_tabulate: ClassVar[bool] = False

    def configure(self) -> None:
        super().configure()
        self._pairs: Array | None = None
        y = self.output
        is_bytes = self.can_tabulate and self.uses_scales and y.element_type.bits == 8
        if is_bytes and y.size >= _WORTH_A_TABLE and self.reserve(256 * 256):
            codes = all_codes(y.element_type)
            self._pairs = self.compute_codes(codes[:, None], codes)

    def execute(self) -> None:
        a, b = self.inputs
        if self._pairs is not None:
            self.output.write(look_up_pairs(self._pairs, a.data, b.data))
        elif self.uses_scales:
            self.output.write(self.compute_codes(a.data, b.data))
        else:
            self.output.write_rounded(self.compute(widen(a.data), widen(b.data)))

    @abstractmethod
    def compute(self, a: Array, b: Array) -> Computed: ...

    def compute_codes(self, a: Array, b: Array) -> Computed:
        """The integer recipe, which a kernel with `quantized_types` must have."""
        raise NotImplementedError
