from luci_interp.kernels.training.losses import (
    LossParams,
    LossReduction,
    NegativeLogLikelihoodLoss,
    SoftmaxCrossEntropyLoss,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


def _params(node: OnnxNode) -> LossParams:
    ignore_index = node.int("ignore_index") if node.has("ignore_index") else None
    return LossParams(node.choice("reduction", LossReduction), ignore_index)


@maps("NegativeLogLikelihoodLoss", since=12)
def negative_log_likelihood_loss(node: OnnxNode) -> KernelSpec:
    return KernelSpec(NegativeLogLikelihoodLoss, _params(node))


@maps("SoftmaxCrossEntropyLoss", since=12)
def softmax_cross_entropy_loss(node: OnnxNode) -> KernelSpec:
    return KernelSpec(SoftmaxCrossEntropyLoss, _params(node))
