from luci_interp.kernels.normalization.softmax import LogSoftmax, Softmax, SoftmaxParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("SOFTMAX")
def softmax(node: CircleNode) -> KernelSpec:
    return KernelSpec(Softmax, SoftmaxParams(beta=node.options("SoftmaxOptions").beta))


@maps("LOG_SOFTMAX")
def log_softmax(node: CircleNode) -> KernelSpec:
    return KernelSpec(LogSoftmax, SoftmaxParams())
