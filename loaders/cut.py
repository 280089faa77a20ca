"""Where a piece of a model meets the rest of it, whatever the format."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from luci_interp.core import Graph, InputError, Node, TensorType

# What these give is part of the model, as a constant is, so a piece takes them along.
_HANDLES = {"VAR_HANDLE", "HASHTABLE"}
_SOURCES = {"Constant", *_HANDLES}


@dataclass(frozen=True)
class Cut:
    graph: Graph
    # In an order in which they can run.
    nodes: tuple[Node, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    # The types that a run gave the inputs and outputs whose declaration is of no use.
    seen_types: Mapping[int, TensorType]


def plan_cut(
    graph: Graph,
    chosen: set[int],
    reads: Callable[[Node], Iterable[int]],
    outputs: Sequence[int] | None,
    types: Mapping[int, TensorType],
) -> Cut:
    """`reads` gives the tensors of the file that a node depends on."""
    selected = [node for node, _ in graph.schedule if node.index in chosen]
    operands = dict.fromkeys(tensor for node in selected for tensor in reads(node))
    kept = {*selected, *_sources(graph, operands)}
    written = {tensor for node in kept for tensor in node.writes}
    inputs = _in_order_of(
        graph.inputs, [i for i in operands if i not in written and not _is_stored(graph, i)]
    )
    if outputs is None:
        ports = set(graph.outputs)
        results = (tensor for node in selected for tensor in node.writes)
        outputs = _in_order_of(
            graph.outputs, [i for i in results if i in ports or i not in operands]
        )
    for tensor in outputs:
        if tensor not in written:
            raise InputError(f"tensor {tensor} cannot be an output: no chosen node computes it")
    seen = {
        tensor: types[tensor]
        for tensor in (*inputs, *outputs)
        if tensor in types
        and _is_better(types[tensor], graph.tensors[tensor].type, is_input=tensor not in written)
    }
    nodes = tuple(node for node, _ in graph.schedule if node in kept)
    return Cut(graph, nodes, inputs, tuple(outputs), seen)


def _sources(graph: Graph, operands: Iterable[int]) -> list[Node]:
    producers = (graph.producers[i] for i in operands if i in graph.producers)
    sources = [node for node in producers if node.operator in _SOURCES and not node.inputs]
    if any(node.operator in _HANDLES for node in sources):
        # It fills the tables and variables.
        sources += [node for node in graph.nodes if node.operator == "CALL_ONCE"]
    return sources


def _is_stored(graph: Graph, tensor: int) -> bool:
    info = graph.tensors[tensor]
    return info.constant is not None or (info.is_variable and tensor not in graph.inputs)


def _in_order_of(ports: Sequence[int], tensors: Iterable[int]) -> tuple[int, ...]:
    """The model's own ports first, in its order, so that cutting out everything changes nothing."""
    rank = {tensor: at for at, tensor in enumerate(ports)}
    return tuple(sorted(tensors, key=lambda tensor: rank.get(tensor, len(ports))))


def _is_better(seen: TensorType, declared: TensorType | None, is_input: bool) -> bool:
    if declared is None or declared.shape is None:
        return True
    # A wrong shape only draws a warning on a result, but on an input it would shut the data out.
    sizes = tuple(axis for axis in seen.shape or () if isinstance(axis, int))
    return is_input and seen.is_static and not declared.admits(sizes)
