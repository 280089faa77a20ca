from typing import Any

from luci_interp.core import DataType
from luci_interp.kernels.linear.conv_transpose import ConvTranspose, ConvTransposeParams
from luci_interp.kernels.linear.convolution import Conv, ConvParams, DepthwiseConv2D, FilterLayout
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.circle.schema import TYPE_CODES
from luci_interp.loaders.circle.window import read_window
from luci_interp.loaders.translation import KernelSpec


def _fields(
    node: CircleNode, table: str, filters: FilterLayout, axes: str = "HW"
) -> dict[str, Any]:
    options = node.options(table)
    bias_type = getattr(options, "quantizedBiasType", None)
    return {
        "window": read_window(options, axes),
        "filter_layout": filters,
        "activation": node.activation(table),
        "int32_accumulator": bias_type == TYPE_CODES[DataType.INT32],
    }


@maps("CONV_2D")
def conv_2d(node: CircleNode) -> KernelSpec:
    return KernelSpec(Conv, ConvParams(**_fields(node, "Conv2DOptions", FilterLayout.OHWI)))


@maps("CONV_3D")
def conv_3d(node: CircleNode) -> KernelSpec:
    return KernelSpec(Conv, ConvParams(**_fields(node, "Conv3DOptions", FilterLayout.HWIO, "DHW")))


@maps("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(node: CircleNode) -> KernelSpec:
    # The schema calls the option depth_multiplier redundant: the shapes give it.
    fields = _fields(node, "DepthwiseConv2DOptions", FilterLayout.IHWO)
    return KernelSpec(DepthwiseConv2D, ConvParams(**fields))


def _transposed(node: CircleNode, fields: dict[str, Any]) -> KernelSpec:
    shape, filters, x, bias = map(node.input, range(4))
    node.info(shape)
    return KernelSpec(ConvTranspose, ConvTransposeParams(**fields), (x, filters, bias, shape))


@maps("TRANSPOSE_CONV")
def transpose_conv(node: CircleNode) -> KernelSpec:
    return _transposed(node, _fields(node, "TransposeConvOptions", FilterLayout.OHWI))


@maps("CONV_3D_TRANSPOSE")
def conv_3d_transpose(node: CircleNode) -> KernelSpec:
    return _transposed(node, _fields(node, "Conv3DOptions", FilterLayout.HWOI, "DHW"))
