import numpy as np

from luci_interp.core import DataType, Kernel, UnsupportedError
from luci_interp.kernels.elementwise import activations, binary, logic, rectifiers, unary
from luci_interp.kernels.elementwise.cast import (
    BitCast,
    BitCastParams,
    Cast,
    CastLike,
    CastParams,
    PowerRounding,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly(
    {
        "Relu": rectifiers.Relu,
        "Sigmoid": activations.Sigmoid,
        "Tanh": activations.Tanh,
        "HardSwish": activations.HardSwish,
        "Softplus": activations.Softplus,
        "Softsign": activations.Softsign,
        "Mish": activations.Mish,
    }
)
maps_plainly({"PRelu": rectifiers.PRelu}, since=7)
maps_plainly({"Clip": rectifiers.Clip}, since=11)

_WITH_ALPHA: dict[str, type[Kernel[rectifiers.AlphaParams]]] = {
    "LeakyRelu": rectifiers.LeakyRelu,
    "ThresholdedRelu": rectifiers.ThresholdedRelu,
    "Elu": activations.Elu,
    "Celu": activations.Celu,
    "Swish": activations.Swish,
    "SwiGLU": activations.SwiGLU,
}


@maps(*_WITH_ALPHA)
def with_alpha(node: OnnxNode) -> KernelSpec:
    return KernelSpec(_WITH_ALPHA[node.operator], rectifiers.AlphaParams(node.float("alpha")))


@maps("Clip", since=6)
def clip_by_attributes(node: OnnxNode) -> KernelSpec:
    bounds = (np.array(node.float(name), np.float32) for name in ("min", "max"))
    return KernelSpec(rectifiers.Clip, operands=[*node.inputs, *bounds])


@maps("Shrink")
def shrink(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        rectifiers.Shrink, rectifiers.ShrinkParams(node.float("lambd"), node.float("bias"))
    )


@maps("HardSigmoid")
def hard_sigmoid(node: OnnxNode) -> KernelSpec:
    params = rectifiers.HardSigmoidParams(node.float("alpha"), node.float("beta"))
    return KernelSpec(rectifiers.HardSigmoid, params)


@maps("Selu")
def selu(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        activations.Selu, activations.SeluParams(node.float("alpha"), node.float("gamma"))
    )


@maps("Gelu", "GeGLU")
def gelu(node: OnnxNode) -> KernelSpec:
    approximate = node.text("approximate")
    if approximate not in ("none", "tanh"):
        raise UnsupportedError(f"approximate '{approximate}' is not supported")
    kernel = activations.Gelu if node.operator == "Gelu" else activations.GeGLU
    return KernelSpec(kernel, activations.GeluParams(approximate == "tanh"))


@maps("Gelu", "BiasGelu", "FastGelu", domain=MICROSOFT)
def fused_gelu(node: OnnxNode) -> KernelSpec:
    kernel = activations.Gelu if node.operator == "Gelu" else activations.BiasGelu
    return KernelSpec(kernel, activations.GeluParams(approximate=node.operator == "FastGelu"))


@maps("QuickGelu", domain=MICROSOFT)
def quick_gelu(node: OnnxNode) -> KernelSpec:
    return KernelSpec(activations.Swish, rectifiers.AlphaParams(node.float("alpha", 1.702)))


maps_plainly(
    {
        "Pow": binary.Pow,
        "Max": binary.Maximum,
        "Min": binary.Minimum,
        "Mean": binary.MeanN,
    }
)

_FUSABLE: dict[str, type[Kernel[binary.BinaryParams]]] = {
    "Add": binary.Add,
    "Sub": binary.Sub,
    "Mul": binary.Mul,
    "Div": binary.Div,
}


@maps(*_FUSABLE)
def arithmetic(node: OnnxNode) -> KernelSpec:
    return KernelSpec(_FUSABLE[node.operator], binary.BinaryParams())


@maps("Sum")
def add_n(node: OnnxNode) -> KernelSpec:
    return KernelSpec(binary.AddN, binary.AddNParams())


@maps("Mod")
def mod(node: OnnxNode) -> KernelSpec:
    return KernelSpec(binary.Mod, binary.ModParams(truncate=node.flag("fmod")))


def _params(node: OnnxNode, to: DataType | None) -> CastParams:
    return CastParams(
        to, node.flag("saturate", True), node.choice("round_mode", PowerRounding, "up")
    )


@maps("Cast", since=6)
def cast(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Cast, _params(node, node.element_type("to")))


@maps("CastLike")
def cast_like(node: OnnxNode) -> KernelSpec:
    return KernelSpec(CastLike, _params(node, None))


@maps("BitCast")
def bit_cast(node: OnnxNode) -> KernelSpec:
    return KernelSpec(BitCast, BitCastParams(node.element_type("to")))


maps_plainly(
    {
        "Equal": logic.Equal,
        "Less": logic.Less,
        "LessOrEqual": logic.LessOrEqual,
        "Greater": logic.Greater,
        "GreaterOrEqual": logic.GreaterOrEqual,
        "And": logic.And,
        "Or": logic.Or,
        "Xor": logic.Xor,
        "Not": logic.Not,
        "BitwiseAnd": logic.BitwiseAnd,
        "BitwiseOr": logic.BitwiseOr,
        "BitwiseXor": logic.BitwiseXor,
        "BitwiseNot": logic.BitwiseNot,
        "Where": logic.Where,
    }
)


@maps("BitShift")
def bit_shift(node: OnnxNode) -> KernelSpec:
    direction = node.choice("direction", logic.ShiftDirection)
    return KernelSpec(logic.BitShift, logic.BitShiftParams(direction))


maps_plainly(
    {
        "Abs": unary.Abs,
        "Neg": unary.Neg,
        "Sign": unary.Sign,
        "Ceil": unary.Ceil,
        "Floor": unary.Floor,
        "Round": unary.Round,
        "Sqrt": unary.Sqrt,
        "Reciprocal": unary.Reciprocal,
        "Exp": unary.Exp,
        "Expm1": unary.Expm1,
        "Log": unary.Log,
        "Log1p": unary.Log1p,
        "Sin": unary.Sin,
        "Cos": unary.Cos,
        "Tan": unary.Tan,
        "Sinh": unary.Sinh,
        "Cosh": unary.Cosh,
        "Asin": unary.Asin,
        "Acos": unary.Acos,
        "Atan": unary.Atan,
        "Asinh": unary.Asinh,
        "Acosh": unary.Acosh,
        "Atanh": unary.Atanh,
        "Erf": unary.Erf,
        "IsNaN": unary.IsNaN,
    }
)


@maps("IsInf")
def is_inf(node: OnnxNode) -> KernelSpec:
    params = unary.IsInfParams(node.flag("detect_negative"), node.flag("detect_positive"))
    return KernelSpec(unary.IsInf, params)
