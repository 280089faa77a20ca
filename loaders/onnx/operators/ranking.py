import numpy as np

from luci_interp.kernels.reduction.ranking import ArgExtremeParams, ArgMax, ArgMin, TopK, TopKParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("ArgMax", "ArgMin")
def arg_extreme(node: OnnxNode) -> KernelSpec:
    params = ArgExtremeParams(
        node.int("axis"), node.flag("keepdims"), node.flag("select_last_index", False)
    )
    return KernelSpec(ArgMax if node.operator == "ArgMax" else ArgMin, params)


@maps("TopK")
def top_k_by_attribute(node: OnnxNode) -> KernelSpec:
    k = np.array([node.int("k")], np.int64)
    return KernelSpec(TopK, TopKParams(node.int("axis")), [*node.inputs, k])


@maps("TopK", since=10)
def top_k(node: OnnxNode) -> KernelSpec:
    params = TopKParams(node.int("axis"), node.flag("largest", True), node.flag("sorted", True))
    return KernelSpec(TopK, params)
