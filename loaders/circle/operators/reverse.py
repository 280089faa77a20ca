from luci_interp.kernels.movement.reverse import Reverse, ReverseSequence, ReverseSequenceParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"REVERSE_V2": Reverse})


@maps("REVERSE_SEQUENCE")
def reverse_sequence(node: CircleNode) -> KernelSpec:
    options = node.options("ReverseSequenceOptions")
    return KernelSpec(ReverseSequence, ReverseSequenceParams(options.batchDim, options.seqDim))
