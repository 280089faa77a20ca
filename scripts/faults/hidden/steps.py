"""Faults on the edge of a step: comparisons, ties, rounding, and the limits of an index."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from ..edits import Planted, Rng, require
from ..graph import Graph, Op
from .edits import ORDERINGS, hidden, scalar_operand
from .formula import Formula
from .trials import FLOATS, UNUSUAL, Trial, among

_EDGE, _ROUNDING, _INDICES = "equal values", "rounding", "index narrowed or clamped"
_LOOSER = {
    "GREATER": "GREATER_EQUAL",
    "LESS": "LESS_EQUAL",
    "Greater": "GreaterOrEqual",
    "Less": "LessOrEqual",
}
_OTHER_STRICTNESS = _LOOSER | {loose: strict for strict, loose in _LOOSER.items()}


def _reaching(limit: float) -> list[Trial]:
    """For a comparison with the input, with its square, or with the sum of its features."""

    def first_only(rng: Rng, shape: tuple[int, ...]) -> np.ndarray:
        return limit * (np.arange(shape[-1]) == 0)

    return [
        *(among(FLOATS, [each], f"floats of {each:g}") for each in (limit, abs(limit) ** 0.5)),
        Trial(f"a first feature of {limit:g}, then zeros", {FLOATS: first_only}),
    ]


@hidden(_EDGE, ORDERINGS)
def strictness_changed(graph: Graph, op: Op, rng: Rng) -> Planted:
    slot, limit = scalar_operand(graph, op)
    require(graph.operand(op, slot).dtype.kind == "f")
    # A float gap between positions belongs to the attention window.
    require(getattr(graph.writer(op.inputs[1 - slot]), "kind", "") != "Abs")
    old, op.kind = op.kind, _OTHER_STRICTNESS[op.kind]
    return Planted(f"{op.kind} for {old}, at {limit:g}", [op], _reaching(limit))


@hidden(_EDGE, "ArgMax")
def last_of_a_tie(graph: Graph, op: Op, rng: Rng) -> Planted:
    op.options["select_last_index"] = 1
    return Planted("the last of equal scores wins", [op])


@hidden(_ROUNDING, "ROUND Round")
def halves_rounded_up(graph: Graph, op: Op, rng: Rng) -> Planted:
    f = Formula(graph, op)
    f("FLOOR", f("ADD", f.x, 0.5))
    return f.finish("halves round up, and not to even")


@hidden(_ROUNDING, "FLOOR Floor")
def floor_truncates(graph: Graph, op: Op, rng: Rng) -> Planted:
    f = Formula(graph, op)
    f.cast(f.cast(f.x, np.dtype(np.int32)), f.dtype)
    return f.finish("a cast to int32 for a floor")._replace(trials=UNUSUAL)


@hidden(_INDICES, "Mod")
def narrowed_before_hashing(graph: Graph, op: Op, rng: Rng) -> Planted:
    casts = [
        graph.insert_before(op, Op("Cast", [None], [], {"to": to}))
        for to in (TensorProto.INT32, TensorProto.INT64)
    ]
    return Planted("cast to int32 and back", [*casts, op], UNUSUAL)


@hidden(_INDICES, "Gather")
def negative_index_clamped(graph: Graph, op: Op, rng: Rng) -> Planted:
    ids = op.inputs[1]
    require(graph.writer(ids) is None and graph.constant(ids) is None)
    clamp = Op("Max", [ids, graph.add_constant(np.array(0, np.int64))], [graph.add_tensor(ids)])
    graph.ops.insert(graph.ops.index(op), clamp)
    op.inputs[1] = clamp.output
    return Planted("a negative index reads row 0", [clamp, op], UNUSUAL)
