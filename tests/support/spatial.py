"""What the tests of reductions, pools, resizing and normalization share."""

import numpy as np

import luci_interp as luci
from luci_interp import AffineQuantization
from tests.support.kernels import random_array
from tests.support.oracles import in_onnxruntime

MICROSOFT = {"domain": "com.microsoft", "opset": 1}


def random_quantization(rng, dtype):
    """None for a type that circle does not quantize."""
    if dtype not in (np.uint8, np.int8, np.int16):
        return None
    zero_point = 0 if dtype == np.int16 else int(random_array(rng, (), dtype))
    return AffineQuantization(float(np.float32(rng.uniform(0.02, 0.2))), zero_point)


def run_model(model, feed, **options):
    return luci.Interpreter(luci.load(model), **options).run(feed)


def run_onnxruntime(model, feed):
    return in_onnxruntime(luci.load(model)).run(feed)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)
