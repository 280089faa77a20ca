"""What operators that work element by element share."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar, TypeAlias

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, check
from luci_interp.core.data_type import FLOATS, Types
from luci_interp.core.errors import UnsupportedTypeError, fail
from luci_interp.core.kernel import Params
from luci_interp.kernels.fixed_point import round_half_away, saturate
from luci_interp.kernels.operands import broadcast_shapes, check_same_type, widen

# What a formula gives. NumPy hands back a scalar where the operands have rank 0.
Computed: TypeAlias = Any


def centered(codes: Array, tensor: Tensor) -> Array:
    """The codes less the tensor's zero point."""
    return np.asarray(codes.astype(np.int64) - tensor.zero_point)


def tabulated_codes(element_type: DataType) -> Array:
    """Every code of an 8-bit or 16-bit type, in the order that `look_up` expects."""
    return np.arange(1 << element_type.bits).astype(element_type.numpy)


def look_up(table: Array, codes: Array) -> Array:
    return np.asarray(table.take(codes.view(f"u{codes.itemsize}")))


class Elementwise(Kernel[Params]):
    """A formula, `compute`, and for quantized operands an integer recipe, `compute_steps`."""

    plain_types: ClassVar[Types] = FLOATS
    quantized_types: ClassVar[Types] = frozenset()
    # None stands for the operands' type.
    result_type: ClassVar[DataType | None] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.types = cls.plain_types | cls.quantized_types

    def configure(self) -> None:
        self.check_operands()
        shape = broadcast_shapes(*(x.shape for x in self.inputs if not x.is_omitted))
        self.resize_output(shape)

    def check_operands(self) -> None:
        self.check_type(self.inputs[0])
        check_same_type(*self.inputs)

    def resize_output(self, shape: tuple[int, ...]) -> None:
        """Promise the result, and settle whether the formula or the recipe gives it."""
        x, name = self.inputs[0], type(self).__name__
        self.output.resize(shape, self.result_type or x.element_type)
        tensors = [t for t in (*self.inputs, self.output) if not t.is_omitted]
        numeric = [t for t in tensors if t.element_type is not DataType.BOOL]
        self.is_quantized = any(t.is_quantized for t in numeric)
        if self.is_quantized:
            if x.element_type not in self.quantized_types:
                fail(f"{name} does not take quantized {x.element_type}", UnsupportedTypeError)
            check(all(t.is_quantized for t in numeric), "only some of the tensors are quantized")
        elif x.element_type not in self.plain_types:
            fail(f"{name} takes {x.element_type} only if it is quantized", UnsupportedTypeError)


class Unary(Elementwise[Params]):
    """A function of one value. Quantized, it is a table of all the codes."""

    def configure(self) -> None:
        super().configure()
        if self.is_quantized:
            x, y = self.inputs[0], self.output
            steps = self.compute_steps(centered(tabulated_codes(x.element_type), x))
            self._table = saturate(np.nan_to_num(steps + y.zero_point), y.element_type)

    def execute(self) -> None:
        x = self.inputs[0].data
        if self.is_quantized:
            self.output.write(look_up(self._table, x))
        else:
            self.output.write_rounded(self.compute(widen(x)))

    @abstractmethod
    def compute(self, x: Array) -> Computed: ...

    def compute_steps(self, x: Array) -> Computed:
        """From the input's codes to the output's, both counted from their zero points."""
        real = self.compute(np.float32(self.inputs[0].scale) * x.astype(np.float32))
        return round_half_away(real * (1 / np.float32(self.output.scale)))


class Binary(Elementwise[Params]):
    """A function of two values that broadcast against each other."""

    takes = Arity(2)

    def execute(self) -> None:
        a, b = self.inputs
        self.output.write_rounded(self.compute(widen(a.data), widen(b.data)))

    @abstractmethod
    def compute(self, a: Array, b: Array) -> Computed: ...
