from luci_interp.kernels import activations, rectifiers
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly(
    {
        "Relu": rectifiers.Relu,
        "Sigmoid": activations.Sigmoid,
        "Tanh": activations.Tanh,
        "HardSwish": activations.HardSwish,
    }
)
maps_plainly({"Clip": rectifiers.Clip}, since=11)


@maps("LeakyRelu")
def leaky_relu(node: OnnxNode) -> KernelSpec:
    return KernelSpec(rectifiers.LeakyRelu, rectifiers.LeakyReluParams(node.float("alpha")))


@maps("Gelu")
def gelu(node: OnnxNode) -> KernelSpec:
    return KernelSpec(activations.Gelu, activations.GeluParams(node.text("approximate") == "tanh"))
