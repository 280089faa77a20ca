"""Faults in an operator's options, axes and padding."""

from __future__ import annotations

import numpy as np

from .circle_graph import SAME, VALID
from .edits import (
    CONVOLUTIONS,
    EXTRA,
    Planted,
    Rng,
    constant_slot,
    equal_axes,
    fault,
    pick,
    require,
    shape_of,
    swapped,
    weights,
)
from .graph import Graph, Op

_POOLS = "MAX_POOL_2D AVERAGE_POOL_2D MaxPool AveragePool"
_PADDING = r"\bpad"


def _set(op: Op, **options: object) -> Planted:
    require(any(op.options.get(name) != value for name, value in options.items()))
    op.options |= options
    return Planted(", ".join(f"{name} = {value}" for name, value in options.items()), [op])


def _flip(op: Op, name: str) -> Planted:
    return _set(op, **{name: int(not op.options.get(name))})


@fault("option: stride", "stride", f"{CONVOLUTIONS} {_POOLS}")
def stride(graph: Graph, op: Op, rng: Rng) -> Planted:
    if graph.format == "onnx":
        return _set(op, strides=[2, 2] if op.options.get("strides", [1])[0] == 1 else [1, 1])
    name = pick(rng, ["strideH", "strideW"])
    return _set(op, **{name: 2 if op.options[name] == 1 else 1})


@fault("option: dilation", "dilat", CONVOLUTIONS)
def dilation(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(weights(graph, op).value.shape[2] > 1)
    if graph.format == "onnx":
        return _set(op, dilations=[2, 2], pads=[2 * pad for pad in op.options.get("pads", [0] * 4)])
    factor = 2 if op.options["dilationHFactor"] == 1 else 1
    return _set(op, dilationHFactor=factor, dilationWFactor=factor)


@fault("option: padding scheme", _PADDING, f"{CONVOLUTIONS} {_POOLS}")
def padding_scheme(graph: Graph, op: Op, rng: Rng) -> Planted:
    if graph.format != "onnx":
        return _flip(op, "padding")
    require(any(op.options.pop("pads", [])))
    return _set(op, auto_pad=pick(rng, ["SAME_UPPER", "VALID"]))


@fault("option: padding scheme", _PADDING, "CONV_2D DEPTHWISE_CONV_2D MAX_POOL_2D")
def same_for_explicit_padding(graph: Graph, op: Op, rng: Rng) -> Planted:
    pad = graph.writer(op.inputs[0])
    require(pad and pad.kind in ("PAD", "PADV2") and op.options["padding"] == VALID)
    require(graph.readers(pad.output) == [op])
    graph.remove(pad)
    return _set(op, padding=SAME)


@fault("option: alpha, beta", "alpha|slope", "LEAKY_RELU LeakyRelu Gemm")
def alpha(graph: Graph, op: Op, rng: Rng) -> Planted:
    return _set(op, alpha=pick(rng, [0.01, 0.3, 0.5]))


@fault("option: alpha, beta", "beta", "SOFTMAX Gemm")
def beta(graph: Graph, op: Op, rng: Rng) -> Planted:
    return _set(op, beta=pick(rng, [0.5, 0.9, 2.0]))


@fault("option: epsilon", "epsilon|constant", "LayerNormalization ADD Add")
def epsilon(graph: Graph, op: Op, rng: Rng) -> Planted:
    value = pick(rng, [1e-3, 1e-2])
    if op.kind == "LayerNormalization":
        return _set(op, epsilon=value)
    slot = constant_slot(graph, op)
    old = graph.operand(op, slot)
    require(old.size == 1 and 0 < old.item() < 1e-4)
    graph.set_operand(op, slot, np.full_like(old, value))
    return Planted(f"epsilon = {value}", [op])


@fault("option: adjoint", "adj|transpos", "BATCH_MATMUL Gemm")
def adjoint(graph: Graph, op: Op, rng: Rng) -> Planted:
    names = ["transA", "transB"] if graph.format == "onnx" else ["adjointLhs", "adjointRhs"]
    return _flip(op, pick(rng, names))


@fault("option: approximate", "approximat|tanh", "GELU Gelu")
def approximate(graph: Graph, op: Op, rng: Rng) -> Planted:
    if graph.format != "onnx":
        return _flip(op, "approximate")
    return _set(op, approximate="none" if op.options.get("approximate") == b"tanh" else "tanh")


_RESIZE = "corner|pixel|coordinate|mode|nearest|linear|asymmetric|round"


@fault("option: resize", _RESIZE, "RESIZE_NEAREST_NEIGHBOR RESIZE_BILINEAR Resize")
def resize_coordinates(graph: Graph, op: Op, rng: Rng) -> Planted:
    if graph.format != "onnx":
        return _flip(op, "alignCorners")
    return _set(op, coordinate_transformation_mode=pick(rng, ["align_corners", "half_pixel"]))


@fault("option: resize", _RESIZE, "RESIZE_NEAREST_NEIGHBOR Resize")
def resize_mode(graph: Graph, op: Op, rng: Rng) -> Planted:
    if graph.format == "onnx":
        return _set(op, **pick(rng, [{"mode": "linear"}, {"nearest_mode": "ceil"}]))
    op.kind = "RESIZE_BILINEAR"
    return Planted("bilinear for nearest", [op])


@fault("option: pooling borders", "ceil", "MaxPool AveragePool")
def ceil_mode(graph: Graph, op: Op, rng: Rng) -> Planted:
    return _flip(op, "ceil_mode")


@fault("option: pooling borders", "count|divis|divid|pad", "AveragePool")
def padding_in_divisor(graph: Graph, op: Op, rng: Rng) -> Planted:
    return _flip(op, "count_include_pad")


@fault("option: pooling borders", f"divis|divid|scale|{EXTRA}", "AVERAGE_POOL_2D MEAN")
def divisor_one_short(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(not graph.is_quantized(op.output))
    count = np.prod(shape_of(graph, op.inputs[0])) / np.prod(shape_of(graph, op.output))
    require(count > 2)
    scaling = graph.unary("MUL", "Mul", np.array(count / (count - 1), np.float32))
    return Planted(f"divides by {count - 1:g}", [op, graph.insert_after(op, scaling)])


_AXES = "axis|axes|perm|transpos|order"


@fault("axis", _AXES, "Softmax LayerNormalization Concat CONCATENATION")
def axis_option(graph: Graph, op: Op, rng: Rng) -> Planted:
    rank = len(shape_of(graph, op.output))
    old = op.options.get("axis", -1) % rank
    return _set(op, axis=pick(rng, [axis for axis in range(rank) if axis != old]))


@fault("axis", _AXES, "MEAN ReduceMean")
def reduced_axis(graph: Graph, op: Op, rng: Rng) -> Planted:
    rank, old = len(shape_of(graph, op.inputs[0])), graph.operand(op, 1)
    require(old is not None)
    axes = old.ravel() % rank
    axes[rng.integers(axes.size)] = pick(rng, [at for at in range(1, rank) if at not in axes])
    graph.set_operand(op, 1, axes.reshape(old.shape))
    return Planted(f"axes = {axes.tolist()}", [op])


@fault("axis order", _AXES, "TRANSPOSE Transpose")
def axis_order(graph: Graph, op: Op, rng: Rng) -> Planted:
    shape = shape_of(graph, op.output)
    # Unequal axes change the shape, which only a reshape further on can hide.
    choices = equal_axes(shape) or [(len(shape) - 2, len(shape) - 1)]
    exchange = swapped(len(shape), *pick(rng, choices))
    if graph.format == "onnx":
        return _set(op, perm=[op.options["perm"][axis] for axis in exchange])
    order = graph.operand(op, 1)[exchange]
    graph.set_operand(op, 1, order)
    return Planted(f"perm = {order.tolist()}", [op])


@fault("padding", _PADDING, "PAD PADV2 Conv QLinearConv MaxPool AveragePool")
def padding_moved(graph: Graph, op: Op, rng: Rng) -> Planted:
    is_onnx = graph.format == "onnx"
    old = np.reshape(op.options.get("pads", []), (2, -1)).T if is_onnx else graph.operand(op, 1)
    pads = old.copy()
    axis = pick(rng, np.flatnonzero(pads.any(axis=1)).tolist())
    pads[axis] += (-1, 1) if pads[axis, 0] else (1, -1)
    if is_onnx:
        return _set(op, pads=pads.T.ravel().tolist())
    graph.set_operand(op, 1, pads)
    return Planted(f"axis {axis} padded by {pads[axis].tolist()}", [op])


@fault("pad value", r"\bpad|fill", "PAD PADV2")
def pad_value(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(not graph.is_quantized(op.output))
    value = 0.0 if op.kind == "PADV2" else pick(rng, [1.0, -1.0, 0.1])
    op.kind, op.inputs[2:] = "PADV2", [graph.add_constant(np.array([value], np.float32))]
    return Planted(f"pads with {value}", [op])


@fault("pad value", r"\bpad|mirror|reflect", "PAD")
def mirrored_padding(graph: Graph, op: Op, rng: Rng) -> Planted:
    op.kind = "MIRROR_PAD"
    return _set(op, mode=pick(rng, [0, 1]))


@fault("pad value", r"\bpad|fill", "MaxPool")
def zeros_before_max_pool(graph: Graph, op: Op, rng: Rng) -> Planted:
    top, left, bottom, right = op.options.pop("pads", [0] * 4)
    require(top or left or bottom or right)
    pads = np.array([0, 0, top, left, 0, 0, bottom, right], np.int64)
    pad = graph.insert_before(op, graph.unary("PAD", "Pad", pads))
    return Planted("pads with zeros", [pad, op])
