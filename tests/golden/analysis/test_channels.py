"""Inputs and outputs whose shape is the same in both layouts."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp import AffineQuantization, DataType, TensorType
from luci_interp.loaders.circle.builder import CircleBuilder
from tests.support.pairs import graph, weights

CUBE, BOX = (1, 4, 4, 4), (1, 3, 4, 4)
TO_FIRST, TO_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def source(shape, body="c = Conv(x, w)  y = Sigmoid(c)"):
    return graph(f"(float{list(shape)} x) => (float[1,4,4,4] y)", body, w=(4, shape[1], 1, 1))


def tflite(shape, before=None, after=None, rounds=False):
    """The source as an NHWC convolution, with a transposition before or after it if given."""
    builder = CircleBuilder()

    def tensor(shape, name=None):
        return builder.tensor(TensorType(DataType.FLOAT32, shape), name=name)

    def constant(array, quantization=None):
        kind = DataType.from_numpy(array.dtype)
        return builder.tensor(TensorType(kind, array.shape, quantization), array)

    def then(operator, operands, shape, options=None):
        builder.operator(operator, operands, [result := tensor(shape)], options)
        return result

    image = tuple(shape[axis] for axis in TO_LAST)
    x = first = tensor(shape if before else image, "image")
    x = then("TRANSPOSE", [x, constant(np.int32(before))], image) if before else x
    filters = np.ascontiguousarray(weights("w", (4, shape[1], 1, 1)).transpose(TO_LAST))
    if rounds:
        codes = constant(np.rint(filters * 50).astype(np.int8), AffineQuantization(0.02, 0))
        w = then("DEQUANTIZE", [codes], filters.shape)
    else:
        w = constant(filters)
    options = "Conv2DOptions", {"strideW": 1, "strideH": 1}
    y = then("CONV_2D", [x, w, constant(np.zeros(4, np.float32))], CUBE, options)
    y = then("LOGISTIC", [y], CUBE)
    y = then("TRANSPOSE", [y, constant(np.int32(after))], CUBE) if after else y
    builder.finish_graph([first], [y])
    return builder.to_bytes("tflite")


@pytest.mark.parametrize("rounds", [False, True])
@pytest.mark.parametrize("shape", [BOX, CUBE])
def test_a_cube_at_an_nhwc_convolution_is_channels_last(shape, rounds):
    report = luci.verify(source(shape), tflite(shape, rounds=rounds))
    assert (report.verdict, report.outputs[0].layout) == ("pass", "channels-last")


def test_a_cube_may_have_moved_to_channels_first():
    report = luci.verify(tflite(CUBE), source(CUBE))
    assert (report.verdict, report.outputs[0].layout) == ("pass", "channels-first")


def test_a_cube_that_is_transposed_back_is_compared_as_it_is():
    report = luci.verify(source(CUBE), tflite(CUBE, TO_LAST, TO_FIRST))
    assert (report.verdict, report.outputs[0].layout) == ("pass", None)


@pytest.mark.parametrize("rounds", [False, True])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, (0, 2, 1, 3)),
        (None, TO_LAST),
        (TO_LAST, (0, 3, 2, 1)),
        (TO_FIRST, TO_FIRST),
        ((0, 2, 1, 3), None),
    ],
)
def test_a_wrong_transposition_of_a_cube_fails(before, after, rounds):
    assert luci.verify(source(CUBE), tflite(CUBE, before, after, rounds)).verdict == "fail"


@pytest.mark.parametrize("first", ["c = Neg(x)", "c = Conv(x, w)", "d = Conv(x, w)  c = Mul(d, x)"])
def test_a_layout_that_the_graph_does_not_tell_is_inconclusive(first):
    def converted(operator):
        return source(CUBE, f"{first}  s = {operator}(c)  y = Transpose<perm={[*TO_LAST]}>(s)")

    original = source(CUBE, f"{first}  y = Sigmoid(c)")
    report = luci.verify(original, converted("Sigmoid"))
    assert (report.verdict, report.findings) == ("inconclusive", [])
    assert "--channels-last y," in report.summary
    assert luci.verify(original, converted("Sigmoid"), channels_last="y").verdict == "pass"
    assert luci.verify(original, converted("Tanh")).verdict == "fail"
