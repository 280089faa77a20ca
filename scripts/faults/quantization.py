"""Faults that only a quantized model can have."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from luci_interp.core import Array

from .edits import (
    WEIGHTED,
    NotApplicableError,
    Planted,
    Rng,
    Stored,
    bias,
    fault,
    pick,
    require,
    weights,
)
from .graph import Change, Graph, Op

_READERS = (
    "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED BATCH_MATMUL ADD MUL "
    "DequantizeLinear QLinearConv QLinearMatMul"
)
# The operand that an ONNX operator's output scale and zero point follow.
_BEFORE_OUTPUT_SCALE = {"QuantizeLinear": 0, "QLinearConv": 5, "QLinearMatMul": 5}
_COLLAPSING_FACTOR = 300


def _same(values: Array) -> Array:
    return values


def _codes(graph: Graph, op: Op) -> Stored:
    found = weights(graph, op)
    require(found.is_quantized)
    return found


@fault("quantized: weights", "weight|filter", WEIGHTED, quantized=True)
def weights_broken(graph: Graph, op: Op, rng: Rng) -> Planted:
    found = _codes(graph, op)
    codes = found.value
    damage = {
        "a tenth of the weights zeroed": np.where(rng.random(codes.shape) < 0.1, 0, codes),
        "weights shuffled": rng.permutation(codes.ravel()).reshape(codes.shape),
        "weights cut to 3 bits": codes // 32 * 32,
        "weights clipped to half their range": codes.clip(-63, 63),
    }
    return found.changed(*pick(rng, list(damage.items())))


@fault("quantized: weight scales", "scale|factor|times", WEIGHTED, quantized=True)
def weight_scales(graph: Graph, op: Op, rng: Rng) -> Planted:
    found = _codes(graph, op)
    changes = {
        "weight scales doubled": lambda scale: scale * 2,
        "weight scales 20% low": lambda scale: scale * 0.8,
        "weight scales in reverse order": np.flip,
        "the first weight scale for all": lambda scale: np.full_like(scale, scale.flat[0]),
    }
    description, change = pick(rng, list(changes.items()))
    graph.requantize(found.holder, found.slot, change, _same)
    return found.changed(description)


@fault("quantized: weight zero point", "zero.point|offset|shift", WEIGHTED, quantized=True)
def weight_zero_point(graph: Graph, op: Op, rng: Rng) -> Planted:
    found, shift = _codes(graph, op), pick(rng, [-20, 5, 40])
    graph.requantize(found.holder, found.slot, _same, lambda zero: zero + shift)
    return found.changed(f"weights' zero point moved by {shift}")


@fault("quantized: bias", "bias", WEIGHTED, quantized=True)
def bias_broken(graph: Graph, op: Op, rng: Rng) -> Planted:
    found, factor = bias(graph, op), pick(rng, [-1, 4])
    require(found.is_quantized)
    return found.changed(f"bias times {factor}", found.value * factor)


def _activation_writer(graph: Graph, op: Op) -> Op:
    writer = graph.writer(op.inputs[0])
    require(writer and graph.is_quantized(op.inputs[0]))
    return writer


def _requantize_input(graph: Graph, op: Op, scale: Change, zero_point: Change) -> list[Op]:
    writer = _activation_writer(graph, op)
    graph.requantize(op, 0, scale, zero_point)
    return [writer, *graph.readers(op.inputs[0])]


@fault("quantized: activation scale", "scale|clip|range", _READERS, quantized=True)
def activation_scale(graph: Graph, op: Op, rng: Rng) -> Planted:
    # In ONNX the reader alone gets the wrong scale. In circle the writer shares it, so a larger
    # one would only be a coarser quantization: it has to be small enough to clip.
    factor = pick(rng, [0.5, 2] if graph.format == "onnx" else [0.125, 0.25])
    faulty = _requantize_input(graph, op, lambda scale: scale * factor, _same)
    return Planted(f"input scale times {factor}", faulty)


@fault("quantized: activation zero point", "zero.point|clip|range", _READERS, quantized=True)
def activation_zero_point(graph: Graph, op: Op, rng: Rng) -> Planted:
    """As when a uint8 zero point is read as int8."""
    faulty = _requantize_input(graph, op, _same, lambda zero: zero % 256 - 128)
    return Planted("input zero point moved by 128", faulty)


@fault("quantized: shared scale", "scale|collaps", _READERS, quantized=True)
def tensor_collapses(graph: Graph, op: Op, rng: Rng) -> Planted:
    """The tensor takes the scale of a much wider one, and every operator agrees about that."""
    writer, tensor = _activation_writer(graph, op), op.inputs[0]
    readers = graph.readers(tensor)

    def widen(scale: Array) -> Array:
        return scale * _COLLAPSING_FACTOR

    if graph.format == "onnx":
        graph.requantize(writer, _BEFORE_OUTPUT_SCALE[writer.kind], widen, _same)
    for reader in readers if graph.format == "onnx" else [op]:
        graph.requantize(reader, reader.inputs.index(tensor), widen, _same)
    for reader in readers:
        with suppress(NotApplicableError):
            found = bias(graph, reader)
            # A bias counts in steps of the input's scale.
            if reader.kind in WEIGHTED.split():
                found.changed("", np.rint(found.value / _COLLAPSING_FACTOR))
                if graph.format != "onnx":
                    graph.requantize(reader, found.slot, widen, _same)
    return Planted(f"input scale times {_COLLAPSING_FACTOR}", [writer, *readers])
