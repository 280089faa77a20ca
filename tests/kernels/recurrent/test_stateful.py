"""TFLite's recurrent operators, against LiteRT over several runs so that their state shows."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp import AffineQuantization, CheckError, UnsupportedError
from luci_interp.golden.workers.isolation import Child
from luci_interp.loaders.circle.builder import serialize
from luci_interp.loaders.circle.schema import binding
from tests.support.circle_models import Operand, circle_operator, constant, result
from tests.support.kernels import assert_agrees, random_array

RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4
STEPS, BATCH, FEATURES, CELLS = 4, 3, 5, 6
FLOAT = result(np.float32)
WEIGHTS = ["float", "hybrid", "asymmetric"]
LSTM_TABLES = {
    "LSTM": "LSTMOptions",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTMOptions",
}
LITERT = Child("LiteRT")


def invoke_in_turn(content, feeds):
    """Unlike the oracle, this keeps one interpreter, and so its state."""
    from ai_edge_litert import interpreter as litert

    session = litert.Interpreter(
        model_content=content, experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF
    )
    session.allocate_tensors()
    results = []
    for feed in feeds:
        for port, x in zip(session.get_input_details(), feed, strict=True):
            session.set_tensor(port["index"], x)
        session.invoke()
        results.append([session.get_tensor(port["index"]) for port in session.get_output_details()])
    return results


def assert_runs_match_litert(content, feed, runs=3):
    feeds = [[np.roll(x, shift) for x in feed] for shift in range(runs)]
    ours = luci.Interpreter(luci.load(content))
    for inputs, expected in zip(feeds, LITERT.call(invoke_in_turn, content, feeds), strict=True):
        assert len(np.unique(expected[0])) > 2
        assert_agrees(ours.run(inputs), expected)


def run(content, feed):
    return luci.Interpreter(luci.load(content)).run(feed)


def codes(rng, shape, scale, dtype=np.int8, reach=127):
    values = rng.integers(-reach, reach, shape, endpoint=True).astype(dtype)
    return constant(values, AffineQuantization(scale * rng.uniform(0.7, 1.4), 0))


def weights(rng, shape, kind="float"):
    return constant(random_array(rng, shape) / 2) if kind == "float" else codes(rng, shape, 0.006)


def state(units, dtype=np.float32, quantization=None):
    return Operand(np.zeros((BATCH, units), dtype), quantization, is_variable=True)


def sequence(rng, time_major, features=FEATURES, dtype=np.float32):
    """`time_major` is None for an operator that takes one step."""
    outer = {None: (BATCH,), True: (STEPS, BATCH), False: (BATCH, STEPS)}[time_major]
    return random_array(rng, (*outer, features), dtype)


def options(kind, time_major, **fields):
    layout = {} if time_major is None else {"timeMajor": time_major}
    quantization = {"asymmetricQuantizeInputs": kind == "asymmetric"}
    return {"fusedActivationFunction": TANH, **quantization, **layout, **fields}


def rnn_layer(rng, kind, units=CELLS):
    matrices = [weights(rng, (units, width), kind) for width in (FEATURES, units)]
    return [*matrices, weights(rng, (units,)), state(units)]


def rnn_model(rng, kind="float", time_major=None, replace=None, **fields):
    operator, table = "UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNNOptions"
    if time_major is None:
        operator, table = "RNN", "RNNOptions"
    inputs = replaced([sequence(rng, time_major), *rnn_layer(rng, kind)], replace)
    return circle_operator(operator, inputs, [FLOAT], (table, options(kind, time_major, **fields)))


def replaced(inputs, replacements):
    return [(replacements or {}).get(at, x) for at, x in enumerate(inputs)]


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize(
    ("time_major", "activation"), [(None, RELU), (None, 0), (True, TANH), (False, RELU_N1_TO_1)]
)
def test_rnn_matches_litert(rng, kind, time_major, activation):
    assert_runs_match_litert(*rnn_model(rng, kind, time_major, fusedActivationFunction=activation))


def bidirectional_rnn_model(rng, kind, time_major, merges, extra=None):
    inputs = [sequence(rng, time_major), *rnn_layer(rng, kind), *rnn_layer(rng, kind, 4)]
    inputs.append(extra and sequence(rng, time_major))
    inputs += [weights(rng, (n, FEATURES), kind) if extra == "weighted" else None for n in (6, 4)]
    table = ("BidirectionalSequenceRNNOptions", options(kind, time_major, mergeOutputs=merges))
    outputs = [FLOAT] * (1 if merges else 2)
    return circle_operator("BIDIRECTIONAL_SEQUENCE_RNN", inputs, outputs, table)


@pytest.mark.parametrize("merges", [False, True])
@pytest.mark.parametrize("extra", [None, "weighted"])
@pytest.mark.parametrize(("kind", "time_major"), [("float", True), *((k, False) for k in WEIGHTS)])
def test_bidirectional_rnn_matches_litert(rng, kind, time_major, merges, extra):
    assert_runs_match_litert(*bidirectional_rnn_model(rng, kind, time_major, merges, extra))


def lstm_layer(rng, kind, traits):
    """The 17 weights, and the number of outputs."""
    outputs = 4 if "narrow" in traits else CELLS

    def bias(size):
        return (
            codes(rng, (size,), 1e-4, np.int32, 5000) if kind == "integer" else weights(rng, size)
        )

    def peephole():
        if "peephole" not in traits:
            return None
        if kind == "integer":
            return codes(rng, (CELLS,), 3e-5, np.int16, 32767)
        return weights(rng, (CELLS,), kind)

    def recurrent():
        if "diagonal" in traits:
            return weights(rng, (CELLS,))
        return weights(rng, (CELLS, outputs), kind)

    layer = [weights(rng, (CELLS, FEATURES), kind) for _ in range(4)]
    layer += [recurrent() for _ in range(4)] + [peephole() for _ in range(3)]
    layer += [bias(CELLS) for _ in range(4)]
    projects = "projection" in traits
    layer += [weights(rng, (outputs, CELLS), kind), bias(outputs)] if projects else [None, None]
    return replaced(layer, dict.fromkeys([0, 4, 8, 11] if "coupled" in traits else [])), outputs


def clips(traits):
    return {"cellClip": 0.8, "projClip": 0.4} if "clips" in traits else {}


def with_intermediates(content, quantizations):
    model = binding("ModelT").InitFromPackedBuf(content, 0)
    graph = model.subgraphs[0]
    graph.operators[0].intermediates = []
    for scale, zero_point in quantizations:
        tensor = binding("TensorT")()
        tensor.name, tensor.shape, tensor.type = "inner", [0], binding("TensorType").INT16
        tensor.quantization = binding("QuantizationParametersT")()
        tensor.quantization.scale, tensor.quantization.zeroPoint = [scale], [zero_point]
        graph.operators[0].intermediates.append(len(graph.tensors))
        graph.tensors.append(tensor)
    return serialize(model, "tflite")


def lstm_model(rng, kind="float", time_major=None, traits="", replace=None, inner=5, **fields):
    layer, outputs = lstm_layer(rng, kind, traits)
    if kind == "integer":
        hidden = AffineQuantization(rng.uniform(0.006, 0.009), rng.integers(-20, 20))
        x_quantization = AffineQuantization(rng.uniform(0.01, 0.03), rng.integers(-30, 30))
        x = Operand(sequence(rng, time_major, dtype=np.int8), x_quantization)
        cell = AffineQuantization(2.0 ** rng.integers(-15, -8), 0)
        states = [state(outputs, np.int8, hidden), state(CELLS, np.int16, cell)]
        norms = [codes(rng, (CELLS,), 4e-5, np.int16, 32767) for _ in range(4)]
        y = result(np.int8, (), hidden)
    else:
        x, states, y = sequence(rng, time_major), [state(outputs), state(CELLS)], FLOAT
        norms = [weights(rng, (CELLS,)) for _ in range(4)]
    norms = replaced(norms, {0: None} if "coupled" in traits else {})
    inputs = replaced([x, *layer, *states, *(norms if "norm" in traits else [])], replace)
    operator = "LSTM" if time_major is None else "UNIDIRECTIONAL_SEQUENCE_LSTM"
    table = (LSTM_TABLES[operator], options(kind, time_major, **clips(traits), **fields))
    content, feed = circle_operator(operator, inputs, [y], table)
    if kind == "integer":
        gates = [(rng.uniform(2e-4, 6e-4), 0) for _ in range(inner - 1)]
        last = (0.004, 17) if "projection" in traits else (hidden.scale[0], hidden.zero_point[0])
        content = with_intermediates(content, [*gates, last])
    return content, feed


TRAITS = [
    "plain",
    "coupled clips",
    "peephole",
    "projection narrow",
    "norm",
    "coupled peephole projection clips",
    "peephole projection narrow norm clips",
    "coupled norm projection",
]


@pytest.mark.parametrize("traits", TRAITS)
@pytest.mark.parametrize("time_major", [None, True, False])
@pytest.mark.parametrize("kind", [*WEIGHTS, "integer"])
def test_lstm_matches_litert(rng, kind, time_major, traits):
    assert_runs_match_litert(*lstm_model(rng, kind, time_major, traits))


@pytest.mark.parametrize("kind", ["float", "hybrid"])
def test_lstm_with_diagonal_recurrence_matches_litert(rng, kind):
    assert_runs_match_litert(
        *lstm_model(rng, kind, True, "diagonal", diagonalRecurrentTensors=True)
    )


def test_lstm_with_another_activation_matches_litert(rng):
    assert_runs_match_litert(*lstm_model(rng, fusedActivationFunction=RELU6))


def bidirectional_lstm_model(rng, kind, time_major, merges, extra=None, traits=""):
    (forward, outputs), (backward, _) = lstm_layer(rng, kind, traits), lstm_layer(rng, kind, traits)
    inputs = [sequence(rng, time_major), *forward, *backward, *[state(outputs), state(CELLS)] * 2]
    inputs.append(extra and sequence(rng, time_major))
    for own in (*forward[:4], *backward[:4]):
        inputs.append(
            weights(rng, (CELLS, FEATURES), kind) if own and extra == "weighted" else None
        )
    fields = options(kind, time_major, mergeOutputs=merges, **clips(traits))
    table, results = ("BidirectionalSequenceLSTMOptions", fields), [FLOAT] * (1 if merges else 2)
    return circle_operator("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, results, table)


@pytest.mark.parametrize("traits", ["plain", "coupled peephole projection narrow clips"])
@pytest.mark.parametrize("extra", [None, "weighted", "backward"])
@pytest.mark.parametrize(("time_major", "merges"), [(True, False), (True, True), (False, False)])
@pytest.mark.parametrize("kind", WEIGHTS)
def test_bidirectional_lstm_matches_litert(rng, kind, time_major, merges, extra, traits):
    assert_runs_match_litert(
        *bidirectional_lstm_model(rng, kind, time_major, merges, extra, traits)
    )


@pytest.mark.parametrize(
    ("make", "kind", "time_major", "extra"),
    [
        (bidirectional_rnn_model, "hybrid", True, None),
        (bidirectional_rnn_model, "float", False, "backward"),
        (bidirectional_lstm_model, "float", False, None),
    ],
)
def test_a_layout_that_litert_gets_wrong_matches_its_other_layout(make, kind, time_major, extra):
    content, _ = make(np.random.default_rng(0), kind, time_major, merges=True, extra=extra)
    other, feed = make(np.random.default_rng(0), kind, not time_major, merges=True, extra=extra)
    [[expected]] = LITERT.call(invoke_in_turn, other, [feed])
    interpreter = luci.Interpreter(luci.load(content))
    assert_agrees(interpreter.run([x.swapaxes(0, 1) for x in feed]), [expected.swapaxes(0, 1)])
    assert any("LiteRT would" in warning for warning in interpreter.warnings)


def basic_lstm_model(rng, is_quantized, state_scale=2.0**-11, **fields):
    shapes = [(BATCH, FEATURES), (BATCH, CELLS), (4 * CELLS, FEATURES + CELLS)]
    if is_quantized:
        unit, cell = AffineQuantization(1 / 128, 128), AffineQuantization(state_scale, 0)
        x, h, matrix = (random_array(rng, shape, np.uint8) for shape in shapes)
        bias = codes(rng, (4 * CELLS,), 1e-4, np.int32, 9000)
        inputs = [
            Operand(x, unit),
            Operand(h, unit),
            constant(matrix, AffineQuantization(0.01, 121)),
        ]
        inputs += [bias, Operand(random_array(rng, shapes[1], np.int16) // 8, cell)]
        outputs = [result(np.uint8, (), unit), result(np.int16, (), cell)] * 2
    else:
        x, h, matrix = (random_array(rng, shape) for shape in shapes)
        inputs = [x, h, constant(matrix), weights(rng, (4 * CELLS,)), random_array(rng, shapes[1])]
        outputs = [FLOAT] * 4
    table = ("LSTMOptions", options("float", None, kernelType=1, **fields))
    return circle_operator("LSTM", inputs, outputs, table, version=2)


@pytest.mark.parametrize("is_quantized", [False, True])
def test_basic_lstm_matches_litert(rng, is_quantized):
    assert_runs_match_litert(*basic_lstm_model(rng, is_quantized))


def svdf_model(rng, kind="float", rank=2, has_bias=True, activation=RELU, replace=None):
    filters, memory, units = 12, 3, 12 // max(rank, 1)
    if kind == "integer":
        x = Operand(sequence(rng, None, dtype=np.int8), AffineQuantization(0.02, -9))
        times = codes(rng, (filters, memory), 3e-4, np.int16, 3000)
        bias = codes(rng, (units,), 1e-7, np.int32, 10**6)
        history = state(filters * memory, np.int16, AffineQuantization(3e-4, 0))
        y = result(np.int8, (), AffineQuantization(0.03, 5))
    else:
        x, times, y = sequence(rng, None), weights(rng, (filters, memory), kind), FLOAT
        bias, history = weights(rng, (units,)), state(filters * memory)
    features = weights(rng, (filters, FEATURES), kind)
    inputs = replaced([x, features, times, bias if has_bias else None, history], replace)
    fields = options(kind, None, rank=rank, fusedActivationFunction=activation)
    return circle_operator("SVDF", inputs, [y], ("SVDFOptions", fields))


@pytest.mark.parametrize(("rank", "has_bias"), [(1, True), (3, False)])
@pytest.mark.parametrize("kind", [*WEIGHTS, "integer"])
def test_svdf_matches_litert(rng, kind, rank, has_bias):
    assert_runs_match_litert(*svdf_model(rng, kind, rank, has_bias), runs=5)


def test_svdf_with_8_bit_state_matches_litert_with_the_same_values_in_16_bits(rng):
    """LiteRT lacks the 8-bit form, but the two agree while the state does not saturate."""
    times, seed = codes(rng, (12, 3), 0.008), rng.integers(1000)

    def model(dtype, zero_point):
        history = state(36, dtype, AffineQuantization(0.12, zero_point))
        replace = {2: times._replace(array=times.array.astype(dtype)), 4: history}
        return svdf_model(np.random.default_rng(seed), "integer", has_bias=False, replace=replace)

    (narrow, feed), (wide, _) = model(np.int8, -11), model(np.int16, 0)
    assert_runs_match_litert(wide, feed)
    interpreters = [luci.Interpreter(luci.load(content)) for content in (narrow, wide)]
    for _ in range(3):
        assert_agrees(*(interpreter.run(feed) for interpreter in interpreters))


@pytest.mark.parametrize("make", [rnn_model, lstm_model, svdf_model])
def test_state_lasts_until_it_is_reset_but_not_under_luci(rng, make):
    content, feed = make(rng)
    keeping = luci.Interpreter(luci.load(content), arithmetic="tflite")
    first = keeping.run(feed)
    assert not np.allclose(keeping.run(feed), first)
    keeping.reset_state()
    np.testing.assert_array_equal(keeping.run(feed), first)
    forgetting = luci.Interpreter(luci.load(content), arithmetic="luci")
    for _ in range(2):
        np.testing.assert_array_equal(forgetting.run(feed), first)


@pytest.mark.parametrize("kind", ["float", "hybrid"])
@pytest.mark.parametrize("make", [rnn_model, lstm_model, svdf_model])
def test_float64_stays_close(rng, make, kind):
    content, feed = make(rng, kind)
    (wide,) = luci.Interpreter(luci.load(content), precision="float64").run(feed)
    assert_agrees(wide, run(content, feed)[0].astype(np.float64))


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (svdf_model, {}, "leaves out its relu"),
        (lstm_model, {"fusedActivationFunction": RELU}, "applies tanh, not relu"),
        (lstm_model, {"traits": "peephole projection narrow"}, "rows of 4 outputs"),
    ],
)
def test_quirks_of_the_integer_kernels_are_reported(rng, make, arguments, message):
    content, feed = make(rng, "integer", **arguments)
    interpreter = luci.Interpreter(luci.load(content))
    interpreter.run(feed)
    assert any(message in warning for warning in interpreter.warnings)


def zeros(*shape, dtype=np.float32, quantization=None):
    return constant(np.zeros(shape, dtype), quantization)


OFFSET_CODES = zeros(6, 5, dtype=np.int8, quantization=AffineQuantization(1, 3))
ODD_CELL = state(CELLS, np.int16, AffineQuantization(0.001, 0))


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (rnn_model, {"replace": {0: zeros(5)}}, "rank 2 or 3, not 1"),
        (rnn_model, {"replace": {2: zeros(6, 5)}}, r"recurrent weights must have shape \[6,6\]"),
        (rnn_model, {"replace": {4: state(2)}}, "must hold 3x6 values"),
        (rnn_model, {"replace": {1: OFFSET_CODES}}, "quantized symmetrically"),
        (lstm_model, {"replace": {1: None}}, "recurrent weights but none for the input"),
        (lstm_model, {"replace": {13: None}}, "forget gate lacks its bias"),
        (lstm_model, {"replace": {10: zeros(6)}}, "forget gate cannot have its peephole"),
        (lstm_model, {"replace": {17: zeros(6)}}, "no projection"),
        (lstm_model, {"replace": {16: zeros(6, 2)}}, r"projection must have shape \[6,6\]"),
        (lstm_model, {"cellClip": -1.0}, "clip is negative"),
        (lstm_model, {"kind": "integer", "inner": 2}, "needs 5 intermediate tensors, not 2"),
        (lstm_model, {"kind": "integer", "replace": {19: ODD_CELL}}, "power of two"),
        (lstm_model, {"kind": "integer", "replace": {12: zeros(6)}}, "a bias of type float32"),
        (basic_lstm_model, {"is_quantized": True, "state_scale": 2.0**-12}, r"must be 2\*\*-11"),
        (svdf_model, {"rank": 5}, "12 filters do not form groups of 5"),
        (svdf_model, {"replace": {2: zeros(12, 0)}}, "time weights are empty"),
    ],
)
def test_bad_operands_are_refused(rng, make, arguments, message):
    with pytest.raises(CheckError, match=message):
        run(*make(rng, **arguments))


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (lstm_model, {"kind": "integer", "inner": 12}, "8x8_8"),
        (lstm_model, {"kernelType": 7}, "kernel type 7"),
        (basic_lstm_model, {"is_quantized": False, "cellClip": 1.0}, "without clips"),
    ],
)
def test_what_is_not_defined_is_refused_by_name(rng, make, arguments, message):
    with pytest.raises(UnsupportedError, match=message):
        run(*make(rng, **arguments))
