from luci_interp.kernels.indexing.gather import Gather, GatherND, GatherNDParams, GatherParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("GATHER")
def gather(node: CircleNode) -> KernelSpec:
    options = node.options("GatherOptions")
    return KernelSpec(Gather, GatherParams(options.axis, options.batchDims, negative_indices=False))


@maps("GATHER_ND")
def gather_nd(node: CircleNode) -> KernelSpec:
    return KernelSpec(GatherND, GatherNDParams(negative_indices=False))
