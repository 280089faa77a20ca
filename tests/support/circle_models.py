"""Small circle and TFLite models, checked against LiteRT."""

from typing import NamedTuple

import numpy as np

import luci_interp as luci
from luci_interp import AffineQuantization, DataType, TensorType
from luci_interp.loaders.circle.builder import CircleBuilder
from tests.support.kernels import assert_agrees
from tests.support.oracles import in_litert


class Operand(NamedTuple):
    array: np.ndarray
    quantization: AffineQuantization | None = None
    is_constant: bool = False
    is_variable: bool = False


def constant(array, quantization=None):
    return Operand(np.asarray(array), quantization, is_constant=True)


def result(dtype, shape=(), quantization=None):
    """An output's declaration. Both runtimes compute the shape, so most tests can leave it."""
    return TensorType(DataType.from_numpy(dtype), shape, quantization)


def circle_operator(operator, inputs, outputs, options=None, version=1, format="tflite"):
    """A model of one operator, and its feed. Inputs are arrays, `Operand`s or None."""
    builder = CircleBuilder()
    operands, fed, feed = [], [], []
    for given in inputs:
        if given is None:
            operands.append(None)
            continue
        x = given if isinstance(given, Operand) else Operand(np.asarray(given))
        declared = result(x.array.dtype, x.array.shape, x.quantization)
        data = x.array if x.is_constant else None
        operands.append(builder.tensor(declared, data, is_variable=x.is_variable))
        if not (x.is_constant or x.is_variable):
            fed.append(operands[-1])
            feed.append(x.array)
    results = [builder.tensor(declared) for declared in outputs]
    builder.operator(operator, operands, results, options, version)
    builder.finish_graph(fed, results)
    return builder.to_bytes(format), feed


def assert_matches_litert(content, feed, **tolerance):
    model = luci.load(content)
    ours = luci.Interpreter(model, arithmetic="tflite").run(feed)
    assert_agrees(ours, in_litert(model).run(feed), **tolerance)
