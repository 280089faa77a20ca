import numpy as np
import pytest

import luci_interp as luci
from luci_interp import CheckError, LuciError
from tests.support.circle_models import circle_operator, result
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.oracles import in_onnxruntime

STEPS, BATCH, FEATURES, HIDDEN = 5, 3, 4, 6
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def operands(rng, operator, direction="forward", lengths=None, batch=BATCH):
    ways, rows = 2 if direction == "bidirectional" else 1, GATES[operator] * HIDDEN
    shapes = [(STEPS, batch, FEATURES), (ways, rows, FEATURES), (ways, rows, HIDDEN)]
    shapes += [(ways, 2 * rows), (ways, batch, HIDDEN)]
    if operator == "LSTM":
        shapes += [(ways, batch, HIDDEN), (ways, 3 * HIDDEN)]
    arrays = [random_array(rng, shape) / 2 for shape in shapes]
    return [*arrays[:4], lengths and np.array(lengths, np.int32), *arrays[4:]]


def layer(operator, inputs, **attributes):
    outputs = 3 if operator.endswith("LSTM") else 2
    return onnx_operator(
        operator, *inputs, outputs=outputs, **{"hidden_size": HIDDEN, **attributes}
    )


@pytest.mark.parametrize(("opset", "lengths"), [(7, None), (14, [5, 2, 3]), (22, [1, 0, 4])])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("operator", GATES)
def test_directions_and_lengths_match_onnxruntime(rng, operator, direction, opset, lengths):
    inputs = operands(rng, operator, direction, lengths)
    assert_matches_onnxruntime(*layer(operator, inputs, opset=opset, direction=direction))


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("RNN", {"clip": 0.4}),
        ("RNN", {"activations": ["Relu", "Tanh"]}),
        ("GRU", {"clip": 0.4}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.7}),
        (
            "GRU",
            {
                "activations": ["HardSigmoid", "Softsign"],
                "activation_alpha": [0.3],
                "activation_beta": [0.4],
            },
        ),
        ("LSTM", {"clip": 0.4}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"activations": ["Sigmoid", "LeakyRelu", "Elu"], "activation_alpha": [0.2, 0.7]}),
        (
            "LSTM",
            {"activations": ["Sigmoid", "ThresholdedRelu", "Softplus"], "activation_alpha": [0.3]},
        ),
        (
            "LSTM",
            {
                "activations": ["Sigmoid", "ScaledTanh", "Affine"],
                "activation_alpha": [1.5, 0.5],
                "activation_beta": [0.6, 0.1],
            },
        ),
    ],
)
def test_options_match_onnxruntime(rng, operator, attributes):
    assert_matches_onnxruntime(*layer(operator, operands(rng, operator), **attributes))


@pytest.mark.parametrize("operator", GATES)
def test_batch_first_is_onnxruntimes_time_first_with_the_axes_moved(rng, operator):
    inputs = operands(rng, operator, "bidirectional", [5, 2, 3])
    proto, feed = layer(operator, inputs, direction="bidirectional")
    expected = [np.moveaxis(y, -2, 0) for y in in_onnxruntime(luci.load(proto)).run(feed)]
    moved = [x.swapaxes(0, 1) if at in (0, 5, 6) else x for at, x in enumerate(inputs)]
    proto, feed = layer(operator, moved, direction="bidirectional", layout=1)
    assert_agrees(luci.Interpreter(luci.load(proto)).run(feed), expected)


@pytest.mark.parametrize("operator", GATES)
def test_float16_matches_onnxruntime(rng, operator):
    inputs = [x.astype(np.float16) for x in operands(rng, operator)[:3]]
    assert_matches_onnxruntime(*layer(operator, inputs), rtol=2e-3)


@pytest.mark.parametrize("direction", ["forward", "bidirectional"])
@pytest.mark.parametrize(("dtype", "per_column"), [(np.int8, True), (np.uint8, False)])
def test_dynamic_quantization_matches_onnxruntime(rng, dtype, per_column, direction):
    # onnxruntime shares a batch out among its threads, and each then quantizes its own part.
    inputs = operands(rng, "LSTM", direction, batch=1)
    zero_point = 0 if dtype == np.int8 else 100
    for position in (1, 2):
        ways, columns, rows = inputs[position].shape
        # Small codes keep clear of the 16-bit sums that saturate on some processors.
        inputs[position] = (rng.integers(-60, 60, (ways, rows, columns)) + zero_point).astype(dtype)
        shape = (ways, columns) if per_column else (ways,)
        scale = rng.uniform(0.005, 0.01, shape).astype(np.float32)
        inputs += [scale, np.full(shape, zero_point, dtype)]
    attributes = {"domain": "com.microsoft", "opset": 1, "direction": direction}
    assert_matches_onnxruntime(*layer("DynamicQuantizeLSTM", inputs, **attributes))


@pytest.mark.parametrize(
    ("batch", "time_major", "declared", "sequences"),
    [(1, True, False, False), (BATCH, True, True, True), (BATCH, False, False, True)],
)
def test_circles_gru_matches_onnxruntime(rng, batch, time_major, declared, sequences):
    x, weights, recurrent, biases, _, initial = inputs = operands(rng, "GRU", batch=batch)
    proto, feed = layer("GRU", inputs, linear_before_reset=1)
    every, last = in_onnxruntime(luci.load(proto)).run(feed)
    arrange = (lambda a: a) if time_major else (lambda a: a.swapaxes(0, 1))
    bias, recurrent_bias = np.split(biases[0], 2)
    content, feed = circle_operator(
        "GRU",
        [arrange(x), weights[0], bias, recurrent[0], recurrent_bias, initial[0]],
        [result(np.float32)],
        ("GRUOptions", {"timeMajor": declared, "returnSequences": sequences}),
        format="circle",
    )
    interpreter = luci.Interpreter(luci.load(content))
    assert_agrees(interpreter.run(feed), [arrange(every[:, 0]) if sequences else last[0]])
    assert any("luci would" in warning for warning in interpreter.warnings) == sequences


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, np.zeros((5, 4), np.float32), "rank 3, not 2"),
        (1, np.zeros((1, 24, 3), np.float32), r"weights must have shape \[1,24,4\]"),
        (3, np.zeros((1, 24), np.float32), r"biases must have shape \[1,48\]"),
        (4, np.array([1, 2, 6], np.int32), "length is outside 0 to 5"),
        (4, np.array([1, 2], np.int32), r"lengths must have shape \[3\]"),
        (6, np.zeros((1, 2, 6), np.float32), r"initial state must have shape \[1,3,6\]"),
        (7, np.zeros((1, 6), np.float32), r"peepholes must have shape \[1,18\]"),
    ],
)
def test_bad_operands_are_refused(rng, position, value, message):
    inputs = operands(rng, "LSTM")
    inputs[position] = value
    proto, feed = layer("LSTM", inputs)
    with pytest.raises(CheckError, match=message):
        luci.Interpreter(luci.load(proto)).run(feed)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"hidden_size": 7}, "for 6 units, not 7"),
        ({"clip": -1.0}, "is negative"),
        ({"activations": ["Tanh"]}, "needs 2 activations, not 1"),
        ({"activations": ["Tanh", "Gelu"]}, "'Gelu' is not supported"),
        ({"activations": ["Tanh", "ScaledTanh"]}, "lacks its alpha or beta"),
    ],
)
def test_bad_options_are_refused(rng, attributes, message):
    proto, feed = layer("GRU", operands(rng, "GRU"), **attributes)
    with pytest.raises(LuciError, match=message):
        luci.Interpreter(luci.load(proto)).run(feed)
