from luci_interp.kernels.creation.shape import Shape, ShapeParams, Size
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"Size": Size})


@maps("Shape")
def shape(node: OnnxNode) -> KernelSpec:
    end = node.int("end") if node.has("end") else None
    return KernelSpec(Shape, ShapeParams(node.int("start", 0), end))
