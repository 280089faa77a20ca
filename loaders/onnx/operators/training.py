from luci_interp.core import UnsupportedError
from luci_interp.kernels.training import losses, optimizers
from luci_interp.kernels.training.dropout import Dropout, DropoutParams, TrainingDropout
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import TRAINING, maps
from luci_interp.loaders.translation import KernelSpec


@maps("Dropout", since=7)
def inference_dropout(node: OnnxNode) -> KernelSpec:
    node.ignore("ratio")
    return KernelSpec(Dropout, DropoutParams(boolean_mask=node.opset >= 10))


@maps("Dropout", since=12)
def dropout(node: OnnxNode) -> KernelSpec:
    params = DropoutParams(node.int("seed") if node.has("seed") else None)
    return KernelSpec(TrainingDropout if _may_train(node) else Dropout, params)


def _may_train(node: OnnxNode) -> bool:
    mode, draft = node.input(2), node.reader.draft
    if mode is None:
        return False
    # Exporters write the mode as an initializer or as a Constant node.
    makers = (n for n in draft.nodes if n.operator == "Constant" and n.kernel and mode in n.outputs)
    source = next((maker.operands[0] for maker in makers), mode)
    value = None if source is None else draft.tensors[source].constant
    return value is None or bool(value.any())


def _params(node: OnnxNode) -> losses.LossParams:
    ignore_index = node.int("ignore_index") if node.has("ignore_index") else None
    return losses.LossParams(node.choice("reduction", losses.LossReduction), ignore_index)


@maps("NegativeLogLikelihoodLoss", since=12)
def negative_log_likelihood_loss(node: OnnxNode) -> KernelSpec:
    return KernelSpec(losses.NegativeLogLikelihoodLoss, _params(node))


@maps("SoftmaxCrossEntropyLoss", since=12)
def softmax_cross_entropy_loss(node: OnnxNode) -> KernelSpec:
    return KernelSpec(losses.SoftmaxCrossEntropyLoss, _params(node))


def _floats(node: OnnxNode, *names: str) -> dict[str, float]:
    return {name: node.float(name) for name in ("norm_coefficient", *names)}


@maps("Adagrad", domain=TRAINING)
def adagrad(node: OnnxNode) -> KernelSpec:
    return KernelSpec(
        optimizers.Adagrad, optimizers.AdagradParams(**_floats(node, "decay_factor", "epsilon"))
    )


@maps("Adam", domain=TRAINING)
def adam(node: OnnxNode) -> KernelSpec:
    options = _floats(node, "alpha", "beta", "epsilon", "norm_coefficient_post")
    return KernelSpec(optimizers.Adam, optimizers.AdamParams(**options))


@maps("Momentum", domain=TRAINING)
def momentum(node: OnnxNode) -> KernelSpec:
    mode = node.text("mode")
    if mode not in ("standard", "nesterov"):
        raise UnsupportedError(f"mode '{mode}' is not supported")
    options = _floats(node, "alpha", "beta")
    return KernelSpec(
        optimizers.Momentum, optimizers.MomentumParams(nesterov=mode == "nesterov", **options)
    )
