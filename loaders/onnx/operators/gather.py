from luci_interp.kernels.indexing.gather import (
    Gather,
    GatherElements,
    GatherElementsParams,
    GatherND,
    GatherNDParams,
    GatherParams,
)
from luci_interp.kernels.indexing.gather_block_quantized import (
    GatherBlockQuantized,
    GatherBlockQuantizedParams,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps
from luci_interp.loaders.translation import KernelSpec


@maps("Gather")
def gather(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Gather, GatherParams(node.int("axis")))


@maps("GatherElements", since=11)
def gather_elements(node: OnnxNode) -> KernelSpec:
    return KernelSpec(GatherElements, GatherElementsParams(node.int("axis")))


@maps("GatherND", since=11)
def gather_nd(node: OnnxNode) -> KernelSpec:
    return KernelSpec(GatherND, GatherNDParams(node.int("batch_dims", 0)))


@maps("GatherBlockQuantized", domain=MICROSOFT)
def gather_block_quantized(node: OnnxNode) -> KernelSpec:
    params = GatherBlockQuantizedParams(
        node.int("gather_axis", 0),
        node.int("quantize_axis", 1),
        node.int("block_size", 128),
        node.int("bits", 4),
    )
    return KernelSpec(GatherBlockQuantized, params)
