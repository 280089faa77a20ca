from typing import Any

from luci_interp.core import DataType, UnsupportedError
from luci_interp.kernels.linear.conv_transpose import ConvTranspose, ConvTransposeParams
from luci_interp.kernels.linear.convolution import Conv, ConvParams, DepthwiseConv2D, FilterLayout
from luci_interp.kernels.linear.fully_connected import FullyConnected, FullyConnectedParams
from luci_interp.kernels.linear.matmul import MatMul, MatMulParams
from luci_interp.kernels.linear.signal import RFFT2D
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.circle.schema import TYPE_CODES, enum_names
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


_WEIGHT_FORMATS = enum_names("FullyConnectedOptionsWeightsFormat")


@maps("FULLY_CONNECTED")
def fully_connected(node: CircleNode) -> KernelSpec:
    options = node.options("FullyConnectedOptions")
    weights_format = _WEIGHT_FORMATS.get(options.weightsFormat, options.weightsFormat)
    if weights_format not in ("DEFAULT", "SHUFFLED4x16INT8"):
        raise UnsupportedError(f"weights format {weights_format} is not supported")
    params = FullyConnectedParams(
        node.activation("FullyConnectedOptions"),
        options.keepNumDims,
        options.asymmetricQuantizeInputs,
        shuffled_weights=weights_format != "DEFAULT",
    )
    return KernelSpec(FullyConnected, params)


@maps("BATCH_MATMUL")
def batch_matmul(node: CircleNode) -> KernelSpec:
    options = node.options("BatchMatMulOptions")
    params = MatMulParams(options.adjointLhs, options.adjointRhs, options.asymmetricQuantizeInputs)
    return KernelSpec(MatMul, params)


maps_plainly({"RFFT2D": RFFT2D})
