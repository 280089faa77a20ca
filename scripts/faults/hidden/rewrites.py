"""Right rewrites that look like hidden faults. Each is right on every input that can arrive."""

from __future__ import annotations

import numpy as np

from .. import options
from ..circle_graph import ACTIVATION
from ..edits import Rng, constant_slot, require, shape_of, weights
from ..graph import Graph, Op
from .clamps import FUSING, RELU, RELU6
from .edits import SELECTS, fill_operand, origin, scalar_operand, tempting
from .formula import Formula
from .numerics import normalize_exponentials
from .sizes import has_open_axis, require_padded_stride
from .unused import table_of

_MIRRORED = {
    "GREATER": "LESS",
    "LESS_EQUAL": "GREATER_EQUAL",
    "Greater": "Less",
    "LessOrEqual": "GreaterOrEqual",
}


@tempting("idle clamp", "LOGISTIC TANH SOFTMAX Sigmoid Tanh Softmax")
def clamped_to_its_own_range(graph: Graph, op: Op, rng: Rng) -> None:
    f = Formula(graph, op)
    f("MAXIMUM", f("MINIMUM", f.result_of_op(), 1.0), -1.0 if op.kind.lower() == "tanh" else 0.0)
    f.finish()


@tempting("idle guard", "RSQRT Sqrt")
def guarded_twice(graph: Graph, op: Op, rng: Rng) -> None:
    """In these networks a root is taken only of a sum of squares plus an epsilon."""
    addition = origin(graph, op.inputs[0])
    require(addition.kind in ("ADD", "Add"))
    _, epsilon = scalar_operand(graph, addition)
    graph.insert_before(op, graph.unary("MAXIMUM", "Max", np.array(epsilon / 2, np.float32)))


@tempting("clamp spelled out", FUSING)
def six_unfused(graph: Graph, op: Op, rng: Rng) -> None:
    require(op.options.get(ACTIVATION) == RELU6)
    op.options[ACTIVATION] = RELU
    f = Formula(graph, op)
    f("MINIMUM", f.result_of_op(), 6.0)
    f.finish()


@tempting("clamp spelled out", "HARD_SWISH HardSwish")
def hard_swish_spelled_out(graph: Graph, op: Op, rng: Rng) -> None:
    f = Formula(graph, op)
    f("MUL", f.x, f("MINIMUM", f("RELU", f("ADD", f("DIV", f.x, 6.0), 0.5)), 1.0))
    f.finish()


@tempting("harmless overflow", "LOGISTIC Sigmoid")
def sigmoid_as_a_reciprocal(graph: Graph, op: Op, rng: Rng) -> None:
    f = Formula(graph, op)
    f("DIV", 1.0, f("ADD", f("EXP", f("NEG", f.x)), 1.0))
    f.finish()


@tempting("softmax spelled out", "SOFTMAX Softmax")
def softmax_shifted(graph: Graph, op: Op, rng: Rng) -> None:
    f = Formula(graph, op)
    normalize_exponentials(
        f, f("SUB", f.x, f.reduce("REDUCE_MAX", f.x, op.options.get("axis", -1)))
    )
    f.finish()


@tempting("idle clamp", SELECTS)
def capped_scores_clamped(graph: Graph, op: Op, rng: Rng) -> None:
    scaling = origin(graph, op.inputs[1])
    require(scaling.kind in ("MUL", "Mul"))
    slot, cap = scalar_operand(graph, scaling)
    require(origin(graph, scaling.inputs[1 - slot]).kind in ("TANH", "Tanh"))
    f = Formula(graph, op)
    f("MINIMUM", f.result_of_op(), abs(cap) * 1.5)
    f.finish()


@tempting("comparison turned around", " ".join(_MIRRORED))
def comparison_mirrored(graph: Graph, op: Op, rng: Rng) -> None:
    op.kind = _MIRRORED[op.kind]
    op.inputs.reverse()


@tempting("comparison turned around", "GREATER Greater Less")
def integer_bound_made_inclusive(graph: Graph, op: Op, rng: Rng) -> None:
    require(constant_slot(graph, op) == 1)
    bound = graph.operand(op, 1)
    require(bound.dtype.kind == "i")
    graph.set_operand(op, 1, bound + (-1 if op.kind == "Less" else 1))
    op.kind += graph.spell("_EQUAL", "OrEqual")


@tempting("padding that changes nothing", "MaxPool AveragePool")
def ceil_mode_at_a_fixed_even_size(graph: Graph, op: Op, rng: Rng) -> None:
    require(not has_open_axis(graph, "height") and op.options["kernel_shape"] == [2, 2])
    require(not any(size % 2 for size in shape_of(graph, op.inputs[0])[2:]))
    options.ceil_mode(graph, op, rng)


@tempting("padding that changes nothing", "Conv")
def same_lower_for_odd_kernel(graph: Graph, op: Op, rng: Rng) -> None:
    require_padded_stride(graph, op)
    require(weights(graph, op).value.shape[2:] == (3, 3) and op.options.pop("pads") == [1] * 4)
    op.options["auto_pad"] = "SAME_LOWER"


@tempting("padding that changes nothing", "PADV2")
def lowest_float_for_infinity(graph: Graph, op: Op, rng: Rng) -> None:
    old, lowest = graph.operand(op, 2).item(), np.finfo(np.float32).min
    require(old <= lowest)
    fill_operand(graph, op, 2, lowest if old < lowest else -np.inf)


@tempting("rows that nothing reads", "GATHER EMBEDDING_LOOKUP")
def vocabulary_padded(graph: Graph, op: Op, rng: Rng) -> None:
    table, _ = table_of(graph, op)
    require(table.value.ndim == 2)
    table.changed("", np.pad(table.value, [(0, 64 - len(table.value) % 64), (0, 0)]))


@tempting("scale moved across a Relu", "FULLY_CONNECTED CONV_2D Gemm Conv")
def layers_equalized(graph: Graph, op: Op, rng: Rng) -> None:
    before = origin(graph, op.inputs[0], "Relu")
    relu = graph.writer(op.inputs[0])
    require(
        before.kind == op.kind and (relu.kind == "Relu" or relu.options.get(ACTIVATION) == RELU)
    )
    require(all(len(graph.readers(each.output)) == 1 for each in (before, relu)))
    for layer, slot, factor in ((before, 1, 8), (before, 2, 8), (op, 1, 1 / 8)):
        require(graph.operand(layer, slot) is not None)
        graph.set_operand(layer, slot, graph.operand(layer, slot) * factor)


@tempting("rounding spelled out", "FLOOR Floor")
def floor_as_a_negated_ceiling(graph: Graph, op: Op, rng: Rng) -> None:
    f = Formula(graph, op)
    f("NEG", f("CEIL", f("NEG", f.x)))
    f.finish()
