from luci_interp.kernels.elementwise import logic
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly(
    {
        "EQUAL": logic.Equal,
        "NOT_EQUAL": logic.NotEqual,
        "LESS": logic.Less,
        "LESS_EQUAL": logic.LessOrEqual,
        "GREATER": logic.Greater,
        "GREATER_EQUAL": logic.GreaterOrEqual,
        "LOGICAL_AND": logic.And,
        "LOGICAL_OR": logic.Or,
        "LOGICAL_NOT": logic.Not,
        "BITWISE_XOR": logic.BitwiseXor,
        "SELECT": logic.Select,
        "SELECT_V2": logic.Where,
    }
)


@maps("RIGHT_SHIFT")
def right_shift(node: CircleNode) -> KernelSpec:
    params = logic.BitShiftParams(logic.ShiftDirection.RIGHT, clamp_count=True)
    return KernelSpec(logic.BitShift, params)
