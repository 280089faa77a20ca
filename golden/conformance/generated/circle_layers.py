"""Circle's layers: products, convolutions, pools, normalization and resampling."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from luci_interp.core import AffineQuantization, DataType, TensorType
from luci_interp.golden.conformance.generated.circle_math import ACTIVATIONS, QUANTIZED, ints
from luci_interp.golden.conformance.generated.draws import Draw, Operand
from luci_interp.golden.conformance.generated.recipes import SHAPED, WIDE, Call, Row, operator

TYPES = f"float32 {QUANTIZED}"
MANY = f"{SHAPED} {SHAPED}"
# Floats that saturate would only test the order of a sum.
CODES = "ends ends"


def _image(d: Draw, channels: int | None = None) -> Operand:
    return d.x((d.batch(), *d.several(2, 5, 8), channels or d.between(1, 4)))


def _window(d: Draw, is_dilated: bool = False) -> dict[str, Any]:
    window = {"padding": d.flag(), "strideH": d.between(1, 2), "strideW": d.between(1, 3)}
    window["fusedActivationFunction"] = d.pick(*ACTIVATIONS)
    if is_dilated:
        window |= {"dilationHFactor": d.between(1, 2), "dilationWFactor": d.between(1, 2)}
    return window


def _weighted(
    d: Draw, x: Operand, shape: Sequence[int], axis: int = 0
) -> tuple[Operand, Operand, TensorType]:
    """Weights, a bias, and an output that most of their sums fit."""
    channels = shape[axis]
    if not d.is_quantized:
        return d.x(shape).constant(), d.x([channels]).constant(), d.result()
    if d.kind is DataType.UINT8:
        weights = Operand(d.x(shape).array, d.quantization(1), is_constant=True)
    else:
        count = d.pick(1, channels) if d.operator == "FULLY_CONNECTED" else channels
        scales = AffineQuantization(d.scale(1, DataType.INT8, count), 0, axis)
        codes = np.maximum(d.values(tuple(shape), DataType.INT8, whole_range=True), -127)
        weights = Operand(codes, scales, is_constant=True)
    wide = DataType.INT64 if d.kind is DataType.INT16 else DataType.INT32
    codes = d.indices([channels], -4000, 4000, wide).array
    bias = Operand(codes, AffineQuantization(x.scale * weights.scale, 0, 0), is_constant=True)
    return weights, bias, d.result(3 * math.sqrt(math.prod(shape) / channels))


def _convolution(d: Draw) -> Call:
    x = _image(d)
    weights, bias, out = _weighted(d, x, (d.between(1, 4), *d.several(2, 1, 3), x.shape[3]))
    return operator("Conv2D", x, weights, bias, out=out, **_window(d, is_dilated=True))


def _depthwise(d: Draw) -> Call:
    x, multiplier = _image(d), d.between(1, 3)
    weights, bias, out = _weighted(d, x, (1, *d.several(2, 1, 3), x.shape[3] * multiplier), 3)
    window = _window(d, is_dilated=True) | {"depthMultiplier": multiplier}
    return operator("DepthwiseConv2D", x, weights, bias, out=out, **window)


def _transpose_conv(d: Draw) -> Call:
    x, window, sizes = _image(d), _window(d), d.several(2, 1, 3)
    weights, bias, out = _weighted(d, x, (d.between(1, 3), *sizes, x.shape[3]))
    spatial = [
        (size - 1) * stride + (kernel if window["padding"] else stride)
        for size, stride, kernel in zip(x.shape[1:3], (window["strideH"], window["strideW"]), sizes)
    ]
    shape = ints([x.shape[0], *spatial, weights.shape[0]])
    return operator("TransposeConv", shape, weights, x, *d.pick([bias], []), out=out, **window)


def _convolution_3d(d: Draw) -> Call:
    x, weights = d.x((1, *d.several(3, 3, 5), 2)), d.x((*d.several(3, 1, 3), 2, 3)).constant()
    return operator(
        "Conv3D", x, weights, d.x([3]).constant(), strideD=d.between(1, 2), **_window(d)
    )


def _fully_connected(d: Draw) -> Call:
    x = d.x(d.shape(2, 3))
    weights, bias, out = _weighted(d, x, (d.between(1, 9), x.shape[-1]))
    fields = {"keepNumDims": d.flag(), "fusedActivationFunction": d.pick(*ACTIVATIONS)}
    return operator("FullyConnected", x, weights, d.pick(bias, bias, None), out=out, **fields)


def _hybrid(d: Draw) -> Call:
    x = d.x(d.shape(2, 2))
    codes = d.indices((d.between(1, 9), x.shape[-1]), -127, 127, DataType.INT8).array
    weights = Operand(codes, AffineQuantization(d.scale(1, DataType.INT8), 0), is_constant=True)
    bias = d.x(codes.shape[:1]).constant()
    return operator("FullyConnected", x, weights, bias, asymmetricQuantizeInputs=d.flag())


def _batch_matmul(d: Draw) -> Call:
    batch, (m, k, n) = tuple(d.several(d.between(0, 2), 1, 3)), d.several(3, 1, 9)
    left, right = d.flag(), d.flag()
    a = d.x((*batch, k, m) if left else (*batch, m, k))
    b = d.x((*d.narrower(batch), *((n, k) if right else (k, n))))
    return operator("BatchMatMul", a, b, out=d.result(40), adjointLhs=left, adjointRhs=right)


def _pool(d: Draw) -> Call:
    height, width = d.several(2, 1, 4)
    return operator("Pool2D", _image(d), filterHeight=height, filterWidth=width, **_window(d))


def _resize(d: Draw) -> Call:
    corners, centres = d.pick((False, False), (True, False), (False, True))
    table = d.operator.title().replace("_", "")
    size = ints(d.several(2, 1, 12))
    return operator(table, _image(d), size, alignCorners=corners, halfPixelCenters=centres)


def _response_norm(d: Draw) -> Call:
    fields: dict[str, Any] = {"radius": d.between(1, 3), "bias": 2.0, "beta": d.pick(0.5, 0.75)}
    return operator("LocalResponseNormalization", _image(d, 6), alpha=0.3, **fields)


def _instance_norm(d: Draw) -> Call:
    scale, offset = (d.x([3]).constant() for _ in range(2))
    fields: dict[str, Any] = {"epsilon": 0.01, "fusedActivationFunction": d.pick(*ACTIVATIONS)}
    return operator("InstanceNorm", _image(d, 3), scale, offset, **fields)


def _rms_norm(d: Draw) -> Call:
    x = d.x(d.shape(3, 4))
    return operator("RmsNorm", x, d.x(x.shape[-1:]).constant(), epsilon=d.pick(1e-6, 0.1))


def _rope(d: Draw) -> Call:
    width = 2 * d.between(1, 4)
    tables = (d.uniform((1, 1, 1, width), -1, 1).constant() for _ in range(2))
    return operator("RoPE", d.x((1, d.between(1, 3), 1, width)), *tables)


ROWS = [
    Row("CONV_2D", TYPES, MANY, _convolution),
    Row("CONV_2D", QUANTIZED, CODES, _convolution),
    Row("DEPTHWISE_CONV_2D", TYPES, MANY, _depthwise),
    Row("DEPTHWISE_CONV_2D", QUANTIZED, CODES, _depthwise),
    Row("TRANSPOSE_CONV", TYPES, MANY, _transpose_conv),
    Row("CONV_3D", "float32", SHAPED, _convolution_3d),
    Row("FULLY_CONNECTED", TYPES, MANY, _fully_connected),
    Row("FULLY_CONNECTED", QUANTIZED, CODES, _fully_connected),
    Row("FULLY_CONNECTED", "float32", SHAPED, _hybrid),
    Row("BATCH_MATMUL", "float32 qint8 qint16", SHAPED, _batch_matmul),
    Row("AVERAGE_POOL_2D MAX_POOL_2D", TYPES, f"{WIDE} {WIDE}", _pool),
    Row("L2_POOL_2D", "float32", SHAPED, _pool),
    Row("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", TYPES, f"{SHAPED} plain plain", _resize),
    Row("LOCAL_RESPONSE_NORMALIZATION", "float32", SHAPED, _response_norm),
    Row("INSTANCE_NORM", "float32", SHAPED, _instance_norm),
    Row("RMS_NORM", "float32", SHAPED, _rms_norm),
    Row("ROPE", "float32", SHAPED, _rope),
    Row("CONV_2D", "float32 qint8", "empty", _convolution),
    Row("AVERAGE_POOL_2D MAX_POOL_2D", "float32 qint8", "empty", _pool),
    Row("MAX_POOL_2D", "float32", "extreme", _pool, is_exact=True),
]
