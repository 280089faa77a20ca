"""Faults in weights, biases and folded batch norms."""

from __future__ import annotations

import numpy as np

from .circle_graph import ACTIVATION
from .edits import (
    CONVOLUTIONS,
    EXTRA,
    WEIGHTED,
    Planted,
    Rng,
    bias,
    constant_slot,
    equal_axes,
    fault,
    pick,
    require,
    weights,
)
from .graph import Graph, Op

_SCALE = "scale|factor|times|multipl"
_OUTPUT_AXIS = {"DEPTHWISE_CONV_2D": -1, "BATCH_MATMUL": -1, "MatMul": -1, "ConvTranspose": 1}


@fault("bias dropped", "bias", WEIGHTED)
def bias_zeroed(graph: Graph, op: Op, rng: Rng) -> Planted:
    found = bias(graph, op)
    return found.changed("bias zeroed", np.zeros_like(found.value))


@fault("bias dropped", "bias", "FULLY_CONNECTED Conv ConvTranspose Gemm")
def bias_omitted(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(bias(graph, op).holder is op)
    op.inputs[2:] = [] if graph.format == "onnx" else [None]
    return Planted("bias omitted", [op])


@fault("weights transposed", "transpos|axes", WEIGHTED)
def weights_transposed(graph: Graph, op: Op, rng: Rng) -> Planted:
    found = weights(graph, op)
    if choices := equal_axes(found.value.shape):
        axes = pick(rng, choices)
        return found.changed(f"weights' axes {axes} swapped", found.value.swapaxes(*axes))
    require(found.value.ndim == 2)
    return found.changed("weights stored by column", found.value.T.reshape(found.value.shape))


@fault("weights mirrored", "mirror|flip|revers", f"{CONVOLUTIONS} TRANSPOSE_CONV ConvTranspose")
def weights_mirrored(graph: Graph, op: Op, rng: Rng) -> Planted:
    found = weights(graph, op)
    height, width = (2, 3) if graph.format == "onnx" else (1, 2)
    require(found.value.ndim == 4 and found.value.shape[height] > 1)
    axes = pick(rng, [(height, width), (height,), (width,)])
    return found.changed(f"weights mirrored along {axes}", np.flip(found.value, axes))


def _scale_channels(graph: Graph, op: Op, rng: Rng, only_one: bool) -> Planted:
    found = weights(graph, op)
    require(not found.is_quantized)
    axis = _OUTPUT_AXIS.get(op.kind, 0)
    if op.kind == "Gemm" and not op.options.get("transB"):
        axis = 1
    by_channel = np.moveaxis(found.value, axis, -1)
    count = by_channel.shape[-1]
    if only_one:
        channel = rng.integers(count)
        factors, text = np.where(np.arange(count) == channel, 1.05, 1), f"channel {channel} 5% off"
    else:
        factors, text = rng.uniform(0.7, 1.4, count), "every channel scaled"
    return found.changed(text, np.moveaxis(by_channel * factors, -1, axis))


@fault("per-channel scale", _SCALE, WEIGHTED)
def channels_scaled(graph: Graph, op: Op, rng: Rng) -> Planted:
    return _scale_channels(graph, op, rng, only_one=False)


@fault("one channel 5% off", _SCALE, WEIGHTED)
def one_channel_scaled(graph: Graph, op: Op, rng: Rng) -> Planted:
    return _scale_channels(graph, op, rng, only_one=True)


@fault("batch norm twice", f"{_SCALE}|twice|norm|{EXTRA}", "MUL")
def batch_norm_twice(graph: Graph, op: Op, rng: Rng) -> Planted:
    """A converter that does not fold a batch norm leaves a MUL and an ADD of constants."""
    readers = graph.readers(op.output)
    require([each.kind for each in readers] == ["ADD"] and not graph.is_quantized(op.output))
    (add,) = readers
    scale, shift = (each.inputs[constant_slot(graph, each)] for each in (op, add))
    require(graph.constant(scale).size > 1)
    activation, add.options[ACTIVATION] = add.options.get(ACTIVATION, 0), 0
    again = graph.insert_after(add, Op("MUL", [None, scale], []))
    last = graph.insert_after(again, Op("ADD", [None, shift], [], {ACTIVATION: activation}))
    # The two copies are alike, so either may be called the extra one.
    return Planted("batch norm applied twice", [op, add, again, last])


@fault("batch norm twice", f"{_SCALE}|twice|norm|{EXTRA}", "Conv")
def folded_batch_norm_kept(graph: Graph, op: Op, rng: Rng) -> Planted:
    found = weights(graph, op)
    require(not found.is_quantized)
    # Scale, bias, mean and variance.
    ranges = [(0.7, 1.4), (-0.2, 0.2), (-0.2, 0.2), (0.5, 1.5)]
    operands = [rng.uniform(*each, len(found.value)).astype(found.value.dtype) for each in ranges]
    norm = Op("BatchNormalization", [None, *map(graph.add_constant, operands)], [])
    return Planted("a batch norm after the folded one", [graph.insert_after(op, norm)])


@fault("NaN source", "NaN|weight", WEIGHTED)
def nan_weight(graph: Graph, op: Op, rng: Rng) -> Planted:
    found = weights(graph, op)
    require(not found.is_quantized)
    value = found.value.copy()
    value.flat[rng.integers(value.size)] = np.nan
    return found.changed("one weight is NaN", value)
