"""Functions of one value."""

import math
from functools import partial
from typing import Any

from luci_interp.core import DataType
from luci_interp.kernels.elementwise import activations, binary, logic, rectifiers, unary
from luci_interp.kernels.elementwise.rectifiers import AlphaParams
from luci_interp.loaders.torch.node import AtenNode, Held, KernelClass, Number, fixed
from luci_interp.loaders.torch.registry import maps


def _of_reals(kernel: KernelClass, node: AtenNode, x: Held, params: Any = None) -> Held:
    return node.emit(kernel, node.cast(x, node.type), params=params)


def _of_numbers(kernel: KernelClass, node: AtenNode, x: Held) -> Held:
    is_unsigned = x.type in (DataType.BOOL, DataType.UINT8)
    return node.emit(kernel, node.cast(x, DataType.INT16) if is_unsigned else x)


def _rounding(kernel: KernelClass, node: AtenNode, x: Held) -> Held:
    return node.emit(kernel, x) if x.type.is_float else x


def _test(kernel: KernelClass, node: AtenNode, x: Held) -> Held:
    real = x if x.type.is_float or x.type.is_complex else node.cast(x, DataType.FLOAT32)
    return node.emit(kernel, real, to=DataType.BOOL)


_OF_REALS: dict[str, KernelClass] = {
    "acos": unary.Acos,
    "acosh": unary.Acosh,
    "asin": unary.Asin,
    "asinh": unary.Asinh,
    "atan": unary.Atan,
    "atanh": unary.Atanh,
    "cos": unary.Cos,
    "cosh": unary.Cosh,
    "erf": unary.Erf,
    "exp": unary.Exp,
    "expm1": unary.Expm1,
    "hardswish": activations.HardSwish,
    "log": unary.Log,
    "log1p": unary.Log1p,
    "mish": activations.Mish,
    "reciprocal": unary.Reciprocal,
    "rsqrt": unary.Rsqrt,
    "sigmoid": activations.Sigmoid,
    "silu": activations.Swish,
    "sin": unary.Sin,
    "sinh": unary.Sinh,
    "sqrt": unary.Sqrt,
    "tan": unary.Tan,
    "tanh": activations.Tanh,
}
for _name, _kernel in _OF_REALS.items():
    maps(_name)(partial(_of_reals, _kernel))

maps("hardsigmoid")(
    partial(_of_reals, rectifiers.HardSigmoid, params=rectifiers.HardSigmoidParams(1 / 6))
)
maps("neg")(partial(_of_numbers, unary.Neg))
maps("relu")(partial(_of_numbers, rectifiers.Relu))
maps("ceil")(partial(_rounding, unary.Ceil))
maps("floor")(partial(_rounding, unary.Floor))
maps("round")(partial(_rounding, unary.Round))
maps("isnan")(partial(_test, unary.IsNaN))
maps("isinf")(partial(_test, unary.IsInf))


@maps("abs")
def size_of(node: AtenNode, x: Held) -> Held:
    if x.type.is_complex:
        return node.emit(unary.ComplexAbs, x, to=node.type)
    return _of_numbers(unary.Abs, node, x)


@maps("sign")
def sign(node: AtenNode, x: Held) -> Held:
    y = _of_numbers(unary.Sign, node, x)
    if not x.type.is_float:
        return y
    return node.emit(logic.Where, _test(unary.IsNaN, node, x), node.typed(0, x.type), y)


@maps("log2", "log10")
def logarithm(node: AtenNode, x: Held) -> Held:
    # In float64, so that a power of the base gives a whole number.
    kind, base = DataType.FLOAT64, int(node.operator.removeprefix("aten.log"))
    natural = node.emit(unary.Log, node.cast(x, kind))
    return node.emit(binary.Div, natural, node.typed(math.log(base), kind))


@maps("gelu")
def gelu(node: AtenNode, x: Held, approximate: str) -> Held:
    return node.emit(activations.Gelu, x, params=activations.GeluParams(approximate == "tanh"))


@maps("leaky_relu")
def leaky_relu(node: AtenNode, x: Held, slope: float) -> Held:
    return node.emit(rectifiers.LeakyRelu, x, params=AlphaParams(*fixed(slope)))


@maps("elu")
def elu(node: AtenNode, x: Held, alpha: float, scale: float, input_scale: float) -> Held:
    fixed(alpha, scale, input_scale)
    if scale == input_scale == 1:
        return node.emit(activations.Elu, x, params=AlphaParams(alpha))
    if input_scale == 1:
        return node.emit(activations.Selu, x, params=activations.SeluParams(alpha, scale))
    x = node.cast(x, node.wide_type)
    inner = node.emit(unary.Expm1, node.emit(binary.Mul, x, node.typed(input_scale, x.type)))
    below = node.emit(binary.Mul, inner, node.typed(alpha, x.type))
    is_above = node.emit(logic.Greater, x, node.typed(0, x.type), to=DataType.BOOL)
    y = node.emit(logic.Where, is_above, x, below)
    return node.emit(binary.Mul, y, node.typed(scale, x.type))


@maps("clamp", "hardtanh")
def clamp(node: AtenNode, x: Held, low: Number | None, high: Number | None) -> Held:
    kind = node.type
    if kind is DataType.BOOL:
        return clamp_by_tensors(node, x, low, high)
    # The kernel's own default would stop infinity at the last finite value.
    least, most = (-math.inf, math.inf) if kind.is_float else kind.integer_range
    bounds = (least if low is None else low, most if high is None else high)
    return node.emit(rectifiers.Clip, node.cast(x, kind), *(node.typed(b, kind) for b in bounds))


@maps("clamp.Tensor")
def clamp_by_tensors(node: AtenNode, x: Held, low: Number | None, high: Number | None) -> Held:
    y = node.cast(x, DataType.INT32 if node.type is DataType.BOOL else node.type)
    for kernel, bound in ((binary.Maximum, low), (binary.Minimum, high)):
        if bound is not None:
            y = node.emit(kernel, y, node.typed(bound, y.type))
    return y
