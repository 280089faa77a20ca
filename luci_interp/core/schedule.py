"""The order in which a graph's nodes run, and when each tensor can be freed."""

from __future__ import annotations

import heapq
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from luci_interp.core.errors import ModelError

if TYPE_CHECKING:
    from luci_interp.core.model import Graph, Node


class Turn(NamedTuple):
    node: Node
    # Tensors that no later node reads.
    frees: tuple[int, ...]


Schedule = tuple[Turn, ...]


def plan(graph: Graph) -> Schedule:
    """Keep the file's order where it is valid. Refuse dangling references and cycles."""
    _check_references(graph)
    order = _sort(graph)
    last_use = {tensor: node for node in order for tensor in (*node.reads, *node.writes)}
    outputs = set(graph.outputs)
    frees = defaultdict(list)
    for tensor, node in last_use.items():
        info = graph.tensors[tensor]
        if info.constant is None and not info.is_variable and tensor not in outputs:
            frees[node].append(tensor)
    return tuple(Turn(node, tuple(frees[node])) for node in order)


def _refuse(node: Node | None, cause: str) -> NoReturn:
    error = ModelError(cause)
    error.node = node
    raise error


def _check_references(graph: Graph) -> None:
    uses: list[tuple[Node | None, int]] = [(None, i) for i in (*graph.inputs, *graph.outputs)]
    uses += [(node, i) for node in graph.nodes for i in (*node.reads, *node.writes)]
    for user, tensor in uses:
        if not 0 <= tensor < len(graph.tensors):
            _refuse(user, f"refers to tensor {tensor}, but the graph has {len(graph.tensors)}")
    available = {
        i for i, info in enumerate(graph.tensors) if info.constant is not None or info.is_variable
    }.union(graph.inputs)
    for node in graph.nodes:
        for tensor in node.writes:
            if tensor in available:
                _refuse(node, f"writes '{graph.tensors[tensor].name}', which already has a source")
            available.add(tensor)
    for user, tensor in uses:
        if tensor not in available:
            _refuse(user, f"'{graph.tensors[tensor].name}' is used, but nothing gives it a value")


def _sort(graph: Graph) -> list[Node]:
    position = {node: at for at, node in enumerate(graph.nodes)}
    waiting = {node: sum(i in graph.producers for i in node.reads) for node in graph.nodes}
    ready = [position[node] for node, count in waiting.items() if count == 0]
    order = []
    while ready:
        node = graph.nodes[heapq.heappop(ready)]
        order.append(node)
        for tensor in node.writes:
            for reader in graph.readers[tensor]:
                waiting[reader] -= 1
                if waiting[reader] == 0:
                    heapq.heappush(ready, position[reader])
    if len(order) < len(graph.nodes):
        _refuse(next(node for node in waiting if waiting[node]), "the graph has a cycle")
    return order
