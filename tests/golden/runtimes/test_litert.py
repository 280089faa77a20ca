import ml_dtypes
import numpy as np
import pytest

import luci_interp as luci
from luci_interp import AffineQuantization
from luci_interp.golden.runtimes.base import RunError, Settings
from luci_interp.golden.runtimes.litert import XnnpackSession
from luci_interp.loaders.circle.builder import CircleBuilder, make
from luci_interp.loaders.circle.schema import binding
from tests.kernels.recurrent.test_stateful import bidirectional_lstm_model, bidirectional_rnn_model
from tests.support.circle_models import (
    Operand,
    assert_matches_litert,
    circle_operator,
    constant,
    result,
)
from tests.support.kernels import assert_agrees
from tests.support.onnx_models import onnx_operator
from tests.support.oracles import in_litert

X, WEIGHTS = np.float32([1, 2, 3]), np.float32([10, 20, 40])
TRIPLE = result(np.float32, (3,))


def adding():
    builder = CircleBuilder()
    x, y = builder.tensor(TRIPLE), builder.tensor(TRIPLE)
    builder.operator("ADD", [x, builder.tensor(TRIPLE, WEIGHTS)], [y])
    builder.finish_graph([x], [y])
    return builder


@pytest.mark.parametrize(("format", "version"), [("tflite", 3), ("circle", 3), ("circle", 0)])
def test_weights_beyond_the_flatbuffer_are_read_as_in_a_file_over_2_gb(tmp_path, format, version):
    builder, path = adding(), tmp_path / "model"
    builder.model.version = version
    with path.open("wb") as file:
        builder.write(file, format)
    for source in (path, path.read_bytes(), builder.to_bytes(format)):
        assert_agrees(in_litert(luci.load(source)).run([X]), [X + WEIGHTS])


@pytest.mark.parametrize("format", ["tflite", "circle"])
@pytest.mark.parametrize("graph", [0, 1])
@pytest.mark.parametrize(("key", "name"), [("f", "b"), ("", "b"), ("f", "self")])
def test_a_signature_picks_the_graph_and_the_order_of_its_inputs(format, graph, key, name):
    builder = adding() if graph else CircleBuilder()
    a, b, difference, square = (builder.tensor(TRIPLE) for _ in range(4))
    builder.operator("SUB", [a, b], [difference])
    builder.operator("SQUARE", [difference], [square])
    builder.finish_graph([a, b], [square])
    ports = [
        make("TensorMap", name=n, tensorIndex=i) for n, i in zip((name, *"ay"), (b, a, square))
    ]
    signature = {"signatureKey": key, "inputs": ports[:2], "outputs": ports[2:]}
    builder.model.signatureDefs = [make("SignatureDef", subgraphIndex=graph, **signature)]
    model = luci.load(builder.to_bytes(format), signature=key)
    values = in_litert(model, [difference, square]).run([WEIGHTS, X])
    assert_agrees(values, [X - WEIGHTS, (X - WEIGHTS) ** 2])


@pytest.mark.parametrize("graph", [0, 1])
def test_xnnpack_is_applied_when_a_signature_runs(graph):
    builder = adding() if graph else CircleBuilder()
    x, y = builder.tensor(TRIPLE), builder.tensor(TRIPLE)
    builder.operator("MUL", [x, x], [y])
    builder.finish_graph([x], [y])
    ports = {"inputs": [make("TensorMap", name="x", tensorIndex=x)]}
    ports["outputs"] = [make("TensorMap", name="y", tensorIndex=y)]
    builder.model.signatureDefs = [
        make("SignatureDef", subgraphIndex=graph, signatureKey="f", **ports)
    ]
    model = luci.load(builder.to_bytes("tflite"), signature="f")
    session = XnnpackSession(model, [y], Settings(model.arithmetic))
    assert_agrees(session.run([X]), [X * X])
    assert "DELEGATE" in {each["op_name"] for each in session._interpreter._get_ops_details()}


def test_4_bit_results_have_their_own_type():
    assert_matches_litert(*circle_operator("CAST", [X], [result(ml_dtypes.int4)]))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"type": binding("TensorType").UINT4}, "type UINT4"),
        ({"type": binding("TensorType").MXFP4}, "type MXFP4"),
        ({"compressionType": 1}, "compression"),
        (
            {"quantization": make("QuantizationParameters", detailsType=2, details=None)},
            "kind of quantization",
        ),
    ],
)
def test_what_only_circle_has_is_refused_by_name(fields, message):
    builder = adding()
    builder.model.subgraphs[0].tensors.append(make("Tensor", name="odd", **fields))
    with pytest.raises(RunError, match=f"tensor 'odd' has circle's own {message}"):
        in_litert(luci.load(builder.to_bytes())).run([X])


def with_sparse_weights(operator):
    """x op [[0, 5], [7, 0]]."""
    builder, square = CircleBuilder(), result(np.float32, (2, 2))
    x, weights = builder.tensor(square), builder.tensor(square, np.float32([5, 7]))
    rows = {"arraySegmentsType": 1, "arraySegments": make("Int32Vector", values=[0, 1, 2])}
    columns = {"arrayIndicesType": 1, "arrayIndices": make("Int32Vector", values=[1, 0])}
    levels = [{"denseSize": 2}, {"format": 1, **rows, **columns}]
    builder.graph.tensors[weights].sparsity = make(
        "SparsityParameters",
        traversalOrder=[0, 1],
        dimMetadata=[make("DimensionMetadata", **level) for level in levels],
    )
    y = builder.tensor(square)
    builder.operator(operator, [x, weights], [y])
    builder.finish_graph([x], [y])
    return builder.to_bytes()


def test_sparse_weights_are_refused_unless_litert_knows_them_there():
    assert_matches_litert(with_sparse_weights("FULLY_CONNECTED"), [np.float32([[1, 2], [3, 4]])])
    with pytest.raises(RunError, match="operator 0 ADD has a sparse operand"):
        in_litert(luci.load(with_sparse_weights("ADD")))


def test_an_onnx_model_is_refused():
    with pytest.raises(RunError, match="litert does not read onnx models"):
        in_litert(luci.load(onnx_operator("Abs", X)[0]))


def zeros(dtype, zero_point=0, channels=1):
    axis = 0 if channels > 1 else None
    quantization = AffineQuantization([1.0] * channels, [zero_point] * channels, axis)
    return Operand(np.zeros((2, 2, 2, 2), dtype), quantization)


FLOATS = Operand(np.zeros((2, 2, 2, 2), np.float32))


@pytest.mark.parametrize(
    ("operator", "inputs", "message"),
    [
        ("RMS_NORM", [X, X], "exists only in circle"),
        ("CONV_2D", [zeros("i2"), zeros("i2")], "int16 weights under int16 input"),
        ("CONV_2D", [FLOATS, zeros("i2")], "int16 weights under float32 input"),
        ("CONV_2D", [FLOATS, zeros("u1", channels=2)], "per-channel uint8 weights"),
        ("DEPTHWISE_CONV_2D", [zeros("i2"), zeros(ml_dtypes.int4)], "int4 weights under int16"),
        ("DEPTHWISE_CONV_2D", [FLOATS, zeros("i1")], "with one scale"),
        ("FULLY_CONNECTED", [zeros("i2"), zeros("i2")], "int16 weights"),
        ("FULLY_CONNECTED", [zeros("i1"), zeros("i1", 3, channels=2)], "with a zero point"),
        ("TRANSPOSE_CONV", [np.int32([2] * 4), zeros("i1", 3), zeros("i1")], "with a zero point"),
        ("BATCH_MATMUL", [zeros("i1"), zeros("i1", channels=2)], "per-channel int8 weights"),
        ("PRELU", [zeros("i2"), zeros("i2", channels=2)], "int16 weights"),
        ("PRELU", [zeros("i1"), zeros("i1", channels=2)], "per-channel int8 weights"),
        ("EMBEDDING_LOOKUP", [np.int32([0]), constant(np.float16([[1]]))], "float16 constant"),
        ("MEAN", [np.int8([1]), np.int32([0])], "plain int8 input"),
        ("MATRIX_DIAG", [np.float64([1])], "float64 input"),
        ("RESHAPE", [X, np.int64([3, 1])], "int64 shape operand"),
    ],
)
def test_an_operator_that_litert_gets_wrong_is_refused(operator, inputs, message):
    content, _ = circle_operator(operator, inputs, [result(np.float32)])
    with pytest.raises(RunError, match=f"operator 0 {operator} .*{message}"):
        in_litert(luci.load(content))


@pytest.mark.parametrize(
    ("build", "arguments", "message"),
    [
        (bidirectional_rnn_model, ("symmetric", True, False), "once for each step"),
        (bidirectional_rnn_model, ("float", False, False, "plain"), "auxiliary input"),
        (bidirectional_lstm_model, ("float", False, True), "merges the outputs"),
    ],
)
def test_a_bidirectional_layer_that_litert_gets_wrong_is_refused(rng, build, arguments, message):
    with pytest.raises(RunError, match=message):
        in_litert(luci.load(build(rng, *arguments)[0]))
