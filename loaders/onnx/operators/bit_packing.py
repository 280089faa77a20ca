from dataclasses import replace

from luci_interp.core import ModelError
from luci_interp.kernels.quantized.bit_packing import BitPackingParams, PackBits, UnpackBits
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


def _params(node: OnnxNode) -> BitPackingParams:
    if not node.has("bits"):
        return BitPackingParams(node.int("radix"), node.int("group_size"), node.int("axis"))
    bits = node.int("bits")
    if not 1 <= bits <= 8 or node.has("radix") or node.has("group_size"):
        raise ModelError("takes either bits from 1 to 8, or a radix and a group size")
    return BitPackingParams(1 << bits, axis=node.int("axis"))


@maps("Pack", since=29)
def pack(node: OnnxNode) -> KernelSpec:
    return KernelSpec(PackBits, replace(_params(node), word_type=node.element_type("output_type")))


@maps("Unpack", since=29)
def unpack(node: OnnxNode) -> KernelSpec:
    return KernelSpec(UnpackBits, _params(node))
