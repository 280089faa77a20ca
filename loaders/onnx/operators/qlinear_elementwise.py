from luci_interp.kernels.elementwise.rectifiers import AlphaParams
from luci_interp.kernels.normalization.softmax import SoftmaxParams
from luci_interp.kernels.quantized import qlinear_elementwise as kernels
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly(
    {
        "QLinearAdd": kernels.QLinearAdd,
        "QLinearMul": kernels.QLinearMul,
        "QLinearSigmoid": kernels.QLinearSigmoid,
        "QLinearWhere": kernels.QLinearWhere,
    },
    domain=MICROSOFT,
)


@maps("QLinearLeakyRelu", domain=MICROSOFT)
def leaky_relu(node: OnnxNode) -> KernelSpec:
    return KernelSpec(kernels.QLinearLeakyRelu, AlphaParams(node.float("alpha", 0.01)))


@maps("QLinearSoftmax", domain=MICROSOFT)
def softmax(node: OnnxNode) -> KernelSpec:
    params = SoftmaxParams(node.int("axis", -1), flatten=node.int("opset") < 13)
    return KernelSpec(kernels.QLinearSoftmax, params)
