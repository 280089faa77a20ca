from luci_interp.kernels import binary
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"POW": binary.Pow, "SQUARED_DIFFERENCE": binary.SquaredDifference})
_FUSABLE = {"ADD": binary.Add, "SUB": binary.Sub, "MUL": binary.Mul, "DIV": binary.Div}


@maps(*_FUSABLE)
def arithmetic(node: CircleNode) -> KernelSpec:
    activation = node.activation(f"{node.operator.title()}Options")
    return KernelSpec(_FUSABLE[node.operator], binary.BinaryParams(activation))
