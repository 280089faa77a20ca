from luci_interp.kernels.movement.matrix import EyeLike, EyeLikeParams, Trilu, TriluParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("Trilu", since=14)
def trilu(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Trilu, TriluParams(node.flag("upper")))


@maps("EyeLike", since=9)
def eye_like(node: OnnxNode) -> KernelSpec:
    output_type = node.element_type("dtype") if node.has("dtype") else None
    return KernelSpec(EyeLike, EyeLikeParams(node.int("k"), output_type))
