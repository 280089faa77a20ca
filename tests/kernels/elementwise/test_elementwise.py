"""What no oracle shows: the rules, the edges, float64 runs and luci's profile."""

import math

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import luci_interp as luci
from luci_interp import AffineQuantization, CheckError, DataType, LuciError, Tensor
from luci_interp.kernels.common import special
from luci_interp.kernels.elementwise.cast import Cast, CastParams
from tests.support.circle_models import Operand, circle_operator, result
from tests.support.kernels import assert_agrees, random_array, run_kernel
from tests.support.onnx_models import onnx_model, onnx_operator

ONE = np.float32(1)
FLOATS = np.ones((2, 3), np.float32)
MICROSOFT = {"domain": "com.microsoft", "opset": 1}


def run(model, **options):
    source, feed = model
    return luci.Interpreter(luci.load(source), **options).run(feed)[0]


def codes(values, dtype, scale=1.0, zero_point=0):
    return Operand(np.array(values, dtype), AffineQuantization(scale, zero_point))


def coded(dtype, scale=1.0, zero_point=0):
    return result(dtype, (), AffineQuantization(scale, zero_point))


def test_float32_erf_and_gelu_are_as_good_as_their_rounding():
    x = np.concatenate([np.linspace(-12, 12, 70001), np.geomspace(1e-30, 1e30, 999)], dtype="f4")
    erf = np.array([math.erf(value) for value in x.tolist()])
    gelu = np.array([value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.tolist()])
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(special.erf(x), erf, rtol=4e-7)
        np.testing.assert_allclose(special.gelu(x), gelu, rtol=3e-7, atol=1.5e-7)


UNARY = """Abs Sign Round Erf IsNaN IsInf Relu Clip LeakyRelu Sigmoid HardSwish Elu Selu Softplus
Mish Gelu Shrink Sum Mean Max"""
BINARY = "Add Div Pow Mod PRelu Less SwiGLU GeGLU CastLike"


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("operator", [*UNARY.split(), *BINARY.split()])
def test_rank_0_empty_and_narrow_tensors_agree_with_a_float64_run(operator, dtype):
    for shape in [(), (0, 3)]:
        inputs = [np.full(shape, 0.75, dtype)] * (1 + (operator in BINARY.split()))
        model = onnx_operator(operator, *inputs, opset=29)
        narrow, wide = run(model), run(model, precision="float64")
        assert (narrow.dtype, wide.dtype) in [(dtype, np.float64), (bool, bool)]
        assert narrow.shape == shape
        assert_agrees(narrow, wide.astype(narrow.dtype), rtol=1e-6)


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax", "Hardmax"])
def test_softmax_of_an_empty_axis(operator):
    assert run(onnx_operator(operator, np.ones((2, 0), np.float32))).shape == (2, 0)


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        ("Sigmoid", [0, 0, 1, 1]),
        ("Softplus", [0, 0, 1e30, np.inf]),
        ("Erf", [-1, -1, 1, 1]),
        ("Elu", [-1, -1, 1e30, np.inf]),
        ("LeakyRelu", [-np.inf, -1e28, 1e30, np.inf]),
    ],
)
def test_extremes(operator, expected):
    y = run(onnx_operator(operator, np.float32([-np.inf, -1e30, 1e30, np.inf, np.nan])))
    np.testing.assert_allclose(y, [*expected, np.nan], rtol=1e-6)


def test_integer_powers_are_exact():
    assert run(onnx_operator("Pow", np.int64(-3), np.int64(39))) == (-3) ** 39


@pytest.mark.parametrize("to", [kind for kind in DataType if kind.bits], ids=str)
def test_every_type_casts_to_every_other(to):
    for source in DataType:
        x = np.array(["1"], object) if source is DataType.STRING else np.ones(1, source.numpy)
        if source is not DataType.STRING or not to.is_complex:
            y = run_kernel(Cast, Tensor.from_array(x), params=CastParams(to))
            assert (y.dtype, y.tolist()) == (to.numpy, [1])


def test_a_bit_cast_sees_the_models_own_bits_in_a_float64_run():
    nodes = [
        helper.make_node("Neg", ["x"], ["n"]),
        helper.make_node("BitCast", ["n"], ["y"], to=TensorProto.UINT32),
    ]
    x = np.float32([1])
    model = onnx_model(nodes, {"x": x}, ["y"], opset=26), [x]
    assert run(model, precision="float64") == 0xBF800000


def test_luci_clamps_int16_at_minus_32767_where_it_has_a_kernel():
    def least(operator, dtype, arithmetic):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        inputs = [codes([low], dtype), codes([low if operator == "ADD" else high], dtype)]
        return run(circle_operator(operator, inputs, [coded(dtype)]), arithmetic=arithmetic).item()

    for operator in ("ADD", "MUL"):
        assert least(operator, np.int16, "luci") == -32767
        assert least(operator, np.int16, "tflite") == -32768
        assert least(operator, np.int8, "luci") == -128
    assert least("SUB", np.int16, "luci") == -32768


def test_luci_divides_in_float64_when_it_quantizes():
    # The exact quotient is just below 2.5, and rounds to it in float32.
    model = circle_operator("QUANTIZE", [np.float32([0.25])], [coded(np.int8, 0.1)])
    assert (run(model, arithmetic="luci"), run(model, arithmetic="tflite")) == (2, 3)


@pytest.mark.parametrize("operator", ["RELU", "QUANTIZE"])
def test_luci_divides_scales_in_float32(operator):
    # The ratio is just below 1.5, and rounds to it in float32.
    scale = np.float32(0.7) * np.float32(1.5)
    assert float(scale) / float(np.float32(0.7)) < 1.5 == scale / np.float32(0.7)
    model = circle_operator(operator, [codes([1], np.uint8, scale)], [coded(np.uint8, 0.7)])
    assert (run(model, arithmetic="luci"), run(model, arithmetic="tflite")) == (2, 1)


@pytest.mark.parametrize("operator", ["SOFTMAX", "LOG_SOFTMAX"])
def test_the_profiles_softmax_recipes_are_within_a_step(rng, operator):
    dtype, is_log = np.uint8, operator == "LOG_SOFTMAX"
    output = coded(dtype, 1 / 16, 255) if is_log else coded(dtype, 1 / 256)
    options = None if is_log else ("SoftmaxOptions", {"beta": 1})
    x = codes(random_array(rng, (50, 9), dtype), dtype, 0.03, 100)
    model = circle_operator(operator, [x], [output], options)
    assert np.abs(run(model, arithmetic="luci").astype(int) - run(model)).max() <= 1


def test_a_long_quantized_softmax_does_not_overflow():
    x, output = codes(np.zeros((1, 8192)), np.int8), coded(np.int16, 2**-16, -32768)
    y = run(circle_operator("SOFTMAX", [x], [output], ("SoftmaxOptions", {"beta": 1})))
    assert (y == 65536 // 8192 - 32768).all()


@pytest.mark.parametrize(
    ("operator", "inputs", "output", "message"),
    [
        ("DIV", [codes([5], "u1"), codes([3], "u1", 1, 3)], coded("u1"), "quantized zero"),
        ("NEG", [codes([5], "i1", 1, 3)], coded("i1", 1, 3), "without their zero point"),
        ("FLOOR_DIV", [codes([5], "i1")] * 2, coded("i1"), "without their scales"),
        ("LESS", [codes([5], "i2"), codes([5], "i2", 2)], result(bool), "without rescaling"),
        ("LOG_SOFTMAX", [codes([5], "i1")], coded("i1"), "writes codes with scale 0.0625"),
    ],
)
def test_suspect_models_get_a_warning(operator, inputs, output, message):
    content, feed = circle_operator(operator, inputs, [output])
    interpreter = luci.Interpreter(luci.load(content))
    interpreter.run(feed)
    assert any(message in warning for warning in interpreter.warnings)


@pytest.mark.parametrize(
    ("operator", "inputs", "options", "message"),
    [
        ("Add", [FLOATS, np.ones(2, "f4")], {}, r"\[2,3\] and \[2\] do not broadcast"),
        ("Add", [ONE, np.int32(1)], {}, "float32 and int32"),
        ("Sin", [np.int32(1)], {}, "does not take input of type int32"),
        ("Exp", [np.int8(1)], {}, "int8 only if it is quantized"),
        ("Div", [np.int32(1), np.int32(0)], {}, "divided by zero"),
        ("Mod", [np.uint8(1), np.uint8(0)], {}, "divided by zero"),
        ("Pow", [ONE, np.True_], {}, "exponent of type bool"),
        ("Clip", [FLOATS, FLOATS], {}, "bound must be one value"),
        ("Clip", [FLOATS, np.int32(0)], {}, "must share a type"),
        ("PRelu", [ONE, FLOATS], {}, "enlarge"),
        ("Celu", [ONE], {"alpha": 0.0}, "alpha must not be 0"),
        ("Gelu", [ONE], {"approximate": "fast"}, "approximate 'fast'"),
        ("SwiGLU", [FLOATS, ONE], {"opset": 28}, "gated input must have shape"),
        ("BiasGelu", [FLOATS, FLOATS], MICROSOFT, "bias must have shape"),
        ("Where", [ONE, ONE, ONE], {}, "condition of type float32"),
        ("Softmax", [FLOATS], {"axis": 2}, "axis 2 is out of range"),
        ("Cast", [np.array(["x"], object)], {"to": 1}, "'x' is not a value of float32"),
        ("Cast", [np.complex64(1)], {"to": 8}, "no cast from complex64 to string"),
        ("BitCast", [ONE], {"to": 7, "opset": 26}, "32 bits, but int64 has 64"),
        ("QuantizeLinear", [FLOATS, np.ones(2, "f4")], {}, r"scale must have shape \[3\]"),
        ("QuantizeLinear", [FLOATS, FLOATS], {"block_size": 2}, r"must have shape \[2,2\]"),
        ("QuantizeLinear", [FLOATS, ONE], {"block_size": -1}, "block size -1"),
        ("QuantizeLinear", [FLOATS, ONE, np.int8([0, 0])], {}, "zero point must have shape"),
        ("QuantizeLinear", [FLOATS, ONE, np.int8(0)], {"output_dtype": 2}, "int8 and uint8"),
        ("QuantizeLinear", [FLOATS, ONE], {"precision": 3, "opset": 23}, "cannot divide in int8"),
        ("DequantizeLinear", [np.int8(0), ONE, np.uint8(0)], {}, "int8 and uint8"),
        ("QLinearSigmoid", [np.int8(0), FLOATS, None, ONE], MICROSOFT, "scale must be one value"),
    ],
)
def test_bad_onnx_operands_are_refused(operator, inputs, options, message):
    with pytest.raises(LuciError, match=message):
        run(onnx_operator(operator, *inputs, **options))


def test_a_complex_product_takes_no_activation():
    x, relu = np.complex64([1]), ("MulOptions", {"fusedActivationFunction": 1})
    with pytest.raises(CheckError, match="take no activation"):
        run(circle_operator("MUL", [x, x], [result(np.complex64)], relu))


BY_CHANNEL = Operand(np.int8([1, 2]), AffineQuantization([1, 2], 0, axis=0))


@pytest.mark.parametrize(
    ("operator", "inputs", "output", "message"),
    [
        ("SIGN", [codes([1], "i1")], coded("i1"), "does not take quantized int8"),
        ("POW", [ONE, codes([1], "i1")], result("f4"), "exponent must not be quantized"),
        ("ADD", [codes([1], "i1"), np.int8([1])], coded("i1"), "needs a positive scale"),
        ("ADD", [codes([1, 2], "i1"), BY_CHANNEL], coded("i1"), "needs one scale"),
        ("SQRT", [codes([-1], "i1")], coded("i1"), "root of a negative value"),
        ("EXP", [codes([1], "i2")], coded("i2", 1, 1), "needs zero point 0"),
        ("TANH", [codes([1], "i2")], coded("i2"), "needs scale 1/32768"),
        ("HARD_SWISH", [codes([1], "i1", 200)], coded("i1"), "below 128 times"),
        ("SOFTMAX", [codes([1], "i1")], coded("i1"), "beta must be positive"),
        ("LOG_SOFTMAX", [codes([1] * 5000, "i1")], coded("i1", 1 / 16, 127), "4096 or more"),
        ("SELECT", [np.ones(3, bool), FLOATS, FLOATS], result("f4"), "cannot choose"),
        ("BITCAST", [np.uint8([1, 2])], result("i4"), "needs a last axis of 4"),
        ("QUANTIZE", [FLOATS], result("i1"), "has no scale"),
        ("QUANTIZE", [FLOATS], result("f4"), "result of type float32"),
        ("DEQUANTIZE", [np.int8([1])], result("f4"), "has no scale"),
        ("FAKE_QUANT", [FLOATS], result("f4"), "is empty"),
    ],
)
def test_bad_circle_operands_are_refused(operator, inputs, output, message):
    with pytest.raises(CheckError, match=message):
        run(circle_operator(operator, inputs, [output]))
