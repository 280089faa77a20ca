"""A graph: its tensors and nodes, the order in which they run, and when each can be freed."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

from luci_interp.core.errors import ModelError
from luci_interp.core.kernel import Kernel
from luci_interp.core.tensor_type import Array, Shape, TensorType
from luci_interp.core.traits import Trait, has_trait


@dataclass(frozen=True, eq=False)
class TensorInfo:
    """What the file says of one tensor. Names may repeat, so graphs refer to it by position."""

    name: str
    # None if the file does not say, or if this is not a plain tensor.
    type: TensorType | None = None
    constant: Array | None = field(default=None, repr=False)
    # Recurrent state, which its reader overwrites.
    is_variable: bool = False
    # Circle stores a sample size even for an axis that is open.
    stored_shape: Shape | None = None
    # How a sequence, map or optional is declared, such as "sequence of float32[?]".
    container: str | None = None
    # The least and greatest value seen in calibration, if a circle or TFLite file records them.
    recorded_range: tuple[float, float] | None = None


class Origin(NamedTuple):
    """Where in a PyTorch program a node comes from. Any part may be unknown."""

    # Such as "encoder.layer.0.attention". The outermost module has the empty name.
    module: str | None = None
    # Such as "modeling_bert.py:178", and the code on that line.
    line: str | None = None
    text: str | None = None


@dataclass(frozen=True, eq=False)
class Node:
    index: int
    # The path of its graph: empty for the main graph.
    path: str
    operator: str
    name: str
    # Positions in the graph's tensors, in the file's order. None is an omitted one.
    inputs: tuple[int | None, ...]
    outputs: tuple[int | None, ...]
    # The inputs as the kernel takes them: reordered, or with attributes turned into constants.
    operands: tuple[int | None, ...]
    kernel: type[Kernel[Any]] | None = None
    params: Any = None
    # Why there is no kernel.
    unsupported: str | None = None
    origin: Origin | None = None
    # Each tensor that it reads, once, and each that it writes.
    reads: tuple[int, ...] = field(init=False, repr=False)
    writes: tuple[int, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        reads = dict.fromkeys([i for i in (*self.inputs, *self.operands) if i is not None])
        object.__setattr__(self, "reads", tuple(reads))
        object.__setattr__(self, "writes", tuple([i for i in self.outputs if i is not None]))

    def has(self, trait: Trait) -> bool:
        """Whether its kernel has any of these traits."""
        return has_trait(self.kernel, trait)

    def __str__(self) -> str:
        label = f"operator {self.index} {self.operator}"
        return f"{label} in {self.path}" if self.path else label


class Turn(NamedTuple):
    node: Node
    # Tensors that no later node reads.
    frees: tuple[int, ...]


Schedule = tuple[Turn, ...]


@dataclass(frozen=True, eq=False)
class Graph:
    path: str
    tensors: tuple[TensorInfo, ...] = field(repr=False)
    nodes: tuple[Node, ...] = field(repr=False)
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    # A function's body, whose nodes are not steps of their own for the user.
    is_inlined: bool = False
    schedule: Schedule = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "schedule", _plan(self))

    @cached_property
    def producers(self) -> Mapping[int, Node]:
        return {tensor: node for node in self.nodes for tensor in node.writes}

    @cached_property
    def readers(self) -> Mapping[int, list[Node]]:
        readers: dict[int, list[Node]] = {tensor: [] for tensor in range(len(self.tensors))}
        for node in self.nodes:
            for tensor in node.reads:
                readers[tensor].append(node)
        return readers


def _plan(graph: Graph) -> Schedule:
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
