"""A small classifier, onnxruntime's quantizations of it, and what onnxruntime makes of those."""

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from tests.support.pairs import graph, weights

INPUTS = np.random.default_rng(1).standard_normal((60, 12), np.float32)


def classifier(outlier=1.0):
    """A unit of 'second' that nothing reads may have huge weights, which coarsen all the others."""
    second, third = weights("second", (16, 16)), weights("third", (16, 6))
    second[:, 0], third[0] = 0, 0
    second[0, 0] = -outlier
    body = """[first] a = MatMul(x, w1)  [relu1] b = Relu(a)  [second] c = MatMul(b, w2)
        [relu2] d = Relu(c)  [third] y = MatMul(d, w3)"""
    return graph("(float[N,12] x) => (float[N,6] y)", body, w1=(12, 16), w2=second, w3=third)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.feeds = iter([{"x": inputs}])

    def get_next(self):
        return next(self.feeds, None)


def quantized(source, path, calibration=INPUTS, **options):
    model = onnx.ModelProto.FromString(source.SerializeToString())
    unsigned = quantization.QuantType.QUInt8
    if calibration is None:
        quantization.quantize_dynamic(model, path, weight_type=unsigned, **options)
    else:
        options = {"activation_type": unsigned, "weight_type": unsigned, **options}
        quantization.quantize_static(model, path, Calibration(calibration), **options)
    return onnx.load(path)


def outputs(model, inputs=INPUTS):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(
        None, {"x": inputs}
    )[0]


def sqnr(source, converted):
    golden = outputs(source)
    return 10 * np.log10(np.square(golden).sum() / np.square(outputs(converted) - golden).sum())
