from luci_interp.core import DataType, UnsupportedError
from luci_interp.kernels.reduction import reduction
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
