"""Rewrites that are right on paper and overflow, and guards against zero that are lost."""

from __future__ import annotations

from ..circle_graph import ACTIVATION
from ..edits import Planted, Rng, pick, require
from ..graph import Graph, Handle, Op
from .edits import SELECTS, fill_operand, hidden, origin, scalar_operand
from .formula import Formula

_LARGEST_GUARD = 1e-4


def normalize_exponentials(f: Formula, scores: Handle) -> None:
    """The end of a softmax."""
    powers = f("EXP", scores)
    f("DIV", powers, f.reduce("SUM", powers, f.op.options.get("axis", -1)))


@hidden("overflow: no shift by the maximum", "SOFTMAX Softmax")
def softmax_unshifted(graph: Graph, op: Op, rng: Rng) -> Planted:
    f = Formula(graph, op)
    normalize_exponentials(f, f.x)
    return f.finish("softmax as exp(x) / sum(exp(x))")


@hidden("overflow: no shift by the maximum", "ReduceLogSumExp")
def log_sum_exp_unshifted(graph: Graph, op: Op, rng: Rng) -> Planted:
    f = Formula(graph, op)
    f("LOG", f("SUM", f("EXP", f.x), *op.inputs[1:], **op.options))
    return f.finish("log(sum(exp(x)))")


@hidden("overflow: softplus", "Softplus")
def softplus_spelled_out(graph: Graph, op: Op, rng: Rng) -> Planted:
    # Behind torch's threshold the overflow is never chosen.
    require(all(reader.kind != "Where" for reader in graph.readers(op.output)))
    f = Formula(graph, op)
    f("LOG", f("ADD", f("EXP", f.x), 1.0))
    return f.finish("softplus as log(1 + exp(x))")


@hidden("overflow: softplus", SELECTS)
def softplus_threshold_lost(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(origin(graph, op.inputs[2]).kind in ("LOG", "Softplus"))
    f = Formula(graph, op)
    f("LOG", f("ADD", f("EXP", op.inputs[1]), 1.0))
    return f.finish("softplus as log(1 + exp(x)), without its threshold")


@hidden("overflow: sigmoid or tanh", "LOGISTIC Sigmoid")
def sigmoid_from_exponential(graph: Graph, op: Op, rng: Rng) -> Planted:
    f = Formula(graph, op)
    power = f("EXP", f.x)
    f("DIV", power, f("ADD", power, 1.0))
    return f.finish("sigmoid as exp(x) / (1 + exp(x))")


@hidden("overflow: sigmoid or tanh", "TANH Tanh")
def tanh_from_exponential(graph: Graph, op: Op, rng: Rng) -> Planted:
    f = Formula(graph, op)
    power = f("EXP", f("MUL", f.x, 2.0))
    f("DIV", f("SUB", power, 1.0), f("ADD", power, 1.0))
    return f.finish("tanh as (exp(2x) - 1) / (exp(2x) + 1)")


def _guard(graph: Graph, op: Op) -> tuple[int, float]:
    """The slot and the value of a tiny constant that keeps a result from zero."""
    slot, value = scalar_operand(graph, op)
    require(0 < value < _LARGEST_GUARD and not op.options.get(ACTIVATION))
    return slot, value


@hidden("guard dropped", "ADD MAXIMUM Add Clip")
def guard_removed(graph: Graph, op: Op, rng: Rng) -> Planted:
    slot, value = _guard(graph, op)
    return Planted(f"{op.kind} with {value:.0e} removed", graph.remove(op, 1 - slot))


@hidden("guard dropped", "LayerNormalization")
def norm_without_epsilon(graph: Graph, op: Op, rng: Rng) -> Planted:
    op.options["epsilon"] = 0.0
    return Planted("epsilon = 0", [op])


@hidden("wrong epsilon", "ADD Add LayerNormalization")
def another_default_epsilon(graph: Graph, op: Op, rng: Rng) -> Planted:
    is_option = op.kind == "LayerNormalization"
    slot, old = (0, op.options.get("epsilon", 1e-5)) if is_option else _guard(graph, op)
    new = pick(rng, [each for each in (1e-12, 1e-8, 1e-6, 1e-5) if not 0.5 < each / old < 2])
    if is_option:
        op.options["epsilon"] = new
    else:
        fill_operand(graph, op, slot, new)
    return Planted(f"epsilon {new:.0e} for {old:.0e}", [op])
