from luci_interp.core import UnsupportedError
from luci_interp.kernels.common.fused import Activation
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.normalization import normalization, vector_norm
from luci_interp.kernels.normalization.layer_norm import LayerNormalizationParams, RMSNormalization
from luci_interp.kernels.normalization.softmax import LogSoftmax, Softmax, SoftmaxParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("INSTANCE_NORM")
def instance_norm(node: CircleNode) -> KernelSpec:
    declared = node.info(node.input(0)).type
    # An image is NHWC, but a sequence is [N, C, L].
    is_sequence = declared is not None and len(declared.shape or ()) == 3
    params = normalization.InstanceNormalizationParams(
        node.options("InstanceNormOptions").epsilon,
        Layout.CHANNELS_FIRST if is_sequence else Layout.CHANNELS_LAST,
        node.activation("InstanceNormOptions"),
    )
    return KernelSpec(normalization.InstanceNormalization, params)


@maps("RMS_NORM")
def rms_norm(node: CircleNode) -> KernelSpec:
    epsilon = node.options("RmsNormOptions").epsilon
    return KernelSpec(RMSNormalization, LayerNormalizationParams(epsilon=epsilon))


@maps("L2_NORMALIZATION")
def l2_normalization(node: CircleNode) -> KernelSpec:
    activation = node.activation("L2NormOptions")
    if activation is not Activation.NONE:
        raise UnsupportedError(f"fused activation {activation.name} is not supported")
    return KernelSpec(
        vector_norm.LpNormalization, vector_norm.LpNormalizationParams(least_norm=1e-6)
    )


@maps("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(node: CircleNode) -> KernelSpec:
    options = node.options("LocalResponseNormalizationOptions")
    params = vector_norm.LocalResponseNormalizationParams(
        2 * options.radius + 1, options.alpha, options.beta, options.bias
    )
    return KernelSpec(vector_norm.LocalResponseNormalization, params)


@maps("SOFTMAX")
def softmax(node: CircleNode) -> KernelSpec:
    return KernelSpec(Softmax, SoftmaxParams(beta=node.options("SoftmaxOptions").beta))


@maps("LOG_SOFTMAX")
def log_softmax(node: CircleNode) -> KernelSpec:
    return KernelSpec(LogSoftmax, SoftmaxParams())
