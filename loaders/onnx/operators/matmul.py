from typing import Any

from luci_interp.core import UnsupportedError
from luci_interp.kernels.linear.fused_products import (
    FusedGemm,
    FusedGemmParams,
    FusedMatMul,
    FusedMatMulParams,
)
from luci_interp.kernels.linear.matmul import Gemm, GemmParams, MatMul, MatMulParams
from luci_interp.kernels.linear.matmul_nbits import MatMulNBits, MatMulNBitsParams
from luci_interp.kernels.quantized.qlinear_products import (
    DynamicQuantizeMatMul,
    MatMulInteger,
    MatMulIntegerToFloat,
    QGemm,
    QGemmParams,
    QLinearMatMul,
)
from luci_interp.loaders.onnx.epilogue import make_epilogue
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps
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


@maps("MatMulInteger", since=10)
def matmul_integer(node: OnnxNode) -> KernelSpec:
    return KernelSpec(MatMulInteger, MatMulParams())


@maps("QLinearMatMul", since=10)
def qlinear_matmul(node: OnnxNode) -> KernelSpec:
    return KernelSpec(QLinearMatMul, MatMulParams())


@maps("MatMulIntegerToFloat", domain=MICROSOFT)
def matmul_integer_to_float(node: OnnxNode) -> KernelSpec:
    return KernelSpec(MatMulIntegerToFloat, MatMulParams())


@maps("DynamicQuantizeMatMul", domain=MICROSOFT)
def dynamic_quantize_matmul(node: OnnxNode) -> KernelSpec:
    return KernelSpec(DynamicQuantizeMatMul, MatMulParams())


@maps("QGemm", domain=MICROSOFT)
def qgemm(node: OnnxNode) -> KernelSpec:
    return KernelSpec(QGemm, QGemmParams(**_fields(node)))


@maps("FusedGemm", domain=MICROSOFT)
def fused_gemm(node: OnnxNode) -> KernelSpec:
    names = ("activation_alpha", "activation_beta", "activation_gamma")
    values = [node.float(name) for name in names if node.has(name)]
    epilogue = make_epilogue(node.text("activation", ""), values)
    params = FusedGemmParams(**_fields(node), beta=node.float("beta", 1.0), epilogue=epilogue)
    return KernelSpec(FusedGemm, params)


@maps("FusedMatMul", "TransposeMatMul", domain=MICROSOFT)
def fused_matmul(node: OnnxNode) -> KernelSpec:
    params = FusedMatMulParams(
        **_fields(node),
        rotate_a=node.flag("transBatchA", False),
        rotate_b=node.flag("transBatchB", False),
    )
    return KernelSpec(FusedMatMul, params)


@maps("MatMulNBits", domain=MICROSOFT)
def matmul_nbits(node: OnnxNode) -> KernelSpec:
    if node.int("weight_prepacked", 0):
        raise UnsupportedError("weights that are prepacked for a GPU are not supported")
    params = MatMulNBitsParams(
        node.int("K"),
        node.int("N"),
        node.int("block_size"),
        node.int("bits", 4),
        node.int("accuracy_level", 0),
    )
    return KernelSpec(MatMulNBits, params)
