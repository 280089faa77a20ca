from luci_interp.core import ModelError
from luci_interp.kernels.indexing.scatter import (
    ScatterElements,
    ScatterElementsParams,
    ScatterND,
    ScatterNDParams,
    ScatterReduction,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec

_FIRST_OPSETS = {"add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}


def _reduction(node: OnnxNode) -> ScatterReduction:
    reduction = node.choice("reduction", ScatterReduction, "none")
    if node.opset < (first := _FIRST_OPSETS.get(reduction, 0)):
        raise ModelError(f"reduction '{reduction}' needs opset {first}, not {node.opset}")
    return reduction


@maps("Scatter", "ScatterElements", since=9)
def scatter_elements(node: OnnxNode) -> KernelSpec:
    return KernelSpec(ScatterElements, ScatterElementsParams(_reduction(node), node.int("axis", 0)))


@maps("ScatterND", since=11)
def scatter_nd(node: OnnxNode) -> KernelSpec:
    return KernelSpec(ScatterND, ScatterNDParams(_reduction(node)))
