from dataclasses import replace

from luci_interp.core import DataType, UnsupportedError
from luci_interp.kernels.reduction import pooling, ranking, reduction
from luci_interp.kernels.reduction.cumulative import CumSum, CumulativeParams
from luci_interp.kernels.reduction.reduce_window import (
    ReduceWindow,
    ReduceWindowParams,
    WindowFunction,
)
from luci_interp.kernels.reduction.reduction import ReduceParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.circle.schema import enum_names
from luci_interp.loaders.circle.window import read_window
from luci_interp.loaders.translation import KernelSpec


def _params(node: CircleNode, kind: type[pooling.PoolParams]) -> pooling.PoolParams:
    options = node.options("Pool2DOptions")
    kernel_shape = (options.filterHeight, options.filterWidth)
    return kind(kernel_shape, read_window(options), activation=node.activation("Pool2DOptions"))


@maps("MAX_POOL_2D")
def max_pool(node: CircleNode) -> KernelSpec:
    return KernelSpec(pooling.MaxPool, _params(node, pooling.MaxPoolParams))


@maps("AVERAGE_POOL_2D")
def average_pool(node: CircleNode) -> KernelSpec:
    return KernelSpec(pooling.AveragePool, _params(node, pooling.AveragePoolParams))


@maps("L2_POOL_2D")
def l2_pool(node: CircleNode) -> KernelSpec:
    return KernelSpec(pooling.L2Pool2D, _params(node, pooling.PoolParams))


_EXTREMES = {
    "ARG_MAX": (ranking.ArgMax, "ArgMaxOptions"),
    "ARG_MIN": (ranking.ArgMin, "ArgMinOptions"),
}


@maps(*_EXTREMES)
def arg_extreme(node: CircleNode) -> KernelSpec:
    kernel, table = _EXTREMES[node.operator]
    params = ranking.ArgExtremeParams(output_type=node.element_type(node.options(table).outputType))
    axis = node.info(node.input(1)).constant
    if axis is None or axis.size != 1 or axis.dtype.kind != "i":
        return KernelSpec(kernel, params)
    return KernelSpec(kernel, replace(params, axis=axis.item()), node.inputs[:1])


@maps("TOPK_V2")
def top_k(node: CircleNode) -> KernelSpec:
    declared = node.info(node.outputs[1]).type if len(node.outputs) > 1 else None
    index_type = DataType.INT32 if declared is None else declared.element_type
    return KernelSpec(ranking.TopK, ranking.TopKParams(index_type=index_type))


@maps("BUCKETIZE")
def bucketize(node: CircleNode) -> KernelSpec:
    stored = node.options("BucketizeOptions").boundaries
    return KernelSpec(
        ranking.Bucketize,
        ranking.BucketizeParams(() if stored is None else tuple(map(float, stored))),
    )


_KERNELS: dict[str, type[reduction.Reduction]] = {
    "MEAN": reduction.ReduceMean,
    "REDUCE_ALL": reduction.ReduceAll,
    "REDUCE_ANY": reduction.ReduceAny,
    "REDUCE_MAX": reduction.ReduceMax,
    "REDUCE_MIN": reduction.ReduceMin,
    "REDUCE_PROD": reduction.ReduceProd,
    "SUM": reduction.ReduceSum,
}
_FOR_BOOL: dict[str, type[reduction.Reduction]] = {
    "REDUCE_PROD": reduction.ReduceAll,
    "SUM": reduction.ReduceAny,
}


@maps(*_KERNELS)
def reduce(node: CircleNode) -> KernelSpec:
    params = ReduceParams(node.options("ReducerOptions").keepDims)
    if node.operator in _FOR_BOOL and _takes_bool(node):
        return KernelSpec(_FOR_BOOL[node.operator], params)
    return KernelSpec(_KERNELS[node.operator], params)


def _takes_bool(node: CircleNode) -> bool:
    declared = node.info(node.input(0)).type
    return declared is not None and declared.element_type is DataType.BOOL


@maps("CUMSUM")
def cum_sum(node: CircleNode) -> KernelSpec:
    options = node.options("CumsumOptions")
    return KernelSpec(CumSum, CumulativeParams(options.exclusive, options.reverse))


@maps("REDUCE_WINDOW")
def reduce_window(node: CircleNode) -> KernelSpec:
    code = node.options("ReduceWindowOptions").reduceFunction
    name = enum_names("ReduceWindowFunction").get(code, str(code))
    if name not in WindowFunction.__members__:
        raise UnsupportedError(f"the reduce function {name} is not supported")
    return KernelSpec(ReduceWindow, ReduceWindowParams(WindowFunction[name]))
