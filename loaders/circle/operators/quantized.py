from luci_interp.kernels.quantized.quantize import Dequantize, FakeQuant, FakeQuantParams, Quantize
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"QUANTIZE": Quantize, "DEQUANTIZE": Dequantize})


@maps("FAKE_QUANT")
def fake_quant(node: CircleNode) -> KernelSpec:
    options = node.options("FakeQuantOptions")
    params = FakeQuantParams(options.min, options.max, options.numBits, bool(options.narrowRange))
    return KernelSpec(FakeQuant, params)
