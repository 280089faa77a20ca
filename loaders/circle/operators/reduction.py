from luci_interp.kernels import reduction
from luci_interp.kernels.cumulative import CumSum, CumulativeParams
from luci_interp.kernels.reduction import ReduceParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec

_KERNELS: dict[str, type[reduction.Reduction]] = {
    "MEAN": reduction.ReduceMean,
    "REDUCE_ALL": reduction.ReduceAll,
    "REDUCE_ANY": reduction.ReduceAny,
    "REDUCE_MAX": reduction.ReduceMax,
    "REDUCE_MIN": reduction.ReduceMin,
    "REDUCE_PROD": reduction.ReduceProd,
    "SUM": reduction.ReduceSum,
}


@maps(*_KERNELS)
def reduce(node: CircleNode) -> KernelSpec:
    params = ReduceParams(node.options("ReducerOptions").keepDims)
    return KernelSpec(_KERNELS[node.operator], params)


@maps("CUMSUM")
def cum_sum(node: CircleNode) -> KernelSpec:
    options = node.options("CumsumOptions")
    return KernelSpec(CumSum, CumulativeParams(options.exclusive, options.reverse))
