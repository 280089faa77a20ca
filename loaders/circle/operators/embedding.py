from luci_interp.core import UnsupportedError
from luci_interp.kernels.indexing.embedding import (
    Combiner,
    EmbeddingLookup,
    EmbeddingLookupSparse,
    EmbeddingLookupSparseParams,
)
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
