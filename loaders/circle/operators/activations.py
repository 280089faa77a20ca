from luci_interp.kernels.elementwise import activations, rectifiers
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly(
    {
        "RELU": rectifiers.Relu,
        "RELU6": rectifiers.Relu6,
        "RELU_0_TO_1": rectifiers.Relu0To1,
        "RELU_N1_TO_1": rectifiers.ReluN1To1,
        "PRELU": rectifiers.PRelu,
        "LOGISTIC": activations.Sigmoid,
        "TANH": activations.Tanh,
        "HARD_SWISH": activations.HardSwish,
    }
)


@maps("LEAKY_RELU")
def leaky_relu(node: CircleNode) -> KernelSpec:
    alpha = node.options("LeakyReluOptions").alpha
    return KernelSpec(rectifiers.LeakyRelu, rectifiers.AlphaParams(alpha))


@maps("GELU")
def gelu(node: CircleNode) -> KernelSpec:
    approximate = bool(node.options("GeluOptions").approximate)
    return KernelSpec(activations.Gelu, activations.GeluParams(approximate))


@maps("ELU")
def elu(node: CircleNode) -> KernelSpec:
    return KernelSpec(activations.Elu, rectifiers.AlphaParams())
