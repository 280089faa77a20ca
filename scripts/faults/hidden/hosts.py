"""The correct conversions in which faults are hidden."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

import luci_interp
from luci_interp.core import Array, Model

from .. import pairs
from ..graph import Graph, Handle
from ..pairs import FLOAT16, QUANTIZED, Pair
from . import trials
from .ports import Port, draw_steps, find_ports

HIDING, HELD_OUT = "hiding places", "held out"

_MOST_SOURCE_BYTES = 400 << 10
_FEWEST_POSITIONS = 400
_MADE_LOSSY = ("pooled", "squeezed", "tagger", "windowed", "bag", "reader", "held_out_texts")
_LOSSY_ENDINGS = ("_qdq.onnx", "_float16.onnx")


@dataclass(eq=False)
class Host(Pair):
    # False for a pair of the plain benchmark, which has counted it among the right models.
    is_new: bool = True

    @property
    def is_lossy(self) -> bool:
        return super().is_lossy or self.name.endswith(_LOSSY_ENDINGS)

    @cached_property
    def model(self) -> Model:
        return luci_interp.load(self.converted)

    @cached_property
    def ports(self) -> list[Port]:
        return find_ports(self.source, self.model)

    def open(self) -> Graph:
        graph = super().open()
        graph.values = self._values
        return graph

    def feed(self, inputs: list[Array]) -> list[Array]:
        return [port.converted(values) for port, values in zip(self.ports, inputs)]

    @cached_property
    def _samples(self) -> list[list[Array]]:
        return [
            self.feed(draw_steps(self.ports, each)[0]) for each in trials.samples(pairs.SAMPLES)
        ]

    @cached_property
    def _values(self) -> dict[Handle, list[Array]]:
        graph, values = pairs.open_graph(self.converted), defaultdict(list)
        for sample in self._samples:
            for handle, tensor in pairs.computed_tensors(graph, self.model, sample):
                values[handle].append(np.array(tensor.data))
        return dict(values)


def _quantized(source: Path) -> bytes:
    ports = find_ports(source, luci_interp.load(source))
    # Calibrated on samples alone, it would clip at other sizes, and so not be right.
    fitting = [each for each in trials.ORDINARY if each.sizes.get("length", 0) <= _FEWEST_POSITIONS]
    calibration = [*trials.samples(pairs.CALIBRATION_SAMPLES), *fitting]
    samples = [draw_steps(ports, trial, is_lossy=True)[0] for trial in calibration]
    # A quantized Where would lose the -1e9 that masks attention.
    return pairs.quantized(source, "QDQ", samples, ["Conv", "Gemm", "MatMul", "Gather", "Relu"])


def _conversions(folder: Path) -> Iterator[Host]:
    name, source = folder.name, folder / "model.onnx"

    def host(ending: str, convert: partial[bytes], group: str = HIDING) -> Host:
        return Host(
            name + ending, HELD_OUT if name.startswith("held_out") else group, source, convert
        )

    if not source.exists():
        source = folder / "model.tflite"
        yield host(".tflite", partial(pairs.anonymous_copy, source))
        return
    for path in sorted(set(folder.glob("model*")) - {source}):
        read = pairs.anonymous_copy if path.suffix == ".onnx" else Path.read_bytes
        yield host(path.name.removeprefix("model"), partial(read, path))
    yield host("_optimized.onnx", partial(pairs.optimized, source))
    if name in _MADE_LOSSY:
        yield host("_qdq.onnx", partial(_quantized, source), QUANTIZED)
        yield host("_float16.onnx", partial(pairs.in_float16, source), FLOAT16)


def _is_small(source: Path | bytes) -> bool:
    size = len(source) if isinstance(source, bytes) else source.stat().st_size
    return size <= _MOST_SOURCE_BYTES


def find_hosts(known: Sequence[Pair], networks: Path | None = None) -> list[Host]:
    """The small ones of the plain benchmark's pairs, and those in the networks' hidden/."""
    hosts = [
        Host(pair.name, pair.group, pair.source, partial(getattr, pair, "converted"), is_new=False)
        for pair in known
        if _is_small(pair.source)
    ]
    for folder in sorted(networks.glob("hidden/*/")) if networks else ():
        hosts += _conversions(folder)
    return hosts
