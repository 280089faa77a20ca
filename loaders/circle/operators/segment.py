from luci_interp.kernels.indexing.segment import (
    SegmentReduce,
    SegmentReduceParams,
    SegmentReduction,
)
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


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
