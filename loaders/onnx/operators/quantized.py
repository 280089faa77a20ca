from dataclasses import replace

from luci_interp.core import DataType, ModelError
from luci_interp.kernels.elementwise.rectifiers import AlphaParams
from luci_interp.kernels.normalization.softmax import SoftmaxParams
from luci_interp.kernels.quantized import qlinear_elementwise as kernels
from luci_interp.kernels.quantized import quantize_linear
from luci_interp.kernels.quantized.bit_packing import BitPackingParams, PackBits, UnpackBits
from luci_interp.kernels.quantized.dequantize_packed import DequantizePacked, DequantizePackedParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec


def _packing_params(node: OnnxNode) -> BitPackingParams:
    if not node.has("bits"):
        return BitPackingParams(node.int("radix"), node.int("group_size"), node.int("axis"))
    bits = node.int("bits")
    if not 1 <= bits <= 8 or node.has("radix") or node.has("group_size"):
        raise ModelError("takes either bits from 1 to 8, or a radix and a group size")
    return BitPackingParams(1 << bits, axis=node.int("axis"))


@maps("Pack", since=29)
def pack(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        PackBits, replace(_packing_params(node), word_type=node.element_type("output_type"))
    )


@maps("Unpack", since=29)
def unpack(node: OnnxNode) -> KernelSpec:
    return KernelSpec(UnpackBits, _packing_params(node))


@maps("DequantizePacked", since=29)
def dequantize_packed(node: OnnxNode) -> KernelSpec:
    params = DequantizePackedParams(
        node.text("format"), node.ints("shape"), node.element_type("output_dtype")
    )
    return KernelSpec(DequantizePacked, params)


maps_plainly(
    {
        "QLinearAdd": kernels.QLinearAdd,
        "QLinearMul": kernels.QLinearMul,
        "QLinearSigmoid": kernels.QLinearSigmoid,
        "QLinearWhere": kernels.QLinearWhere,
    },
    domain=MICROSOFT,
)


@maps("QLinearLeakyRelu", domain=MICROSOFT)
def leaky_relu(node: OnnxNode) -> KernelSpec:
    return KernelSpec(kernels.QLinearLeakyRelu, AlphaParams(node.float("alpha", 0.01)))


@maps("QLinearSoftmax", domain=MICROSOFT)
def softmax(node: OnnxNode) -> KernelSpec:
    params = SoftmaxParams(node.int("axis", -1), flatten=node.int("opset") < 13)
    return KernelSpec(kernels.QLinearSoftmax, params)


maps_plainly({"DynamicQuantizeLinear": quantize_linear.DynamicQuantizeLinear})


def _optional_type(node: OnnxNode, name: str) -> DataType | None:
    return node.element_type(name) if node.int(name, 0) else None


def _params(
    node: OnnxNode, precision: DataType | None = None
) -> quantize_linear.QuantizeLinearParams:
    return quantize_linear.QuantizeLinearParams(
        node.int("axis", 1),
        node.int("block_size", 0),
        _optional_type(node, "output_dtype"),
        precision,
        node.flag("saturate", True),
    )


@maps("QuantizeLinear")
@maps("QuantizeLinear", domain=MICROSOFT)
def quantize_in_float32(node: OnnxNode) -> KernelSpec:
    return KernelSpec(quantize_linear.QuantizeLinear, _params(node, DataType.FLOAT32))


@maps("QuantizeLinear", since=23)
def quantize(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        quantize_linear.QuantizeLinear, _params(node, _optional_type(node, "precision"))
    )


@maps("DequantizeLinear")
@maps("DequantizeLinear", domain=MICROSOFT)
def dequantize(node: OnnxNode) -> KernelSpec:
    return KernelSpec(quantize_linear.DequantizeLinear, _params(node))
