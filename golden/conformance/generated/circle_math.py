"""Circle's elementwise operators, casts and reductions."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from luci_interp.core import AffineQuantization, DataType, TensorType
from luci_interp.golden.conformance.generated.draws import Draw, Operand, constant
from luci_interp.golden.conformance.generated.recipes import FINITE, WIDE, Call, Row, operator

BYTES = "quint8 qint8"
QUANTIZED = f"{BYTES} qint16"
# NONE, RELU, RELU_N1_TO_1 and RELU6.
ACTIVATIONS = (0, 0, 1, 2, 3)
_TYPE_CODES = {DataType.INT32: 2, DataType.INT64: 4}


def ints(values: ArrayLike) -> Operand:
    return constant(values, DataType.INT32)


def _table(d: Draw) -> str:
    """Of an operator whose options are named after it."""
    return d.operator.title().replace("_", "")


def _unary(d: Draw) -> Call:
    return operator(None, d.x(), out=d.result())


def _positive(d: Draw) -> Call:
    x = d.x()
    zero = x.quantization.zero_point[0] if x.quantization else 0
    return operator(None, x._replace(array=np.maximum(x.array, zero + 1)), out=d.result())


def fixed_range(d: Draw, function: str) -> TensorType:
    """The format prescribes the scale of a function that has a range of its own."""
    if not d.is_quantized:
        return d.result()
    low, high = d.kind.integer_range
    if d.kind is DataType.INT16:
        fixed = AffineQuantization(2**-15, 0)
    elif function in ("TANH", "L2_NORMALIZATION"):
        fixed = AffineQuantization(1 / 128, low + 128)
    elif function == "LOG_SOFTMAX":
        fixed = AffineQuantization(1 / 16, high)
    else:
        fixed = AffineQuantization(1 / 256, low)
    return TensorType(d.kind, (), fixed)


def _squash(d: Draw) -> Call:
    out = fixed_range(d, d.operator)
    if d.operator == "SOFTMAX":
        return operator("Softmax", d.x(), out=out, beta=d.pick(1.0, 0.5, 2.0))
    return operator("L2Norm" if "L2" in d.operator else None, d.x(), out=out)


def _leaky_relu(d: Draw) -> Call:
    return operator("LeakyRelu", d.x(), out=d.result(), alpha=d.pick(0.1, 0.5, 1.5))


def _prelu(d: Draw) -> Call:
    x = d.x(d.shape(4))
    return operator(None, x, d.x(d.narrower(x.shape[1:])).constant(), out=d.result(8))


def _arithmetic(d: Draw) -> Call:
    x, y = d.pair()
    if d.operator == "DIV":
        y = d.nonzero(y.shape)
    fields = {"potScaleInt16": False} if d.operator in ("ADD", "SUB") else {}
    activation = d.pick(*ACTIVATIONS)
    return operator(_table(d), x, y, out=d.result(8), fusedActivationFunction=activation, **fields)


def _binary(out: DataType | None = None) -> Callable[[Draw], Call]:
    return lambda d: operator(None, *d.pair(), out=out or d.result(32))


def _on_codes(d: Draw) -> Call:
    x = d.x()
    return operator(None, x, d.x(d.narrower(x.shape), like=x))


def _floored(d: Draw) -> Call:
    x = d.x()
    return operator(None, x, d.nonzero(d.narrower(x.shape)))


def _power(d: Draw) -> Call:
    x = d.x()
    return operator(None, x, d.indices(d.narrower(x.shape), 0, 3, d.kind))


def _add_n(d: Draw) -> Call:
    shape = d.shape()
    return operator("AddN", *(d.x(shape) for _ in range(d.between(2, 4))))


def _select(d: Draw) -> Call:
    x = d.x()
    shapes = [d.narrower(x.shape) if "V2" in d.operator else x.shape for _ in range(2)]
    return operator(None, d.mask(shapes[0]), x, d.x(shapes[1], like=x), out=x.type)


def _cast(d: Draw) -> Call:
    targets = (DataType.FLOAT32, DataType.INT32, DataType.INT64, DataType.INT16, DataType.BOOL)
    return operator(None, d.x(), out=d.pick(*targets))


def _quantize(d: Draw) -> Call:
    return operator(None, Operand(d.values(d.shape(), DataType.FLOAT32)), out=d.result(16))


def _requantize(d: Draw) -> Call:
    kind = d.pick(DataType.INT8, DataType.INT16 if d.kind.bits == 16 else DataType.UINT8)
    return operator(None, d.x(), out=TensorType(kind, (), d.quantization(kind=kind)))


def _reduce(d: Draw) -> Call:
    x = d.x(d.shape(1, 4, least_size=2))
    if d.operator == "REDUCE_PROD":
        x = d.indices(x.shape[:2], -2, 2, d.kind)
    out = {"MEAN": d.result(2), "SUM": d.result(32)}.get(d.operator)
    return operator("Reducer", x, ints(d.axes(x.rank)), out=out, keepDims=d.flag())


def _arg(d: Draw) -> Call:
    x, kind = d.x(), d.pick(*_TYPE_CODES)
    return operator(_table(d), x, ints(d.axis(x.rank)), out=kind, outputType=_TYPE_CODES[kind])


def _top_k(d: Draw) -> Call:
    x = d.x()
    out = [x.type, TensorType(DataType.INT32, ())]
    return operator(None, x, ints(d.between(1, x.shape[-1])), out=out)


def _cumulative(d: Draw) -> Call:
    x = d.x()
    return operator("Cumsum", x, ints(d.axis(x.rank)), exclusive=d.flag(), reverse=d.flag())


ROWS = [
    Row("ABS NEG CEIL FLOOR ROUND SQUARE", "float32", "ties nonfinite empty", _unary, True),
    Row("EXP LOG SQRT RSQRT SIN COS", "float32", "plain ends nonfinite", _unary),
    Row("ABS NEG SIGN", "int32 float32", "plain", _unary),
    Row("ABS EXP", "qint8 qint16", WIDE, _unary),
    Row("RSQRT", "qint8", WIDE, _positive),
    Row("ELU", "float32 qint8", WIDE, _unary),
    Row("HARD_SWISH RELU_N1_TO_1 RELU_0_TO_1", f"float32 {BYTES}", WIDE, _unary),
    Row("RELU RELU6", f"float32 {QUANTIZED}", f"{WIDE} empty", _unary),
    Row(
        "GELU",
        f"float32 {BYTES}",
        WIDE,
        lambda d: operator("Gelu", d.x(), out=d.result(), approximate=d.flag()),
    ),
    Row("LOGISTIC TANH SOFTMAX", f"float32 {QUANTIZED}", f"{WIDE} plain", _squash),
    Row("LOGISTIC TANH", "float32", "nonfinite empty", _squash),
    Row("LOG_SOFTMAX L2_NORMALIZATION", f"float32 {BYTES}", WIDE, _squash),
    Row("LEAKY_RELU", f"float32 {QUANTIZED}", WIDE, _leaky_relu),
    Row("PRELU", f"float32 {BYTES}", WIDE, _prelu),
    Row("ADD SUB MUL", f"float32 {QUANTIZED}", f"{WIDE} {WIDE} nonfinite empty", _arithmetic),
    Row("ADD SUB MUL", "int32 int64", FINITE, _arithmetic),
    Row("DIV", "float32 int32 quint8", f"{FINITE} {FINITE}", _arithmetic),
    Row("SQUARED_DIFFERENCE", "float32 int32 qint8", FINITE, _binary()),
    Row("ATAN2", "float32", WIDE, lambda d: operator(None, d.x([19]), d.x([19]))),
    Row("MAXIMUM MINIMUM", f"float32 int32 int64 {QUANTIZED}", "plain ends", _on_codes, True),
    Row("FLOOR_DIV FLOOR_MOD", "float32 int8 int16 int32", FINITE, _floored),
    Row("POW", "float32 int32", FINITE, _power),
    Row("ADD_N", "float32 int32", FINITE, _add_n),
    Row(
        "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL",
        f"float32 int32 int64 {BYTES}",
        "ties ends nonfinite",
        _binary(DataType.BOOL),
    ),
    Row("LOGICAL_AND LOGICAL_OR", "bool", "plain plain empty", _binary()),
    Row("LOGICAL_NOT", "bool", "plain empty", _unary),
    Row("BITWISE_XOR", "int8 int16 int32 uint32", "ends", _binary()),
    Row("SELECT SELECT_V2", "float32 int32 qint8", "plain ends nonfinite", _select, True),
    Row("CAST", "float32 int32 int64 uint8 bool", WIDE, _cast, is_exact=True),
    Row("QUANTIZE", QUANTIZED, WIDE, _quantize),
    Row("QUANTIZE", QUANTIZED, f"{WIDE} plain", _requantize),
    Row(
        "DEQUANTIZE",
        f"{QUANTIZED} float16",
        "plain ends empty",
        lambda d: operator(None, d.x(), out=DataType.FLOAT32),
        is_exact=True,
    ),
    Row("MEAN SUM", f"float32 {QUANTIZED}", f"{WIDE} plain", _reduce),
    Row("MEAN SUM REDUCE_PROD", "float32 int32 int64", FINITE, _reduce),
    Row("REDUCE_MAX REDUCE_MIN", f"float32 int32 {QUANTIZED}", "plain ends", _reduce, True),
    Row("REDUCE_ANY REDUCE_ALL", "bool", "plain plain empty", _reduce),
    Row("ARG_MAX ARG_MIN", f"float32 int32 {BYTES}", "ties ends", _arg),
    Row("TOPK_V2", f"float32 int32 {BYTES}", "ties ends", _top_k, is_exact=True),
    Row("CUMSUM", "float32 int32 int64", FINITE, _cumulative),
    Row("RELU RELU6 ELU HARD_SWISH SIGN", "float32", "nonfinite", _unary),
    Row("DIV", "float32", "ends nonfinite", _arithmetic),
    Row("MAXIMUM MINIMUM", "float32", "nonfinite empty", _on_codes, is_exact=True),
    Row("SUM REDUCE_MAX REDUCE_MIN", "float32 int32", "empty empty", _reduce),
    Row("SOFTMAX", "float32", "nonfinite empty", _squash),
    Row("CEIL FLOOR ROUND SIGN RELU RELU6", "float32", "extreme", _unary, is_exact=True),
    Row("SQRT RSQRT SQUARE EXP LOG ELU HARD_SWISH", "float32", "extreme", _unary),
    Row("LOGISTIC TANH SOFTMAX", "float32", "extreme", _squash),
    Row("ADD SUB MUL DIV", "float32", "extreme extreme", _arithmetic),
    Row("REDUCE_MAX REDUCE_MIN", "float32", "extreme", _reduce, is_exact=True),
]
