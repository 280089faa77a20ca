from typing import Any

from luci_interp.kernels.conv_transpose import Col2Im, ConvTranspose, ConvTransposeParams
from luci_interp.kernels.convolution import Conv, ConvParams, FilterLayout
from luci_interp.kernels.layout import Layout
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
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
