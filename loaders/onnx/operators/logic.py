from luci_interp.kernels.elementwise import logic
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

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
