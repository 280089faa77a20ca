"""Faults in which operators there are, and in how they are connected."""

from __future__ import annotations

import math

from .circle_graph import ACTIVATION, ACTIVATIONS
from .edits import (
    EXTRA,
    WEIGHTED,
    Planted,
    Rng,
    constant_slot,
    equal_axes,
    fault,
    pick,
    require,
    shape_of,
    swapped,
)
from .graph import Graph, Op

_FUSING = "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED ADD MUL"
_ACTIVATING = (
    "RELU RELU6 LEAKY_RELU LOGISTIC TANH GELU HARD_SWISH "
    "Relu Clip LeakyRelu Sigmoid Tanh Gelu HardSwish"
)
_ACTIVATION = "activation|relu|clip|sigmoid|logistic|tanh|gelu|swish"
_TRANSPOSITION = "transpos|axes|axis order|perm"
_CONFUSED = {
    "ADD": ["SUB", "MUL"],
    "SUB": ["ADD"],
    "MUL": ["ADD"],
    "DIV": ["MUL"],
    "MAX_POOL_2D": ["AVERAGE_POOL_2D"],
    "AVERAGE_POOL_2D": ["MAX_POOL_2D"],
    "MEAN": ["SUM", "REDUCE_MAX"],
    "LOGISTIC": ["TANH"],
    "TANH": ["LOGISTIC"],
    "GELU": ["RELU", "HARD_SWISH"],
    "HARD_SWISH": ["RELU6"],
    "LEAKY_RELU": ["RELU"],
    "RSQRT": ["SQRT"],
    "SOFTMAX": ["LOG_SOFTMAX"],
    "Add": ["Sub", "Mul"],
    "Sub": ["Add"],
    "Mul": ["Add"],
    "Div": ["Mul"],
    "GlobalAveragePool": ["GlobalMaxPool"],
    "ReduceMean": ["ReduceSum", "ReduceMax"],
    "Relu": ["Elu", "LeakyRelu"],
    "Sigmoid": ["HardSigmoid", "Tanh"],
    "Gelu": ["Relu", "HardSwish"],
    "Softmax": ["LogSoftmax"],
}
_WITHOUT_OPTIONS = {"GELU", "Gelu", "LEAKY_RELU", "SOFTMAX"}


@fault(
    "operand order",
    "operand|swap|order",
    "SUB DIV CONCATENATION BATCH_MATMUL Sub Div Concat MatMul",
)
def operands_swapped(graph: Graph, op: Op, rng: Rng) -> Planted:
    op.inputs[:2] = op.inputs[1::-1]
    return Planted("first two operands swapped", [op])


@fault("activation dropped", _ACTIVATION, _FUSING)
def fused_activation_dropped(graph: Graph, op: Op, rng: Rng) -> Planted:
    old = op.options.get(ACTIVATION)
    require(old)
    op.options[ACTIVATION] = 0
    return Planted(f"fused {ACTIVATIONS[old]} dropped", [op])


@fault("activation dropped", _ACTIVATION, _ACTIVATING)
def activation_removed(graph: Graph, op: Op, rng: Rng) -> Planted:
    return Planted(f"{op.kind} removed", graph.remove(op))


@fault("activation added", _ACTIVATION, _FUSING)
def activation_fused(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(not op.options.get(ACTIVATION))
    op.options[ACTIVATION] = code = pick(rng, [1, 3])
    return Planted(f"{ACTIVATIONS[code]} fused", [op])


@fault("activation added", f"{_ACTIVATION}|{EXTRA}", f"{WEIGHTED} ADD Add")
def activation_inserted(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(not graph.is_quantized(op.output))
    added = graph.unary(*pick(rng, [("RELU", "Relu"), ("TANH", "Tanh")]))
    return Planted(f"{added.kind} inserted", [graph.insert_after(op, added)])


@fault("bias dropped", r"bias|\badd", "ADD Add")
def bias_addition_removed(graph: Graph, op: Op, rng: Rng) -> Planted:
    slot = constant_slot(graph, op)
    require(graph.operand(op, slot).size > 1 and not op.options.get(ACTIVATION))
    return Planted(f"{op.kind} of a constant removed", graph.remove(op, 1 - slot))


@fault("transposition dropped", _TRANSPOSITION, "TRANSPOSE Transpose")
def transposition_dropped(graph: Graph, op: Op, rng: Rng) -> Planted:
    shape = shape_of(graph, op.output)
    if shape == shape_of(graph, op.inputs[0]):
        return Planted("transposition removed", graph.remove(op))
    return Planted("a reshape for a transposition", [graph.replace(op, graph.reshaping(shape))])


@fault("transposition added", f"{_TRANSPOSITION}|{EXTRA}", f"{WEIGHTED} ADD Add SOFTMAX Softmax")
def transposition_added(graph: Graph, op: Op, rng: Rng) -> Planted:
    shape = shape_of(graph, op.output)
    order = swapped(len(shape), *pick(rng, equal_axes(shape)))
    return Planted(f"transposed by {order}", [graph.insert_after(op, graph.transposition(order))])


@fault("another operator", "operator|instead|in place|should be", " ".join(_CONFUSED))
def another_operator(graph: Graph, op: Op, rng: Rng) -> Planted:
    old, op.kind = op.kind, pick(rng, _CONFUSED[op.kind])
    if old in _WITHOUT_OPTIONS:
        op.options = {}
    op.options.pop("potScaleInt16", None)
    return Planted(f"{op.kind} for {old}", [op])


@fault("wrong skip connection", "connect|wire|reads|operand|input", "ADD Add")
def wrong_skip_connection(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(all(graph.writer(each) and graph.constant(each) is None for each in op.inputs))
    slot = min((0, 1), key=lambda at: graph.ops.index(graph.writer(op.inputs[at])))
    old = op.inputs[slot]
    others = [
        other
        for other in graph.ops[: graph.ops.index(op)]
        if other.output not in op.inputs
        and graph.shapes.get(other.output) == shape_of(graph, old)
        and graph.is_quantized(other.output) == graph.is_quantized(old)
    ]
    other = pick(rng, others)
    op.inputs[slot] = other.output
    return Planted(f"operand {slot} comes from operator {graph.ops.index(other)}", [op])


@fault("outputs swapped", "output", f"{WEIGHTED} LOGISTIC Sigmoid TRANSPOSE Transpose")
def outputs_swapped(graph: Graph, op: Op, rng: Rng) -> Planted:
    first, *others = graph.outputs
    require(op.output == first)
    alike = [each for each in others if graph.shapes[each] == graph.shapes[first]]
    second = pick(rng, alike)
    graph.exchange(first, second)
    return Planted("outputs swapped", [graph.writer(first), graph.writer(second)])


@fault("old opset's Softmax", "opset|axis|axes|flatten", "SOFTMAX Softmax")
def old_softmax(graph: Graph, op: Op, rng: Rng) -> Planted:
    """Before opset 13, Softmax flattened everything from its axis on, and the default was 1."""
    shape = shape_of(graph, op.output)
    require(len(shape) > 2)
    flatten = graph.insert_before(op, graph.reshaping([shape[0], math.prod(shape[1:])]))
    restore = graph.insert_after(op, graph.reshaping(shape))
    if graph.format == "onnx":
        op.options["axis"] = 1
    return Planted("softmax over all axes from 1", [flatten, op, restore])


@fault("NaN source", f"NaN|sqrt|log|{EXTRA}", WEIGHTED)
def root_of_negatives(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(not graph.is_quantized(op.output))
    added = graph.unary(*pick(rng, [("SQRT", "Sqrt"), ("LOG", "Log")]))
    return Planted(f"{added.kind} inserted", [graph.insert_after(op, added)])
