from dataclasses import replace

from luci_interp.core import DataType
from luci_interp.kernels.reduction.ranking import (
    ArgExtremeParams,
    ArgMax,
    ArgMin,
    Bucketize,
    BucketizeParams,
    TopK,
    TopKParams,
)
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec

_EXTREMES = {"ARG_MAX": (ArgMax, "ArgMaxOptions"), "ARG_MIN": (ArgMin, "ArgMinOptions")}


@maps(*_EXTREMES)
def arg_extreme(node: CircleNode) -> KernelSpec:
    kernel, table = _EXTREMES[node.operator]
    params = ArgExtremeParams(output_type=node.element_type(node.options(table).outputType))
    axis = node.info(node.input(1)).constant
    if axis is None or axis.size != 1 or axis.dtype.kind != "i":
        return KernelSpec(kernel, params)
    return KernelSpec(kernel, replace(params, axis=axis.item()), node.inputs[:1])


@maps("TOPK_V2")
def top_k(node: CircleNode) -> KernelSpec:
    declared = node.info(node.outputs[1]).type if len(node.outputs) > 1 else None
    index_type = DataType.INT32 if declared is None else declared.element_type
    return KernelSpec(TopK, TopKParams(index_type=index_type))


@maps("BUCKETIZE")
def bucketize(node: CircleNode) -> KernelSpec:
    stored = node.options("BucketizeOptions").boundaries
    return KernelSpec(
        Bucketize, BucketizeParams(() if stored is None else tuple(map(float, stored)))
    )
