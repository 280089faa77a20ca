import numpy as np

from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.common.window import Window
from luci_interp.kernels.quantized import qlinear_pooling
from luci_interp.kernels.reduction import global_pooling, pooling, reduction
from luci_interp.kernels.reduction.cumulative import CumProd, CumSum, CumulativeParams, LogCumSumExp
from luci_interp.kernels.reduction.ranking import ArgExtremeParams, ArgMax, ArgMin, TopK, TopKParams
from luci_interp.kernels.reduction.reduction import ReduceParams
from luci_interp.kernels.reduction.unpool import MaxUnpool, MaxUnpoolParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps, maps_plainly
from luci_interp.loaders.onnx.window import read_window
from luci_interp.loaders.translation import KernelSpec

maps_plainly(
    {
        "GlobalAveragePool": global_pooling.GlobalAveragePool,
        "GlobalMaxPool": global_pooling.GlobalMaxPool,
    }
)


@maps("GlobalLpPool", since=2)
def global_lp_pool(node: OnnxNode) -> KernelSpec:
    return KernelSpec(global_pooling.GlobalLpPool, global_pooling.GlobalLpPoolParams(node.int("p")))


def _geometry(
    node: OnnxNode, layout: Layout = Layout.CHANNELS_FIRST
) -> tuple[tuple[int, ...], Window, Layout, bool]:
    """The fields that every pool's params start with."""
    kernel_shape = node.ints("kernel_shape")
    return kernel_shape, read_window(node, len(kernel_shape)), layout, node.flag("ceil_mode", False)


@maps("MaxPool")
def max_pool(node: OnnxNode) -> KernelSpec:
    column_major = node.flag("storage_order", False)
    return KernelSpec(
        pooling.MaxPool, pooling.MaxPoolParams(*_geometry(node), column_major=column_major)
    )


@maps("AveragePool")
def average_pool(node: OnnxNode) -> KernelSpec:
    with_pads = node.flag("count_include_pad", False)
    return KernelSpec(
        pooling.AveragePool,
        pooling.AveragePoolParams(*_geometry(node), count_include_pad=with_pads),
    )


@maps("LpPool", since=2)
def lp_pool(node: OnnxNode) -> KernelSpec:
    return KernelSpec(pooling.LpPool, pooling.LpPoolParams(*_geometry(node), p=node.int("p")))


@maps("MaxUnpool", since=9)
def max_unpool(node: OnnxNode) -> KernelSpec:
    kernel_shape = node.ints("kernel_shape")
    return KernelSpec(
        MaxUnpool, MaxUnpoolParams(kernel_shape, read_window(node, len(kernel_shape)))
    )


@maps("NhwcMaxPool", domain=MICROSOFT)
def nhwc_max_pool(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        pooling.MaxPool, pooling.MaxPoolParams(*_geometry(node, Layout.CHANNELS_LAST))
    )


def _layout(node: OnnxNode) -> Layout:
    return Layout.CHANNELS_LAST if node.flag("channels_last", False) else Layout.CHANNELS_FIRST


@maps("QLinearAveragePool", domain=MICROSOFT)
def qlinear_average_pool(node: OnnxNode) -> KernelSpec:
    with_pads = node.flag("count_include_pad", False)
    params = pooling.AveragePoolParams(*_geometry(node, _layout(node)), count_include_pad=with_pads)
    return KernelSpec(qlinear_pooling.QLinearAveragePool, params)


@maps("QLinearGlobalAveragePool", domain=MICROSOFT)
def qlinear_global_average_pool(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        qlinear_pooling.QLinearGlobalAveragePool,
        qlinear_pooling.QLinearGlobalAveragePoolParams(_layout(node)),
    )


@maps("QLinearReduceMean", domain=MICROSOFT)
def qlinear_reduce_mean(node: OnnxNode) -> KernelSpec:
    params = qlinear_pooling.QLinearReduceMeanParams(node.ints("axes"), node.flag("keepdims", True))
    return KernelSpec(qlinear_pooling.QLinearReduceMean, params)


@maps("ArgMax", "ArgMin")
def arg_extreme(node: OnnxNode) -> KernelSpec:
    params = ArgExtremeParams(
        node.int("axis"), node.flag("keepdims"), node.flag("select_last_index", False)
    )
    return KernelSpec(ArgMax if node.operator == "ArgMax" else ArgMin, params)


@maps("TopK")
def top_k_by_attribute(node: OnnxNode) -> KernelSpec:
    k = np.array([node.int("k")], np.int64)
    return KernelSpec(TopK, TopKParams(node.int("axis")), [*node.inputs, k])


@maps("TopK", since=10)
def top_k(node: OnnxNode) -> KernelSpec:
    params = TopKParams(node.int("axis"), node.flag("largest", True), node.flag("sorted", True))
    return KernelSpec(TopK, params)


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
