from luci_interp.core import Kernel
from luci_interp.kernels.normalization.softmax import Hardmax, LogSoftmax, Softmax, SoftmaxParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec

_KERNELS: dict[str, type[Kernel[SoftmaxParams]]] = {
    "Softmax": Softmax,
    "LogSoftmax": LogSoftmax,
    "Hardmax": Hardmax,
}


@maps(*_KERNELS)
def softmax(node: OnnxNode) -> KernelSpec:
    params = SoftmaxParams(node.int("axis"), flatten=node.opset < 13)
    return KernelSpec(_KERNELS[node.operator], params)
