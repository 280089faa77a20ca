import numpy as np

from luci_interp.kernels.reduction import reduction
from luci_interp.kernels.reduction.cumulative import CumProd, CumSum, CumulativeParams, LogCumSumExp
from luci_interp.kernels.reduction.reduction import ReduceParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec

_KERNELS: dict[str, type[reduction.Reduction]] = {
    "ReduceL1": reduction.ReduceL1,
    "ReduceL2": reduction.ReduceL2,
    "ReduceLogSum": reduction.ReduceLogSum,
    "ReduceLogSumExp": reduction.ReduceLogSumExp,
    "ReduceMax": reduction.ReduceMax,
    "ReduceMean": reduction.ReduceMean,
    "ReduceMin": reduction.ReduceMin,
    "ReduceProd": reduction.ReduceProd,
    "ReduceSum": reduction.ReduceSum,
    "ReduceSumSquare": reduction.ReduceSumSquare,
}


@maps(*_KERNELS)
def reduce_by_attribute(node: OnnxNode) -> KernelSpec:
    params = ReduceParams(node.flag("keepdims"), noop_with_empty_axes=False)
    axes = np.array(node.ints("axes", ()), np.int64)
    return KernelSpec(_KERNELS[node.operator], params, [*node.inputs, axes])


@maps("ReduceSum", since=13)
@maps(*_KERNELS, since=18)
def reduce_by_input(node: OnnxNode) -> KernelSpec:
    params = ReduceParams(node.flag("keepdims"), node.flag("noop_with_empty_axes"))
    return KernelSpec(_KERNELS[node.operator], params)


@maps("CumSum", since=11)
@maps("CumProd", since=26)
def cumulative(node: OnnxNode) -> KernelSpec:
    params = CumulativeParams(node.flag("exclusive"), node.flag("reverse"))
    return KernelSpec(CumSum if node.operator == "CumSum" else CumProd, params)


@maps("LogCumSumExp", since=29)
def log_cum_sum_exp(node: OnnxNode) -> KernelSpec:
    axis = np.array(node.int("axis"), np.int64)
    return KernelSpec(LogCumSumExp, CumulativeParams(), [*node.inputs, axis])
