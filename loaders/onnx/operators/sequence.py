from luci_interp.kernels.control import sequence
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly(
    {
        "SequenceAt": sequence.SequenceAt,
        "SequenceConstruct": sequence.SequenceConstruct,
        "SequenceErase": sequence.SequenceErase,
        "SequenceInsert": sequence.SequenceInsert,
        "SequenceLength": sequence.SequenceLength,
    },
    since=11,
)
maps_plainly(
    {
        "OptionalGetElement": sequence.OptionalGetElement,
        "OptionalHasElement": sequence.OptionalHasElement,
    },
    since=15,
)


@maps("SequenceEmpty", since=11)
def sequence_empty(node: OnnxNode) -> KernelSpec:
    node.ignore("dtype")
    return KernelSpec(sequence.SequenceEmpty)


@maps("SplitToSequence", since=11)
def split_to_sequence(node: OnnxNode) -> KernelSpec:
    params = sequence.SplitToSequenceParams(node.int("axis"), node.flag("keepdims"))
    return KernelSpec(sequence.SplitToSequence, params)


@maps("ConcatFromSequence", since=11)
def concat_from_sequence(node: OnnxNode) -> KernelSpec:
    params = sequence.ConcatFromSequenceParams(node.int("axis"), node.flag("new_axis"))
    return KernelSpec(sequence.ConcatFromSequence, params)


@maps("Optional", since=15)
def optional(node: OnnxNode) -> KernelSpec:
    node.ignore("type")
    return KernelSpec(sequence.Optional)
