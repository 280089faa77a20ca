import ml_dtypes
import numpy as np
import pytest

import luci_interp as luci
from luci_interp import CheckError, Tensor
from luci_interp.kernels.linear.matmul import MatMulParams
from luci_interp.kernels.quantized.qlinear_products import MatMulInteger, QLinearConv, QLinearMatMul
from tests.support.kernels import random_array, run_kernel
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.oracles import in_onnxruntime

CONTRIB = {"opset": 1, "domain": "com.microsoft"}

each_pair_of_types = pytest.mark.parametrize("types", ["u1 u1", "u1 i1", "i1 i1"])
each_granularity = pytest.mark.parametrize("per_channel", [False, True])


def coded(rng, shape, dtype, channels=(), scale=0.02):
    """Codes, scale and zero point. Signed codes keep to 7 bits, or onnxruntime's AVX2 saturates."""
    codes = random_array(rng, shape, dtype) // (2 if dtype == "i1" else 1)
    zero_point = np.full(channels, rng.integers(-9, 9) + 128 * (dtype == "u1"), dtype)
    return codes, np.asarray(scale * rng.uniform(0.5, 1.5, channels), np.float32), zero_point


def operands(rng, types, x_shape, weight_shape, channels):
    x_type, weight_type = types.split()
    x, y = coded(rng, x_shape, x_type), coded(rng, (), x_type, scale=0.2)[1:]
    return x, coded(rng, weight_shape, weight_type, channels), y


@each_pair_of_types
@each_granularity
@pytest.mark.parametrize("form", [{"opset": 10}, {"channels_last": 1, **CONTRIB}])
@pytest.mark.parametrize("groups", [1, 2, 6])
def test_qlinear_conv(rng, types, per_channel, form, groups):
    x, w, y = operands(rng, types, (2, 6, 9, 6), (12, 6 // groups, 3, 2), (12,) * per_channel)
    attributes = {"group": groups, "pads": [1, 0, 2, 1], "strides": [1, 2], **form}
    inputs = (*x, *w, *y, random_array(rng, 12, np.int32) // 8)
    assert_matches_onnxruntime(
        *onnx_operator("QLinearConv", *inputs, constant=(3, 5), **attributes)
    )


@each_pair_of_types
def test_conv_integer(rng, types):
    x, w, _ = operands(rng, types, (2, 4, 9), (6, 2, 3), ())
    model = onnx_operator("ConvInteger", x[0], w[0], x[2], w[2], group=2, auto_pad="SAME_LOWER")
    assert_matches_onnxruntime(*model)


@each_pair_of_types
@each_granularity
@pytest.mark.parametrize("operator", ["MatMulInteger", "QLinearMatMul", "MatMulIntegerToFloat"])
def test_matmul(rng, operator, types, per_channel):
    a, b, y = operands(rng, types, (2, 9, 30), (30, 7), (7,) * per_channel)
    inputs, version = {
        "MatMulInteger": ((a[0], b[0], a[2], b[2]), {"opset": 10}),
        "QLinearMatMul": ((*a, *b, *y), {"opset": 10}),
        "MatMulIntegerToFloat": (
            (a[0], b[0], a[1], b[1], a[2], b[2], random_array(rng, 7)),
            CONTRIB,
        ),
    }[operator]
    assert_matches_onnxruntime(*onnx_operator(operator, *inputs, **version))


@each_granularity
@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_dynamic_quantize_matmul(rng, dtype, per_channel):
    b = coded(rng, (30, 7), dtype, (7,) * per_channel)
    inputs = random_array(rng, (2, 9, 30)), *b, random_array(rng, 7)
    assert_matches_onnxruntime(*onnx_operator("DynamicQuantizeMatMul", *inputs, **CONTRIB))


@each_pair_of_types
@each_granularity
@pytest.mark.parametrize("to_codes", [False, True])
def test_qgemm(rng, types, per_channel, to_codes):
    a, b, y = operands(rng, types, (30, 9), (7, 30), (7,) * per_channel)
    inputs = (*a, *b, random_array(rng, 7, np.int32) // 8, *(y if to_codes else ()))
    model = onnx_operator("QGemm", *inputs, transA=1, transB=1, alpha=0.7, **CONTRIB)
    assert_matches_onnxruntime(*model)


@pytest.mark.parametrize("depth", [8, 258, 3001, 40001])
def test_long_sums_are_exact_and_wrap_at_32_bits(rng, depth):
    a, b = (rng.integers(250, 256, shape, np.uint8) for shape in [(3, depth), (depth, 4)])
    a_zero, b_zero = np.arange(3, dtype=np.uint8), np.arange(4, dtype=np.uint8)
    expected = (a.astype(np.int64) - a_zero[:, None]) @ (b.astype(np.int64) - b_zero)
    y = run_kernel(MatMulInteger, a, b, a_zero, b_zero, params=MatMulParams())
    np.testing.assert_array_equal(y, expected.astype(np.int32))


@pytest.mark.parametrize(
    ("zero_points", "message"),
    [
        ((np.zeros(4, np.uint8), None), "do not broadcast"),
        ((np.zeros((2, 3), np.uint8), None), "one value for each row"),
        ((None, np.zeros(3, np.uint8)), "1 or 4 values, not 3"),
        ((np.int8(0), None), "must share a type"),
    ],
)
def test_bad_zero_points_are_refused(zero_points, message):
    a, b = np.zeros((2, 3), np.uint8), np.zeros((3, 4), np.uint8)
    with pytest.raises(CheckError, match=message):
        run_kernel(MatMulInteger, a, b, *zero_points, params=MatMulParams())


def test_float8_products_round_once_and_saturate():
    a, b, zero = (
        np.array(v, ml_dtypes.float8_e4m3fn) for v in ([[1.5, 4]], [[2, 448], [3.5, 448]], 0)
    )
    one = np.float32(1)
    y = run_kernel(QLinearMatMul, a, one, zero, b, one, zero, 2 * one, zero, params=MatMulParams())
    # 8.5 lies halfway between 8 and 9.
    assert y.astype(np.float32).tolist() == [[8, 448]]


def test_explain_arrives_at_onnxruntime_s_element(rng):
    x, w, y = operands(rng, "u1 i1", (1, 3, 5, 5), (4, 3, 3, 3), (4,))
    inputs = (*x, *w, *y, random_array(rng, 4, np.int32) // 8)
    proto, feed = onnx_operator("QLinearConv", *inputs)
    model = luci.load(proto)
    kernel = QLinearConv([*map(Tensor.from_array, inputs)], [Tensor()], model.graph.nodes[0].params)
    kernel.configure()
    rows = {label: float(text) for label, text in kernel.explain((0, 2, 1, 1))}
    real = (rows["accumulator"] + rows["bias"]) * rows["multiplier"]
    assert rows["before rounding"] == pytest.approx(real)
    assert rows["result"] == in_onnxruntime(model).run(feed)[0][0, 2, 1, 1]
