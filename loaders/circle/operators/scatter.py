from luci_interp.kernels.indexing.scatter import (
    ScatterIntoZeros,
    SparseToDense,
    SparseToDenseParams,
)
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"SCATTER_ND": ScatterIntoZeros})


@maps("SPARSE_TO_DENSE")
def sparse_to_dense(node: CircleNode) -> KernelSpec:
    validates = bool(node.options("SparseToDenseOptions").validateIndices)
    return KernelSpec(SparseToDense, SparseToDenseParams(validates))
