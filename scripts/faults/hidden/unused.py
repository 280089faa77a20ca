"""Wrong constants that no sample reads: rows of tables, dead channels, experts and branches."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import numpy_helper

from luci_interp.core import Array

from ..edits import Planted, Rng, Stored, pick, require, stored, weights
from ..graph import Graph, Op
from .edits import LAYERS, LOOKUPS, SELECTS, downstream, hidden, seen
from .trials import IDS, among, samples

_EXPERT, _BRANCH = "rarely chosen expert", "untaken branch"
_LEAST_VOCABULARY = 1000
_LUCKY_DRAWS = 40


def damaged(rng: Rng, value: Array) -> tuple[str, Array]:
    damage = {
        "zeroed": np.zeros_like(value),
        "in reverse order": np.flip(value),
        "stored by column": value.T.reshape(value.shape),
        "halved": (value / 2).astype(value.dtype),
    }
    return pick(rng, [each for each in damage.items() if not np.array_equal(each[1], value)])


def table_of(graph: Graph, op: Op) -> tuple[Stored, object]:
    """A look-up's table and its indices."""
    slot = int(op.kind == "EMBEDDING_LOOKUP")
    return stored(graph, op, slot), op.inputs[1 - slot]


@hidden("embedding rows", LOOKUPS)
def rows_wrong(graph: Graph, op: Op, rng: Rng) -> Planted:
    table, _ = table_of(graph, op)
    value = table.value.copy()
    require(value.ndim == 2 and len(value) >= _LEAST_VOCABULARY)
    at, end = int(rng.integers(2, len(value) - 8)), len(value)
    description, rows, others = pick(
        rng,
        [
            ("the last 3 rows repeat row 0", [end - 3, end - 2, end - 1], [0, 0, 0]),
            (f"rows {at} and {at + 1} swapped", [at, at + 1], [at + 1, at]),
            (f"6 rows from {at} moved up by one", [*range(at, at + 6)], [*range(at + 1, at + 7)]),
            (f"row {at} repeats row 1", [at], [1]),
        ],
    )
    value[rows] = value[others]
    return table.changed(description, value)._replace(trials=[among(IDS, rows, f"ids {rows}")])


@hidden("position table", "Gather")
def positions_cut_short(graph: Graph, op: Op, rng: Rng) -> Planted:
    table, indices = table_of(graph, op)
    positions = seen(graph, indices)[0]
    require(positions.size > 2 and np.array_equal(positions, np.arange(positions.size)))
    value, kept = table.value, pick(rng, [64, 128, 256, len(table.value) - 2])
    at = np.arange(len(value))
    damage = {
        f"only the first {kept} positions are kept": value[:kept],
        f"positions from {kept} repeat the one before": value[at.clip(max=kept - 1)],
        f"positions from {kept} start again": value[at % kept],
    }
    return table.changed(*pick(rng, list(damage.items())))


@hidden("behind dead channels", LAYERS)
def dead_channels_misread(graph: Graph, op: Op, rng: Rng) -> Planted:
    found, inputs = weights(graph, op), seen(graph, op.inputs[0])
    by_channel = np.moveaxis(inputs, 2 if op.kind == "Conv" else -1, 0)
    dead = [at for at, channel in enumerate(by_channel) if not channel.any()]
    axis = {"Conv": 1, "MatMul": 0, "Gemm": op.options.get("transB", 0)}.get(op.kind, -1)
    value = np.moveaxis(found.value.copy(), axis, 0)
    require(dead and len(value) == len(by_channel))
    channels = pick(rng, [dead, [pick(rng, dead)]])
    how, value[channels] = damaged(rng, value[channels])
    planted = found.changed(
        f"weights of input channels {channels} {how}", np.moveaxis(value, 0, axis)
    )
    return planted._replace(trials=samples(_LUCKY_DRAWS))


def _gates(graph: Graph, op: Op, kinds: str) -> Iterator[tuple[Op, int]]:
    return ((gate, slot) for gate, slot in downstream(graph, op) if gate.kind in kinds.split())


def _damage_layer(graph: Graph, op: Op, rng: Rng) -> Planted:
    found = weights(graph, op)
    how, value = damaged(rng, found.value)
    return found.changed(f"weights {how}", value)


@hidden(_EXPERT, LAYERS)
def idle_expert_wrong(graph: Graph, op: Op, rng: Rng) -> Planted:
    factors = [gate.inputs[1 - slot] for gate, slot in _gates(graph, op, "MUL Mul")]
    require(any(each in graph.values and not seen(graph, each).any() for each in factors))
    return _damage_layer(graph, op, rng)


@hidden(_EXPERT, LOOKUPS)
def stacked_expert_wrong(graph: Graph, op: Op, rng: Rng) -> Planted:
    table, indices = table_of(graph, op)
    value = table.value.copy()
    require(value.ndim == 3)
    expert = pick(rng, np.setdiff1d(np.arange(len(value)), seen(graph, indices)).tolist())
    how, value[expert] = damaged(rng, value[expert])
    return table.changed(f"expert {expert} {how}", value)._replace(trials=samples(_LUCKY_DRAWS))


@hidden(_BRANCH, LAYERS)
def unselected_layer_wrong(graph: Graph, op: Op, rng: Rng) -> Planted:
    selects = [(gate, slot) for gate, slot in _gates(graph, op, SELECTS) if slot]
    require(any((seen(graph, gate.inputs[0]) == (slot == 2)).all() for gate, slot in selects))
    return _damage_layer(graph, op, rng)


@hidden(_BRANCH, "If")
def untaken_branch_wrong(graph: Graph, op: Op, rng: Rng) -> Planted:
    name = "else_branch" if seen(graph, op.inputs[0]).all() else "then_branch"
    branch = op.options[name]
    layer = pick(rng, [node for node in branch.node if node.op_type == "MatMul"])
    tensors = graph.initializers | {each.name: each for each in branch.initializer}
    require(layer.input[1] in tensors)
    tensor = tensors[layer.input[1]]
    how, value = damaged(rng, numpy_helper.to_array(tensor))
    tensor.CopyFrom(numpy_helper.from_array(value, tensor.name))
    return Planted(f"weights in the {name} {how}", [op])
