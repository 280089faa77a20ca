from luci_interp.kernels.quantized.dequantize_packed import DequantizePacked, DequantizePackedParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("DequantizePacked", since=29)
def dequantize_packed(node: OnnxNode) -> KernelSpec:
    params = DequantizePackedParams(
        node.text("format"), node.ints("shape"), node.element_type("output_dtype")
    )
    return KernelSpec(DequantizePacked, params)
