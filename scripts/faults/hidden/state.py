"""Faults in what a model keeps for its next step. The first step is right."""

from __future__ import annotations

from ..edits import Planted, Rng, pick, shape_of
from ..graph import Graph, Op
from .edits import hidden
from .trials import Trial

_STATE = "wrong state stored"
_LATER_STEPS = [Trial(f"step {count}", steps=count) for count in (2, 3, 5)]


@hidden(_STATE, "ASSIGN_VARIABLE")
def another_tensor_stored(graph: Graph, op: Op, rng: Rng) -> Planted:
    right = op.inputs[1]
    others = [
        other
        for other in graph.ops[: graph.ops.index(op)]
        if other.kind != "READ_VARIABLE"
        and other.outputs not in ([], [right])
        and graph.shapes.get(other.output) == shape_of(graph, right)
    ]
    other = pick(rng, others)
    op.inputs[1] = other.output
    return Planted(f"stores the result of {other.kind}", [op], _LATER_STEPS)


@hidden(_STATE, "ASSIGN_VARIABLE")
def old_state_stored(graph: Graph, op: Op, rng: Rng) -> Planted:
    reads = [each for each in graph.readers(op.inputs[0]) if each.kind == "READ_VARIABLE"]
    op.inputs[1] = pick(rng, reads).output
    return Planted("stores what it read", [op], _LATER_STEPS)
