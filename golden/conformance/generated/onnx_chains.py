"""ONNX at sizes around the vector widths: single operators, and chains that optimizers fuse.

A quantized type makes QDQ groups. Their scales are powers of two, so that every sum is exact in
float32, and no right runtime can round a code the other way.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from luci_interp.core import AffineQuantization, DataType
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
from luci_interp.golden.conformance.generated.draws import Draw, Operand, constant
from luci_interp.golden.conformance.generated.onnx_movement import longs
from luci_interp.golden.conformance.generated.recipes import (
    EVERY_WIDTH,
    SOME_WIDTHS,
    Call,
    Row,
    node,
)

CODES = "quint8 qint8"
_RECTIFIERS = ("Relu", "Clip")


def _image(d: Draw) -> Operand:
    return d.x((1, d.lanes(), 7, d.lanes()))


def _then(operator: str, *operands: Operand, **attributes: Any) -> Operand:
    return node(*operands, **attributes).giving(operator)


def _number(value: float) -> Operand:
    return constant(value, DataType.FLOAT32)


def _on_powers_of_two(x: Operand) -> Operand:
    if not (grid := x.quantization):
        return x
    scales = np.exp2(np.round(np.log2(grid.scale)))
    return x._replace(quantization=AffineQuantization(scales, grid.zero_point, grid.axis or 0))


def _grid(x: Operand) -> list[Operand]:
    """The scale and the zero point, as operands."""
    assert x.quantization
    scale = x.scale.squeeze()
    zero_point = np.broadcast_to(np.squeeze(x.quantization.zero_point), scale.shape)
    return [constant(scale, DataType.FLOAT32), constant(zero_point, x.type.element_type)]


def _real(x: Operand) -> Operand:
    """What codes stand for. It keeps their quantization, which a bias needs."""
    if not (grid := (x := _on_powers_of_two(x)).quantization):
        return x
    axis = grid.axis if x.scale.size > 1 else None
    return _then("DequantizeLinear", x, *_grid(x), axis=axis)._replace(quantization=grid)


def _layer(
    d: Draw, x: Operand, shape: tuple[int, ...], terms: int, axis: int, channels: int
) -> tuple[Operand, Operand]:
    """Weights and a bias."""
    weights = _real(d.weights(shape, terms, d.pick(axis, None)))
    return weights, _real(d.bias(channels, x.scale * weights.scale))


def _conv(d: Draw, x: Operand, size: int = 3, groups: int | None = 1) -> Call:
    """Without a number of groups, it is depthwise."""
    channels = d.lanes() * groups if groups else x.shape[1]
    groups = groups or channels
    shape = (channels, x.shape[1] // groups, size, size)
    return node(
        x,
        *_layer(d, x, shape, math.prod(shape[1:]), 0, channels),
        group=groups,
        strides=[d.pick(1, 1, 2)] * 2,
        pads=d.pick([size // 2] * 4, d.several(4, 0, size // 2)),
    )


def _conv_transpose(d: Draw, x: Operand) -> Call:
    channels, size = d.lanes(), d.between(2, 3)
    shape = (x.shape[1], channels, size, size)
    return node(x, *_layer(d, x, shape, x.shape[1], 1, channels), strides=[2, 2])


def _matmul(d: Draw, x: Operand) -> Call:
    return node(x, _real(d.weights((x.shape[-1], d.lanes()), x.shape[-1], d.pick(1, None))))


def _matmul_of_inputs(d: Draw, x: Operand) -> Call:
    """A runtime packs constant weights beforehand, so this takes another path."""
    other = d.weights((*x.shape[:-2], x.shape[-1], d.lanes()), x.shape[-1], None)
    return node(x, other._replace(is_constant=False))


def _gemm(d: Draw, x: Operand) -> Call:
    inner, outer, is_turned = x.shape[1], d.lanes(), d.flag()
    shape = (outer, inner) if is_turned else (inner, outer)
    return node(x, *_layer(d, x, shape, inner, 1 - is_turned, outer), transB=is_turned)


def _transposed_product(d: Draw) -> Call:
    """Either factor may be turned, and batch axes with it, which only some kernels can absorb."""
    batch, (m, k, n) = d.pick((), (2,), (2, 3)), (d.lanes() for _ in range(3))
    names, other = d.operator.split("-"), d.weights((*batch, k, n), k, None)
    factors = [d.x((*batch, m, k)), Operand(other.array)]
    for at in d.order(2)[: names.index("MatMul")]:
        x = factors[at]
        order = d.pick(last_axes_swapped(x), [*range(1, x.rank), 0])
        stored = Operand(np.ascontiguousarray(x.array.transpose(np.argsort(order))))
        factors[at] = _then("Transpose", stored, perm=order)
    product = node(*factors)
    return product if names[-1] == "MatMul" else _STAGES[names[-1]](d, product.giving("MatMul"))


def _pool(d: Draw, x: Operand, **options: Any) -> Call:
    pads = d.pick(None, d.several(4, 0, 1))
    return node(x, kernel_shape=[3, 3], strides=[d.between(1, 2)] * 2, pads=pads, **options)


def _pad(d: Draw, x: Operand) -> Call:
    (top, bottom), (left, right) = uneven_pads(d)
    return node(x, longs([0, 0, top, left, 0, 0, bottom, right]))


def _per_channel(d: Draw, x: Operand) -> Call:
    shape = (x.shape[1], 1, 1) if x.rank == 4 else x.shape[-1:]
    return node(x, _real(d.x(shape).constant()))


def _with_input(d: Draw, x: Operand) -> Call:
    return node(x, _real(d.x(x.shape)))


def _affine(d: Draw, size: int) -> list[Operand]:
    return [d.uniform([size], 0.5, 1.5).constant(), d.x([size]).constant()]


def _batch_norm(d: Draw, x: Operand) -> Call:
    variance, mean = _affine(d, x.shape[1])
    return node(x, *_affine(d, x.shape[1]), mean, variance, epsilon=d.pick(1e-5, 0.1))


def _plain(d: Draw, x: Operand) -> Call:
    return node(x)


def _reduce(d: Draw, x: Operand) -> Call:
    return node(x, longs([d.pick(-1, -1, -2)]))


_UNARY = "Relu Sigmoid Tanh HardSigmoid HardSwish LeakyRelu Gelu Erf Exp Softmax LogSoftmax"
_STAGES: dict[str, Stage] = {
    **dict.fromkeys(f"{_UNARY} GlobalAveragePool GlobalMaxPool".split(), _plain),
    **dict.fromkeys(("Add", "Sub", "Mul", "Max", "PRelu"), _per_channel),
    **dict.fromkeys(("ReduceSum", "ReduceMean", "ReduceMax"), _reduce),
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MatMul": _matmul,
    "Gemm": _gemm,
    "MaxPool": _pool,
    "AveragePool": lambda d, x: _pool(d, x, count_include_pad=d.flag()),
    "Pad": _pad,
    "Clip": lambda d, x: node(x, _number(d.pick(0, -1)), _number(d.pick(2, 6))),
    "Div": lambda d, x: node(x, _number(d.pick(0.5, 3))),
    "ArgMax": lambda d, x: node(x, axis=d.pick(-1, -1, -2)),
    "Transpose": lambda d, x: node(x, perm=last_axes_swapped(x)),
    "Concat": lambda d, x: node(x, _real(d.x((1, d.lanes(), *x.shape[2:]))), axis=1),
    "Resize": lambda d, x: node(x, None, constant([1, 1, 2, 2], DataType.FLOAT32), mode="linear"),
    "BatchNormalization": _batch_norm,
    "InstanceNormalization": lambda d, x: node(x, *_affine(d, x.shape[1])),
    "LayerNormalization": lambda d, x: node(x, *_affine(d, x.shape[-1])),
    "RMSNormalization": lambda d, x: node(x, _affine(d, x.shape[-1])[0], opset=23),
}


def _groups(d: Draw, codes: Operand, stages: dict[str, Stage]) -> Call:
    """Each operator lies between DequantizeLinear and QuantizeLinear, with its rectifier if any."""
    names, x = d.operator.split("-"), _real(codes)
    for name, following in zip(names, [*names[1:], None]):
        x = stages[name](d, x).giving(name)
        if following in _RECTIFIERS:
            continue
        if "Pool" not in name and name not in ("Pad", "Transpose"):
            codes = codes._replace(quantization=d.quantization(8))
        rounding = node(x, *_grid(_on_powers_of_two(codes)))
        x = _real(rounding.giving("QuantizeLinear")._replace(quantization=codes.quantization))
    return rounding


def _chain(start: Start, **own: Stage) -> Callable[[Draw], Call]:
    return lambda d: (_groups if d.is_quantized else follow)(d, start(d), _STAGES | own)


def _integer_product(d: Draw) -> Call:
    """Weights are signed, as quantizers write them."""
    is_conv = "Conv" in d.operator
    x = (_image if is_conv else rows)(d)
    size = d.pick(1, 3)
    shape = (d.lanes(), x.shape[1], size, size) if is_conv else (x.shape[-1], d.lanes())
    x = Operand(d.values(x.shape, d.kind, whole_range=True))
    weights = d.indices(shape, -127, 127, DataType.INT8).constant()
    zeros = [constant(d.between(1, 9), d.kind), constant(0, DataType.INT8)]
    if "Integer" in d.operator:
        return node(x, weights, *zeros)
    terms = math.prod(shape[1:]) if is_conv else shape[0]
    step = 2 ** round(math.log2(400 * math.sqrt(terms)))
    operands = [x, _number(1 / 32), zeros[0], weights, _number(1 / step), zeros[1], _number(1 / 32)]
    operands.append(constant(sum(d.kind.integer_range) // 2, d.kind))
    if is_conv:
        operands.append(d.indices(shape[:1], 10 * step, 30 * step, DataType.INT32).constant())
    return node(*operands)


def _quantize(d: Draw) -> Call:
    x = Operand(d.values((3, d.lanes(), d.lanes()), DataType.FLOAT32))
    grid = [_number(1 / 32), constant(d.between(1, 9), d.kind)]
    is_decoding = d.operator.startswith("De")
    return node(Operand(d.values(x.shape, d.kind, whole_range=True)) if is_decoding else x, *grid)


def _recurrent(d: Draw) -> Call:
    gates, width, hidden = {"GRU": 3, "LSTM": 4}[d.operator], d.lanes(), d.lanes()
    weights = (d.weights((1, gates * hidden, size), size, None) for size in (width, hidden))
    bias = d.uniform((1, 2 * gates * hidden), -1, 1).constant()
    return node(d.x((3, 2, width)), *weights, bias, hidden_size=hidden)


def _mean(x: Operand) -> Operand:
    return _then("ReduceMean", x, axes=[-1], opset=17)


def _spelled_norm(d: Draw) -> Call:
    """Layer norm, or without the Sub, RMS norm, as exporters write them for older opsets."""
    x, names = rows(d), d.operator.split("-")
    scale, offset = _affine(d, x.shape[-1])
    if names[0] == "Add":
        x = _then("Add", x, d.x(x.shape))
    if "Sub" in names:
        x = _then("Sub", x, _mean(x))
    variance = _then("Add", _mean(_then("Pow", x, _number(2))), _number(d.pick(1e-5, 0.1)))
    x = _then("Div", x, _then("Sqrt", variance))
    if names[-1] == "Mul":
        return node(x, scale, opset=17)
    return node(_then("Mul", x, scale), offset, opset=17)


def _spelled_gelu(d: Draw) -> Call:
    x = rows(d)
    if d.operator.startswith("MatMul"):
        x = _per_channel(d, _matmul(d, x).giving("MatMul")).giving("Add")
    if "Erf" in d.operator:
        curve = _then("Erf", _then("Div", x, _number(math.sqrt(2))))
    else:
        cubic = _then("Add", x, _then("Mul", _then("Pow", x, _number(3)), _number(0.044715)))
        curve = _then("Tanh", _then("Mul", cubic, _number(math.sqrt(2 / math.pi))))
    return node(_then("Mul", x, _then("Add", curve, _number(1))), _number(0.5))


def _gated(d: Draw) -> Call:
    """SiLU and hard swish."""
    x = _conv(d, _image(d)).giving("Conv")
    return node(x, _then(d.operator.split("-")[1], x))


def _residual(d: Draw) -> Call:
    x = _image(d)
    shape = (x.shape[1], x.shape[1], 3, 3)
    y = _then("Conv", x, *_layer(d, x, shape, 9 * x.shape[1], 0, x.shape[1]), pads=[1] * 4)
    return node(_then("Add", *d.pick((x, y), (y, x))))


def _attention(d: Draw) -> Call:
    queries, keys, width = (d.lanes() for _ in range(3))
    query, key, value = (d.uniform((1, 2, size, width), -2, 2) for size in (queries, keys, keys))
    hidden = d.rng.random((1, 1, queries, keys)) < 0.3
    hidden[..., 0] = False
    mask = Operand(np.where(hidden, -1e4, 0).astype(np.float32))
    if d.operator == "Attention":
        return node(query, key, value, mask, opset=23)
    scores = _then("MatMul", query, _then("Transpose", key, perm=[0, 1, 3, 2]))
    scores = _then("Div", scores, _number(math.sqrt(width)))
    if "Add" in d.operator:
        scores = _then("Add", scores, mask)
    return node(_then("Softmax", scores), value)


_POINTWISE = _chain(_image, Conv=partial(_conv, size=1))
_DEPTHWISE = _chain(_image, Conv=partial(_conv, groups=None))
_GROUPED = _chain(lambda d: d.x((1, 2 * d.lanes(), 4, 5)), Conv=partial(_conv, groups=2))
_OF_INPUTS = dict.fromkeys(("Add", "Sub", "Mul", "Max"), _with_input)
_ALL = f"float32 {CODES}"
_ROOT = "Pow-ReduceMean-Add-Sqrt-Div-Mul"

# A case's number counts those of its name in earlier rows, so new rows go last.
ROWS = [
    Row("Conv", _ALL, EVERY_WIDTH, _chain(_image)),
    Row("Conv", _ALL, EVERY_WIDTH, _POINTWISE),
    Row("Conv", _ALL, EVERY_WIDTH, _DEPTHWISE),
    Row("Conv", "float32", EVERY_WIDTH, _GROUPED),
    Row("ConvTranspose AveragePool GlobalAveragePool", "float32", EVERY_WIDTH, _chain(_image)),
    Row("BatchNormalization InstanceNormalization", "float32", EVERY_WIDTH, _chain(_image)),
    Row("Resize PRelu", "float32", EVERY_WIDTH, _chain(_image)),
    Row("MaxPool GlobalMaxPool Concat Pad", "float32", EVERY_WIDTH, _chain(_image), True),
    Row("MaxPool AveragePool GlobalAveragePool Concat", "quint8", EVERY_WIDTH, _chain(_image)),
    Row("MatMul", _ALL, EVERY_WIDTH, _chain(rows)),
    Row("MatMul", "float32", EVERY_WIDTH, _chain(rows, MatMul=_matmul_of_inputs)),
    Row("Gemm", _ALL, EVERY_WIDTH, _chain(matrix)),
    Row("Gemm", "float32", EVERY_WIDTH, _chain(one_row)),
    Row("Softmax LogSoftmax ReduceSum ReduceMean Add Mul", "float32", EVERY_WIDTH, _chain(rows)),
    Row("LayerNormalization RMSNormalization", "float32", EVERY_WIDTH, _chain(rows)),
    Row("ReduceMax ArgMax Transpose", "float32", EVERY_WIDTH, _chain(rows), is_exact=True),
    Row("Relu Clip Sigmoid Tanh HardSwish Gelu Erf Exp", "float32", EVERY_WIDTH, _chain(vector)),
    Row("Add Mul", f"float16 {_ALL}", EVERY_WIDTH, _chain(vector, **_OF_INPUTS)),
    Row("Sub Max Div", "float32", EVERY_WIDTH, _chain(vector, **_OF_INPUTS)),
    Row("QLinearConv QLinearMatMul", "uint8 int8", EVERY_WIDTH, _integer_product),
    Row("ConvInteger MatMulInteger", "uint8", EVERY_WIDTH, _integer_product),
    Row("QuantizeLinear DequantizeLinear", "uint8 int8", EVERY_WIDTH, _quantize),
    Row("GRU LSTM", "float32", EVERY_WIDTH, _recurrent),
    Row("Attention", "float32", EVERY_WIDTH, _attention),
    Row("Pad-Conv Pad-MaxPool Pad-AveragePool", "float32", EVERY_WIDTH, _chain(_image)),
    Row("Pad-Conv", "float32", SOME_WIDTHS, _DEPTHWISE),
    Row("Pad-Conv Pad-MaxPool Conv-Relu Conv-Clip", CODES, SOME_WIDTHS, _chain(_image)),
    Row(
        "Conv-Relu Conv-Clip Conv-LeakyRelu Conv-Sigmoid Conv-Tanh Conv-HardSigmoid Conv-HardSwish "
        "Conv-Add Conv-Mul Conv-Mul-Add Conv-BatchNormalization Conv-BatchNormalization-Relu "
        "BatchNormalization-Conv ConvTranspose-BatchNormalization-Relu Conv-Relu-MaxPool "
        "Conv-Relu-Conv Relu-Clip",
        "float32",
        SOME_WIDTHS,
        _chain(_image),
    ),
    Row("Conv-BatchNormalization-Clip", "float32", SOME_WIDTHS, _DEPTHWISE),
    Row("Conv-Sigmoid-Mul Conv-HardSigmoid-Mul", "float32", SOME_WIDTHS, _gated),
    Row("Conv-Add-Relu", "float32", EVERY_WIDTH, _residual),
    Row("Conv-Add-Relu", CODES, SOME_WIDTHS, _chain(_image, **_OF_INPUTS)),
    Row("MatMul-Add MatMul-Add-Relu Gemm-Relu", _ALL, SOME_WIDTHS, _chain(matrix)),
    Row("MatMul-BatchNormalization Transpose-Gemm", "float32", SOME_WIDTHS, _chain(matrix)),
    Row("MatMul-Add MatMul-Add-Gelu MatMul-Div Div-MatMul", "float32", SOME_WIDTHS, _chain(rows)),
    Row("Add-LayerNormalization Add-Softmax", "float32", SOME_WIDTHS, _chain(rows, **_OF_INPUTS)),
    Row(
        "Transpose-MatMul Transpose-Transpose-MatMul MatMul-Transpose Transpose-MatMul-Transpose",
        "float32",
        EVERY_WIDTH,
        _transposed_product,
    ),
    Row(
        "Transpose-Softmax-Transpose Transpose-ReduceMean Transpose-Add-Transpose",
        "float32",
        SOME_WIDTHS,
        _chain(rows),
    ),
    Row(
        f"{_ROOT} ReduceMean-Sub-{_ROOT}-Add Add-ReduceMean-Sub-{_ROOT}-Add",
        "float32",
        SOME_WIDTHS,
        _spelled_norm,
    ),
    Row(
        "Div-Erf-Add-Mul-Mul MatMul-Add-Div-Erf-Add-Mul-Mul Pow-Mul-Add-Mul-Tanh-Add-Mul-Mul",
        "float32",
        SOME_WIDTHS,
        _spelled_gelu,
    ),
    Row(
        "Transpose-MatMul-Div-Softmax-MatMul Transpose-MatMul-Div-Add-Softmax-MatMul",
        "float32",
        SOME_WIDTHS,
        _attention,
    ),
]
