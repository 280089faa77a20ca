from dataclasses import replace
from typing import Any

import numpy as np

from luci_interp.core import UnsupportedError
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.linear import fused_products, linear_algebra, signal
from luci_interp.kernels.linear.causal_conv import CausalConvParams, CausalConvWithState
from luci_interp.kernels.linear.conv_transpose import Col2Im, ConvTranspose, ConvTransposeParams
from luci_interp.kernels.linear.convolution import Conv, ConvParams, FilterLayout
from luci_interp.kernels.linear.deform_conv import DeformConv, DeformConvParams
from luci_interp.kernels.linear.matmul import Gemm, GemmParams, MatMul, MatMulParams
from luci_interp.kernels.linear.matmul_nbits import MatMulNBits, MatMulNBitsParams
from luci_interp.kernels.quantized import qlinear_products
from luci_interp.loaders.onnx.epilogue import make_epilogue
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps, maps_plainly
from luci_interp.loaders.onnx.window import read_window
from luci_interp.loaders.translation import KernelSpec


def _fields(node: OnnxNode, filters: FilterLayout = FilterLayout.OIHW) -> dict[str, Any]:
    kernel_shape = node.ints("kernel_shape", ())
    return {
        "window": read_window(node, len(kernel_shape)),
        "groups": node.int("group", 1),
        "layout": Layout.CHANNELS_FIRST,
        "filter_layout": filters,
        "kernel_shape": kernel_shape,
    }


@maps("Conv")
def conv(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Conv, ConvParams(**_fields(node)))


@maps("ConvTranspose")
def conv_transpose(node: OnnxNode) -> KernelSpec:
    params = ConvTransposeParams(
        **_fields(node, FilterLayout.IOHW),
        output_padding=node.ints("output_padding", ()),
        output_shape=node.ints("output_shape", ()),
    )
    return KernelSpec(ConvTranspose, params)


@maps("Col2Im", since=18)
def col2im(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Col2Im, read_window(node))


@maps("DeformConv", since=19)
def deform_conv(node: OnnxNode) -> KernelSpec:
    params = DeformConvParams(**_fields(node), offset_groups=node.int("offset_group", 1))
    return KernelSpec(DeformConv, params)


@maps("CausalConvWithState", since=27)
def causal_conv_with_state(node: OnnxNode) -> KernelSpec:
    activation = node.text("activation", "none")
    if activation not in ("none", "silu", "swish"):
        raise UnsupportedError(f"activation '{activation}' is not supported")
    params = CausalConvParams(node.int("dilation", 1), silu=activation != "none")
    return KernelSpec(CausalConvWithState, params)


@maps("CausalConvWithState", domain=MICROSOFT)
def microsoft_causal_conv_with_state(node: OnnxNode) -> KernelSpec:
    for option, plain in (("ndim", 1), ("state_window", 0), ("channels_last", 0)):
        if (value := node.int(option, plain)) != plain:
            raise UnsupportedError(f"{option} {value} is not supported")
    return causal_conv_with_state(node)


@maps("ConvInteger", since=10)
def conv_integer(node: OnnxNode) -> KernelSpec:
    return KernelSpec(qlinear_products.ConvInteger, ConvParams(**_fields(node)))


@maps("QLinearConv", since=10)
@maps("QLinearConv", domain=MICROSOFT)
def qlinear_conv(node: OnnxNode) -> KernelSpec:
    layout = Layout.CHANNELS_LAST if node.flag("channels_last", False) else Layout.CHANNELS_FIRST
    return KernelSpec(
        qlinear_products.QLinearConv, replace(ConvParams(**_fields(node)), layout=layout)
    )


@maps("FusedConv", domain=MICROSOFT)
def fused_conv(node: OnnxNode) -> KernelSpec:
    epilogue = make_epilogue(node.text("activation", ""), node.floats("activation_params", ()))
    return KernelSpec(
        fused_products.FusedConv, fused_products.FusedConvParams(**_fields(node), epilogue=epilogue)
    )


maps_plainly({"Det": linear_algebra.Det}, since=11)


@maps("Einsum", since=12)
def einsum(node: OnnxNode) -> KernelSpec:
    return KernelSpec(linear_algebra.Einsum, linear_algebra.EinsumParams(node.text("equation")))


@maps("GroupedMatMul", since=29)
def grouped_matmul(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        linear_algebra.GroupedMatMul, linear_algebra.GroupedMatMulParams(node.flag("transB", False))
    )


def _product_fields(node: OnnxNode) -> dict[str, Any]:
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
    return KernelSpec(Gemm, GemmParams(**_product_fields(node), beta=node.float("beta", 1.0)))


@maps("MatMulInteger", since=10)
def matmul_integer(node: OnnxNode) -> KernelSpec:
    return KernelSpec(qlinear_products.MatMulInteger, MatMulParams())


@maps("QLinearMatMul", since=10)
def qlinear_matmul(node: OnnxNode) -> KernelSpec:
    return KernelSpec(qlinear_products.QLinearMatMul, MatMulParams())


@maps("MatMulIntegerToFloat", domain=MICROSOFT)
def matmul_integer_to_float(node: OnnxNode) -> KernelSpec:
    return KernelSpec(qlinear_products.MatMulIntegerToFloat, MatMulParams())


@maps("DynamicQuantizeMatMul", domain=MICROSOFT)
def dynamic_quantize_matmul(node: OnnxNode) -> KernelSpec:
    return KernelSpec(qlinear_products.DynamicQuantizeMatMul, MatMulParams())


@maps("QGemm", domain=MICROSOFT)
def qgemm(node: OnnxNode) -> KernelSpec:
    return KernelSpec(qlinear_products.QGemm, qlinear_products.QGemmParams(**_product_fields(node)))


@maps("FusedGemm", domain=MICROSOFT)
def fused_gemm(node: OnnxNode) -> KernelSpec:
    names = ("activation_alpha", "activation_beta", "activation_gamma")
    values = [node.float(name) for name in names if node.has(name)]
    epilogue = make_epilogue(node.text("activation", ""), values)
    params = fused_products.FusedGemmParams(
        **_product_fields(node), beta=node.float("beta", 1.0), epilogue=epilogue
    )
    return KernelSpec(fused_products.FusedGemm, params)


@maps("FusedMatMul", "TransposeMatMul", domain=MICROSOFT)
def fused_matmul(node: OnnxNode) -> KernelSpec:
    params = fused_products.FusedMatMulParams(
        **_product_fields(node),
        rotate_a=node.flag("transBatchA", False),
        rotate_b=node.flag("transBatchB", False),
    )
    return KernelSpec(fused_products.FusedMatMul, params)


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


_COEFFICIENTS = {
    "HannWindow": (0.5, 0.5),
    "HammingWindow": (25 / 46, 21 / 46),
    "BlackmanWindow": (0.42, 0.5, 0.08),
}


@maps("DFT", since=17)
def dft(node: OnnxNode) -> KernelSpec:
    params = signal.DFTParams(node.flag("inverse"), node.flag("onesided"))
    if node.opset >= 20:
        return KernelSpec(signal.DFT, params)
    return KernelSpec(
        signal.DFT, params, [node.input(0), node.input(1), np.array(node.int("axis"))]
    )


@maps("STFT", since=17)
def stft(node: OnnxNode) -> KernelSpec:
    return KernelSpec(signal.STFT, signal.STFTParams(node.flag("onesided")))


def _window(node: OnnxNode, coefficients: tuple[float, ...]) -> KernelSpec:
    result = node.element_type("output_datatype")
    return KernelSpec(
        signal.CosineWindow, signal.CosineWindowParams(coefficients, node.flag("periodic"), result)
    )


@maps(*_COEFFICIENTS, since=17)
def fixed_window(node: OnnxNode) -> KernelSpec:
    return _window(node, _COEFFICIENTS[node.operator])


@maps("HammingWindow", since=29)
def hamming_window(node: OnnxNode) -> KernelSpec:
    return _window(node, (node.float("alpha"), node.float("beta")))


@maps("MelWeightMatrix", since=17)
def mel_weight_matrix(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        signal.MelWeightMatrix, signal.MelWeightMatrixParams(node.element_type("output_datatype"))
    )
