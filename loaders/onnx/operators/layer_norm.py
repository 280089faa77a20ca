from onnx import TensorProto

from luci_interp.kernels.layer_norm import (
    LayerNormalization,
    LayerNormalizationParams,
    RMSNormalization,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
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
