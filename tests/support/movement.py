"""Shorthand for tests of operators that move elements without computing."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp import AffineQuantization
from tests.support.circle_models import Operand, assert_matches_litert, circle_operator, result
from tests.support.kernels import random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator

EXACT = {"rtol": 0, "floor": 0}

each_circle_type = pytest.mark.parametrize(
    "dtype", [np.float32, np.int32, np.uint8, np.int8, np.int16]
)


def operand(rng, shape, dtype=np.float32):
    """Random data. Narrow integers are quantized, each type always in the same way."""
    zero_point = {np.uint8: 131, np.int8: -7, np.int16: 0}.get(dtype)
    quantization = None if zero_point is None else AffineQuantization(0.25, zero_point)
    return Operand(random_array(rng, shape, dtype), quantization)


def like(x):
    return result(x.array.dtype, (), x.quantization)


def agrees_with_litert(operator, inputs, outputs, table=None, **fields):
    options = table and (f"{table}Options", fields)
    assert_matches_litert(*circle_operator(operator, inputs, outputs, options), **EXACT)


def agrees_with_onnxruntime(operator, *inputs, **attributes):
    assert_matches_onnxruntime(*onnx_operator(operator, *inputs, **attributes), **EXACT)


def run_model(content, feed, **settings):
    """The results, and the warnings as one text."""
    interpreter = luci.Interpreter(luci.load(content), **settings)
    return interpreter.run(feed), "\n".join(interpreter.warnings)
