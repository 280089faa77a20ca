from luci_interp.core import Kernel
from luci_interp.kernels.elementwise import binary
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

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
