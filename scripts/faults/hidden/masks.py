"""Attention windows and padding masks, which hide nothing in a short random sample."""

from __future__ import annotations

from ..edits import Planted, Rng, constant_slot, pick, require
from ..graph import Graph, Op
from .edits import CARRYING, ORDERINGS, fill_operand, hidden, origin, seen

_WINDOW, _PADDING = "attention window", "padding not masked"
_LEAST_WINDOW = 16


def _window(graph: Graph, op: Op) -> tuple[int, float]:
    """The slot and the value of the constant with which distances are compared."""
    require(op.kind in ORDERINGS.split())
    slot = constant_slot(graph, op)
    limit, gaps = graph.operand(op, slot), seen(graph, op.inputs[1 - slot])
    require(limit.size == 1 and abs(limit.item()) >= _LEAST_WINDOW)
    require(gaps.ndim > 2 and gaps.shape[-1] == gaps.shape[-2] and (gaps == gaps[0]).all())
    return slot, limit.item()


def _padding_token(graph: Graph, op: Op) -> tuple[int, int]:
    require(op.kind in ("Equal", "NOT_EQUAL"))
    slot = constant_slot(graph, op)
    require(graph.writer(op.inputs[1 - slot]) is None)
    return slot, graph.operand(op, slot).item()


@hidden(_WINDOW, ORDERINGS)
def window_off_by_one(graph: Graph, op: Op, rng: Rng) -> Planted:
    slot, limit = _window(graph, op)
    moved = limit + pick(rng, [-1, 1])
    fill_operand(graph, op, slot, moved)
    return Planted(f"a window of {moved:g} for {limit:g}", [op])


def _drop_mask(graph: Graph, op: Op, slot: int) -> list[Op]:
    require(seen(graph, op.inputs[slot]).all())
    return graph.remove(op, 1 - slot)


@hidden(_WINDOW, "And")
def window_lost(graph: Graph, op: Op, rng: Rng) -> Planted:
    slot = pick(rng, [0, 1])
    _, limit = _window(graph, origin(graph, op.inputs[slot]))
    return Planted(f"the window of {limit:g} is gone", _drop_mask(graph, op, slot))


@hidden(_PADDING, "LOGICAL_AND MUL And Mul")
def padding_mask_folded(graph: Graph, op: Op, rng: Rng) -> Planted:
    slot = pick(rng, [at for at in (1, 0) if op.inputs[at] in graph.values][:1])
    _, token = _padding_token(graph, origin(graph, op.inputs[slot], f"{CARRYING} Not"))
    return Planted(f"id {token} is not masked", _drop_mask(graph, op, slot))


@hidden(_PADDING, "NOT_EQUAL Equal")
def another_padding_token(graph: Graph, op: Op, rng: Rng) -> Planted:
    slot, token = _padding_token(graph, op)
    other = pick(rng, [-1, 1 - token])
    fill_operand(graph, op, slot, other)
    return Planted(f"masks id {other}, and not {token}", [op])
