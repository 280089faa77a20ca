from luci_interp.kernels.scatter import (
    ScatterElements,
    ScatterElementsParams,
    ScatterND,
    ScatterNDParams,
    ScatterReduction,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("Scatter", "ScatterElements", since=9)
def scatter_elements(node: OnnxNode) -> KernelSpec:
    reduction = node.choice("reduction", ScatterReduction, "none")
    return KernelSpec(ScatterElements, ScatterElementsParams(reduction, node.int("axis", 0)))


@maps("ScatterND", since=11)
def scatter_nd(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        ScatterND, ScatterNDParams(node.choice("reduction", ScatterReduction, "none"))
    )
