from luci_interp.kernels.concat import Concat, ConcatParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("Concat", since=4)
def concat(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Concat, ConcatParams(node.int("axis")))
