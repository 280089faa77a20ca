from onnx import TensorProto

from luci_interp.kernels.normalization.fused_layer_norm import (
    EmbedLayerNormalization,
    FusedLayerNormalizationParams,
    QEmbedLayerNormalization,
    SkipLayerNormalization,
)
from luci_interp.kernels.normalization.layer_norm import (
    LayerNormalization,
    LayerNormalizationParams,
    RMSNormalization,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps
from luci_interp.loaders.translation import KernelSpec


def _params(node: OnnxNode) -> LayerNormalizationParams:
    stash_type = node.element_type("stash_type", TensorProto.FLOAT)
    return LayerNormalizationParams(node.int("axis", -1), node.float("epsilon", 1e-5), stash_type)


# onnxruntime had this operator in the default domain before opset 17 took it in.
@maps("LayerNormalization")
def layer_normalization(node: OnnxNode) -> KernelSpec:
    return KernelSpec(LayerNormalization, _params(node))


@maps("SimplifiedLayerNormalization")
@maps("RMSNormalization", since=23)
def rms_normalization(node: OnnxNode) -> KernelSpec:
    return KernelSpec(RMSNormalization, _params(node))


def _fused_params(node: OnnxNode, centers: bool = True) -> FusedLayerNormalizationParams:
    return FusedLayerNormalizationParams(node.float("epsilon", 1e-12), centers)


@maps("SkipLayerNormalization", domain=MICROSOFT)
def skip_layer_normalization(node: OnnxNode) -> KernelSpec:
    return KernelSpec(SkipLayerNormalization, _fused_params(node))


@maps("SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def skip_simplified_layer_normalization(node: OnnxNode) -> KernelSpec:
    without_beta = [*node.inputs[:3], None, *node.inputs[3:]]
    return KernelSpec(SkipLayerNormalization, _fused_params(node, centers=False), without_beta)


@maps("EmbedLayerNormalization", domain=MICROSOFT)
def embed_layer_normalization(node: OnnxNode) -> KernelSpec:
    node.ignore("mask_index_type")
    return KernelSpec(EmbedLayerNormalization, _fused_params(node))


@maps("QEmbedLayerNormalization", domain=MICROSOFT)
def quantized_embed_layer_normalization(node: OnnxNode) -> KernelSpec:
    return KernelSpec(QEmbedLayerNormalization, _fused_params(node))
