from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.common.window import Window
from luci_interp.kernels.quantized.qlinear_pooling import (
    QLinearAveragePool,
    QLinearGlobalAveragePool,
    QLinearGlobalAveragePoolParams,
    QLinearReduceMean,
    QLinearReduceMeanParams,
)
from luci_interp.kernels.reduction.global_pooling import (
    GlobalAveragePool,
    GlobalLpPool,
    GlobalLpPoolParams,
    GlobalMaxPool,
)
from luci_interp.kernels.reduction.pooling import (
    AveragePool,
    AveragePoolParams,
    LpPool,
    LpPoolParams,
    MaxPool,
    MaxPoolParams,
)
from luci_interp.kernels.reduction.unpool import MaxUnpool, MaxUnpoolParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps, maps_plainly
from luci_interp.loaders.onnx.window import read_window
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"GlobalAveragePool": GlobalAveragePool, "GlobalMaxPool": GlobalMaxPool})


@maps("GlobalLpPool", since=2)
def global_lp_pool(node: OnnxNode) -> KernelSpec:
    return KernelSpec(GlobalLpPool, GlobalLpPoolParams(node.int("p")))


def _geometry(
    node: OnnxNode, layout: Layout = Layout.CHANNELS_FIRST
) -> tuple[tuple[int, ...], Window, Layout, bool]:
    """The fields that every pool's params start with."""
    kernel_shape = node.ints("kernel_shape")
    return kernel_shape, read_window(node, len(kernel_shape)), layout, node.flag("ceil_mode", False)


@maps("MaxPool")
def max_pool(node: OnnxNode) -> KernelSpec:
    column_major = node.flag("storage_order", False)
    return KernelSpec(MaxPool, MaxPoolParams(*_geometry(node), column_major=column_major))


@maps("AveragePool")
def average_pool(node: OnnxNode) -> KernelSpec:
    with_pads = node.flag("count_include_pad", False)
    return KernelSpec(AveragePool, AveragePoolParams(*_geometry(node), count_include_pad=with_pads))


@maps("LpPool", since=2)
def lp_pool(node: OnnxNode) -> KernelSpec:
    return KernelSpec(LpPool, LpPoolParams(*_geometry(node), p=node.int("p")))


@maps("MaxUnpool", since=9)
def max_unpool(node: OnnxNode) -> KernelSpec:
    kernel_shape = node.ints("kernel_shape")
    return KernelSpec(
        MaxUnpool, MaxUnpoolParams(kernel_shape, read_window(node, len(kernel_shape)))
    )


@maps("NhwcMaxPool", domain=MICROSOFT)
def nhwc_max_pool(node: OnnxNode) -> KernelSpec:
    return KernelSpec(MaxPool, MaxPoolParams(*_geometry(node, Layout.CHANNELS_LAST)))


def _layout(node: OnnxNode) -> Layout:
    return Layout.CHANNELS_LAST if node.flag("channels_last", False) else Layout.CHANNELS_FIRST


@maps("QLinearAveragePool", domain=MICROSOFT)
def qlinear_average_pool(node: OnnxNode) -> KernelSpec:
    with_pads = node.flag("count_include_pad", False)
    params = AveragePoolParams(*_geometry(node, _layout(node)), count_include_pad=with_pads)
    return KernelSpec(QLinearAveragePool, params)


@maps("QLinearGlobalAveragePool", domain=MICROSOFT)
def qlinear_global_average_pool(node: OnnxNode) -> KernelSpec:
    return KernelSpec(QLinearGlobalAveragePool, QLinearGlobalAveragePoolParams(_layout(node)))


@maps("QLinearReduceMean", domain=MICROSOFT)
def qlinear_reduce_mean(node: OnnxNode) -> KernelSpec:
    params = QLinearReduceMeanParams(node.ints("axes"), node.flag("keepdims", True))
    return KernelSpec(QLinearReduceMean, params)
