from luci_interp.kernels.global_pooling import (
    GlobalAveragePool,
    GlobalLpPool,
    GlobalLpPoolParams,
    GlobalMaxPool,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"GlobalAveragePool": GlobalAveragePool, "GlobalMaxPool": GlobalMaxPool})


@maps("GlobalLpPool", since=2)
def global_lp_pool(node: OnnxNode) -> KernelSpec:
    return KernelSpec(GlobalLpPool, GlobalLpPoolParams(node.int("p")))
