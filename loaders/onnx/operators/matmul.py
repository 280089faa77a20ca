from typing import Any

from luci_interp.kernels.matmul import Gemm, GemmParams, MatMul, MatMulParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


def _fields(node: OnnxNode) -> dict[str, Any]:
    return {
        "transpose_a": node.flag("transA", False),
        "transpose_b": node.flag("transB", False),
        "alpha": node.float("alpha", 1.0),
    }


@maps("MatMul")
def matmul(node: OnnxNode) -> KernelSpec:
    return KernelSpec(MatMul, MatMulParams())


@maps("Gemm")
def gemm(node: OnnxNode) -> KernelSpec:
    # Before opset 7 it says that C is to broadcast, which the shapes show as well.
    node.ignore("broadcast")
    return KernelSpec(Gemm, GemmParams(**_fields(node), beta=node.float("beta", 1.0)))
