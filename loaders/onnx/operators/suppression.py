from luci_interp.kernels.image.suppression import NonMaxSuppression, NonMaxSuppressionParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("NonMaxSuppression", since=10)
def non_max_suppression(node: OnnxNode) -> KernelSpec:
    return KernelSpec(NonMaxSuppression, NonMaxSuppressionParams(node.flag("center_point_box")))
