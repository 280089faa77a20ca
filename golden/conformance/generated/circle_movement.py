"""Circle's operators that only move data, so that every result is exact."""

from collections.abc import Callable

import numpy as np

from luci_interp.core import DataType
from luci_interp.golden.conformance.generated.circle_math import BYTES, QUANTIZED, ints
from luci_interp.golden.conformance.generated.draws import Draw
from luci_interp.golden.conformance.generated.recipes import MOVED, Call, Row, operator

TYPES = f"float32 int32 {QUANTIZED}"
FILLED = "plain ends nonfinite"


def _transpose(d: Draw) -> Call:
    x = d.x(d.shape(1, 5))
    return operator("Transpose", x, ints(d.order(x.rank)))


def _reshape(d: Draw) -> Call:
    x = d.x(d.shape(2))
    shape = d.pick([-1], [x.shape[0], -1], [1, *x.shape[::-1]])
    return d.pick(operator(None, x, ints(shape)), operator("Reshape", x, newShape=shape))


def _squeeze(d: Draw) -> Call:
    x = d.x((1, 3, 1, *d.shape(0, 2, least_size=2)))
    return operator("Squeeze", x, squeezeDims=d.pick([], [0], [2, 0], [2 - x.rank]))


def _expand_dims(d: Draw) -> Call:
    x = d.x()
    return operator(None, x, ints(d.axis(x.rank + 1)))


def _concatenation(d: Draw) -> Call:
    parts = [d.x()]
    shape, axis = list(parts[0].shape), d.axis(parts[0].rank)
    for _ in range(d.between(1, 2)):
        shape[axis] = d.between(1, 3)
        # Only uint8 inputs may have scales of their own.
        parts.append(d.x(shape, like=None if d.kind is DataType.UINT8 else parts[0]))
    return operator("Concatenation", *parts, axis=axis)


def _pack(d: Draw) -> Call:
    x, count = d.x(d.shape(0, 3)), d.between(1, 3)
    others = (d.x(x.shape, like=x) for _ in range(count - 1))
    return operator("Pack", x, *others, valuesCount=count, axis=d.axis(x.rank + 1))


def _split(d: Draw) -> Call:
    shape, sizes = list(d.shape()), d.several(d.between(2, 3), 1, 3)
    axis, count = d.axis(len(shape)), len(sizes)
    shape[axis] = {"UNPACK": count, "SPLIT": 2 * count, "SPLIT_V": sum(sizes)}[d.operator]
    x = d.x(shape)
    out = [x.type] * count
    if d.operator == "UNPACK":
        return operator("Unpack", x, out=out, num=count, axis=axis)
    if d.operator == "SPLIT":
        return operator("Split", ints(axis), x, out=out, numSplits=count)
    sizes[0] = d.pick(sizes[0], -1)
    return operator("SplitV", x, ints(sizes), ints(axis), out=out, numSplits=count)


def _slice(d: Draw) -> Call:
    x = d.x()
    begin = [d.between(0, size - 1) for size in x.shape]
    sizes = [d.pick(-1, d.between(1, size - at)) for size, at in zip(x.shape, begin)]
    return operator("Slice", x, ints(begin), ints(sizes))


def _strided_slice(d: Draw) -> Call:
    x = d.x(d.shape(1, 4, least_size=3))
    steps = [d.pick(1, 1, 2, -1, -2) for _ in x.shape]
    begin = [d.pick(0, 1, -3) if step > 0 else d.pick(-1, 2, 100) for step in steps]
    end = [d.pick(-1, 3, 100) if step > 0 else d.pick(0, 1, -100) for step in steps]
    shrunk = sum(d.flag() << axis for axis, step in enumerate(steps) if step == 1)
    begin_mask, end_mask = (mask & ~shrunk for mask in d.several(2, 0, 2**x.rank - 1))
    operands = map(ints, (begin, end, steps))
    return operator(
        "StridedSlice", x, *operands, beginMask=begin_mask, endMask=end_mask, shrinkAxisMask=shrunk
    )


def _pad(d: Draw) -> Call:
    x = d.x(d.shape(1, 4, least_size=3))
    pads = ints([d.several(2, 0, 2) for _ in x.shape])
    if d.operator == "MIRROR_PAD":
        return operator("MirrorPad", x, pads, mode=d.flag())
    return operator(None, x, pads, *([d.x([1], like=x).constant()] if "V2" in d.operator else []))


def _tile(d: Draw) -> Call:
    x = d.x(d.shape(1, 3))
    return operator(None, x, ints(d.several(x.rank, 1, 3)))


def _broadcast(d: Draw) -> Call:
    shape = d.shape()
    return operator(None, d.x(d.narrower(shape)), ints(shape))


def _gather(d: Draw) -> Call:
    x = d.x(d.shape(2))
    batch = d.flag()
    axis = d.between(batch, x.rank - 1)
    shape = (*x.shape[:batch], *d.shape(0, 2, least_size=2))
    indices = d.indices(shape, 0, x.shape[axis] - 1, d.pick(DataType.INT32, DataType.INT64))
    return operator("Gather", x, indices, axis=axis - x.rank * d.flag(), batchDims=batch)


def _gather_nd(d: Draw) -> Call:
    x = d.x(d.shape(2, 4, least_size=2))
    return operator(None, x, d.indices((3, d.between(1, x.rank)), 0, 1, DataType.INT32))


def _scatter_nd(d: Draw) -> Call:
    shape = d.shape(2, 3, least_size=2)
    depth = d.between(1, len(shape))
    indices = d.indices((3, depth), 0, 1, DataType.INT32).constant()
    return operator(None, indices, d.x((3, *shape[depth:])), ints(shape))


def _depth_space(d: Draw) -> Call:
    block, (n, h, w, c) = d.between(2, 3), d.several(4, 1, 2)
    if d.operator == "SPACE_TO_DEPTH":
        return operator("SpaceToDepth", d.x((n, h * block, w * block, c)), blockSize=block)
    return operator("DepthToSpace", d.x((n, h, w, c * block**2)), blockSize=block)


def _batch_space(d: Draw) -> Call:
    blocks, margins = np.array(d.several(2, 2, 3)), np.array([d.several(2, 0, 1) for _ in "hw"])
    if d.operator == "SPACE_TO_BATCH_ND":
        x = d.x((d.between(1, 2), *(2 * blocks - margins.sum(1)), 2))
    else:
        x = d.x((blocks.prod() * d.between(1, 2), 2, 3, 2))
    return operator(None, x, ints(blocks), ints(margins))


def _reverse(d: Draw) -> Call:
    x = d.x()
    return operator(None, x, ints([d.axis(x.rank)]))


def _reverse_sequence(d: Draw) -> Call:
    x = d.x(d.shape(2, 4, least_size=2))
    time, batch = d.order(x.rank)[:2]
    lengths = d.indices([x.shape[batch]], 0, x.shape[time], DataType.INT32)
    return operator("ReverseSequence", x, lengths, seqDim=time, batchDim=batch)


def _one_hot(d: Draw) -> Call:
    indices, on = d.indices(d.shape(1, 2), -1, 4, DataType.INT32), d.x(())
    axis = d.between(-1, indices.rank)
    return operator("OneHot", indices, ints(4), on, d.x(()), out=on.type, axis=axis)


def _shape(d: Draw) -> Call:
    fields = {"outType": 2} if d.operator == "SHAPE" else {}
    return operator(d.operator.title(), d.x(), out=DataType.INT32, **fields)


def _row(operators: str, types: str, flavours: str, recipe: Callable[[Draw], Call]) -> Row:
    return Row(operators, types, flavours, recipe, is_exact=True)


ROWS = [
    _row("TRANSPOSE", f"{TYPES} bool", MOVED, _transpose),
    _row("RESHAPE", TYPES, FILLED, _reshape),
    _row("SQUEEZE", "float32 qint8", FILLED, _squeeze),
    _row("EXPAND_DIMS", "float32 qint8", MOVED, _expand_dims),
    _row("CONCATENATION", f"{TYPES} int64 bool", f"plain {MOVED}", _concatenation),
    _row("PACK", TYPES, FILLED, _pack),
    _row("UNPACK SPLIT SPLIT_V", TYPES, "plain ends", _split),
    _row("SLICE", TYPES, FILLED, _slice),
    _row("STRIDED_SLICE", f"{TYPES} bool", f"{FILLED} plain", _strided_slice),
    _row("PAD PADV2 MIRROR_PAD", TYPES, FILLED, _pad),
    _row("TILE", "float32 int32 quint8 bool", MOVED, _tile),
    _row("BROADCAST_TO", "float32 int32 qint8 bool", FILLED, _broadcast),
    _row("GATHER", f"{TYPES} bool", FILLED, _gather),
    _row("GATHER_ND", TYPES, FILLED, _gather_nd),
    _row("SCATTER_ND", "float32 int32", "ties ties", _scatter_nd),
    _row("DEPTH_TO_SPACE SPACE_TO_DEPTH", f"float32 {BYTES}", FILLED, _depth_space),
    _row("BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND", f"float32 {BYTES}", FILLED, _batch_space),
    _row("REVERSE_V2", TYPES, FILLED, _reverse),
    _row("REVERSE_SEQUENCE", "float32 int32", FILLED, _reverse_sequence),
    _row("ONE_HOT", "float32 int32 int64", FILLED, _one_hot),
    _row("FILL", "float32 int64 bool", FILLED, lambda d: operator(None, ints(d.shape()), d.x(()))),
    _row("ZEROS_LIKE", "float32 int64", MOVED, lambda d: operator(None, d.x())),
    _row("MATRIX_DIAG", "float32 int32", FILLED, lambda d: operator(None, d.x(d.shape(1, 3, 2)))),
    _row("WHERE", "bool", "plain plain", lambda d: operator(None, d.x(), out=DataType.INT64)),
    _row("SHAPE RANK", "float32 qint8", "plain empty", _shape),
]
