from luci_interp.kernels.movement.concat import (
    Concat,
    ConcatParams,
    QLinearConcat,
    QLinearConcatParams,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps
from luci_interp.loaders.translation import KernelSpec


@maps("Concat", since=4)
def concat(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Concat, ConcatParams(node.int("axis")))


@maps("QLinearConcat", domain=MICROSOFT)
def qlinear_concat(node: OnnxNode) -> KernelSpec:
    return KernelSpec(QLinearConcat, QLinearConcatParams(node.int("axis")))
