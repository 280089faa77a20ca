from luci_interp.core import UnsupportedError
from luci_interp.kernels.indexing.embedding import (
    Combiner,
    EmbeddingLookup,
    EmbeddingLookupSparse,
    EmbeddingLookupSparseParams,
)
from luci_interp.kernels.indexing.gather import Gather, GatherND, GatherNDParams, GatherParams
from luci_interp.kernels.indexing.scatter import (
    ScatterIntoZeros,
    SparseToDense,
    SparseToDenseParams,
)
from luci_interp.kernels.indexing.segment import (
    SegmentReduce,
    SegmentReduceParams,
    SegmentReduction,
)
from luci_interp.kernels.indexing.selection import NonZero, NonZeroParams, Unique, UniqueParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

_COMBINERS = {0: Combiner.SUM, 1: Combiner.MEAN, 2: Combiner.SQRTN}

maps_plainly({"EMBEDDING_LOOKUP": EmbeddingLookup})


@maps("EMBEDDING_LOOKUP_SPARSE")
def embedding_lookup_sparse(node: CircleNode) -> KernelSpec:
    code = node.options("EmbeddingLookupSparseOptions").combiner
    if code not in _COMBINERS:
        raise UnsupportedError(f"combiner {code} is not supported")
    return KernelSpec(EmbeddingLookupSparse, EmbeddingLookupSparseParams(_COMBINERS[code]))


@maps("GATHER")
def gather(node: CircleNode) -> KernelSpec:
    options = node.options("GatherOptions")
    return KernelSpec(Gather, GatherParams(options.axis, options.batchDims, negative_indices=False))


@maps("GATHER_ND")
def gather_nd(node: CircleNode) -> KernelSpec:
    return KernelSpec(GatherND, GatherNDParams(negative_indices=False))


maps_plainly({"SCATTER_ND": ScatterIntoZeros})


@maps("SPARSE_TO_DENSE")
def sparse_to_dense(node: CircleNode) -> KernelSpec:
    validates = bool(node.options("SparseToDenseOptions").validateIndices)
    return KernelSpec(SparseToDense, SparseToDenseParams(validates))


@maps(
    "SEGMENT_SUM",
    "UNSORTED_SEGMENT_SUM",
    "UNSORTED_SEGMENT_PROD",
    "UNSORTED_SEGMENT_MAX",
    "UNSORTED_SEGMENT_MIN",
)
def segment_reduce(node: CircleNode) -> KernelSpec:
    reduction = SegmentReduction[node.operator.rpartition("_")[2]]
    return KernelSpec(SegmentReduce, SegmentReduceParams(reduction))


@maps("WHERE")
def where(node: CircleNode) -> KernelSpec:
    return KernelSpec(NonZero, NonZeroParams(row_per_element=True))


@maps("UNIQUE")
def unique(node: CircleNode) -> KernelSpec:
    index_type = node.element_type(node.options("UniqueOptions").idxOutType)
    return KernelSpec(Unique, UniqueParams(sorted=False, inverse_only=True, index_type=index_type))
