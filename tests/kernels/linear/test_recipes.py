"""Circle's linear operators in each of their number systems, against LiteRT."""

from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest

import luci_interp as luci
from luci_interp import AffineQuantization, CheckError, DataType, Tensor
from luci_interp.kernels.linear.fully_connected import FullyConnected, FullyConnectedParams
from luci_interp.loaders.circle.schema import TYPE_CODES
from tests.support.circle_models import (
    Operand,
    assert_matches_litert,
    circle_operator,
    constant,
    result,
)
from tests.support.kernels import random_array, run_kernel
from tests.support.oracles import in_litert


class Form(NamedTuple):
    x: type
    weights: type
    bias: type
    per_channel: bool = False


FORMS = {
    "float": Form(np.float32, np.float32, np.float32),
    "uint8": Form(np.uint8, np.uint8, np.int32),
    "int8": Form(np.int8, np.int8, np.int32),
    "int8_channels": Form(np.int8, np.int8, np.int32, True),
    "int8_int4": Form(np.int8, ml_dtypes.int4, np.int32, True),
    "int16": Form(np.int16, np.int8, np.int64),
    "int16_channels": Form(np.int16, np.int8, np.int64, True),
    "int16_bias32": Form(np.int16, np.int8, np.int32, True),
    "int16_int16": Form(np.int16, np.int16, np.int64),
    "hybrid": Form(np.float32, np.int8, np.float32),
    "hybrid_channels": Form(np.float32, np.int8, np.float32, True),
    "hybrid_int4": Form(np.float32, ml_dtypes.int4, np.float32, True),
}


def forms(without=()):
    """Each form but those that LiteRT refuses or misreads for this operator."""
    return pytest.mark.parametrize("form", [name for name in FORMS if name not in without])


def top(dtype):
    return min(DataType.from_numpy(dtype).integer_range[1], 32767 if dtype == np.int16 else 127)


def activations(rng, dtype, reach):
    """A quantization that covers about -reach to reach."""
    if dtype == np.float32:
        return None
    zero_point = 0 if dtype == np.int16 else rng.integers(-40, 40) + 128 * (dtype == np.uint8)
    return AffineQuantization(rng.uniform(0.7, 1.4) * reach / top(dtype), zero_point)


def operands(rng, form, x_shape, weight_shape, axis):
    """An input, weights and a bias, and a result's type which few sums saturate."""
    form, channels = FORMS[form], weight_shape[axis]
    x = Operand(random_array(rng, x_shape, form.x), activations(rng, form.x, 2))
    weights, quantization = random_array(rng, weight_shape, form.weights), None
    bias = constant(random_array(rng, channels))
    if form.weights != np.float32:
        weights = np.maximum(weights.astype(int), -top(form.weights)).astype(form.weights)
        scales = rng.uniform(0.5, 1.5, channels if form.per_channel else 1) / top(form.weights)
        zero_point = rng.integers(110, 140) if form.weights == np.uint8 else 0
        quantization = AffineQuantization(scales, zero_point, axis)
    if x.quantization:
        scales = np.float32(scales) * np.float32(x.quantization.scale)
        bias = constant((bias.array / scales).astype(form.bias), AffineQuantization(scales, 0, 0))
    y = result(form.x, (), activations(rng, form.x, 2 * np.sqrt(weights.size / channels)))
    return x, constant(weights, quantization), bias, y


def window(rng, axes="HW", dilated=True):
    fields = {"padding": rng.integers(2), "fusedActivationFunction": rng.choice([0, 0, 1, 2, 3])}
    for axis in axes:
        fields[f"stride{axis}"] = rng.integers(1, 4)
        if dilated:
            fields[f"dilation{axis}Factor"] = rng.integers(1, 3)
    return fields


def conv_2d(rng, form, groups=1):
    depth, kernel = rng.integers(1, 9), rng.integers(1, 4, 2)
    x_shape = (2, *rng.integers(6, 20, 2), depth * groups)
    *inputs, y = operands(rng, form, x_shape, (6, *kernel, depth), 0)
    options = window(rng)
    return circle_operator("CONV_2D", inputs, [y], ("Conv2DOptions", options))


def depthwise(rng, form):
    depth, multiplier = rng.choice([1, 3, 8, 260]), rng.integers(1, 3)
    weight_shape = (1, *rng.integers(1, 4, 2), depth * multiplier)
    *inputs, y = operands(rng, form, (2, *rng.integers(6, 12, 2), depth), weight_shape, 3)
    options = ("DepthwiseConv2DOptions", {**window(rng), "depthMultiplier": multiplier})
    return circle_operator("DEPTHWISE_CONV_2D", inputs, [y], options)


def transposed(rng, form, axes="HW"):
    options = window(rng, axes, dilated=len(axes) == 3)
    sizes, kernel = rng.integers(6, 12, len(axes)), rng.integers(1, 4, len(axes))
    strides = np.array([options[f"stride{axis}"] for axis in axes])
    spans = (kernel - 1) * [options.get(f"dilation{axis}Factor", 1) for axis in axes] + 1
    inner = (sizes - spans) // strides + 1 if options["padding"] else -(-sizes // strides)
    operator, table, weight_shape, axis = (
        ("TRANSPOSE_CONV", "TransposeConvOptions", (5, *kernel, 4), 0)
        if len(axes) == 2
        else ("CONV_3D_TRANSPOSE", "Conv3DOptions", (*kernel, 5, 4), 3)
    )
    x, weights, bias, y = operands(rng, form, (2, *inner, 4), weight_shape, axis)
    shape = constant(np.array([2, *sizes, 5], np.int32))
    return circle_operator(operator, [shape, weights, x, bias], [y], (table, options))


def fully_connected(rng, form):
    depth = 2 * rng.integers(1, 40)
    x, weights, bias, y = operands(rng, form, (4, 16, depth), (24, depth), 0)
    options = {
        "fusedActivationFunction": rng.choice([0, 0, 1, 3]),
        "keepNumDims": rng.random() < 0.5,
        "asymmetricQuantizeInputs": rng.random() < 0.5,
    }
    inputs = [x, weights, bias if rng.random() < 0.7 else None]
    return circle_operator("FULLY_CONNECTED", inputs, [y], ("FullyConnectedOptions", options))


def batch_matmul(rng, form, y=None):
    left, right, asymmetric = rng.random(3) < 0.5
    a_shape = (2, 1, 12, 30) if left else (2, 1, 30, 12)
    a, b, _, scaled = operands(rng, form, a_shape, (3, 20, 12) if right else (3, 12, 20), 2 - right)
    if form == "int8":
        b = Operand(b.array, AffineQuantization(b.quantization.scale, rng.integers(-9, 9)))
    options = {"adjointLhs": left, "adjointRhs": right, "asymmetricQuantizeInputs": asymmetric}
    return circle_operator("BATCH_MATMUL", [a, b], [y or scaled], ("BatchMatMulOptions", options))


def assert_draws_match(build, *arguments, draws=6):
    for _ in range(draws):
        assert_matches_litert(*build(*arguments))


@forms(without=["int16_int16"])
def test_conv_2d(rng, form):
    assert_draws_match(conv_2d, rng, form)


@pytest.mark.parametrize("form", ["float", "uint8", "int8_channels", "int16", "hybrid_channels"])
def test_conv_2d_in_groups(rng, form):
    assert_draws_match(conv_2d, rng, form, 3, draws=3)


@forms(without=["int16_int16", "int16_bias32", "hybrid", "hybrid_int4"])
def test_depthwise_conv_2d(rng, form):
    assert_draws_match(depthwise, rng, form)


@forms(without=["int16_int16", "int8_int4", "hybrid_int4"])
def test_transpose_conv(rng, form):
    assert_draws_match(transposed, rng, form)


@pytest.mark.parametrize("bias_type", ["INT32", "INT64"])
def test_without_a_bias_an_option_decides_the_accumulator(rng, bias_type):
    x, weights, _, y = operands(rng, "int16", (1, 9, 9, 4), (6, 1, 1, 4), 0)
    options = {"strideH": 1, "strideW": 1, "quantizedBiasType": TYPE_CODES[DataType[bias_type]]}
    inputs = [constant(np.int32([1, 9, 9, 6])), weights, x]
    assert_matches_litert(
        *circle_operator("TRANSPOSE_CONV", inputs, [y], ("TransposeConvOptions", options))
    )


def test_conv_3d(rng):
    for _ in range(4):
        *inputs, y = operands(rng, "float", (2, 6, 7, 8, 3), (2, 3, 2, 3, 5), 4)
        options = ("Conv3DOptions", window(rng, "DHW"))
        assert_matches_litert(*circle_operator("CONV_3D", inputs, [y], options))


def test_conv_3d_transpose(rng):
    assert_draws_match(transposed, rng, "float", "DHW")


@forms(without=["int16_int16"])
def test_fully_connected(rng, form):
    assert_draws_match(fully_connected, rng, form)


@pytest.mark.parametrize(
    "form", ["float", "int8", "int16", "int16_int16", "hybrid", "hybrid_channels"]
)
def test_batch_matmul(rng, form):
    assert_draws_match(batch_matmul, rng, form)


def test_batch_matmul_to_int32(rng):
    assert_draws_match(batch_matmul, rng, "int8", result(np.int32))


def test_shuffled_weights(rng):
    x = Operand(random_array(rng, (4, 32), np.uint8), AffineQuantization(1 / 128, 128))
    weights = constant(random_array(rng, (8, 32), np.uint8) | 1, AffineQuantization(0.01, 128))
    bias = constant(random_array(rng, 8, np.int32), AffineQuantization(0.01 / 128, 0))
    outputs = [result(np.int16, (), AffineQuantization(1 / 4096, 0)), result(np.uint8, (4, 32))]
    options = ("FullyConnectedOptions", {"weightsFormat": 1})
    assert_matches_litert(*circle_operator("FULLY_CONNECTED", [x, weights, bias], outputs, options))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("operator", "table"),
    [
        ("CONV_2D", "Conv2DOptions"),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions"),
        ("TRANSPOSE_CONV", "TransposeConvOptions"),
        ("FULLY_CONNECTED", "FullyConnectedOptions"),
    ],
)
def test_large_sums_near_ties_show_the_multiplier_s_last_bits(rng, operator, table, dtype):
    zero, is_dense = 128 * (dtype == np.uint8), operator == "FULLY_CONNECTED"
    for x_scale, weight_scale in rng.uniform(2e-4, 3e-4, (3, 2)):
        ties = (np.arange(-100, 100, 25) + 0.5) * 0.3 / (x_scale * weight_scale)
        sums = (ties[:, None] + np.arange(-99, 99)).ravel().astype(np.int32)
        x = Operand(
            np.full([1] * (4 - 2 * is_dense), zero, dtype), AffineQuantization(x_scale, zero)
        )
        shape = (1, 1, 1, -1) if operator.startswith("DEPTH") else (-1, *x.array.shape[1:])
        weights = constant(
            np.ones(sums.size, dtype).reshape(shape), AffineQuantization(weight_scale, 0)
        )
        inputs = [x, weights, constant(sums, AffineQuantization(x_scale * weight_scale, 0))]
        if operator == "TRANSPOSE_CONV":
            inputs[:2] = constant(np.int32([1, 1, 1, sums.size])), weights, x
        options = (table, {} if is_dense else {"strideH": 1, "strideW": 1})
        y = result(dtype, (), AffineQuantization(0.3, zero))
        assert_matches_litert(*circle_operator(operator, inputs, [y], options))


def coded(values, dtype, scale=1.0, zero_point=0, axis=None):
    return Tensor.from_array(np.array(values, dtype), AffineQuantization(scale, zero_point, axis))


@pytest.mark.parametrize(("arithmetic", "least"), [("luci", -127), ("tflite", -128)])
def test_the_profile_decides_the_least_code(arithmetic, least):
    unit = AffineQuantization(1.0, 0)
    inputs = [Operand(np.array([[-100]], np.int8), unit), constant(np.array([[2]], np.int8), unit)]
    content, feed = circle_operator("FULLY_CONNECTED", inputs, [result(np.int8, (1, 1), unit)])
    assert luci.Interpreter(luci.load(content), arithmetic=arithmetic).run(feed)[0] == least


def test_a_bias_of_another_scale_is_reported(rng):
    x, weights, bias, y = operands(rng, "int8", (1, 4), (3, 4), 0)
    for quantization, count in ((bias.quantization, 0), (AffineQuantization(1.0, 0), 1)):
        inputs = [x, weights, constant(bias.array, quantization)]
        content, feed = circle_operator("FULLY_CONNECTED", inputs, [y])
        interpreter = luci.Interpreter(luci.load(content))
        interpreter.run(feed)
        assert sum("the bias's scale" in warning for warning in interpreter.warnings) == count


@pytest.mark.parametrize("form", ["float", "uint8", "int8_channels", "int16", "hybrid_channels"])
@pytest.mark.parametrize("build", [conv_2d, depthwise, transposed, fully_connected])
def test_explain_arrives_at_litert_s_element(rng, build, form):
    content, feed = build(rng, form)
    model = luci.load(content)
    (expected,), (node,) = in_litert(model).run(feed), model.graph.nodes
    (step,) = luci.Interpreter(model).steps(feed)
    tensors = dict(zip(node.inputs, step.inputs))
    kernel = node.kernel([tensors[at] for at in node.operands], step.outputs, node.params)
    kernel.configure()
    position = tuple(rng.integers(expected.shape).tolist())
    rows = dict(kernel.explain(position))
    assert float(rows["result"]) == pytest.approx(float(expected[position]), rel=1e-5, abs=1e-5)
    if "accumulator" in rows:
        real = (int(rows["accumulator"]) + int(rows["bias"])) * float(rows["multiplier"].split()[0])
        low, high = map(int, rows["clamp"].split(" to "))
        code = int(rows["after rounding"]) + int(rows["zero point"])
        assert float(rows["before rounding"]) == pytest.approx(real, rel=1e-6, abs=1e-6)
        assert min(max(code, low), high) == expected[position]
    with pytest.raises(CheckError, match="outside the result"):
        kernel.explain(expected.shape)


ROW, SQUARE = coded([[1, 2]], np.int8), coded([[1, 2], [3, 4]], np.int8)


@pytest.mark.parametrize(
    ("inputs", "fields", "message"),
    [
        ([ROW.data, SQUARE], {}, "needs one scale and one zero point"),
        ([ROW, np.ones((2, 2), np.float32)], {}, "quantized weights of type float32"),
        ([ROW, coded(SQUARE.data, np.int8, [1, 2], 0, 1)], {}, "one scale, or 2 on axis 0"),
        ([ROW, coded(SQUARE.data, np.int8, -1.0)], {}, "negative or NaN"),
        ([ROW, SQUARE, np.ones(2, np.float32)], {}, "a bias of type float32"),
        ([ROW, SQUARE, np.ones(3, np.int32)], {}, "bias must have 2 values"),
        ([ROW, coded([[1, 2, 3]], np.int8)], {}, "2 inputs do not split into rows of 3"),
        ([ROW, coded([[1]], np.int8)], {"keep_num_dims": True}, "last axis of 1"),
        ([ROW, coded([[1, 2]], np.uint8)], {"shuffled_weights": True}, "tiles of 4x16"),
        ([ROW, coded([1, 2], np.int8)], {}, "weights must have rank 2"),
        (
            [coded([[1] * 16], np.int8), coded([[1] * 16] * 4, np.uint8)],
            {"shuffled_weights": True},
            "zero point 128",
        ),
    ],
)
def test_bad_operands_are_refused(inputs, fields, message):
    with pytest.raises(CheckError, match=message):
        run_kernel(
            FullyConnected, *inputs, params=FullyConnectedParams(**fields), outputs=[ROW.type]
        )
