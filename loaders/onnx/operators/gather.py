from luci_interp.kernels.gather import Gather, GatherParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("Gather")
def gather(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Gather, GatherParams(node.int("axis")))
