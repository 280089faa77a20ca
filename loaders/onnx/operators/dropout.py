from luci_interp.kernels.training.dropout import Dropout, DropoutParams, TrainingDropout
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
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
