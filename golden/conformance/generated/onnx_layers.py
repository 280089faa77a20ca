"""ONNX's layers: products, convolutions, pools, normalization, resampling and recurrence."""

from typing import Any

from luci_interp.core import DataType
from luci_interp.golden.conformance.generated.draws import Draw, Operand, constant
from luci_interp.golden.conformance.generated.onnx_movement import longs
from luci_interp.golden.conformance.generated.recipes import FINITE, SHAPED, Call, Row, node

MANY = f"{SHAPED} {SHAPED} {SHAPED}"


def _image(d: Draw, rank: int, channels: int | None = None) -> Operand:
    return d.x((d.batch(), channels or d.between(1, 4), *d.several(rank, 5, 8)))


def _window(d: Draw, rank: int) -> dict[str, Any]:
    sizes = d.several(rank, 1, 3)
    window: dict[str, Any] = {"kernel_shape": sizes, "strides": d.several(rank, 1, 2)}
    window["dilations"] = d.pick(None, d.several(rank, 1, 2))
    if padding := d.pick(None, None, None, "SAME_UPPER", "SAME_LOWER", "VALID"):
        return window | {"auto_pad": padding}
    return window | {"pads": [d.between(0, size - 1) for size in sizes * 2]}


def _factors(d: Draw) -> tuple[Operand, Operand]:
    batch, (m, k, n) = tuple(d.several(d.between(0, 2), 1, 3)), d.sizes(3, 1, 9)
    left, right = (*batch, m, k), (*d.narrower(batch), k, n)
    return d.x(d.pick(left, left, (k,))), d.x(d.pick(right, right, (k,)))


def _gemm(d: Draw) -> Call:
    (m, k, n), left, right = d.sizes(3, 1, 9), d.flag(), d.flag()
    a, b = d.x((k, m) if left else (m, k)), d.x((n, k) if right else (k, n))
    c = d.pick(None, d.x(d.narrower((m, n))))
    return node(a, b, c, transA=left, transB=right, alpha=d.pick(1.0, 0.5), beta=d.pick(1.0, -2.0))


def _einsum(d: Draw) -> Call:
    equation = d.pick("ij,jk->ik", "bij,bkj->bik", "ii->i", "ij->j", "i,j", "bi,ij,bj->b", "ji")
    sizes = dict(zip("bijk", d.several(4, 1, 5)))
    terms = equation.partition("->")[0].split(",")
    return node(*(d.x([sizes[letter] for letter in term]) for term in terms), equation=equation)


def _convolution(d: Draw) -> tuple[Operand, Operand, dict[str, Any]]:
    rank, group, (inner, outer) = d.pick(1, 2, 2, 3), d.between(1, 2), d.several(2, 1, 3)
    window: dict[str, Any] = _window(d, rank) | {"group": group}
    weights = d.x((outer * group, inner, *window["kernel_shape"]))
    return _image(d, rank, inner * group), weights.constant(), window


def _conv(d: Draw) -> Call:
    x, weights, window = _convolution(d)
    return node(x, weights, d.pick(None, d.x(weights.shape[:1]).constant()), **window)


def _conv_transpose(d: Draw) -> Call:
    rank, group, (inner, outer) = d.pick(1, 2, 2, 3), d.between(1, 2), d.several(2, 1, 3)
    window = _window(d, rank)
    # A stride above the kernel's size would ask for negative padding.
    window["strides"] = list(map(min, window["strides"], window["kernel_shape"]))
    if "pads" in window:
        window["output_padding"] = [d.between(0, stride - 1) for stride in window["strides"]]
    weights = d.x((inner * group, outer, *window["kernel_shape"])).constant()
    bias = d.pick(None, d.x([outer * group]).constant())
    return node(_image(d, rank, inner * group), weights, bias, group=group, **window)


def _zero_point(d: Draw) -> Operand:
    return constant(d.between(0, 9), d.kind)


def _linear(d: Draw, reach: float) -> tuple[Operand, Operand]:
    return constant(d.scale(reach, d.kind)[0], DataType.FLOAT32), _zero_point(d)


def _integer_product(d: Draw) -> Call:
    x, weights, window = _convolution(d) if "Conv" in d.operator else (*_factors(d), {})
    if "Integer" in d.operator:
        return node(x, weights, _zero_point(d), _zero_point(d), **window)
    operands = [x, *_linear(d, 8), weights, *_linear(d, 8), *_linear(d, 3)]
    if "Conv" in d.operator:
        operands.append(d.indices(weights.shape[:1], -99, 99, DataType.INT32).constant())
    return node(*operands, **window)


def _pool(d: Draw) -> Call:
    rank = d.pick(1, 2, 2, 3)
    window = _window(d, rank)
    # For VALID with ceil_mode, the spec's formula and its shape inference give different sizes.
    window["ceil_mode"] = d.flag() and window.get("auto_pad") != "VALID"
    options: dict[str, dict[str, Any]] = {
        "MaxPool": {"outputs": d.between(1, 2)},
        "AveragePool": {"count_include_pad": d.flag()},
        "LpPool": {"p": d.between(1, 3)},
    }
    # Before opset 22, the spec does not say whether a window may start in the padding.
    return node(_image(d, rank), opset=22, **window, **options[d.operator])


def _channel_norm(d: Draw) -> Call:
    x = _image(d, d.between(1, 3), 4)
    operands = [x, d.x([4]).constant(), d.x([4]).constant()]
    if d.operator == "BatchNormalization":
        operands += [d.x([4]).constant(), d.uniform([4], 0.5, 2).constant()]
    groups = d.pick(1, 2, 4) if d.operator == "GroupNormalization" else None
    return node(*operands, epsilon=d.pick(1e-5, 0.1), num_groups=groups)


def _layer_norm(d: Draw) -> Call:
    x = d.x(d.shape(2, 4, least_size=4))
    axis = d.axis(x.rank)
    operands = [d.x(x.shape[axis:]) for _ in range(1 if "RMS" in d.operator else d.between(1, 2))]
    return node(x, *operands, axis=axis, epsilon=d.pick(1e-5, 0.1), opset=23)


def _lp_norm(d: Draw) -> Call:
    x = d.nonzero(d.shape())
    return node(x, axis=d.axis(x.rank), p=d.between(1, 2))


def _lrn(d: Draw) -> Call:
    return node(_image(d, 2, 6), size=d.pick(1, 3, 5), alpha=0.3, beta=d.pick(0.5, 0.75), bias=2.0)


def _resize(d: Draw) -> Call:
    x, mode = _image(d, 2), d.pick("nearest", "linear", "cubic")
    conventions = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
    options: dict[str, Any] = {
        "mode": mode,
        "coordinate_transformation_mode": d.pick(*conventions, "half_pixel_symmetric"),
    }
    if mode == "nearest":
        options["nearest_mode"] = d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    if mode == "cubic":
        options |= {"cubic_coeff_a": d.pick(-0.5, -0.75), "exclude_outside": d.flag()}
    # At other sizes, rounding decides which neighbour is the nearest.
    if mode != "nearest" and d.flag():
        return node(x, None, None, longs([*x.shape[:2], *d.several(2, 2, 11)]), **options)
    scales = [1, 1, d.pick(0.5, 2, 4), d.pick(0.5, 1, 2)]
    return node(x, None, constant(scales, DataType.FLOAT32), **options)


def _grid_sample(d: Draw) -> Call:
    x = _image(d, 2)
    return node(
        x,
        d.uniform((x.shape[0], 3, 4, 2), -1.4, 1.4),
        mode=d.pick("linear", "nearest", "cubic"),
        padding_mode=d.pick("zeros", "border", "reflection"),
        align_corners=d.flag(),
    )


def _recurrent(d: Draw) -> Call:
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[d.operator]
    direction = d.pick("forward", "reverse", "bidirectional")
    ways, (steps, batch, width, hidden) = 1 + (direction == "bidirectional"), d.several(4, 1, 4)
    rows = gates * hidden
    shapes = ((ways, rows, width), (ways, rows, hidden), (ways, 2 * rows))
    return node(
        d.x((steps, batch, width)),
        *(d.uniform(shape, -1, 1).constant() for shape in shapes),
        d.pick(None, d.indices([batch], 1, steps, DataType.INT32)),
        d.x((ways, batch, hidden)),
        outputs=3 if d.operator == "LSTM" else 2,
        hidden_size=hidden,
        direction=direction,
        linear_before_reset=d.flag() if d.operator == "GRU" else None,
    )


def _attention(d: Draw) -> Call:
    heads, (batch, queries, keys, width) = d.between(1, 2), d.several(4, 1, 4)
    query = d.x((batch, heads * d.between(1, 2), queries, width))
    key, value = (d.x((batch, heads, keys, width)) for _ in range(2))
    mask = d.pick(None, d.x((queries, keys)))
    options: dict[str, Any] = {"softcap": d.pick(None, 2.0), "scale": d.pick(None, 0.25)}
    return node(query, key, value, mask, opset=23, is_causal=d.flag(), **options)


ROWS = [
    Row("MatMul", "float32 float64 int32 int64", SHAPED, lambda d: node(*_factors(d))),
    Row("MatMul", "float16", "ties ties", lambda d: node(*_factors(d))),
    Row("Gemm", "float32 float64", SHAPED, _gemm),
    Row("Einsum", "float32 float64 int64", SHAPED, _einsum),
    Row("Det", "float32", FINITE, lambda d: node(d.x(d.pick((3, 3), (4, 2, 2))))),
    Row("Conv", "float32", MANY, _conv),
    Row("Conv", "float16", "ties ties", _conv),
    Row("ConvTranspose", "float32", MANY, _conv_transpose),
    Row("MatMulInteger ConvInteger", "uint8 int8", "plain ends ends", _integer_product),
    Row("QLinearMatMul QLinearConv", "uint8 int8", SHAPED, _integer_product),
    Row("MaxPool", "float32 float64 int8 uint8", f"{SHAPED} ends", _pool, is_exact=True),
    Row("AveragePool LpPool", "float32", MANY, _pool),
    Row(
        "GlobalAveragePool GlobalMaxPool GlobalLpPool",
        "float16 float32",
        FINITE,
        lambda d: node(_image(d, d.between(1, 3))),
    ),
    Row(
        "BatchNormalization InstanceNormalization GroupNormalization",
        "float16 float32",
        SHAPED,
        _channel_norm,
    ),
    Row("LayerNormalization RMSNormalization", "float16 float32", SHAPED, _layer_norm),
    Row("LpNormalization", "float32 float64", FINITE, _lp_norm),
    Row("LRN", "float32", SHAPED, _lrn),
    Row("Resize", "float32", f"{MANY} {MANY}", _resize),
    Row("GridSample", "float32", MANY, _grid_sample),
    Row("RNN GRU LSTM", "float32", f"{SHAPED} plain plain", _recurrent),
    Row("Attention", "float32", f"{SHAPED} {SHAPED}", _attention),
    Row("MatMul", "float32 int32", "empty empty empty", lambda d: node(*_factors(d))),
    Row("Gemm", "float32", "empty empty empty", _gemm),
    Row("Conv", "float32", "empty", _conv),
    Row("MaxPool AveragePool", "float32", "empty", _pool),
    Row("MaxPool", "float32", "extreme", _pool, is_exact=True),
]
