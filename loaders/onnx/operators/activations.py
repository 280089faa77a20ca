import numpy as np

from luci_interp.core import Kernel, UnsupportedError
from luci_interp.kernels.elementwise import activations, rectifiers
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly(
    {
        "Relu": rectifiers.Relu,
        "Sigmoid": activations.Sigmoid,
        "Tanh": activations.Tanh,
        "HardSwish": activations.HardSwish,
        "Softplus": activations.Softplus,
        "Softsign": activations.Softsign,
        "Mish": activations.Mish,
    }
)
maps_plainly({"PRelu": rectifiers.PRelu}, since=7)
maps_plainly({"Clip": rectifiers.Clip}, since=11)

_WITH_ALPHA: dict[str, type[Kernel[rectifiers.AlphaParams]]] = {
    "LeakyRelu": rectifiers.LeakyRelu,
    "ThresholdedRelu": rectifiers.ThresholdedRelu,
    "Elu": activations.Elu,
    "Celu": activations.Celu,
    "Swish": activations.Swish,
    "SwiGLU": activations.SwiGLU,
}


@maps(*_WITH_ALPHA)
def with_alpha(node: OnnxNode) -> KernelSpec:
    return KernelSpec(_WITH_ALPHA[node.operator], rectifiers.AlphaParams(node.float("alpha")))


@maps("Clip", since=6)
def clip_by_attributes(node: OnnxNode) -> KernelSpec:
    bounds = (np.array(node.float(name), np.float32) for name in ("min", "max"))
    return KernelSpec(rectifiers.Clip, operands=[*node.inputs, *bounds])


@maps("Shrink")
def shrink(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        rectifiers.Shrink, rectifiers.ShrinkParams(node.float("lambd"), node.float("bias"))
    )


@maps("HardSigmoid")
def hard_sigmoid(node: OnnxNode) -> KernelSpec:
    params = rectifiers.HardSigmoidParams(node.float("alpha"), node.float("beta"))
    return KernelSpec(rectifiers.HardSigmoid, params)


@maps("Selu")
def selu(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        activations.Selu, activations.SeluParams(node.float("alpha"), node.float("gamma"))
    )


@maps("Gelu", "GeGLU")
def gelu(node: OnnxNode) -> KernelSpec:
    approximate = node.text("approximate")
    if approximate not in ("none", "tanh"):
        raise UnsupportedError(f"approximate '{approximate}' is not supported")
    kernel = activations.Gelu if node.operator == "Gelu" else activations.GeGLU
    return KernelSpec(kernel, activations.GeluParams(approximate == "tanh"))


@maps("Gelu", "BiasGelu", "FastGelu", domain=MICROSOFT)
def fused_gelu(node: OnnxNode) -> KernelSpec:
    kernel = activations.Gelu if node.operator == "Gelu" else activations.BiasGelu
    return KernelSpec(kernel, activations.GeluParams(approximate=node.operator == "FastGelu"))


@maps("QuickGelu", domain=MICROSOFT)
def quick_gelu(node: OnnxNode) -> KernelSpec:
    return KernelSpec(activations.Swish, rectifiers.AlphaParams(node.float("alpha", 1.702)))
