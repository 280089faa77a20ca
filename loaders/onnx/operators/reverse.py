from luci_interp.kernels.reverse import ReverseSequence, ReverseSequenceParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("ReverseSequence", since=10)
def reverse_sequence(node: OnnxNode) -> KernelSpec:
    params = ReverseSequenceParams(node.int("batch_axis"), node.int("time_axis"))
    return KernelSpec(ReverseSequence, params)
