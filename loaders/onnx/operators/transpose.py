import numpy as np

from luci_interp.kernels.movement.transpose import Transpose
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("Transpose")
def transpose(node: OnnxNode) -> KernelSpec:
    permutation = np.array(node.ints("perm"), np.int64) if node.has("perm") else None
    return KernelSpec(Transpose, operands=[*node.inputs, permutation])
