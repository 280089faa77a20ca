from luci_interp.kernels.movement.update_slice import CacheMode, TensorScatter, TensorScatterParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("TensorScatter", since=24)
def tensor_scatter(node: OnnxNode) -> KernelSpec:
    params = TensorScatterParams(node.int("axis"), node.choice("mode", CacheMode))
    return KernelSpec(TensorScatter, params)
