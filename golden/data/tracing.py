"""Follow an input's values through a graph, to the operands that they become."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from luci_interp.core import Array, DataType, Graph, Model, Node, Trait
from luci_interp.core.domains import Domain, Index
from luci_interp.kernels.control.control_flow import If, bodies_of
from luci_interp.kernels.elementwise.binary import Mod, Sub

_KEEPS_FIRST = Trait.COPIES | Trait.PADS | Trait.CONVERTS | Trait.ENCODES | Trait.DECODES


class Arrival(NamedTuple):
    graph: Graph
    node: Node
    position: int
    # False once the values have been through arithmetic that we do not follow.
    is_direct: bool
    # A constant that has been added on the way.
    offset: float

    @property
    def domain(self) -> Domain | None:
        return self.node.kernel.domains.get(self.position) if self.node.kernel else None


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
            for position in (at for at, read in enumerate(node.operands) if read == tensor):
                arrival = Arrival(graph, node, position, is_direct, offset)
                yield arrival
                added = _added(graph, node, position)
                if added is not None:
                    pending += [(graph, y, is_direct, offset + added) for y in node.writes]
                elif is_integer and _computes_integers(arrival):
                    pending += [(graph, y, False, offset) for y in node.writes]


def _inside(model: Model, graph: Graph, node: Node, tensor: int) -> Iterator[tuple[Graph, int]]:
    """The inputs that the tensor becomes in the node's subgraphs: captured, or passed."""
    for body in bodies_of(node):
        if not 0 <= body.graph < len(model.graphs):
            continue
        inner = model.graphs[body.graph]
        own = len(inner.inputs) - body.captures
        passed = node.operands[1:] if node.kernel is If else node.operands
        yield from ((inner, x) for x, given in zip(inner.inputs[:own], passed) if given == tensor)
        name = graph.tensors[tensor].name
        yield from ((inner, x) for x in inner.inputs[own:] if inner.tensors[x].name == name)


def _added(graph: Graph, node: Node, position: int) -> float | None:
    """What the node adds to the operand's values: 0 if it only moves them, None if it does more."""
    if node.has(Trait.JOINS | (Trait.MERGES if position else _KEEPS_FIRST)):
        return None if result_type(graph, node) is DataType.BOOL else 0
    is_difference = node.kernel is Sub
    if node.has(Trait.ADDS) and not (is_difference and position):
        other = scalar_at(graph, node, 1 - position)
        return -other if other and is_difference else other
    return None


def _computes_integers(arrival: Arrival) -> bool:
    node, result = arrival.node, result_type(arrival.graph, arrival.node)
    # Any number has a remainder within a table, so hashed ids need not lie in it.
    is_hashed = node.kernel is Mod and arrival.position == 0
    if is_hashed or node.has(Trait.MEASURES) or isinstance(arrival.domain, Index):
        return False
    return result.is_integer if result else node.has(Trait.COUNTS)


def result_type(graph: Graph, node: Node) -> DataType | None:
    declared = graph.tensors[node.writes[0]].type if node.writes else None
    return declared.element_type if declared else getattr(node.params, "to", None)


def operand_at(node: Node, position: int) -> int | None:
    return node.operands[position] if 0 <= position < len(node.operands) else None


def constant_at(graph: Graph, node: Node, position: int) -> Array | None:
    tensor = operand_at(node, position)
    producer = None if tensor is None else graph.producers.get(tensor)
    if producer is not None and producer.has(Trait.RESHAPES) and not producer.inputs:
        tensor = producer.operands[0]
    return None if tensor is None else graph.tensors[tensor].constant


def scalar_at(graph: Graph, node: Node, position: int) -> float | None:
    value = constant_at(graph, node, position)
    if value is None or value.size != 1 or value.dtype.kind not in "iuf":
        return None
    number = float(value.item())
    return number if math.isfinite(number) else None
