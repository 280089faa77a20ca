from luci_interp.kernels.softmax import Softmax, SoftmaxParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("Softmax")
def softmax(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Softmax, SoftmaxParams(node.int("axis"), flatten=node.opset < 13))
