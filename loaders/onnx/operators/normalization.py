from onnx import TensorProto

from luci_interp.core import Kernel
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.normalization import (
    fused_layer_norm,
    layer_norm,
    normalization,
    vector_norm,
)
from luci_interp.kernels.normalization.softmax import Hardmax, LogSoftmax, Softmax, SoftmaxParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps
from luci_interp.loaders.translation import KernelSpec


def _params(node: OnnxNode) -> layer_norm.LayerNormalizationParams:
    stash_type = node.element_type("stash_type", TensorProto.FLOAT)
    return layer_norm.LayerNormalizationParams(
        node.int("axis", -1), node.float("epsilon", 1e-5), stash_type
    )


# onnxruntime had this operator in the default domain before opset 17 took it in.
@maps("LayerNormalization")
def layer_normalization(node: OnnxNode) -> KernelSpec:
    return KernelSpec(layer_norm.LayerNormalization, _params(node))


@maps("SimplifiedLayerNormalization")
@maps("RMSNormalization", since=23)
def rms_normalization(node: OnnxNode) -> KernelSpec:
    return KernelSpec(layer_norm.RMSNormalization, _params(node))


def _fused_params(
    node: OnnxNode, centers: bool = True
) -> fused_layer_norm.FusedLayerNormalizationParams:
    return fused_layer_norm.FusedLayerNormalizationParams(node.float("epsilon", 1e-12), centers)


@maps("SkipLayerNormalization", domain=MICROSOFT)
def skip_layer_normalization(node: OnnxNode) -> KernelSpec:
    return KernelSpec(fused_layer_norm.SkipLayerNormalization, _fused_params(node))


@maps("SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def skip_simplified_layer_normalization(node: OnnxNode) -> KernelSpec:
    without_beta = [*node.inputs[:3], None, *node.inputs[3:]]
    return KernelSpec(
        fused_layer_norm.SkipLayerNormalization, _fused_params(node, centers=False), without_beta
    )


@maps("EmbedLayerNormalization", domain=MICROSOFT)
def embed_layer_normalization(node: OnnxNode) -> KernelSpec:
    node.ignore("mask_index_type")
    return KernelSpec(fused_layer_norm.EmbedLayerNormalization, _fused_params(node))


@maps("QEmbedLayerNormalization", domain=MICROSOFT)
def quantized_embed_layer_normalization(node: OnnxNode) -> KernelSpec:
    return KernelSpec(fused_layer_norm.QEmbedLayerNormalization, _fused_params(node))


def _batch_normalization(node: OnnxNode, training: bool) -> KernelSpec:
    params = normalization.BatchNormalizationParams(
        node.float("epsilon"), training, node.float("momentum"), node.flag("spatial", True)
    )
    return KernelSpec(normalization.BatchNormalization, params)


@maps("BatchNormalization", since=7)
def batch_normalization_by_outputs(node: OnnxNode) -> KernelSpec:
    return _batch_normalization(node, training=any(node.proto.output[1:]))


@maps("BatchNormalization", since=14)
def batch_normalization(node: OnnxNode) -> KernelSpec:
    return _batch_normalization(node, node.flag("training_mode"))


@maps("InstanceNormalization", since=6)
def instance_normalization(node: OnnxNode) -> KernelSpec:
    params = normalization.InstanceNormalizationParams(node.float("epsilon"), Layout.CHANNELS_FIRST)
    return KernelSpec(normalization.InstanceNormalization, params)


@maps("GroupNormalization", since=18)
def group_normalization(node: OnnxNode) -> KernelSpec:
    # It moves only the rounding, and the statistics are never narrower than float32.
    node.ignore("stash_type")
    params = normalization.GroupNormalizationParams(
        node.int("num_groups"), node.float("epsilon", 1e-5), scales_each_channel=node.opset >= 21
    )
    return KernelSpec(normalization.GroupNormalization, params)


@maps("MeanVarianceNormalization", since=9)
def mean_variance_normalization(node: OnnxNode) -> KernelSpec:
    params = normalization.MeanVarianceNormalizationParams(
        node.ints("axes"), node.float("epsilon", 1e-9)
    )
    return KernelSpec(normalization.MeanVarianceNormalization, params)


@maps("LpNormalization")
def lp_normalization(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        vector_norm.LpNormalization,
        vector_norm.LpNormalizationParams(node.int("p"), node.int("axis")),
    )


@maps("LRN")
def local_response_normalization(node: OnnxNode) -> KernelSpec:
    alpha, beta, bias = map(node.float, ("alpha", "beta", "bias"))
    params = vector_norm.LocalResponseNormalizationParams(
        node.int("size"), alpha, beta, bias, Layout.CHANNELS_FIRST, averages=True
    )
    return KernelSpec(vector_norm.LocalResponseNormalization, params)


_KERNELS: dict[str, type[Kernel[SoftmaxParams]]] = {
    "Softmax": Softmax,
    "LogSoftmax": LogSoftmax,
    "Hardmax": Hardmax,
}


@maps(*_KERNELS)
def softmax(node: OnnxNode) -> KernelSpec:
    params = SoftmaxParams(node.int("axis"), flatten=node.opset < 13)
    return KernelSpec(_KERNELS[node.operator], params)
