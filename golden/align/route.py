"""The way that one run takes through a model: the branch of each If, and the trips of each loop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from luci_interp.core import Graph, Model, Node, Trait
from luci_interp.core.executor import Event
from luci_interp.kernels.control.control_flow import FunctionCall, If
from luci_interp.kernels.control.loops import Loop, Scan, While


class Fork(NamedTuple):
    takes_first: bool
    inside: Route


class Trips(NamedTuple):
    each: tuple[Route, ...]


# In the order of the run. It names no node, so that two models can be said to take the same one.
Route: TypeAlias = tuple[Fork | Trips, ...]

_LOOPS = (Loop, Scan, While)


def calls_own_function(node: Node) -> bool:
    is_call = node.kernel is not None and issubclass(node.kernel, FunctionCall)
    return is_call and not node.params.is_definition


def chooses(node: Node) -> bool:
    return node.kernel in (If, *_LOOPS)


def can_unroll(model: Model) -> bool:
    return any(chooses(node) or calls_own_function(node) for node in model.nodes)


def route_of(model: Model, events: Iterable[Event]) -> Route:
    """`events` are those of one run of the model."""
    # For each node that is calling: the graphs that it has run, and the route through each.
    calling: list[list[tuple[Graph, list[Fork | Trips]]]] = [[]]
    for frame, node, _, has_run in events:
        if node is None:
            calling[-1].append((frame.graph, []))
        elif node.has(Trait.CALLS) and not has_run:
            calling.append([])
        elif node.has(Trait.CALLS):
            runs = [(graph, tuple(route)) for graph, route in calling.pop()]
            calling[-1][-1][1].extend(_choices(model, node, runs))
    return tuple(calling[0][0][1])


def _choices(model: Model, node: Node, runs: list[tuple[Graph, Route]]) -> Iterator[Fork | Trips]:
    routes = tuple(route for _, route in runs)
    if node.kernel is If:
        yield Fork(runs[0][0] is model.graphs[node.params.then_branch.graph], routes[0])
    elif node.kernel in _LOOPS:
        # Every other run of a While is its condition's.
        yield Trips(routes[1::2] if node.kernel is While else routes)
    elif calls_own_function(node):
        yield from routes[0]
