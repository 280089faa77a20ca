from luci_interp.kernels.linear.linear_algebra import (
    Det,
    Einsum,
    EinsumParams,
    GroupedMatMul,
    GroupedMatMulParams,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"Det": Det}, since=11)


@maps("Einsum", since=12)
def einsum(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Einsum, EinsumParams(node.text("equation")))


@maps("GroupedMatMul", since=29)
def grouped_matmul(node: OnnxNode) -> KernelSpec:
    return KernelSpec(GroupedMatMul, GroupedMatMulParams(node.flag("transB", False)))
