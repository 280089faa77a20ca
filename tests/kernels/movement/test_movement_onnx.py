import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper

import luci_interp as luci
from luci_interp import LuciError
from tests.support.kernels import random_array
from tests.support.movement import (
    agrees_with_onnxruntime,
    run_model,
)
from tests.support.onnx_models import onnx_model, onnx_operator

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) * 7 % 11
M, V, ONE = X[0], X[0, 0], np.float32(1)
PICKS = np.array([[[-1, 0], [1, 2]]])


@pytest.mark.parametrize(
    ("operator", "opsets", "inputs", "attributes"),
    [
        ("Identity", [7, 21], [X], {}),
        ("Constant", [12], [], {"value_floats": [1.0, 2.0]}),
        ("Constant", [12], [], {"value_int": 3}),
        ("Constant", [13], [], {"value_strings": ["a", "é"]}),
        ("Dropout", [7, 10], [X], {"ratio": 0.3}),
        ("Dropout", [12, 13], [X, ONE / 2, False], {"outputs": 2}),
        ("Reshape", [7, 13, 14], [X, [0, -1]], {}),
        ("Reshape", [14], [X[:0], [3, 0]], {"allowzero": 1}),
        ("Flatten", [7, 9, 11, 13], [X], {"axis": 3}),
        ("Squeeze", [7, 11], [X[:1, :1]], {"axes": [1]}),
        ("Squeeze", [7, 13], [X[:1, :1]], {}),
        ("Unsqueeze", [7, 11], [X], {"axes": [4, 0]}),
        ("Transpose", [7, 13], [X], {}),
        ("Shape", [15], [X], {"start": -9, "end": -1}),
        ("Size", [7, 13], [X], {}),
        ("Concat", [7, 11, 13], [X, X[:, :0], X], {"axis": 1}),
        ("Split", [7, 11], [X], {"axis": 2, "split": [1, 3], "outputs": 2}),
        ("Split", [7, 11, 13], [X], {"outputs": 2}),
        ("Slice", [7], [X], {"starts": [1, -3], "ends": [9, -1], "axes": [0, 2]}),
        ("Slice", [10, 11, 13], [X, [-9, 9], [-9, -9], [0, 2], [-1, -2]], {}),
        ("Pad", [7], [M], {"pads": [1, -1, 0, 2], "value": 1.5}),
        ("Pad", [11, 13, 18], [V, [-5, 6], ONE], {}),
        ("Pad", [11, 19], [M, [1, -1, 2, 2]], {"mode": "reflect"}),
        ("Pad", [11, 19], [M, [1, -1, 2, 2]], {"mode": "edge"}),
        ("Pad", [19], [M, [-1, 5], None, [-1]], {"mode": "wrap"}),
        ("Tile", [7, 13], [M, [2, 0]], {}),
        ("ReverseSequence", [10], [X, [0, 2, 1]], {}),
        ("Gather", [7, 11, 13], [X, PICKS], {"axis": 1}),
        ("Gather", [13], [np.array(["a", "b"], object), -1], {}),
        ("GatherElements", [11, 13], [X, PICKS], {"axis": -1}),
        ("GatherND", [11, 12, 13], [X, PICKS], {}),
        ("GatherND", [12, 13], [X, PICKS[0]], {"batch_dims": 1}),
        ("Scatter", [9], [X, PICKS, X[:1, :2, :2]], {"axis": 2}),
        ("ScatterElements", [11, 13, 16], [X, PICKS, X[:1, :2, :2]], {"axis": 2}),
        ("ScatterND", [11, 13], [X, PICKS, X[:1, :2]], {}),
        ("ScatterND", [16, 18], [X, PICKS * 0, X[:1, :2]], {"reduction": "mul"}),
        ("OneHot", [9, 11], [[[0, 5], [2, 1]], 3, V[:2]], {"axis": 0}),
        ("Compress", [9, 11], [X, [False, True]], {"axis": 1}),
        ("NonZero", [9, 13], [X], {}),
        ("Trilu", [14], [X, -1], {"upper": 0}),
        ("EyeLike", [9], [M], {"k": 1, "dtype": 7}),
        ("Range", [11], [9, -3, -5], {}),
        ("ConstantOfShape", [9, 20], [[2, 1]], {}),
        ("TopK", [7], [X // 4], {"k": 2, "axis": 1, "outputs": 2}),
        ("TopK", [10, 11], [X // 4, [3]], {"outputs": 2}),
        ("TopK", [11], [X // 4, [3]], {"largest": 0, "outputs": 2}),
        ("ArgMax", [7, 11, 12, 13], [np.where(X < 3, np.nan, X)], {"axis": 2}),
        ("ArgMin", [12, 13], [np.where(X < 3, np.nan, X // 4)], {"select_last_index": 1}),
        ("Unique", [11], [X[:, [2, 0, 2]]], {"axis": 1, "sorted": 0, "outputs": 4}),
    ],
)
def test_each_version_matches_onnxruntime(operator, opsets, inputs, attributes):
    for opset in opsets:
        agrees_with_onnxruntime(operator, *inputs, opset=opset, **attributes)


@pytest.mark.parametrize("centred", [0, 1])
def test_non_max_suppression(rng, centred):
    boxes, scores = rng.random((2, 30, 4), np.float32), rng.random((2, 3, 30), np.float32)
    limits = [[12], np.float32([0.3]), np.float32([0.2])]
    agrees_with_onnxruntime("NonMaxSuppression", boxes, scores, *limits, center_point_box=centred)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_qlinear_concat(rng, dtype):
    y, *parts = ([np.float32(rng.uniform(0.1, 1)), random_array(rng, (), dtype)] for _ in range(3))
    codes = np.arange(256).astype(dtype)
    inputs = [*y, codes, *parts[0], codes, *parts[1]]
    agrees_with_onnxruntime("QLinearConcat", *inputs, axis=0, domain="com.microsoft", opset=1)


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(
    ("dtype", "bits", "axis"),
    [
        (np.uint8, 2, 0),
        (np.uint8, 4, 0),
        (np.uint8, 8, 0),
        (ml_dtypes.int4, 4, 1),
        (ml_dtypes.uint4, 4, 0),
    ],
)
def test_gather_block_quantized(rng, dtype, bits, axis, has_zero_points):
    per_byte = 8 // bits if dtype is np.uint8 else 1
    table = random_array(rng, (40, 48 // per_byte), dtype)
    zero_points = random_array(rng, (40, -(-3 // per_byte)), dtype) if has_zero_points else None
    inputs = [table, [[1, -2], [33, 99]], random_array(rng, (40, 3)), zero_points]
    attributes = {"bits": bits, "block_size": 16, "gather_axis": axis, "constant": (0, 2, 3)}
    agrees_with_onnxruntime(
        "GatherBlockQuantized", *inputs, domain="com.microsoft", opset=1, **attributes
    )


@pytest.mark.parametrize("training", [False, True])
def test_dropout_is_random_only_in_training(training):
    nodes = [
        helper.make_node(
            "Constant", [], ["mode"], value=numpy_helper.from_array(np.array(training))
        ),
        helper.make_node("Dropout", ["x", "", "mode"], ["y", "mask"]),
    ]
    model = luci.load(onnx_model(nodes, {"x": X}, ["y", "mask"]))
    y, mask = luci.Interpreter(model).run([X])
    assert model.graph.nodes[1].kernel.is_random == training
    assert mask.all() != training
    np.testing.assert_array_equal(y, X * mask * (2 if training else 1))


def test_the_mean_of_large_integers_is_exact():
    large = np.array([2**63 - 1])
    (y,), _ = run_model(
        *onnx_operator("ScatterND", large, [[0]], large - 1, reduction="mean", opset=29)
    )
    assert y.tolist() == [2**63 - 2]


def test_results_that_the_standard_leaves_open_are_reported():
    assert "twice" in run_model(*onnx_operator("ScatterND", V, [[0], [0]], V[:2]))[1]
    assert "order" in run_model(*onnx_operator("TopK", V, [2], sorted=0, outputs=2))[1]


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "message"),
    [
        ("Constant", [], {}, "one value attribute"),
        ("Dropout", [X, ONE, True], {}, "ratio 1.0"),
        ("Reshape", [X, [5, -1]], {}, "do not fill"),
        ("Reshape", [X, [-1, -1]], {}, "more than one size"),
        ("Reshape", [X, [-2]], {}, "below -1"),
        ("Reshape", [V, [4, 0]], {}, "absent"),
        ("Flatten", [X], {"axis": 4}, "out of range"),
        ("Squeeze", [X, [0]], {}, "size 2, not 1"),
        ("Unsqueeze", [X, [0, 0]], {}, "twice"),
        ("Transpose", [X], {"perm": [1, 0]}, "does not suit rank 3"),
        ("Concat", [M, M.T], {"axis": 0}, "may differ only on axis 0"),
        ("Concat", [V, [1]], {"axis": 0}, "share a type"),
        ("Split", [M], {"outputs": 2, "opset": 13}, "2 equal parts"),
        ("Split", [M, [-1, 1]], {"outputs": 2}, "do not make up"),
        ("Split", [M, [3]], {"outputs": 2}, "do not pair"),
        ("Split", [M], {"num_outputs": 3}, "num_outputs is 3"),
        ("Slice", [V, [0], [1], [0], [0]], {}, "step is 0"),
        ("Slice", [V, [0], [1, 2]], {}, "do not pair"),
        ("Pad", [V, [1]], {}, "need 2 pads"),
        ("Pad", [V, [-3, -2]], {}, "crop more"),
        ("Pad", [V, [-4, 1]], {"mode": "edge"}, "nothing to repeat"),
        ("CenterCropPad", [M, [1]], {}, "do not pair"),
        ("Tile", [V, [-1]], {}, "negative"),
        ("Tile", [M, [1]], {}, "do not suit rank"),
        ("ReverseSequence", [X, [0, 3, 1]], {}, "from 0 to 2"),
        ("Gather", [V, -5], {}, "index -5 is out of range"),
        ("Gather", [V, ONE], {}, "indices of type float32"),
        ("GatherElements", [X, PICKS.repeat(3, 0)], {"axis": 2}, "size 3 on axis 0"),
        ("GatherND", [V, [0, 0]], {}, "address 2 axes"),
        ("GatherND", [X, PICKS], {"batch_dims": 1}, "batch axes"),
        ("ScatterND", [X, PICKS, X], {}, "updates must have shape"),
        ("TensorScatter", [X, X, [0, 1]], {"opset": 24}, "index 3 is out of range"),
        ("TensorScatter", [M, M], {"opset": 24}, "cannot be on axis 0"),
        ("OneHot", [[0], -1, V[:2]], {}, "depth is -1"),
        ("Trilu", [V], {}, "rank 2 or more"),
        ("Range", [0, 1, 0], {}, "step is 0"),
        ("Range", [ONE, ONE * np.inf, ONE], {}, "cannot count"),
        ("TopK", [V, [5]], {"outputs": 2}, "cannot take 5"),
        ("ArgMax", [V[:0]], {}, "is empty"),
        ("NonMaxSuppression", [X, X[:, :, :3], [1], ONE * 2], {}, "not from 0 to 1"),
    ],
)
def test_bad_operands_are_refused(operator, inputs, attributes, message):
    with pytest.raises(LuciError, match=message):
        run_model(*onnx_operator(operator, *inputs, **attributes))
