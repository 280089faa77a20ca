import numpy as np

from luci_interp.kernels.linear.signal import (
    DFT,
    STFT,
    CosineWindow,
    CosineWindowParams,
    DFTParams,
    MelWeightMatrix,
    MelWeightMatrixParams,
    STFTParams,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec

_COEFFICIENTS = {
    "HannWindow": (0.5, 0.5),
    "HammingWindow": (25 / 46, 21 / 46),
    "BlackmanWindow": (0.42, 0.5, 0.08),
}


@maps("DFT", since=17)
def dft(node: OnnxNode) -> KernelSpec:
    params = DFTParams(node.flag("inverse"), node.flag("onesided"))
    if node.opset >= 20:
        return KernelSpec(DFT, params)
    return KernelSpec(DFT, params, [node.input(0), node.input(1), np.array(node.int("axis"))])


@maps("STFT", since=17)
def stft(node: OnnxNode) -> KernelSpec:
    return KernelSpec(STFT, STFTParams(node.flag("onesided")))


def _window(node: OnnxNode, coefficients: tuple[float, ...]) -> KernelSpec:
    result = node.element_type("output_datatype")
    return KernelSpec(CosineWindow, CosineWindowParams(coefficients, node.flag("periodic"), result))


@maps(*_COEFFICIENTS, since=17)
def fixed_window(node: OnnxNode) -> KernelSpec:
    return _window(node, _COEFFICIENTS[node.operator])


@maps("HammingWindow", since=29)
def hamming_window(node: OnnxNode) -> KernelSpec:
    return _window(node, (node.float("alpha"), node.float("beta")))


@maps("MelWeightMatrix", since=17)
def mel_weight_matrix(node: OnnxNode) -> KernelSpec:
    return KernelSpec(MelWeightMatrix, MelWeightMatrixParams(node.element_type("output_datatype")))
