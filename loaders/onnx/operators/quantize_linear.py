from luci_interp.core import DataType
from luci_interp.kernels.quantized.quantize_linear import (
    DequantizeLinear,
    DynamicQuantizeLinear,
    QuantizeLinear,
    QuantizeLinearParams,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"DynamicQuantizeLinear": DynamicQuantizeLinear})


def _optional_type(node: OnnxNode, name: str) -> DataType | None:
    return node.element_type(name) if node.int(name, 0) else None


def _params(node: OnnxNode, precision: DataType | None = None) -> QuantizeLinearParams:
    return QuantizeLinearParams(
        node.int("axis", 1),
        node.int("block_size", 0),
        _optional_type(node, "output_dtype"),
        precision,
        node.flag("saturate", True),
    )


@maps("QuantizeLinear")
@maps("QuantizeLinear", domain=MICROSOFT)
def quantize_in_float32(node: OnnxNode) -> KernelSpec:
    return KernelSpec(QuantizeLinear, _params(node, DataType.FLOAT32))


@maps("QuantizeLinear", since=23)
def quantize(node: OnnxNode) -> KernelSpec:
    return KernelSpec(QuantizeLinear, _params(node, _optional_type(node, "precision")))


@maps("DequantizeLinear")
@maps("DequantizeLinear", domain=MICROSOFT)
def dequantize(node: OnnxNode) -> KernelSpec:
    return KernelSpec(DequantizeLinear, _params(node))
