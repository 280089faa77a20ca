from luci_interp.core import ModelError
from luci_interp.kernels.movement.reverse import ReverseSequence, ReverseSequenceParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("ReverseSequence", since=10)
def reverse_sequence(node: OnnxNode) -> KernelSpec:
    params = ReverseSequenceParams(node.int("batch_axis"), node.int("time_axis"))
    for name, axis in (("batch_axis", params.batch_axis), ("time_axis", params.time_axis)):
        if axis not in (0, 1):
            raise ModelError(f"{name} must be 0 or 1, not {axis}")
    return KernelSpec(ReverseSequence, params)
