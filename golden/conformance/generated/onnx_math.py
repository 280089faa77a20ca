"""ONNX's elementwise operators, casts and reductions."""

from collections.abc import Callable

import numpy as np

from luci_interp.core import DataType
from luci_interp.golden.conformance.generated.draws import Draw, Operand, constant
from luci_interp.golden.conformance.generated.recipes import (
    ALL,
    FINITE,
    SHAPED,
    WIDE,
    Call,
    OnnxCall,
    Row,
    node,
)

FLOATS = "float16 float32 float64"
SIGNED = "int8 int32 int64"
INTEGERS = f"{SIGNED} uint8 uint32"


def _unary(d: Draw) -> Call:
    return node(d.x(d.shape(0)))


def _binary(d: Draw) -> Call:
    return node(*d.pair())


def _with(*names: str) -> Callable[[Draw], Call]:
    return lambda d: OnnxCall([d.x()], {name: d.pick(0.125, 0.5, 1.5) for name in names})


def _divide(d: Draw) -> Call:
    x = d.x()
    fmod = (d.kind.is_float or d.flag()) if d.operator == "Mod" else None
    return node(x, d.nonzero(d.narrower(x.shape)), fmod=None if fmod is None else int(fmod))


def _power(d: Draw) -> Call:
    x = d.x()
    kind = d.pick(DataType.INT32, DataType.INT64, d.kind)
    return node(x, d.indices(d.narrower(x.shape), -2 if d.kind.is_float else 0, 3, kind))


def _shift(d: Draw) -> Call:
    x = d.x()
    bits = d.indices(d.narrower(x.shape), 0, d.kind.bits - 1, d.kind)
    return node(x, bits, direction=d.pick("LEFT", "RIGHT"))


def _variadic(d: Draw) -> Call:
    x = d.x()
    return node(x, *(d.x(d.narrower(x.shape)) for _ in range(d.between(0, 2))))


def _clip(d: Draw) -> Call:
    low, high = (d.pick(None, constant(d.between(0, 3), d.kind)) for _ in range(2))
    return node(d.x(), low, high) if high else node(d.x(), low)


def _prelu(d: Draw) -> Call:
    x = d.x()
    return node(x, d.x(d.narrower(x.shape)))


def _where(d: Draw) -> Call:
    x = d.x()
    return node(d.mask(d.narrower(x.shape)), x, d.x(d.narrower(x.shape)))


def _cast(*targets: str) -> Callable[[Draw], Call]:
    def recipe(d: Draw) -> Call:
        from onnx import TensorProto

        target = d.pick(*targets)
        saturate = d.flag() if "FLOAT8" in target else None
        return node(d.x(), to=TensorProto.DataType.Value(target), saturate=saturate)

    return recipe


def _reduce(d: Draw) -> Call:
    x = d.x(d.shape(1, 3, least_size=2))
    if d.operator == "ReduceProd" and d.kind.is_integer:
        x = d.indices(x.shape[:2], -2, 2, d.kind)
    if d.operator == "ReduceLogSum":
        x = Operand(abs(x.array))
    axes = d.pick(d.axes(x.rank), d.axes(x.rank), None)
    if d.flag() and x.array.size:
        return node(x, opset=12, axes=axes, keepdims=d.flag())
    return node(x, *([constant(axes, DataType.INT64)] if axes else []), keepdims=d.flag())


def _arg(d: Draw) -> Call:
    x = d.x()
    return node(x, axis=d.axis(x.rank), keepdims=d.flag(), select_last_index=d.flag())


def _top_k(d: Draw) -> Call:
    x = d.x()
    axis = d.axis(x.rank)
    k = constant([d.between(1, x.shape[axis])], DataType.INT64)
    return node(x, k, outputs=2, axis=axis, largest=d.flag())


def _cumulative(d: Draw) -> Call:
    x = d.x(d.shape(1, 3, least_size=2))
    return node(x, constant(d.axis(x.rank), DataType.INT32), exclusive=d.flag(), reverse=d.flag())


def _softmax(d: Draw) -> Call:
    x = d.x(d.shape(2))
    return node(x, axis=d.axis(x.rank), opset=d.pick(11, 13))


def _scales(d: Draw, x: Operand) -> tuple[Operand, Operand, dict[str, int]]:
    """Per tensor, per axis or in blocks."""
    axis, block = d.axis(x.rank), d.between(2, 3)
    blocked = list(x.shape)
    blocked[axis] = -(-x.shape[axis] // block)
    layouts: list[tuple[list[int], dict[str, int]]] = [
        ([], {}),
        ([x.shape[axis]], {"axis": axis}),
        (blocked, {"axis": axis, "block_size": block}),
    ]
    shape, attributes = d.pick(*layouts)
    scale = d.scale(2.0 ** (d.kind.bits - 1), d.kind, int(np.prod(shape))).reshape(shape)
    zero_point = d.indices(shape, 0, 3, d.kind).constant()
    return constant(scale, DataType.FLOAT32), zero_point, attributes


def _quantize(d: Draw) -> Call:
    x = Operand(d.values(d.shape(2), DataType.FLOAT32) * np.float32(d.pick(1, 3, 1001)))
    scale, zero_point, attributes = _scales(d, x)
    return OnnxCall([x, scale, zero_point], attributes)


def _dequantize(d: Draw) -> Call:
    x = d.x(d.shape(2))
    scale, zero_point, attributes = _scales(d, x)
    return OnnxCall([x, scale, zero_point], attributes)


ROWS = [
    Row("Abs Neg Ceil Floor Round", FLOATS, "ties nonfinite", _unary, is_exact=True),
    Row("Abs Neg Sign Relu", f"float32 {SIGNED}", "plain empty", _unary, is_exact=True),
    Row("Sqrt Reciprocal Exp Log Tanh Sigmoid Sin Cos", FLOATS, "plain ends nonfinite", _unary),
    Row(
        "Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh", "float32", "plain ends nonfinite", _unary
    ),
    Row("Erf Softplus Softsign HardSwish Mish Relu", "float16 float32", "plain ends", _unary),
    Row("Erf Softplus Relu", "float32", "nonfinite", _unary),
    Row("Elu Celu LeakyRelu ThresholdedRelu", "float32", WIDE, _with("alpha")),
    Row("HardSigmoid", "float16 float32", WIDE, _with("alpha", "beta")),
    Row("Selu", "float16 float32", WIDE, _with("alpha", "gamma")),
    Row("Shrink", FLOATS, FINITE, _with("bias", "lambd")),
    Row("Gelu", "float16 float32", WIDE, lambda d: node(d.x(), approximate=d.pick("none", "tanh"))),
    Row("IsNaN", f"{FLOATS} bfloat16", "nonfinite empty", _unary),
    Row(
        "IsInf",
        FLOATS,
        "nonfinite nonfinite",
        lambda d: node(d.x(), detect_negative=d.flag(), detect_positive=d.flag()),
    ),
    Row("Not", "bool", "plain empty", _unary),
    Row("And Or Xor Equal", "bool", "plain plain empty", _binary),
    Row("BitwiseNot", INTEGERS, "ends", _unary),
    Row("BitwiseAnd BitwiseOr BitwiseXor", INTEGERS, "ends", _binary),
    Row("BitShift", "uint8 uint32 uint64", "plain ends", _shift),
    Row("Add Sub Mul Div", FLOATS, "plain ends nonfinite empty", _binary),
    Row("Add Sub Mul", f"{INTEGERS} int16 uint64", "plain", _binary),
    Row("Div Mod", f"{INTEGERS} float32", FINITE, _divide),
    Row("Pow", "float32 float64 int32 int64", FINITE, _power),
    Row("Pow", "float32 float64", "ties nonfinite", _binary),
    Row(
        "Equal Less LessOrEqual Greater GreaterOrEqual",
        "float16 float32 int32 int64 uint8",
        "ties ends nonfinite",
        _binary,
    ),
    Row("Max Min", f"{FLOATS} {INTEGERS}", "ends nonfinite", _variadic, is_exact=True),
    Row("Sum Mean", "float32 float64", "plain nonfinite empty", _variadic),
    Row("Clip", f"{FLOATS} {INTEGERS}", "ties ends", _clip, is_exact=True),
    Row("PRelu", "float16 float32 int32", FINITE, _prelu),
    Row("Where", "float32 int64 uint8 string", "ends nonfinite empty", _where, is_exact=True),
    Row("Cast", FLOATS, ALL, _cast("FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE", "BOOL"), True),
    Row("Cast", FLOATS, WIDE, _cast("INT8", "INT16", "INT32", "INT64")),
    Row("Cast", INTEGERS, "ends ends", _cast("INT8", "UINT16", "INT64", "FLOAT", "BOOL"), True),
    Row(
        "Cast",
        "float16 float32",
        f"{ALL} nonfinite",
        _cast("FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"),
        is_exact=True,
    ),
    Row(
        "ReduceSum ReduceProd ReduceL1 ReduceSumSquare ReduceMax ReduceMin",
        "float32 float64 int32 int64",
        "plain ties empty",
        _reduce,
    ),
    Row("ReduceMean ReduceL2 ReduceLogSum ReduceLogSumExp", FLOATS, WIDE, _reduce),
    Row("ReduceSum ReduceMean", "float32", "nonfinite", _reduce),
    Row("ArgMax ArgMin", "float32 float64 int32 uint8", WIDE, _arg),
    Row("TopK", "float32 float64 int32 int64", WIDE, _top_k, is_exact=True),
    Row("CumSum", "float32 float64 int32 int64", "plain ties empty", _cumulative),
    Row("Softmax LogSoftmax", FLOATS, f"{WIDE} empty", _softmax),
    Row("Hardmax", "float32", f"{WIDE} ties", _softmax),
    Row("QuantizeLinear", "int8 uint8 int16 uint16 int4 uint4", f"{WIDE} ties", _quantize),
    Row("DequantizeLinear", "int8 uint8 int16 uint16 int4 uint4", WIDE, _dequantize),
    Row("DynamicQuantizeLinear", "float32", f"{SHAPED} ends", lambda d: node(d.x(), outputs=3)),
    Row("Add Sub Mul", "uint8 uint32 uint64", "ends", _binary),
    Row("Div Mod", "int64 uint32 uint64", "ends", _divide),
    Row("Mod", FLOATS, "ends nonfinite", _divide),
    Row("Sign Softsign HardSwish Mish", "float32", "nonfinite", _unary),
    Row("Elu Celu LeakyRelu", "float32", "nonfinite", _with("alpha")),
    Row("Clip", "float32", "nonfinite nonfinite", _clip, is_exact=True),
    Row("ReduceMax ReduceMin", "float16 int8 uint8 int32 int64", "ends", _reduce, is_exact=True),
    Row("ReduceL2 ReduceLogSum ReduceLogSumExp", "float32", "empty empty", _reduce),
    Row("Softmax LogSoftmax", "float32", "nonfinite", _softmax),
    Row("Ceil Floor Round Sign Relu", FLOATS, "extreme", _unary, is_exact=True),
    Row("Sqrt Exp Log Tanh Sigmoid", FLOATS, "extreme", _unary),
    Row("Atan Asinh Acosh Erf Softplus Softsign HardSwish Mish", "float32", "extreme", _unary),
    Row("Elu Celu LeakyRelu HardSigmoid", "float32", "extreme", _with("alpha")),
    Row("Add Sub Mul Div Less Max", FLOATS, "extreme", _binary),
    Row("Cast", FLOATS, "extreme extreme", _cast("FLOAT16", "BFLOAT16", "FLOAT", "BOOL"), True),
    Row("Softmax Hardmax", "float32 float64", "extreme", _softmax),
    Row("ReduceMax ReduceMin ReduceLogSumExp", "float32 float64", "extreme", _reduce),
    Row("ArgMax ArgMin", "float32 float64", "extreme", _arg),
]
