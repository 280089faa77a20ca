from luci_interp.core import Kernel
from luci_interp.kernels.elementwise import binary
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly(
    {
        "POW": binary.Pow,
        "SQUARED_DIFFERENCE": binary.SquaredDifference,
        "FLOOR_DIV": binary.FloorDiv,
        "ATAN2": binary.Atan2,
        "MAXIMUM": binary.Maximum,
        "MINIMUM": binary.Minimum,
    }
)

_FUSABLE: dict[str, type[Kernel[binary.BinaryParams]]] = {
    "ADD": binary.Add,
    "SUB": binary.Sub,
    "MUL": binary.Mul,
    "DIV": binary.Div,
}


@maps(*_FUSABLE)
def arithmetic(node: CircleNode) -> KernelSpec:
    table = f"{node.operator.title()}Options"
    # Only Add and Sub have the option, and only int16 tensors heed it.
    shifts = bool(getattr(node.raw.builtinOptions, "potScaleInt16", False))
    return KernelSpec(_FUSABLE[node.operator], binary.BinaryParams(node.activation(table), shifts))


@maps("ADD_N")
def add_n(node: CircleNode) -> KernelSpec:
    return KernelSpec(binary.AddN, binary.AddNParams(clamps_infinity=True))


@maps("FLOOR_MOD")
def floor_mod(node: CircleNode) -> KernelSpec:
    return KernelSpec(binary.Mod, binary.ModParams())
