"""Circle at sizes around the vector widths: single operators, and chains that optimizers fuse."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from luci_interp.core import AffineQuantization, DataType, TensorType
from luci_interp.golden.conformance.generated.chains import (
    Stage,
    Start,
    follow,
    last_axes_swapped,
    matrix,
    one_row,
    rows,
    uneven_pads,
    vector,
)
from luci_interp.golden.conformance.generated.circle_math import QUANTIZED, fixed_range, ints
from luci_interp.golden.conformance.generated.draws import Draw, Operand, constant
from luci_interp.golden.conformance.generated.recipes import (
    EVERY_WIDTH,
    SOME_WIDTHS,
    Call,
    Row,
    operator,
)

_SAME, _VALID = 0, 1
# NONE and RELU6. The narrower clamps would hide too many wrong sums.
_ACTIVATIONS = (0, 0, 3)


def _image(d: Draw) -> Operand:
    return d.x((1, 7, d.lanes(), d.lanes()))


def _number(value: float) -> Operand:
    return constant(value, DataType.FLOAT32)


def _layer(
    d: Draw, x: Operand, shape: tuple[int, ...], axis: int = 0, is_per_channel: bool = True
) -> tuple[Operand, Operand]:
    """Weights and a bias. With uint8, weights are unsigned too, and have one scale."""
    is_unsigned = d.kind is DataType.UINT8
    terms = math.prod(shape) // shape[axis]
    weights = d.weights(shape, terms, axis if is_per_channel and not is_unsigned else None)
    if is_unsigned:
        grid = AffineQuantization(weights.scale, d.between(118, 138))
        weights = Operand(weights.array.view(np.uint8), grid, is_constant=True)
    return weights, d.bias(shape[axis], x.scale * weights.scale)


def _window(d: Draw) -> dict[str, Any]:
    """Runtimes absorb a PAD into a window that has no padding of its own."""
    stride, padding = d.pick(1, 1, 2), _VALID if "PAD" in d.operator else d.pick(_SAME, _VALID)
    return {"padding": padding, "strideH": stride, "strideW": stride}


def _output(d: Draw) -> dict[str, Any]:
    activation = 0 if "-" in d.operator else d.pick(*_ACTIVATIONS)
    return {"out": d.result(6), "fusedActivationFunction": activation}


def _conv(d: Draw, x: Operand, size: int = 3) -> Call:
    operands = _layer(d, x, (d.lanes(), size, size, x.shape[3]))
    return operator("Conv2D", x, *operands, **_window(d), **_output(d))


def _depthwise(d: Draw, x: Operand) -> Call:
    operands = _layer(d, x, (1, 3, 3, x.shape[3]), axis=3)
    return operator("DepthwiseConv2D", x, *operands, depthMultiplier=1, **_window(d), **_output(d))


def _transpose_conv(d: Draw, x: Operand) -> Call:
    size = d.between(2, 3)
    weights, bias = _layer(d, x, (d.lanes(), size, size, x.shape[3]))
    shape = ints([1, 2 * x.shape[1], 2 * x.shape[2], weights.shape[0]])
    return operator("TransposeConv", shape, weights, x, bias, out=d.result(6), strideH=2, strideW=2)


def _fully_connected(d: Draw, x: Operand) -> Call:
    operands = _layer(d, x, (d.lanes(), x.shape[-1]), is_per_channel=bool(d.flag()))
    return operator("FullyConnected", x, *operands, keepNumDims=x.rank > 2, **_output(d))


def _batch_matmul(d: Draw, x: Operand) -> Call:
    inner, outer, is_turned = x.shape[-1], d.lanes(), d.flag()
    shape = (*x.shape[:-2], *((outer, inner) if is_turned else (inner, outer)))
    other = d.weights(shape, inner, None)._replace(is_constant=bool(d.flag()))
    return operator("BatchMatMul", x, other, out=d.result(6), adjointRhs=is_turned)


def _pool(d: Draw, x: Operand) -> Call:
    return operator("Pool2D", x, filterHeight=3, filterWidth=3, **_window(d))


def _arithmetic(table: str, is_constant: bool, d: Draw, x: Operand) -> Call:
    """With a constant for each channel, or with another input."""
    other = d.x(x.shape[-1:]).constant() if is_constant else d.x(x.shape)
    fields = {} if table == "Mul" else {"potScaleInt16": False}
    return operator(table, x, other, out=d.result(16 if table == "Mul" else 8), **fields)


def _reduce(d: Draw, x: Operand, reach: float | None) -> Call:
    axes = [1, 2] if x.rank == 4 else [d.pick(-1, -1, -2)]
    return operator("Reducer", x, ints(axes), out=d.result(reach) if reach else None, keepDims=True)


def _concatenation(d: Draw, x: Operand) -> Call:
    return operator("Concatenation", x, d.x((*x.shape[:-1], d.lanes()), like=x), axis=-1)


def _resize(d: Draw, x: Operand) -> Call:
    size = ints([2 * x.shape[1], 2 * x.shape[2]])
    return operator("ResizeBilinear", x, size, halfPixelCenters=True)


def _unary(d: Draw, x: Operand) -> Call:
    return operator(None, x, out=d.result())


def _quantize(d: Draw, x: Operand) -> Call:
    return operator(None, Operand(d.values(x.shape, DataType.FLOAT32)), out=d.result())


_TABLES = ("Add", "Sub", "Mul")
_OF_INPUTS = {table.upper(): partial(_arithmetic, table, False) for table in _TABLES}
_STAGES: dict[str, Stage] = {
    **{table.upper(): partial(_arithmetic, table, True) for table in _TABLES},
    **dict.fromkeys(("RELU", "RELU6", "HARD_SWISH"), _unary),
    **dict.fromkeys(("MAX_POOL_2D", "AVERAGE_POOL_2D"), _pool),
    "CONV_2D": _conv,
    "DEPTHWISE_CONV_2D": _depthwise,
    "TRANSPOSE_CONV": _transpose_conv,
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL": _batch_matmul,
    "PAD": lambda d, x: operator(None, x, ints([[0, 0], *uneven_pads(d), [0, 0]])),
    "MEAN": partial(_reduce, reach=3),
    "SUM": partial(_reduce, reach=100),
    "REDUCE_MAX": partial(_reduce, reach=None),
    "ARG_MAX": lambda d, x: operator("ArgMax", x, ints(-1), out=DataType.INT32, outputType=2),
    "CONCATENATION": _concatenation,
    "RESIZE_BILINEAR": _resize,
    "TRANSPOSE": lambda d, x: operator("Transpose", x, ints(last_axes_swapped(x))),
    "PRELU": lambda d, x: operator(None, x, d.x(x.shape[-1:]).constant(), out=d.result(16)),
    "GELU": lambda d, x: operator("Gelu", x, out=d.result()),
    "LOGISTIC": lambda d, x: operator(None, x, out=fixed_range(d, "LOGISTIC")),
    "TANH": lambda d, x: operator(None, x, out=fixed_range(d, "TANH")),
    "SOFTMAX": lambda d, x: operator("Softmax", x, out=fixed_range(d, "SOFTMAX"), beta=1.0),
    "QUANTIZE": _quantize,
    "DEQUANTIZE": lambda d, x: operator(None, x, out=DataType.FLOAT32),
}


def _chain(start: Start, **own: Stage) -> Callable[[Draw], Call]:
    return lambda d: follow(d, start(d), _STAGES | own)


def _then(name: str, *operands: Operand, **fields: Any) -> Operand:
    """Of floats."""
    table = {"MEAN": "Reducer", "BATCH_MATMUL": "BatchMatMul"}.get(name, name.title())
    out = TensorType(DataType.FLOAT32, ())
    return operator(table if fields else None, *operands, out=out, **fields).giving(name)


def _spelled_norm(d: Draw) -> Call:
    """Layer norm, or without the SUB, RMS norm, as converters write them."""
    x, last = rows(d), ints([-1])
    if "SUB" in d.operator:
        x = _then("SUB", x, _then("MEAN", x, last, keepDims=True))
    variance = _then("MEAN", _then("MUL", x, x), last, keepDims=True)
    x = _then("MUL", x, _then("RSQRT", _then("ADD", variance, _number(d.pick(1e-5, 0.1)))))
    scaled = operator(None, x, d.uniform(x.shape[-1:], 0.5, 1.5).constant())
    return _STAGES["ADD"](d, scaled.giving("MUL")) if "SUB" in d.operator else scaled


def _spelled_gelu(d: Draw) -> Call:
    x = rows(d)
    cubic = _then("ADD", x, _then("MUL", _then("POW", x, _number(3)), _number(0.044715)))
    curve = _then("TANH", _then("MUL", cubic, _number(math.sqrt(2 / math.pi))))
    return operator(None, _then("MUL", x, _then("ADD", curve, _number(1))), _number(0.5))


def _gated(d: Draw) -> Call:
    """SiLU."""
    x = _conv(d, _image(d)).giving("CONV_2D")
    return operator("Mul", x, _STAGES["LOGISTIC"](d, x).giving("LOGISTIC"), out=d.result(6))


def _attention(d: Draw) -> Call:
    queries, keys, width = (d.lanes() for _ in range(3))
    query, key, value = (d.uniform((1, 2, size, width), -2, 2) for size in (queries, keys, keys))
    hidden = d.rng.random((1, 1, queries, keys)) < 0.3
    hidden[..., 0] = False
    scores = _then("BATCH_MATMUL", query, _then("TRANSPOSE", key, ints([0, 1, 3, 2])))
    scores = _then("MUL", scores, _number(1 / math.sqrt(width)))
    scores = _then("ADD", scores, Operand(np.where(hidden, -1e4, 0).astype(np.float32)))
    return operator("BatchMatMul", _then("SOFTMAX", scores, beta=1.0), value)


_ALL = f"float32 {QUANTIZED}"
_COMMON = "float32 qint8"
_ROOT = "MUL-MEAN-ADD-RSQRT-MUL-MUL"

# A case's number counts those of its name in earlier rows, so new rows go last.
ROWS = [
    Row("CONV_2D DEPTHWISE_CONV_2D", _ALL, EVERY_WIDTH, _chain(_image)),
    Row("CONV_2D", _ALL, EVERY_WIDTH, _chain(_image, CONV_2D=partial(_conv, size=1))),
    Row("FULLY_CONNECTED", _ALL, EVERY_WIDTH, _chain(matrix)),
    Row("FULLY_CONNECTED", _COMMON, EVERY_WIDTH, _chain(one_row)),
    Row("TRANSPOSE_CONV AVERAGE_POOL_2D MEAN PRELU", _COMMON, EVERY_WIDTH, _chain(_image)),
    Row("RESIZE_BILINEAR", _COMMON, EVERY_WIDTH, _chain(_image)),
    Row("MAX_POOL_2D CONCATENATION PAD", _COMMON, EVERY_WIDTH, _chain(_image), is_exact=True),
    Row("BATCH_MATMUL SOFTMAX MEAN SUM ADD MUL", _COMMON, EVERY_WIDTH, _chain(rows)),
    Row("REDUCE_MAX ARG_MAX TRANSPOSE", _COMMON, EVERY_WIDTH, _chain(rows), is_exact=True),
    Row("ADD MUL", _ALL, EVERY_WIDTH, _chain(vector, **_OF_INPUTS)),
    Row("SUB", _COMMON, EVERY_WIDTH, _chain(vector, **_OF_INPUTS)),
    Row("RELU RELU6 HARD_SWISH GELU LOGISTIC TANH", _COMMON, EVERY_WIDTH, _chain(vector)),
    Row("QUANTIZE DEQUANTIZE", "quint8 qint8", EVERY_WIDTH, _chain(vector)),
    Row(
        "PAD-CONV_2D PAD-DEPTHWISE_CONV_2D PAD-MAX_POOL_2D PAD-AVERAGE_POOL_2D CONV_2D-RELU "
        "CONV_2D-RELU6 CONV_2D-HARD_SWISH CONV_2D-ADD CONV_2D-MUL-ADD-RELU CONV_2D-MAX_POOL_2D "
        "DEPTHWISE_CONV_2D-MUL-ADD-RELU6 DEPTHWISE_CONV_2D-CONV_2D TRANSPOSE_CONV-ADD-RELU",
        _COMMON,
        SOME_WIDTHS,
        _chain(_image),
    ),
    Row("CONV_2D-ADD-RELU", _COMMON, SOME_WIDTHS, _chain(_image, **_OF_INPUTS)),
    Row("CONV_2D-LOGISTIC-MUL", _COMMON, SOME_WIDTHS, _gated),
    Row(
        "FULLY_CONNECTED-ADD FULLY_CONNECTED-MUL FULLY_CONNECTED-RELU FULLY_CONNECTED-GELU "
        "TRANSPOSE-FULLY_CONNECTED TRANSPOSE-BATCH_MATMUL BATCH_MATMUL-TRANSPOSE "
        "TRANSPOSE-BATCH_MATMUL-TRANSPOSE BATCH_MATMUL-ADD TRANSPOSE-MEAN",
        _COMMON,
        SOME_WIDTHS,
        _chain(rows),
    ),
    Row(f"{_ROOT} MEAN-SUB-{_ROOT}-ADD", "float32", SOME_WIDTHS, _spelled_norm),
    Row("POW-MUL-ADD-MUL-TANH-ADD-MUL-MUL", "float32", SOME_WIDTHS, _spelled_gelu),
    Row("TRANSPOSE-BATCH_MATMUL-MUL-ADD-SOFTMAX-BATCH_MATMUL", "float32", SOME_WIDTHS, _attention),
]
