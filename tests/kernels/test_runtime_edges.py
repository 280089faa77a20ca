"""Values and types at the edge of what LiteRT defines: we agree with it, or we warn."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp import AffineQuantization
from tests.support.circle_models import (
    Operand,
    assert_matches_litert,
    circle_operator,
    constant,
    result,
)
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.oracles import in_litert

LARGEST = np.finfo(np.float32).max


def run(content, feed):
    """The first output, and the warnings as one text."""
    interpreter = luci.Interpreter(luci.load(content), arithmetic="tflite")
    return interpreter.run(feed)[0], " ".join(interpreter.warnings)


def codes(values, dtype, scale, zero_point=0):
    return Operand(np.array(values, dtype), AffineQuantization(scale, zero_point))


def quotient(dividend):
    inputs = [codes([dividend], np.uint8, 0.143398, 251), codes([101], np.uint8, 0.25)]
    output = result(np.uint8, (1,), AffineQuantization(0.102808, 242))
    return circle_operator("DIV", inputs, [output], ("DivOptions", {}))


@pytest.mark.parametrize("dividend", [248, 251])
def test_a_quotient_far_below_a_step_is_zero_with_a_warning(dividend):
    y, warnings = run(*quotient(dividend))
    assert y.tolist() == [242]
    assert "far below a step" in warnings


@pytest.mark.parametrize("dividend", [0, 150])
def test_other_quotients_match_litert_without_a_warning(dividend):
    assert_matches_litert(*quotient(dividend))
    assert not run(*quotient(dividend))[1]


def powers(values, scale=0.063, result_scale=0.169):
    output = result(np.int16, (len(values),), AffineQuantization(result_scale, 0))
    return circle_operator("EXP", [codes(values, np.int16, scale)], [output])


def test_int16_powers_beyond_float32_saturate_with_a_warning():
    y, warnings = run(*powers([20530]))
    assert y.tolist() == [32767]
    assert "beyond float32" in warnings


@pytest.mark.parametrize("scales", [(0.063, 0.169), (0.004, 1e-4), (0.01, 30.0)])
def test_the_first_int16_power_that_litert_gets_wrong_warns(scales):
    every = np.arange(-32768, 32768)
    content, feed = powers(every, *scales)
    wrong = every[run(content, feed)[0] != in_litert(luci.load(content)).run(feed)[0]]
    assert "beyond float32" in run(*powers([wrong.min()], *scales))[1]
    assert not run(*powers([wrong.min() - 512], *scales))[1]


def test_only_circle_clamps_a_sum_of_several():
    terms = list(
        np.float32([[np.inf, -np.inf, LARGEST, 1], [1, 1, LARGEST, 1], [1, 1, -LARGEST, 1]])
    )
    assert_matches_litert(*circle_operator("ADD_N", terms, [result(np.float32)]))
    assert_matches_onnxruntime(*onnx_operator("Sum", *terms))


@pytest.mark.parametrize("operator", ["ARG_MAX", "ARG_MIN"])
@pytest.mark.parametrize("axis", [0, 1])
def test_comparing_codes_across_channels_warns(operator, axis):
    x = Operand(np.int8([[3, 4], [6, 5]]), AffineQuantization((1, 0.01), (0, 0), axis=1))
    options = (f"Arg{operator[4:].title()}Options", {"outputType": 2})
    model = circle_operator(operator, [x, constant(np.int32(axis))], [result(np.int32)], options)
    assert_matches_litert(*model)
    assert ("without their scales" in run(*model)[1]) == (axis == 1)


@pytest.mark.parametrize("operator", ["SUM", "REDUCE_PROD"])
def test_sums_and_products_of_bool(operator):
    inputs = [np.array([[1, 1], [1, 0], [0, 0]], bool), constant(np.int32([1]))]
    options = ("ReducerOptions", {})
    assert_matches_litert(*circle_operator(operator, inputs, [result(bool)], options))
