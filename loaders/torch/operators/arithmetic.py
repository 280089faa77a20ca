"""Operators on two values, which torch first brings to one type."""

import math
from functools import partial
from typing import Any

import ml_dtypes

from luci_interp.core import DataType
from luci_interp.kernels.elementwise import binary, logic, unary
from luci_interp.loaders.torch.node import AtenNode, Held, KernelClass, Number, promoted
from luci_interp.loaders.torch.registry import maps

BOOL = DataType.BOOL


def _working_type(kind: DataType, *operands: Number) -> DataType:
    """Bools count as integers. Beside 16-bit floats a Python number stays a float32."""
    if kind.is_float and kind.bits == 16:
        limits = ml_dtypes.finfo(kind.numpy)
        sizes = (abs(x) for x in operands if not isinstance(x, Held) and x and math.isfinite(x))
        if not all(float(limits.tiny) <= size <= float(limits.max) for size in sizes):
            return DataType.FLOAT32
    return DataType.INT32 if kind is BOOL else kind


def combine(kernel: KernelClass, node: AtenNode, a: Number, b: Number, params: Any = None) -> Held:
    kind = _working_type(node.type, a, b)
    return node.emit(kernel, node.typed(a, kind), node.typed(b, kind), params=params)


def _sum(kernel: KernelClass, node: AtenNode, a: Number, b: Number, alpha: Number = 1) -> Held:
    if alpha == 1:
        return combine(kernel, node, a, b)
    kind = _working_type(node.wide_type)
    scaled = node.emit(binary.Mul, node.typed(b, kind), node.typed(alpha, kind))
    return node.emit(kernel, node.typed(a, kind), scaled)


maps("add.Tensor", "add.Scalar")(partial(_sum, binary.Add))
maps("sub.Tensor", "sub.Scalar")(partial(_sum, binary.Sub))
maps("mul.Tensor", "mul.Scalar")(partial(combine, binary.Mul))
maps("pow.Scalar", "pow.Tensor_Scalar", "pow.Tensor_Tensor")(partial(combine, binary.Pow))
maps("maximum")(partial(combine, binary.Maximum))
maps("minimum")(partial(combine, binary.Minimum))
maps("atan2")(partial(combine, binary.Atan2))
maps("remainder.Tensor", "remainder.Scalar")(partial(combine, binary.Mod))
maps("fmod.Tensor", "fmod.Scalar")(
    partial(combine, binary.Mod, params=binary.ModParams(truncate=True))
)


@maps("trunc")
def trunc(node: AtenNode, x: Held) -> Held:
    if not x.type.is_float:
        return x
    is_negative = node.emit(logic.Less, x, node.typed(0, x.type), to=BOOL)
    return node.emit(logic.Where, is_negative, node.emit(unary.Ceil, x), node.emit(unary.Floor, x))


@maps("div.Tensor", "div.Scalar", "div.Tensor_mode", "div.Scalar_mode")
def divide(node: AtenNode, a: Number, b: Number, rounding: str | None = None) -> Held:
    if rounding != "floor":
        quotient = combine(binary.Div, node, a, b)
        return trunc(node, quotient) if rounding else quotient
    if not node.type.is_float:
        return combine(binary.FloorDiv, node, a, b)
    # As in Python, 1 // 0.1 is 9, though 1 / 0.1 rounds to 10.
    x, y = (node.typed(each, node.wide_type) for each in (a, b))
    whole = node.emit(binary.Sub, x, node.emit(binary.Mod, x, y))
    quotient = node.emit(unary.Round, node.emit(binary.Div, whole, y))
    by_zero = node.emit(logic.Equal, y, node.typed(0, node.wide_type), to=BOOL)
    return node.emit(logic.Where, by_zero, node.emit(binary.Div, x, y), quotient)


def compare(kernel: KernelClass, node: AtenNode, a: Number, b: Number) -> Held:
    kind = _working_type(promoted(a, b))
    return node.emit(kernel, node.typed(a, kind), node.typed(b, kind), to=BOOL)


_COMPARISONS: dict[str, KernelClass] = {
    "eq": logic.Equal,
    "ne": logic.NotEqual,
    "lt": logic.Less,
    "le": logic.LessOrEqual,
    "gt": logic.Greater,
    "ge": logic.GreaterOrEqual,
}
for _name, _kernel in _COMPARISONS.items():
    maps(f"{_name}.Tensor", f"{_name}.Scalar")(partial(compare, _kernel))
    maps(_name, namespace="python")(partial(compare, _kernel))


def logical(kernel: KernelClass, node: AtenNode, *operands: Number) -> Held:
    return node.emit(kernel, *(node.typed(each, BOOL) for each in operands))


def bitwise(
    of_bools: KernelClass, of_integers: KernelClass, node: AtenNode, *operands: Number
) -> Held:
    kernel = of_bools if node.type is BOOL else of_integers
    return node.emit(kernel, *(node.typed(each, node.type) for each in operands))


for _name, _of_bools, _of_integers in (
    ("and", logic.And, logic.BitwiseAnd),
    ("or", logic.Or, logic.BitwiseOr),
    ("xor", logic.Xor, logic.BitwiseXor),
):
    maps(f"logical_{_name}")(partial(logical, _of_bools))
    maps(f"bitwise_{_name}.Tensor", f"bitwise_{_name}.Scalar")(
        partial(bitwise, _of_bools, _of_integers)
    )
maps("logical_not")(partial(logical, logic.Not))
maps("bitwise_not")(partial(bitwise, logic.Not, logic.BitwiseNot))


@maps("where.self")
@maps("sym_ite", namespace="python")
def where(node: AtenNode, condition: Held, a: Number, b: Number) -> Held:
    choices = (node.typed(each, node.type) for each in (a, b))
    return node.emit(logic.Where, node.typed(condition, BOOL), *choices)
