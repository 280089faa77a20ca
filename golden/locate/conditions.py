"""A branch or a trip that the source takes, and that the converted model's condition does not."""

from collections.abc import Collection

import numpy as np

from luci_interp.core import Graph, Node, Value
from luci_interp.golden.align.lanes import SAMPLES, Lanes
from luci_interp.golden.align.unrolled import Choice, Unrolled, original_of
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.numerics.values import as_float64
from luci_interp.golden.report.records import MOST_SUSPECTS, Finding, Suspect
from luci_interp.kernels.control.control_flow import read_condition

# Only to rank suspects, so it has room for a rounded constant.
_ALIKE = 0.01


def wrong_condition(walk: Walk) -> Finding | None:
    """For two models that were unrolled along the source's route.

    A condition is fed the source's values, so a score that rounding has moved past its threshold
    is no fault.
    """
    source, converted = walk.reference.program.model, walk.program.model
    if not (isinstance(source, Unrolled) and isinstance(converted, Unrolled)):
        return None
    for place, choice in converted.choices.items():
        outcomes = {read_condition(lane) for lane in _lanes(walk, choice.tensor)[::SAMPLES]}
        if choice.outcome not in outcomes:
            return _finding(walk, choice, source.choices.get(place))
    return None


def _finding(walk: Walk, choice: Choice, theirs: Choice | None) -> Finding:
    reference = walk.reference
    anchored = {anchor.source for anchor in walk.anchors.values()}
    lost = _behind(reference.program.graph, theirs.tensor, anchored) if theirs else []
    known = [reference.values(t)[0] for node in lost for t in (*node.reads, *node.writes)]
    # One side may count the trips where the other is given their number.
    known += [np.array(trip) for trip in range((choice.trips or 0) + 1)]
    nodes = _behind(walk.program.graph, choice.tensor, walk.anchors)
    # The first result that the source's condition has no equal of is where they part.
    strange = [
        node
        for node in nodes
        if not all(_is_among(_lanes(walk, tensor)[0], known) for tensor in node.writes)
    ]
    ordered = dict.fromkeys([*strange, *reversed(nodes), *_joints_of(walk, choice)])
    names = list(dict.fromkeys(node.name for node in reversed(lost)))[:MOST_SUSPECTS]
    return Finding(list(map(Suspect.of, ordered))[:MOST_SUSPECTS], names, None, _describe(choice))


def _describe(choice: Choice) -> str:
    if choice.trips is None:
        return f"{choice.node} takes the other branch than the source does"
    ours, theirs = ("stops", "goes on") if choice.outcome else ("goes on", "stops")
    return f"{choice.node} {ours} after trip {choice.trips}, where the source {theirs}"


def _joints_of(walk: Walk, choice: Choice) -> list[Node]:
    nodes = walk.program.graph.nodes
    return [node for node in nodes if original_of(node) is choice.node][:1]


def _lanes(walk: Walk, tensor: int) -> Lanes:
    constant = walk.program.constants.get(tensor)
    return walk.lanes(tensor) if constant is None else [constant.array]


def _behind(graph: Graph, tensor: int, known: Collection[int]) -> list[Node]:
    """In order, the nodes that compute the tensor from known ones."""
    found: set[Node] = set()
    pending = [tensor]
    while pending:
        node = graph.producers.get(pending.pop())
        if node is not None and node not in found:
            found.add(node)
            pending += (each for each in node.reads if each not in known)
    return sorted(found, key=lambda node: node.index)


def _is_among(value: Value, others: list[Value]) -> bool:
    if not isinstance(value, np.ndarray) or value.dtype.hasobject:
        return True
    ours = np.sort(as_float64(value), axis=None)
    return any(
        np.allclose(ours, np.sort(as_float64(other), axis=None), _ALIKE, 0, equal_nan=True)
        for other in others
        if isinstance(other, np.ndarray) and other.size == value.size
        if (other.dtype.kind == "b") == (value.dtype.kind == "b") and not other.dtype.hasobject
    )
