import numpy as np
import pytest

import luci_interp as luci
from luci_interp import CheckError
from tests.support.circle_models import assert_matches_litert, circle_operator, constant, result
from tests.support.kernels import random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator


@pytest.mark.parametrize("opset", [17, 20])
@pytest.mark.parametrize(("axis", "length"), [(None, None), (1, 4), (-2, 9)])
@pytest.mark.parametrize(
    ("parts", "inverse", "onesided"), [(1, 0, 0), (2, 0, 0), (2, 1, 0), (1, 0, 1), (2, 1, 1)]
)
def test_dft_matches_onnxruntime(rng, opset, axis, length, parts, inverse, onesided):
    # onnxruntime's real inverse goes wrong if there are more bins than the length has.
    rows = 3 if inverse and onesided else 6
    inputs, attributes = [random_array(rng, (2, rows, 5, parts)), length], {}
    if axis is not None and opset >= 20:
        inputs.append(axis)
    elif axis is not None:
        attributes["axis"] = axis
    assert_matches_onnxruntime(
        *onnx_operator(
            "DFT", *inputs, opset=opset, inverse=inverse, onesided=onesided, **attributes
        )
    )


@pytest.mark.parametrize("has_window", [False, True])
@pytest.mark.parametrize(("parts", "onesided"), [(1, 1), (1, 0), (2, 0)])
def test_stft_matches_onnxruntime(rng, parts, onesided, has_window):
    window = random_array(rng, (6,)) if has_window else None
    inputs = [random_array(rng, (2, 20, parts)), 3, window, 6]
    assert_matches_onnxruntime(*onnx_operator("STFT", *inputs, opset=17, onesided=onesided))


@pytest.mark.parametrize(("periodic", "kind"), [(0, 1), (1, 11)])
@pytest.mark.parametrize("operator", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_windows_match_onnxruntime(operator, periodic, kind):
    assert_matches_onnxruntime(
        *onnx_operator(operator, 11, opset=17, periodic=periodic, output_datatype=kind)
    )


@pytest.mark.parametrize(
    ("bands", "length", "rate", "low", "high"),
    [(40, 512, 16000, 20, 7600), (80, 400, 16000, 0, 8000), (10, 31, 8000, 300, 3000)],
)
def test_mel_filters_match_onnxruntime(bands, length, rate, low, high):
    inputs = [bands, length, rate, np.float32(low), np.float32(high)]
    assert_matches_onnxruntime(*onnx_operator("MelWeightMatrix", *inputs, opset=17))


@pytest.mark.parametrize("lengths", [(4, 8), (8, 4), (2, 16)])
def test_rfft2d_matches_litert(rng, lengths):
    inputs = [random_array(rng, (2, 4, 7)), constant(np.array(lengths, np.int32))]
    assert_matches_litert(*circle_operator("RFFT2D", inputs, [result(np.complex64)]))


REAL, COMPLEX = np.zeros((1, 8, 1), np.float32), np.zeros((1, 8, 2), np.float32)


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "message"),
    [
        ("DFT", [np.zeros((1, 8, 3), np.float32)], {}, "ends in an axis of 1"),
        ("DFT", [COMPLEX], {"onesided": 1}, "needs real input"),
        ("DFT", [REAL], {"onesided": 1, "inverse": 1}, "needs complex input"),
        ("DFT", [REAL, None, -1], {}, "real and imaginary parts"),
        ("DFT", [REAL, 0], {}, "at least 1, not 0"),
        ("DFT", [REAL[:, :0]], {}, "too short"),
        ("STFT", [COMPLEX, 2], {}, "needs real input"),
        ("STFT", [REAL, 2, None, 9], {}, "frame of 9 does not fit"),
        ("STFT", [REAL, 2, np.ones(3, np.float32), 4], {}, r"window must have shape \[4\]"),
        ("HannWindow", [np.float32(4)], {}, "must be an integer"),
        ("MelWeightMatrix", [4, 16, 8000, np.float32(0), np.float32(6000)], {}, "not a band"),
    ],
)
def test_bad_operands_are_refused(operator, inputs, attributes, message):
    proto, feed = onnx_operator(operator, *inputs, **attributes)
    with pytest.raises(CheckError, match=message):
        luci.Interpreter(luci.load(proto)).run(feed)
