from dataclasses import replace
from typing import Any

from luci_interp.core import UnsupportedError
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.linear.causal_conv import CausalConvParams, CausalConvWithState
from luci_interp.kernels.linear.conv_transpose import Col2Im, ConvTranspose, ConvTransposeParams
from luci_interp.kernels.linear.convolution import Conv, ConvParams, FilterLayout
from luci_interp.kernels.linear.deform_conv import DeformConv, DeformConvParams
from luci_interp.kernels.linear.fused_products import FusedConv, FusedConvParams
from luci_interp.kernels.quantized.qlinear_products import ConvInteger, QLinearConv
from luci_interp.loaders.onnx.epilogue import make_epilogue
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps
from luci_interp.loaders.onnx.window import read_window
from luci_interp.loaders.translation import KernelSpec


def _fields(node: OnnxNode, filters: FilterLayout = FilterLayout.OIHW) -> dict[str, Any]:
    kernel_shape = node.ints("kernel_shape", ())
    return {
        "window": read_window(node, len(kernel_shape)),
        "groups": node.int("group", 1),
        "layout": Layout.CHANNELS_FIRST,
        "filter_layout": filters,
        "kernel_shape": kernel_shape,
    }


@maps("Conv")
def conv(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Conv, ConvParams(**_fields(node)))


@maps("ConvTranspose")
def conv_transpose(node: OnnxNode) -> KernelSpec:
    params = ConvTransposeParams(
        **_fields(node, FilterLayout.IOHW),
        output_padding=node.ints("output_padding", ()),
        output_shape=node.ints("output_shape", ()),
    )
    return KernelSpec(ConvTranspose, params)


@maps("Col2Im", since=18)
def col2im(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Col2Im, read_window(node))


@maps("DeformConv", since=19)
def deform_conv(node: OnnxNode) -> KernelSpec:
    params = DeformConvParams(**_fields(node), offset_groups=node.int("offset_group", 1))
    return KernelSpec(DeformConv, params)


@maps("CausalConvWithState", since=27)
def causal_conv_with_state(node: OnnxNode) -> KernelSpec:
    activation = node.text("activation", "none")
    if activation not in ("none", "silu", "swish"):
        raise UnsupportedError(f"activation '{activation}' is not supported")
    params = CausalConvParams(node.int("dilation", 1), silu=activation != "none")
    return KernelSpec(CausalConvWithState, params)


@maps("ConvInteger", since=10)
def conv_integer(node: OnnxNode) -> KernelSpec:
    return KernelSpec(ConvInteger, ConvParams(**_fields(node)))


@maps("QLinearConv", since=10)
@maps("QLinearConv", domain=MICROSOFT)
def qlinear_conv(node: OnnxNode) -> KernelSpec:
    layout = Layout.CHANNELS_LAST if node.flag("channels_last", False) else Layout.CHANNELS_FIRST
    return KernelSpec(QLinearConv, replace(ConvParams(**_fields(node)), layout=layout))


@maps("FusedConv", domain=MICROSOFT)
def fused_conv(node: OnnxNode) -> KernelSpec:
    epilogue = make_epilogue(node.text("activation", ""), node.floats("activation_params", ()))
    return KernelSpec(FusedConv, FusedConvParams(**_fields(node), epilogue=epilogue))
