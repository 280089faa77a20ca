"""A model with its subgraphs laid out along one route, and the way back to its file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from luci_interp.core import Graph, Model, Node


@dataclass(frozen=True, eq=False)
class Visit:
    """One run of one graph."""

    graph: Graph
    # The unrolled graph's tensor for each of this one's.
    tensors: Mapping[int, int] = field(repr=False)
    # The node that runs it, and that node's own visit. None for the main graph.
    caller: tuple[Node, Visit] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Copy(Node):
    """A node of an unrolled graph. Its `index` counts there, but it reads as the file's node."""

    original: Node
    visit: Visit = field(repr=False)
    # It does a part of a calling node's own work, such as handing over a result.
    is_joint: bool = False

    def __str__(self) -> str:
        return str(self.original)


class Choice(NamedTuple):
    """A condition, and the outcome for which the graph was unrolled."""

    node: Node
    tensor: int
    outcome: bool
    # For a loop: how many trips it has made.
    trips: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Unrolled(Model):
    """Only our interpreter can run it. The main graph's tensors keep their positions.

    The copies of a tensor, one for each visit of its graph, share their `TensorInfo`.
    """

    whole: Model = field(repr=False)
    # In order, by their places in the route, which are the same for two models that take it.
    choices: Mapping[tuple[int, ...], Choice] = field(repr=False)


def original_of(node: Node) -> Node:
    return node.original if isinstance(node, Copy) else node
