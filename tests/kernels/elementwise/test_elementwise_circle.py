"""Circle's elementwise operators against LiteRT, with random shapes, scales and options."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp import AffineQuantization, DataType
from luci_interp.kernels.common.lookup import all_codes
from tests.support.circle_models import Operand, assert_matches_litert, circle_operator, result
from tests.support.kernels import random_array

U8, I8, I16 = CODES = ("uint8", "int8", "int16")
COMPARISONS = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
FUSING = ["ADD", "SUB", "MUL", "DIV"]
TRIALS = range(4)


def cases(table):
    return [(operator, dtype) for names, dtypes in table for operator in names for dtype in dtypes]


def quantization(rng, dtype, span):
    """A random one, whose codes cover about this span of real values."""
    kind = DataType.from_numpy(dtype)
    low, high = kind.integer_range
    zero_point = 0 if kind.bits > 8 else rng.integers(low + 32, high - 32)
    return AffineQuantization(span * rng.uniform(0.3, 2) / (high - low), zero_point)


def quantized(rng, shape, dtype, span):
    return Operand(random_array(rng, shape, dtype), quantization(rng, dtype, span))


def options_of(rng, operator):
    if operator in FUSING:
        return f"{operator.title()}Options", {"fusedActivationFunction": rng.integers(4)}
    return {
        "LEAKY_RELU": ("LeakyReluOptions", {"alpha": rng.uniform(-0.5, 1.5)}),
        "GELU": ("GeluOptions", {"approximate": rng.random() < 0.5}),
        "SOFTMAX": ("SoftmaxOptions", {"beta": rng.uniform(0.5, 2)}),
    }.get(operator)


def compare(rng, operator, inputs, output, options=None):
    options = options or options_of(rng, operator)
    assert_matches_litert(*circle_operator(operator, inputs, [output], options))


def broadcasting_shapes(rng):
    shape = rng.integers(4, 12, 4)
    return tuple(shape), tuple(np.where(rng.random(4) < 0.3, 1, shape)[rng.integers(3) :])


FUNCTIONS = """ABS NEG SIGN CEIL FLOOR ROUND SQUARE SQRT RSQRT EXP LOG SIN COS RELU RELU6
RELU_N1_TO_1 RELU_0_TO_1 LOGISTIC TANH HARD_SWISH LEAKY_RELU GELU ELU SOFTMAX LOG_SOFTMAX"""


@pytest.mark.parametrize("operator", FUNCTIONS.split())
def test_float_functions(rng, operator):
    compare(rng, operator, [4 * random_array(rng, (3, 5, 7))], result(np.float32))


@pytest.mark.parametrize(
    ("operator", "dtype"),
    cases(
        [
            (["RELU", "RELU6", "LOGISTIC", "TANH", "LEAKY_RELU", "GELU"], CODES),
            (["RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH"], (U8, I8)),
            (["ABS", "NEG", "SQRT", "RSQRT", "EXP", "LOG"], (I8, I16)),
            (["ELU"], (I8,)),
        ]
    ),
)
def test_quantized_functions_on_every_code(rng, operator, dtype):
    for trial in TRIALS:
        x = Operand(all_codes(DataType.from_numpy(dtype)), quantization(rng, dtype, 10))
        scaling = quantization(rng, dtype, 8)
        if operator.endswith("SQRT"):
            x = x._replace(array=np.maximum(x.array, x.quantization.zero_point[0]))
        if operator in ("LOGISTIC", "TANH") and dtype == I16:
            scaling = AffineQuantization(2**-15, 0)
            scale = [2**-12, 2**-11, rng.uniform(1e-5, 1e-4), rng.uniform(1e-4, 1e-3)][trial % 4]
            x = x._replace(quantization=AffineQuantization(scale, 0))
        elif operator == "LOGISTIC":
            scaling = AffineQuantization(1 / 256, np.iinfo(dtype).min)
        compare(rng, operator, [x], result(dtype, (), scaling))


@pytest.mark.parametrize(
    ("operator", "dtype"),
    cases(
        [
            ([*FUSING, "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM"], ("float32", "int32")),
            (["SQUARED_DIFFERENCE", *COMPARISONS], ("float32", "int32")),
            (["ADD", "SUB", "MUL", "FLOOR_MOD", "LESS"], ("int64",)),
            (["ADD", "MUL", "FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR", "RIGHT_SHIFT"], (I16,)),
            (["POW", "PRELU"], ("float32",)),
            (["LOGICAL_AND", "LOGICAL_OR", "EQUAL"], ("bool",)),
        ]
    ),
)
def test_plain_pairs(rng, operator, dtype):
    a, b = (random_array(rng, shape, dtype) for shape in broadcasting_shapes(rng))
    if a.dtype.kind == "i":
        a, b = a // 256, b // 1024 | 1
    compare(rng, operator, [a, b], result(bool if operator in COMPARISONS else dtype))


@pytest.mark.parametrize(
    ("operator", "dtype"),
    cases([([*FUSING, "PRELU", *COMPARISONS], CODES), (["SQUARED_DIFFERENCE"], (I8,))]),
)
def test_quantized_pairs(rng, operator, dtype):
    for _ in TRIALS:
        a, b = (quantized(rng, shape, dtype, 6) for shape in broadcasting_shapes(rng))
        if (operator, dtype) == ("PRELU", I16):
            b = quantized(rng, b.array.shape, I8, 2)
        if operator == "DIV":
            # LiteRT has no answer for a divisor of zero, nor for a quotient far below one step.
            for x in (a, b):
                zero = x.quantization.zero_point[0]
                x.array[
                    (abs(x.array.astype(int) - zero) < 20 * 200 ** (dtype == I16)) | (x.array == 0)
                ] = np.iinfo(dtype).max
        output = result(dtype, (), quantization(rng, dtype, 10))
        compare(rng, operator, [a, b], result(bool) if operator in COMPARISONS else output)


def test_complex_product(rng):
    a, b = (random_array(rng, (5, 2)).view(np.complex64) for _ in range(2))
    compare(rng, "MUL", [a, b], result(np.complex64), ("MulOptions", {}))


@pytest.mark.parametrize("to", [*CODES, "int32", "uint32", "int64"])
def test_floats_beyond_an_integer_type_are_clamped(rng, to):
    x = np.float32([-np.inf, -1e20, -300.7, -1.5, 255.9, 7e4, 2**31, 2**63, np.inf, np.nan])
    compare(rng, "CAST", [x], result(to))


@pytest.mark.parametrize("shifts_only", [False, True])
@pytest.mark.parametrize("operator", ["ADD", "SUB"])
def test_int16_scales_that_are_powers_of_two(rng, operator, shifts_only):
    coarse, fine = AffineQuantization(2**-10, 0), AffineQuantization(2**-12, 0)
    inputs = [Operand(random_array(rng, 500, I16), scaling) for scaling in (coarse, fine)]
    options = (f"{operator.title()}Options", {"potScaleInt16": shifts_only})
    compare(rng, operator, inputs, result(I16, (), coarse), options)


@pytest.mark.parametrize(
    ("operator", "dtype"),
    cases([(["MAXIMUM", "MINIMUM"], CODES), (["FLOOR_MOD", "FLOOR_DIV"], (I16,))]),
)
def test_raw_codes_are_used_with_a_warning(rng, operator, dtype):
    inputs = [quantized(rng, 50, dtype, 6) for _ in range(2)]
    content, feed = circle_operator(operator, inputs, [result(dtype, (), inputs[0].quantization)])
    assert_matches_litert(content, feed)
    interpreter = luci.Interpreter(luci.load(content))
    interpreter.run(feed)
    assert "without rescaling" in interpreter.warnings[0]


@pytest.mark.parametrize(
    ("operator", "dtype", "to", "scale", "zero_point"),
    [
        ("SOFTMAX", U8, U8, 2**-8, 0),
        ("SOFTMAX", I8, I8, 2**-8, -128),
        ("SOFTMAX", I8, I16, 2**-16, -32768),
        ("SOFTMAX", U8, I16, 2**-16, -32768),
        ("SOFTMAX", I16, I16, 2**-15, 0),
        ("LOG_SOFTMAX", U8, U8, 1 / 16, 255),
        ("LOG_SOFTMAX", I8, I8, 1 / 16, 127),
    ],
)
def test_quantized_softmax(rng, operator, dtype, to, scale, zero_point):
    for span in (0.5, 5, 20, 100):
        x = quantized(rng, (20, 10, rng.integers(1, 60)), dtype, span)
        compare(rng, operator, [x], result(to, (), AffineQuantization(scale, zero_point)))


@pytest.mark.parametrize(
    ("source", "to"),
    [
        *cases([(["float32", U8, I8], (U8, I8)), (["float32", I8, I16, "int32"], (I16,))]),
        *[(I16, I8), (I16, "int32"), ("int32", I8)],
    ],
)
def test_quantize(rng, source, to):
    for _ in TRIALS:
        x = 3 * random_array(rng, 20000)
        if source != "float32":
            x = Operand(
                random_array(rng, 20000, source),
                quantization(rng, I16 if source == "int32" else source, 8),
            )
        compare(
            rng, "QUANTIZE", [x], result(to, (), quantization(rng, I16 if to == "int32" else to, 8))
        )


@pytest.mark.parametrize("dtype", CODES)
def test_dequantize(rng, dtype):
    model = circle_operator("DEQUANTIZE", [quantized(rng, 300, dtype, 6)], [result(np.float32)])
    assert_matches_litert(*model, rtol=0, floor=0)


@pytest.mark.parametrize("dtype", [U8, I8])
def test_quantize_and_dequantize_by_channel(rng, dtype):
    scaling = AffineQuantization(rng.uniform(0.01, 0.05, 3), [1, 20, 5], axis=1)
    compare(rng, "QUANTIZE", [random_array(rng, (2, 3, 4))], result(dtype, (2, 3, 4), scaling))
    codes = Operand(random_array(rng, (2, 3, 4), dtype), scaling)
    compare(rng, "DEQUANTIZE", [codes], result(np.float32))


@pytest.mark.parametrize(("low", "high", "bits"), [(-1.1, 2.3, 8), (0.3, 2, 4), (-3, -0.2, 16)])
def test_fake_quant(rng, low, high, bits):
    options = ("FakeQuantOptions", {"min": low, "max": high, "numBits": bits})
    model = circle_operator("FAKE_QUANT", [random_array(rng, 300)], [result(np.float32)], options)
    assert_matches_litert(*model, rtol=0, floor=1e-7)


@pytest.mark.parametrize(
    ("operator", "operands", "to"),
    [
        ("DEQUANTIZE", [("float16", (9,))], "float32"),
        ("REAL", [("complex64", (9,))], "float32"),
        ("IMAG", [("complex128", (9,))], "float64"),
        ("COMPLEX_ABS", [("complex64", (9,))], "float32"),
        ("LOGICAL_NOT", [("bool", (9,))], "bool"),
        ("ATAN2", [("float32", (9,))] * 2, "float32"),
        ("ADD_N", [("float32", (2, 3))] * 3, "float32"),
        ("SELECT", [("bool", (3,)), *[("float32", (3, 3))] * 2], "float32"),
        ("SELECT", [("bool", (2, 3)), *[(I8, (2, 3))] * 2], I8),
        ("SELECT", [("bool", ()), *[("int64", (2, 3))] * 2], "int64"),
        ("SELECT_V2", [("bool", (3,)), ("float32", (3, 1)), ("float32", (2, 1, 1))], "float32"),
        ("BITCAST", [("float32", (3,))], "int32"),
        ("BITCAST", [("uint32", (3,))], I16),
        ("BITCAST", [(U8, (3, 4))], "int32"),
        ("CAST", [("float32", (9,))], "int32"),
        ("CAST", [("float32", (9,))], "complex64"),
        ("CAST", [("complex64", (9,))], "float32"),
        ("CAST", [("int64", (9,))], U8),
        ("CAST", [("bool", (9,))], "float32"),
    ],
)
def test_other_operators(rng, operator, operands, to):
    inputs = [random_array(rng, shape, dtype) for dtype, shape in operands]
    compare(rng, operator, [x * (1 + 2j) if x.dtype.kind == "c" else x for x in inputs], result(to))
