"""Comparisons, logical and bitwise operators, and choosing by a condition."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

import numpy as np

from luci_interp.core import Arity, Array, DataType, Shape, Tensor, Trait, check
from luci_interp.core.data_type import ANY_TYPE, BOOL, INTEGERS, NUMBERS, QUANTIZED
from luci_interp.core.domains import Within
from luci_interp.core.tensor_type import format_shape
from luci_interp.kernels.common.operands import check_shape
from luci_interp.kernels.elementwise.elementwise import (
    Binary,
    Computed,
    Elementwise,
    Unary,
    centered,
    rescale,
)


class _Ufunc(Binary[None]):
    function: ClassVar[np.ufunc]

    def compute(self, a: Array, b: Array) -> Computed:
        return self.function(a, b)


class _Comparison(_Ufunc):
    plain_types = NUMBERS
    quantized_types = QUANTIZED
    result_type = DataType.BOOL

    def compute_codes(self, a: Array, b: Array) -> Computed:
        """Compares the real values as rounded to 1/256."""
        a, b = (rescale(centered(x, t) << 8, t.scale) for x, t in zip((a, b), self.inputs))
        return self.compute(a, b)


class Equal(_Comparison):
    function = np.equal
    plain_types = NUMBERS | BOOL | {DataType.STRING}


class NotEqual(_Comparison):
    function = np.not_equal
    plain_types = Equal.plain_types


class _Ordering(_Comparison):
    traits = Trait.COMPARES
    turning_points = ()

    def compute_codes(self, a: Array, b: Array) -> Computed:
        if a.dtype != np.int16:
            return super().compute_codes(a, b)
        if self.inputs[0].quantization != self.inputs[1].quantization:
            self.context.warn("compares int16 codes of different scales without rescaling")
        return self.compute(a, b)


class Less(_Ordering):
    function = np.less


class LessOrEqual(_Ordering):
    function = np.less_equal


class Greater(_Ordering):
    function = np.greater


class GreaterOrEqual(_Ordering):
    function = np.greater_equal


class And(_Ufunc):
    function = np.logical_and
    plain_types = BOOL
    turning_points = ()


class Or(_Ufunc):
    function = np.logical_or
    plain_types = BOOL
    turning_points = ()


class Xor(_Ufunc):
    function = np.logical_xor
    plain_types = BOOL


class Not(Unary[None]):
    plain_types = BOOL
    turning_points = ()

    def compute(self, x: Array) -> Computed:
        return ~x


class BitwiseNot(Not):
    plain_types = INTEGERS


class _Bitwise(_Ufunc):
    plain_types = INTEGERS


class BitwiseAnd(_Bitwise):
    function = np.bitwise_and


class BitwiseOr(_Bitwise):
    function = np.bitwise_or


class BitwiseXor(_Bitwise):
    function = np.bitwise_xor


class ShiftDirection(StrEnum):
    LEFT = "LEFT"
    RIGHT = "RIGHT"


@dataclass(frozen=True)
class BitShiftParams:
    direction: ShiftDirection
    # A count outside the type's width is clamped into it, where ONNX shifts every bit out.
    clamp_count: bool = False


class BitShift(Binary[BitShiftParams]):
    plain_types = INTEGERS
    domains = {1: Within(0, 7)}

    def compute(self, a: Array, b: Array) -> Computed:
        if self.params.clamp_count:
            b = np.clip(b, 0, self.output.element_type.bits - 1)
        return a << b if self.params.direction == ShiftDirection.LEFT else a >> b


class Where(Elementwise[None]):
    """The second input where the first is true, and else the third."""

    takes = Arity(3)
    typed_input = 1
    plain_types = quantized_types = ANY_TYPE
    ignores_scales = True
    traits = Trait.MERGES

    @property
    def operands(self) -> Sequence[Tensor]:
        return self.inputs[1:]

    def configure(self) -> None:
        self.check_type(self.inputs[0], BOOL, "a condition")
        super().configure()

    def execute(self) -> None:
        self.output.write(np.where(*(x.data for x in self.inputs)))


class Select(Where):
    """`Where` without broadcasting: a condition of rank 1 chooses along the first axis."""

    def result_shape(self) -> Shape:
        condition, a, b = self.inputs
        if condition.size == a.size == b.size == 1:
            return a.shape
        check_shape(b, a.shape, "the third input")
        check(
            condition.shape in (a.shape, a.shape[:1], ()),
            f"a condition of shape {format_shape(condition.shape)} cannot choose "
            f"between tensors of shape {format_shape(a.shape)}",
        )
        return a.shape

    def execute(self) -> None:
        condition, a, b = (x.data for x in self.inputs)
        aligned = condition.reshape(condition.shape + (1,) * (a.ndim - condition.ndim))
        self.output.write(np.where(aligned, a, b).reshape(a.shape))
