from luci_interp.kernels.indexing.selection import NonZero, NonZeroParams, Unique, UniqueParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("WHERE")
def where(node: CircleNode) -> KernelSpec:
    return KernelSpec(NonZero, NonZeroParams(row_per_element=True))


@maps("UNIQUE")
def unique(node: CircleNode) -> KernelSpec:
    index_type = node.element_type(node.options("UniqueOptions").idxOutType)
    return KernelSpec(Unique, UniqueParams(sorted=False, inverse_only=True, index_type=index_type))
