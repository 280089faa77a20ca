from luci_interp.core import ModelError
from luci_interp.kernels.indexing import scatter, selection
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


_FIRST_OPSETS = {"add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}


def _reduction(node: OnnxNode) -> scatter.ScatterReduction:
    reduction = node.choice("reduction", scatter.ScatterReduction, "none")
    if node.opset < (first := _FIRST_OPSETS.get(reduction, 0)):
        raise ModelError(f"reduction '{reduction}' needs opset {first}, not {node.opset}")
    return reduction


@maps("Scatter", "ScatterElements", since=9)
def scatter_elements(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        scatter.ScatterElements,
        scatter.ScatterElementsParams(_reduction(node), node.int("axis", 0)),
    )


@maps("ScatterND", since=11)
def scatter_nd(node: OnnxNode) -> KernelSpec:
    return KernelSpec(scatter.ScatterND, scatter.ScatterNDParams(_reduction(node)))


def _axis(node: OnnxNode) -> int | None:
    return node.int("axis") if node.has("axis") else None


@maps("Compress", since=9)
def compress(node: OnnxNode) -> KernelSpec:
    return KernelSpec(selection.Compress, selection.CompressParams(_axis(node)))


@maps("NonZero", since=9)
def non_zero(node: OnnxNode) -> KernelSpec:
    return KernelSpec(selection.NonZero, selection.NonZeroParams())


@maps("Unique", since=11)
def unique(node: OnnxNode) -> KernelSpec:
    return KernelSpec(selection.Unique, selection.UniqueParams(_axis(node), node.flag("sorted")))
