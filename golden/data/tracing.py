"""Follow an input's values through a graph, to the operands that they become."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from luci_interp.core import Array, DataType, Graph, Model, Node
from luci_interp.kernels.control.control_flow import Body


def operands(words: str) -> set[tuple[str, int]]:
    """Pairs of an operator and an operand's position, from words such as "log pad:1"."""
    pairs = (word.partition(":") for word in words.split())
    return {(operator, int(position or 0)) for operator, _, position in pairs}


_KEEP_VALUES = operands(
    "identity cast castlike reshape flatten squeeze unsqueeze expanddims expand broadcastto tile "
    "transpose slice stridedslice split:0 splitv unpack gather pad dropout quantize dequantize "
    "quantizelinear dequantizelinear where:1 where:2 select:1 select:2 selectv2:1 selectv2:2"
)
_JOIN = {"concat", "concatenation", "pack"}
_IGNORE_VALUES = {"shape", "size", "rank", "zeroslike"}
# An operand of indices, and the position of the table that they index.
TABLES = dict.fromkeys(
    operands("gather:1 gatherelements:1 scatter:1 scatterelements:1 gatherblockquantized:1"), 0
) | {("embeddinglookup", 0): 1}
TABLES |= {("embedlayernormalization", ids): ids * 2 + 2 for ids in (0, 1)}


class Arrival(NamedTuple):
    graph: Graph
    node: Node
    position: int
    # False once the values have been through arithmetic that we do not follow.
    is_direct: bool
    # A constant that has been added on the way.
    offset: float


def operator_of(node: Node) -> str:
    """One spelling for ONNX's `GatherND` and circle's `GATHER_ND`."""
    return node.operator.rpartition(".")[2].replace("_", "").lower()


def arrivals(model: Model, start: int, is_integer: bool) -> Iterator[Arrival]:
    """Each operand that the tensor's values reach."""
    pending, seen = [(model.graph, start, True, 0.0)], set()
    while pending:
        graph, tensor, is_direct, offset = pending.pop()
        if (graph, tensor, is_direct) in seen:
            continue
        seen.add((graph, tensor, is_direct))
        for node in graph.readers[tensor]:
            for body, inner in _inside(model, graph, node, tensor):
                pending.append((body, inner, is_direct, offset))
            for position in (at for at, read in enumerate(node.inputs) if read == tensor):
                yield Arrival(graph, node, position, is_direct, offset)
                added = _added(graph, node, position)
                if added is not None:
                    pending += [(graph, y, is_direct, offset + added) for y in node.writes]
                elif is_integer and _computes_integers(graph, node, position):
                    pending += [(graph, y, False, offset) for y in node.writes]


def _inside(model: Model, graph: Graph, node: Node, tensor: int) -> Iterator[tuple[Graph, int]]:
    """The inputs that the tensor becomes in the node's subgraphs: captured, or passed."""
    options = (node.params, *getattr(node.params, "__dict__", {}).values())
    for body in (option for option in options if isinstance(option, Body)):
        if not 0 <= body.graph < len(model.graphs):
            continue
        inner = model.graphs[body.graph]
        own = len(inner.inputs) - body.captures
        passed = node.operands[1:] if operator_of(node) == "if" else node.operands
        yield from ((inner, x) for x, given in zip(inner.inputs[:own], passed) if given == tensor)
        name = graph.tensors[tensor].name
        yield from ((inner, x) for x in inner.inputs[own:] if inner.tensors[x].name == name)


def _added(graph: Graph, node: Node, position: int) -> float | None:
    """What the node adds to the operand's values: 0 if it only moves them, None if it does more."""
    operator = operator_of(node)
    if (operator, position) in _KEEP_VALUES or operator in _JOIN:
        return None if result_type(graph, node) is DataType.BOOL else 0
    if operator == "add" or (operator, position) == ("sub", 0):
        other = scalar_at(graph, node, 1 - position)
        return other if other is None or operator == "add" else -other
    return None


def _computes_integers(graph: Graph, node: Node, position: int) -> bool:
    operator, result = operator_of(node), result_type(graph, node)
    if operator in _IGNORE_VALUES or (operator, position) in TABLES:
        return False
    return result.is_integer if result else operator in ("add", "sub", "mul", "clip", "cumsum")


def result_type(graph: Graph, node: Node) -> DataType | None:
    declared = graph.tensors[node.writes[0]].type if node.writes else None
    return declared.element_type if declared else getattr(node.params, "to", None)


def operand_at(node: Node, position: int) -> int | None:
    return node.inputs[position] if 0 <= position < len(node.inputs) else None


def constant_at(graph: Graph, node: Node, position: int) -> Array | None:
    tensor = operand_at(node, position)
    producer = None if tensor is None else graph.producers.get(tensor)
    if producer is not None and producer.operator == "Constant" and producer.operands:
        tensor = producer.operands[0]
    return None if tensor is None else graph.tensors[tensor].constant


def scalar_at(graph: Graph, node: Node, position: int) -> float | None:
    value = constant_at(graph, node, position)
    if value is None or value.size != 1 or value.dtype.kind not in "iuf":
        return None
    number = float(value.item())
    return number if math.isfinite(number) else None
