from luci_interp.core import UnsupportedError
from luci_interp.kernels.indexing import embedding, scatter, segment
from luci_interp.kernels.indexing.gather import Gather, GatherND, GatherNDParams, GatherParams
from luci_interp.kernels.indexing.selection import NonZero, NonZeroParams, Unique, UniqueParams
from luci_interp.kernels.quantized.blockwise_lookup import BlockwiseLookup
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

_COMBINERS = {0: embedding.Combiner.SUM, 1: embedding.Combiner.MEAN, 2: embedding.Combiner.SQRTN}

maps_plainly({"SCATTER_ND": scatter.ScatterIntoZeros})


@maps("EMBEDDING_LOOKUP")
def embedding_lookup(node: CircleNode) -> KernelSpec:
    return KernelSpec(BlockwiseLookup if node.is_in_blocks(1) else embedding.EmbeddingLookup)


@maps("EMBEDDING_LOOKUP_SPARSE")
def embedding_lookup_sparse(node: CircleNode) -> KernelSpec:
    code = node.options("EmbeddingLookupSparseOptions").combiner
    if code not in _COMBINERS:
        raise UnsupportedError(f"combiner {code} is not supported")
    return KernelSpec(
        embedding.EmbeddingLookupSparse, embedding.EmbeddingLookupSparseParams(_COMBINERS[code])
    )


@maps("GATHER")
def gather(node: CircleNode) -> KernelSpec:
    options = node.options("GatherOptions")
    return KernelSpec(Gather, GatherParams(options.axis, options.batchDims, negative_indices=False))


@maps("GATHER_ND")
def gather_nd(node: CircleNode) -> KernelSpec:
    return KernelSpec(GatherND, GatherNDParams(negative_indices=False))


@maps("SPARSE_TO_DENSE")
def sparse_to_dense(node: CircleNode) -> KernelSpec:
    validates = bool(node.options("SparseToDenseOptions").validateIndices)
    return KernelSpec(scatter.SparseToDense, scatter.SparseToDenseParams(validates))


@maps(
    "SEGMENT_SUM",
    "UNSORTED_SEGMENT_SUM",
    "UNSORTED_SEGMENT_PROD",
    "UNSORTED_SEGMENT_MAX",
    "UNSORTED_SEGMENT_MIN",
)
def segment_reduce(node: CircleNode) -> KernelSpec:
    reduction = segment.SegmentReduction[node.operator.rpartition("_")[2]]
    return KernelSpec(segment.SegmentReduce, segment.SegmentReduceParams(reduction))


@maps("WHERE")
def where(node: CircleNode) -> KernelSpec:
    return KernelSpec(NonZero, NonZeroParams(row_per_element=True))


@maps("UNIQUE")
def unique(node: CircleNode) -> KernelSpec:
    index_type = node.element_type(node.options("UniqueOptions").idxOutType)
    return KernelSpec(Unique, UniqueParams(sorted=False, inverse_only=True, index_type=index_type))
