"""Edits that leave what a model computes as it was."""

from __future__ import annotations

import numpy as np

from .circle_graph import ACTIVATION, ACTIVATIONS
from .edits import (
    WEIGHTED,
    Rng,
    constant_slot,
    pick,
    require,
    rewrite,
    shape_of,
    stored,
    swapped,
    writer_behind,
)
from .graph import Graph, Op

_MOVING = ("TRANSPOSE", "RESHAPE", "Transpose", "Reshape")
_SCALING = ("MUL", "DIV", "ADD", "Mul", "Div", "Add")


@rewrite("commutative operands swapped", "ADD MUL Add Mul")
def commuted(graph: Graph, op: Op, rng: Rng) -> None:
    op.inputs.reverse()


@rewrite("transposition pair inserted", f"{WEIGHTED} ADD Add")
def transposed_and_back(graph: Graph, op: Op, rng: Rng) -> None:
    order = rng.permutation(len(shape_of(graph, op.output)))
    there = graph.insert_after(op, graph.transposition(order))
    graph.insert_after(there, graph.transposition(np.argsort(order)))


@rewrite("activation unfused", "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED ADD")
def unfused(graph: Graph, op: Op, rng: Rng) -> None:
    require(op.options.get(ACTIVATION))
    graph.insert_after(op, Op(ACTIVATIONS[op.options[ACTIVATION]], [None], []))
    op.options[ACTIVATION] = 0


@rewrite("height and width swapped before a global mean", "MEAN ReduceMean GlobalAveragePool")
def swapped_before_mean(graph: Graph, op: Op, rng: Rng) -> None:
    axes = (2, 3) if op.kind == "GlobalAveragePool" else graph.operand(op, 1)
    require(np.size(axes) == 2)
    order = swapped(len(shape_of(graph, op.inputs[0])), *axes)
    graph.insert_before(op, graph.transposition(order))


@rewrite("a key's bias changed under softmax", "SOFTMAX Softmax")
def key_bias(graph: Graph, op: Op, rng: Rng) -> None:
    scores = writer_behind(graph, op.inputs[0], _MOVING + _SCALING)
    require(scores.kind in ("BATCH_MATMUL", "MatMul"))
    keys = writer_behind(graph, scores.inputs[1], _MOVING)
    require(keys.kind in ("FULLY_CONNECTED", "ADD", "Add"))
    found = stored(graph, keys, 2 if keys.kind == "FULLY_CONNECTED" else constant_slot(graph, keys))
    found.changed("", found.value + rng.normal(0, 0.5, found.value.shape))


@rewrite("constant shift before a final softmax", "SOFTMAX Softmax")
def shifted_logits(graph: Graph, op: Op, rng: Rng) -> None:
    require(op.output in graph.outputs)
    graph.insert_before(op, graph.unary("ADD", "Add", np.array(rng.uniform(-3, 3), np.float32)))


@rewrite("renamed and reordered", WEIGHTED)
def shuffled(graph: Graph, op: Op, rng: Rng) -> None:
    graph.sort(lambda ready: pick(rng, ready))
    graph.scramble(rng)
