"""Clamps that are lost, added or moved, at values that samples do not reach."""

from __future__ import annotations

import numpy as np

from ..circle_graph import ACTIVATION
from ..edits import Planted, Rng, pick, require
from ..graph import Graph, Op
from .edits import LAYERS, fill_operand, hidden, scalar_operand, seen
from .formula import Formula
from .trials import UNUSUAL

FUSING = "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED ADD MUL"
RELU, RELU6 = 1, 3
_LARGEST_FLOAT16 = 65504.0


def _largest(graph: Graph, op: Op) -> float:
    return float(np.abs(seen(graph, op.output)).max())


def _upper_bound(graph: Graph, op: Op) -> tuple[int, float]:
    """Its slot and its value, if no sample reached it."""
    if op.kind == "Clip":
        require(graph.operand(op, 2) is not None)
    slot, bound = (
        (2, graph.operand(op, 2).item()) if op.kind == "Clip" else scalar_operand(graph, op)
    )
    require(seen(graph, op.output).max() < bound)
    return slot, bound


def _change_fused(graph: Graph, op: Op, old: int, new: int) -> None:
    require(op.options.get(ACTIVATION) == old and _largest(graph, op) < 6)
    op.options[ACTIVATION] = new


@hidden("clamp dropped", FUSING)
def fused_six_lost(graph: Graph, op: Op, rng: Rng) -> Planted:
    _change_fused(graph, op, RELU6, RELU)
    return Planted("fused RELU for RELU6", [op])


@hidden("clamp dropped", "Clip MINIMUM")
def upper_bound_lost(graph: Graph, op: Op, rng: Rng) -> Planted:
    slot, bound = _upper_bound(graph, op)
    description = f"the upper bound of {bound:g} is gone"
    if op.kind == "MINIMUM":
        return Planted(description, graph.remove(op, 1 - slot))
    if graph.operand(op, 1) == 0:
        op.kind, op.inputs = "Relu", op.inputs[:1]
    del op.inputs[2:]
    return Planted(description, [op])


@hidden("clamp dropped", "HARD_SWISH HardSwish")
def hard_swish_unbounded(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(_largest(graph, op) < 3)
    f = Formula(graph, op)
    f("MUL", f.x, f("DIV", f("RELU", f("ADD", f.x, 3.0)), 6.0))
    return f.finish("hard swish with a Relu for its Relu6")


@hidden("clamp added", FUSING)
def fused_six_added(graph: Graph, op: Op, rng: Rng) -> Planted:
    _change_fused(graph, op, RELU, RELU6)
    return Planted("fused RELU6 for RELU", [op])


@hidden("clamp added", "RELU Relu")
def six_added(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(_largest(graph, op) < 6)
    bounds = np.array([0, 6], seen(graph, op.output).dtype) if graph.format == "onnx" else ()
    clamp = graph.unary("RELU6", "Clip", *map(np.array, bounds))
    return Planted("Relu6 for Relu", [graph.replace(op, clamp)])


def _clamp_after(graph: Graph, op: Op, bound: float) -> Planted:
    f = Formula(graph, op)
    f("MAXIMUM", f("MINIMUM", f.result_of_op(), bound), -bound)
    planted = f.finish(f"clamped to {bound:g} in size")
    return planted._replace(faulty=planted.faulty[1:])


@hidden("clamp added", LAYERS)
def clamped_to_a_calibrated_range(graph: Graph, op: Op, rng: Rng) -> Planted:
    bounds = [bound for bound in (8.0, 16.0, 50.0, 127.0) if bound > 2 * _largest(graph, op)]
    return _clamp_after(graph, op, pick(rng, bounds))


@hidden("clamp at float16's limit", LAYERS)
def clamped_for_float16(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(seen(graph, op.output).dtype == np.float32)
    return _clamp_after(graph, op, _LARGEST_FLOAT16)._replace(trials=UNUSUAL)


@hidden("clamp with a wrong bound", "Clip MINIMUM")
def upper_bound_moved(graph: Graph, op: Op, rng: Rng) -> Planted:
    slot, bound = _upper_bound(graph, op)
    moved = bound * pick(rng, [0.95, 127 / 128, 4 / 3])
    fill_operand(graph, op, slot, moved)
    return Planted(f"upper bound {moved:g} for {bound:g}", [op])


@hidden("clamp with a wrong bound", FUSING)
def six_unfused_wrongly(graph: Graph, op: Op, rng: Rng) -> Planted:
    _change_fused(graph, op, RELU6, RELU)
    f, bound = Formula(graph, op), pick(rng, [5.9, 6.375, 8.0])
    f("MINIMUM", f.result_of_op(), bound)
    return f.finish(f"RELU6 unfused with a bound of {bound:g}")
