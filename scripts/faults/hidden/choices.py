"""Faults in scores that the outputs hide: behind a choice, or beside much larger values."""

from __future__ import annotations

from itertools import islice

import numpy as np

from ..edits import Planted, Rng, pick, require, swapped, weights
from ..graph import Graph, Op
from .edits import downstream, hidden, seen
from .trials import samples

_DENSE = "FULLY_CONNECTED Gemm MatMul"
_CHOOSING = ("TOPK_V2", "ARG_MAX", "GREATER", "TopK", "ArgMax", "Greater")
# A bias and an activation, or two reshapes, may stand between.
_NEAR = 4
# A small fault changes about one choice in a hundred.
_DRAWS_TO_A_FLIP = 200
_TINY = 1e-4


def _classes_axis(op: Op) -> int:
    return 0 if op.kind == "FULLY_CONNECTED" or op.options.get("transB") else 1


@hidden("small fault before a choice", _DENSE)
def scores_slightly_off(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(any(each.kind in _CHOOSING for each, _ in islice(downstream(graph, op), _NEAR)))
    found = weights(graph, op)
    require(not found.is_quantized)
    value = np.moveaxis(found.value, _classes_axis(op), -1)
    step, channel = np.abs(value).max() / 63, rng.integers(value.shape[-1])
    damage = {
        "weights rounded to 7 bits": np.rint(value / step) * step,
        f"channel {channel} 3% off": value
        * np.where(np.arange(value.shape[-1]) == channel, 1.03, 1),
    }
    description, value = pick(rng, list(damage.items()))
    planted = found.changed(description, np.moveaxis(value, -1, _classes_axis(op)))
    return planted._replace(trials=samples(_DRAWS_TO_A_FLIP))


def _on_tiny_scores(graph: Graph, op: Op, planted: Planted) -> Planted:
    """The operator must feed the last columns of an output, and only those are watched."""
    path = list(islice(downstream(graph, op), _NEAR))
    require(path)
    concat, slot = path[-1]
    require(concat.kind in ("CONCATENATION", "Concat") and concat.output in graph.outputs)
    scores = seen(graph, concat.inputs[slot])
    require(slot == len(concat.inputs) - 1 and scores.max() < _TINY)
    return planted._replace(watched=np.s_[..., -scores.shape[-1] :])


@hidden("tiny scores in a Concat", _DENSE)
def classes_swapped(graph: Graph, op: Op, rng: Rng) -> Planted:
    found, axis = weights(graph, op), _classes_axis(op)
    require(found.value.ndim == 2 and found.value.shape[axis] > 1)
    count = found.value.shape[axis]
    first, second = rng.choice(count, 2, replace=False)
    value = found.value.take(swapped(count, first, second), axis)
    return _on_tiny_scores(graph, op, found.changed(f"classes {first} and {second} swapped", value))


@hidden("tiny scores in a Concat", _DENSE)
def scores_scaled(graph: Graph, op: Op, rng: Rng) -> Planted:
    found = weights(graph, op)
    return _on_tiny_scores(graph, op, found.changed("weights 10% low", found.value * 0.9))
