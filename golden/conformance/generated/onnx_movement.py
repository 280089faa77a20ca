"""ONNX's operators that only move data, so that every result is exact."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from luci_interp.core import DataType
from luci_interp.golden.conformance.generated.draws import Draw, Operand, constant
from luci_interp.golden.conformance.generated.recipes import MOVED, Call, Row, node

TYPES = "float16 float32 int8 int64 bool"
FILLED = "plain ends nonfinite"


def longs(values: ArrayLike) -> Operand:
    return constant(values, DataType.INT64)


def _index_type(d: Draw) -> DataType:
    return d.pick(DataType.INT32, DataType.INT64)


def _transpose(d: Draw) -> Call:
    x = d.x(d.shape(1, 5))
    return node(x, perm=d.pick(d.order(x.rank), d.order(x.rank), None))


def _reshape(d: Draw) -> Call:
    x = d.x(d.shape(2))
    if not x.array.size:
        return node(x, longs(x.shape[::-1]), allowzero=1)
    return node(x, longs(d.pick([0, -1], [-1, x.shape[0]], [1, *x.shape[::-1]])))


def _flatten(d: Draw) -> Call:
    x = d.x()
    return node(x, axis=d.between(-x.rank, x.rank))


def _squeeze(d: Draw) -> Call:
    shape = d.shape(1, 3, least_size=2)
    axes = d.axes(len(shape) + 2)[:2]
    x = d.x(shape[: len(shape) + 2 - len(axes)] + (2,) * (2 - len(axes)))
    if d.operator == "Squeeze":
        x = Operand(np.expand_dims(x.array, axes))
    return d.pick(node(x, longs(axes)), node(x, axes=axes, opset=11))


def _concat(d: Draw) -> Call:
    shape = list(d.shape())
    axis, parts = d.axis(len(shape)), []
    for _ in range(d.between(1, 3)):
        parts.append(d.x(shape))
        shape[axis] = d.between(1, 3)
    return node(*parts, axis=axis)


def _split(d: Draw) -> Call:
    shape, sizes = list(d.shape()), d.several(d.between(2, 3), 1, 3)
    axis, is_even = d.axis(len(shape)), d.flag()
    shape[axis] = 3 * len(sizes) - d.flag() if is_even else sum(sizes)
    if is_even:
        return node(d.x(shape), outputs=len(sizes), axis=axis, num_outputs=len(sizes))
    return node(d.x(shape), longs(sizes), outputs=len(sizes), axis=axis)


def _slice(d: Draw) -> Call:
    x = d.x()
    axes = d.axes(x.rank)
    steps = [d.pick(1, 1, 2, -1, -2) for _ in axes]
    early, late = (0, 1, -3, -100), (-1, 2, 4, 100)
    starts = [d.pick(*(early if step > 0 else late)) for step in steps]
    ends = [d.pick(*(late if step > 0 else early)) for step in steps]
    return node(x, *map(longs, (starts, ends, axes, steps)))


def _pad(d: Draw) -> Call:
    x, mode = d.x(d.shape(1, 4, least_size=3)), d.pick("constant", "reflect", "edge", "wrap")
    axes = d.axes(x.rank)
    pads = longs(d.several(2 * len(axes), -1 if mode == "constant" else 0, 2))
    return node(x, pads, d.pick(None, d.x(()).constant()), longs(axes), mode=mode)


def _tile(d: Draw) -> Call:
    x = d.x(d.shape(1, 3))
    return node(x, longs(d.several(x.rank, 1, 3)))


def _expand(d: Draw) -> Call:
    shape = d.shape()
    return node(d.x(d.narrower(shape)), longs(shape))


def _gather(d: Draw) -> Call:
    x = d.x()
    axis = d.axis(x.rank)
    size = x.shape[axis]
    return node(x, d.indices(d.shape(0, 2, 2), -size, size - 1, _index_type(d)), axis=axis)


def _elements(d: Draw) -> Call:
    x = d.x(d.shape(1, 3, least_size=2))
    axis = d.axis(x.rank)
    # Distinct along the axis: a scatter that writes one place twice has no defined result.
    distinct = d.rng.random(x.shape).argsort(axis).take([0, 1], axis) - x.shape[axis] * d.flag()
    indices = Operand(distinct.astype(_index_type(d).numpy))
    if d.operator == "GatherElements":
        return node(x, indices, axis=axis)
    return node(x, indices, d.x(indices.shape), axis=axis, reduction=_reduction(d))


def _reduction(d: Draw) -> str:
    return d.pick("none", "add", "mul", "max", "min")


def _gather_nd(d: Draw) -> Call:
    x, batch = d.x(d.shape(2, 4, least_size=2)), d.flag()
    shape = (*x.shape[:batch], 3, d.between(1, x.rank - batch))
    return node(x, d.indices(shape, -2, 1, DataType.INT64), batch_dims=batch)


def _scatter_nd(d: Draw) -> Call:
    x = d.x(d.shape(2, 3, least_size=2))
    depth = d.between(1, x.rank)
    places = d.order(math.prod(x.shape[:depth]))[:2]
    indices = Operand(np.stack(np.unravel_index(places, x.shape[:depth]), -1).astype(np.int64))
    return node(x, indices, d.x((2, *x.shape[depth:])), reduction=_reduction(d))


def _depth_space(d: Draw) -> Call:
    block, (n, c, h, w) = d.between(2, 3), d.several(4, 1, 2)
    if d.operator == "SpaceToDepth":
        return node(d.x((n, c, h * block, w * block)), blocksize=block)
    return node(d.x((n, c * block**2, h, w)), blocksize=block, mode=d.pick("DCR", "CRD"))


def _trilu(d: Draw) -> Call:
    return node(d.x(d.shape(2)), longs(d.between(-3, 3)), upper=d.flag())


def _compress(d: Draw) -> Call:
    x = d.x()
    axis = d.axis(x.rank)
    return node(x, d.mask([d.between(1, x.shape[axis])]), axis=d.pick(axis, None))


def _one_hot(d: Draw) -> Call:
    indices = d.indices(d.shape(1, 2), -5, 5, DataType.INT64)
    return node(indices, longs(4), d.x([2]), axis=d.axis(indices.rank + 1))


def _reverse_sequence(d: Draw) -> Call:
    x, batch = d.x(d.shape(2, 3, least_size=2)), d.flag()
    lengths = d.indices([x.shape[batch]], 1, x.shape[1 - batch], DataType.INT64)
    return node(x, lengths, batch_axis=batch, time_axis=1 - batch)


def _unique(d: Draw) -> Call:
    x = d.x(d.shape(1, 2))
    return node(x, outputs=4, sorted=d.flag(), axis=d.pick(None, d.axis(x.rank)))


def _range(d: Draw) -> Call:
    limits = (d.between(-5, 5), d.between(-9, 9), d.pick(1, 2, -1, -3))
    return node(*(Operand(np.array(limit, d.kind.numpy)) for limit in limits))


def _row(operators: str, types: str, flavours: str, recipe: Callable[[Draw], Call]) -> Row:
    return Row(operators, types, flavours, recipe, is_exact=True)


ROWS = [
    _row("Transpose", f"{TYPES} string", MOVED, _transpose),
    _row("Reshape", f"{TYPES} bfloat16", MOVED, _reshape),
    _row("Flatten", "float32 int64", MOVED, _flatten),
    _row("Squeeze Unsqueeze", "float32 int64", MOVED, _squeeze),
    _row("Identity Size NonZero", "float32 int64 bool", "ties empty", lambda d: node(d.x())),
    _row("Shape", "float32", MOVED, lambda d: node(d.x(), start=d.axis(3), end=d.axis(6))),
    _row("Concat", f"{TYPES} string", MOVED, _concat),
    _row("Split", TYPES, MOVED, _split),
    _row("Slice", TYPES, f"plain {MOVED}", _slice),
    _row("Pad", "float32 float64 int8 int32 uint8", f"plain {FILLED}", _pad),
    _row("Tile", TYPES, MOVED, _tile),
    _row("Expand", TYPES, MOVED, _expand),
    _row("Gather", f"{TYPES} string", FILLED, _gather),
    _row("GatherElements", TYPES, FILLED, _elements),
    _row("GatherND", TYPES, FILLED, _gather_nd),
    _row("ScatterElements", "float32 int32", "ties ties ties ties", _elements),
    _row("ScatterND", "float32 int32", "ties ties ties ties", _scatter_nd),
    _row("DepthToSpace SpaceToDepth", "float32 float64 uint8", FILLED, _depth_space),
    _row("Trilu", "float32 int64 bool", MOVED, _trilu),
    _row("Compress", "float32 int64", FILLED, _compress),
    _row("OneHot", "float32 int64", FILLED, _one_hot),
    _row("ReverseSequence", "float32 int64", FILLED, _reverse_sequence),
    _row("Unique", "float32 int8 int64", "ties ties", _unique),
    _row("Range", "float32 int16 int32 int64", "plain plain", _range),
    _row("EyeLike", "float32 int64", "plain", lambda d: node(d.x((3, 4)), k=d.between(-2, 2))),
]
