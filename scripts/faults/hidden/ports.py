"""Draw a trial's inputs for a source, and hand them to its conversion."""

from __future__ import annotations

import zlib
from pathlib import Path

import numpy as np

import luci_interp
from luci_interp.core import Array, Model, TensorType

from ..edits import Rng
from ..onnx_graph import OnnxGraph
from .trials import COUNTS, FLOATS, IDS, LARGEST_ORDINARY, MASK, USUAL_FILLS, USUAL_SIZES, Trial

# Any four samples reach this far, so a lossy model must be right up to here.
_LARGEST_LOSSY = 2.5


class Port:
    """An input of the source, with its counterpart in the conversion."""

    def __init__(self, name: str, ours: TensorType, theirs: TensorType, id_count: int) -> None:
        self.role = name if name in (IDS, MASK, COUNTS) else FLOATS
        self.ours, self.theirs, self.id_count = ours, theirs, id_count
        rank = len(ours.shape)
        sizes = zip(ours.shape, theirs.shape)
        is_moved = any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in sizes)
        self.order = (0, *range(2, rank), 1) if is_moved else tuple(range(rank))
        # A size, or the name of an axis that is open in both. TFLite's open batch has no name.
        stored = [theirs.shape[at] for at in np.argsort(self.order)]
        self.axes = [
            b if isinstance(b, int) else a if a in USUAL_SIZES else 1
            for a, b in zip(ours.shape, stored)
        ]

    def is_changed_by(self, trial: Trial) -> bool:
        return self.role in trial.fills or any(axis in trial.sizes for axis in self.axes)

    def draw(self, trial: Trial, rng: Rng, is_lossy: bool) -> Array:
        sizes = USUAL_SIZES | trial.sizes
        shape = tuple(sizes.get(axis, axis) for axis in self.axes)
        values = np.broadcast_to((USUAL_FILLS | trial.fills)[self.role](rng, shape), shape)
        if self.role == IDS:
            values = np.fmod(values, self.id_count)
        if self.role == FLOATS and trial.is_ordinary:
            limit = _LARGEST_LOSSY if is_lossy else LARGEST_ORDINARY
            values = values.clip(-limit, limit)
        return values.astype(self.ours.element_type.numpy)

    def converted(self, values: Array) -> Array:
        values = values.transpose(self.order)
        if quantization := self.theirs.quantization:
            codes = np.rint(values / quantization.scale[0]) + quantization.zero_point[0]
            values = codes.clip(*self.theirs.element_type.integer_range)
        return np.ascontiguousarray(values, self.theirs.element_type.numpy)


def find_ports(source: Path | bytes, converted: Model) -> list[Port]:
    inputs = luci_interp.load(source).inputs
    return [
        Port(ours.name, ours.type, theirs.type, _id_count(source) if ours.name == IDS else 0)
        for ours, theirs in zip(inputs, converted.inputs)
    ]


def _id_count(source: Path) -> int:
    graph = OnnxGraph(source.read_bytes())
    (lookup,) = (op for op in graph.readers(IDS) if op.kind == "Gather")
    return len(graph.operand(lookup, 0))


def draw_steps(ports: list[Port], trial: Trial, is_lossy: bool = False) -> list[list[Array]]:
    rng = np.random.default_rng(zlib.crc32(trial.description.encode()))
    return [[port.draw(trial, rng, is_lossy) for port in ports] for _ in range(trial.steps)]
