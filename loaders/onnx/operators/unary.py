from luci_interp.kernels.elementwise import unary
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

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
