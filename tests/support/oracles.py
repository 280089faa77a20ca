"""Other runtimes, as the source of expected values."""

from functools import cache

import numpy as np
import onnx
import onnxruntime

from luci_interp.golden.runtimes.base import Settings
from luci_interp.golden.runtimes.isolated import Isolated
from luci_interp.golden.runtimes.registry import RUNTIMES


def _open(runtime, model, wanted):
    return runtime.open(model, wanted or model.graph.outputs, Settings(model.arithmetic))


def in_onnxruntime(model, wanted=None):
    return _open(RUNTIMES["onnxruntime"], model, wanted)


def in_litert(model, wanted=None):
    """In a child process, since some legal models crash it."""
    return _open(Isolated(RUNTIMES["litert"].as_reference(), 300), model, wanted)


@cache
def onnxruntime_saturates():
    """Whether its products of uint8 by int8 do on this CPU, as on x86 without VNNI."""
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 13]>'
        "g (uint8[8,32] x, int8[32,8] w) => (int32[8,8] y) { y = MatMulInteger(x, w) }"
    )
    feed = {"x": np.full((8, 32), 255, np.uint8), "w": np.full((32, 8), 127, np.int8)}
    (sums,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    return bool((sums != 32 * 255 * 127).any())
