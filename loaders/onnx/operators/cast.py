from luci_interp.kernels.cast import Cast, CastParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("Cast", since=6)
def cast(node: OnnxNode) -> KernelSpec:
    node.ignore("saturate", "round_mode")
    return KernelSpec(Cast, CastParams(node.element_type("to")))
