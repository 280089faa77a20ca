import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import luci_interp as luci
from luci_interp import DataType, InputError, TensorType, UnsupportedError
from luci_interp.cli.main import main
from luci_interp.loaders.circle.builder import CircleBuilder
from luci_interp.loaders.circle.schema import binding
from luci_interp.loaders.extract import extract, select_nodes
from tests.loaders.models import adding
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import onnx_model
from tests.support.oracles import in_litert, in_onnxruntime
from tests.support.shared_data import shared

PAIR = TensorType(DataType.FLOAT32, (2,))
X = np.array([1, -2], np.float32)
node = helper.make_node


def chain():
    """y = -((x + w) * k), with a second output s = x + w."""
    nodes = [
        node("Constant", [], ["k"], "three", value=numpy_helper.from_array(np.float32(3))),
        node("Add", ["x", "w"], ["s"], "block/add"),
        node("Mul", ["s", "k"], ["p"], "block/mul"),
        node("Neg", ["p"], ["y"], "a,b"),
    ]
    return onnx_model(nodes, {"x": X}, ["y", "s"], {"w": X * 10})


def names(model, tensors):
    return [model.graph.tensors[index].name for index in tensors]


def run_onnx(piece, *feed):
    onnx.checker.check_model(piece.content, full_check=True)
    return in_onnxruntime(luci.load(piece.content)).run(feed)


@pytest.mark.parametrize(
    ("nodes", "inputs", "outputs", "initializers", "expected"),
    [
        ([1], ["x"], ["s"], ["w"], [X * 11]),
        ([2], ["s"], ["p"], [], [X * 3]),
        ([2, 3], ["s"], ["y"], [], [X * -3]),
        ([0, 1, 2, 3], ["x"], ["y", "s"], ["w"], [X * -33, X * 11]),
        ([3, 1], ["x", "p"], ["y", "s"], ["w"], [-X, X * 11]),
    ],
)
def test_boundary_of_an_onnx_piece(nodes, inputs, outputs, initializers, expected):
    model = luci.load(chain())
    piece = extract(model, nodes)
    assert (names(model, piece.inputs), names(model, piece.outputs)) == (inputs, outputs)
    assert [t.name for t in onnx.load_from_string(piece.content).graph.initializer] == initializers
    assert_agrees(run_onnx(piece, *[X] * len(inputs)), expected)


def test_outputs_can_be_chosen():
    model = luci.load(chain())
    product = model.nodes[2].outputs[0]
    assert_agrees(run_onnx(extract(model, [1, 2, 3], outputs=[product]), X), [X * 33])
    with pytest.raises(InputError, match="no chosen node computes it"):
        extract(model, [1], outputs=[product])


def test_a_type_that_cannot_be_inferred_comes_from_a_run():
    nodes = [node("Vendor", ["x"], ["v"], domain="acme"), node("Neg", ["v"], ["y"])]
    model = luci.load(onnx_model(nodes, {"x": X}, ["y"], domains={"acme": 1}))
    with pytest.raises(UnsupportedError, match="'v' would be an input"):
        extract(model, [1])
    piece = extract(model, [1], types=dict.fromkeys(range(3), PAIR))
    assert [entry.domain for entry in onnx.load_from_string(piece.content).opset_import] == [""]
    assert_agrees(run_onnx(piece, X), [-X])


def test_subgraphs_bring_what_they_capture_and_call():
    def branch(inner):
        result = helper.make_tensor_value_info(inner.output[0], TensorProto.FLOAT, [2])
        return helper.make_graph([inner], "branch", [], [result])

    def function(name, inner):
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
        return helper.make_function("own", name, ["a"], ["b"], [inner], opsets)

    choice = node(
        "If",
        ["flag"],
        ["y"],
        then_branch=branch(node("Outer", ["n"], ["t"], domain="own")),
        else_branch=branch(node("Add", ["n", "w"], ["e"])),
    )
    feed = {"x": X, "flag": np.array(True)}
    proto = onnx_model(
        [node("Neg", ["x"], ["n"]), choice], feed, ["y"], {"w": X}, domains={"own": 1}
    )
    proto.functions.extend(
        [
            function("Inner", node("Abs", ["a"], ["b"])),
            function("Unused", node("Neg", ["a"], ["b"])),
            function("Outer", node("Inner", ["a"], ["b"], domain="own")),
        ]
    )
    model = luci.load(proto)
    piece = extract(model, [1])
    assert names(model, piece.inputs) == ["flag", "n"]
    assert [f.name for f in onnx.load_from_string(piece.content).functions] == ["Inner", "Outer"]
    assert_agrees(run_onnx(piece, np.array(True), X), [abs(X)])
    assert_agrees(run_onnx(piece, np.array(False), X), [X * 2])


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "model.onnx"
    options = {"location": "weights", "size_threshold": 0, "convert_attribute": True}
    onnx.save(chain(), path, save_as_external_data=True, **options)
    return path


def test_external_data_is_embedded(external):
    assert_agrees(run_onnx(extract(luci.load(external), [1, 2]), X), [X * 11, X * 33])


def test_circle_subgraphs_are_renumbered_and_unused_ones_dropped():
    builder = CircleBuilder()
    flag = builder.tensor(TensorType(DataType.BOOL, (1,)))
    x, n, y = (builder.tensor(PAIR) for _ in range(3))
    builder.operator("NEG", [x], [n])
    builder.operator(
        "IF", [flag, n], [y], ("IfOptions", {"thenSubgraphIndex": 3, "elseSubgraphIndex": 2})
    )
    builder.finish_graph([flag, x], [y])
    for factor in (5, 6, 7):
        a, weight, b = builder.tensor(PAIR), builder.tensor(PAIR, X * factor), builder.tensor(PAIR)
        builder.operator("ADD", [a, weight], [b])
        builder.finish_graph([a], [b])
    piece = extract(luci.load(builder.to_bytes("tflite")), [1])
    stored = binding("ModelT").InitFromPackedBuf(piece.content)
    assert (piece.inputs, piece.outputs) == ((flag, n), (y,))
    assert (len(stored.subgraphs), len(stored.buffers), len(stored.operatorCodes)) == (3, 3, 3)
    for taken, factor in ((True, 8), (False, 7)):
        assert_agrees(in_litert(luci.load(piece.content)).run([np.array([taken]), X]), [X * factor])


def test_an_operator_may_name_a_kind_of_options_and_leave_them_out():
    builder = adding(X)
    builder.model.subgraphs[0].operators[0].builtinOptionsType = binding(
        "BuiltinOptions"
    ).AddOptions
    piece = extract(luci.load(builder.to_bytes("tflite")), [0])
    assert_agrees(in_litert(luci.load(piece.content)).run([X]), [X * 2])


def test_a_wrongly_declared_input_takes_the_shape_seen():
    builder = CircleBuilder()
    x, n, y = (
        builder.tensor(PAIR),
        builder.tensor(TensorType(DataType.FLOAT32, ())),
        builder.tensor(PAIR),
    )
    builder.operator("NEG", [x], [n])
    builder.operator("NEG", [n], [y])
    builder.finish_graph([x], [y])
    piece = luci.load(extract(luci.load(builder.to_bytes()), [1], types={n: PAIR}).content)
    assert piece.format == "circle"
    assert_agrees(luci.Interpreter(piece).run([X]), [-X])


@pytest.mark.parametrize(
    "path", shared("pairs/*/model.onnx") + shared("nets/[rs]*_int8/model.tflite")
)
def test_a_piece_of_a_real_model_computes_what_it_did_there(path, rng):
    model = luci.load(path)
    oracle = in_onnxruntime if model.format == "onnx" else in_litert
    piece = extract(model, range(len(model.nodes) // 3, len(model.nodes) * 2 // 3 + 1))
    types = [(i.stored_shape or i.type.shape, i.type.element_type.numpy) for i in model.inputs]
    feed = [random_array(rng, *kind) for kind in types]
    feed = [x % 2 if x.dtype == np.int64 else x for x in feed]
    values = oracle(model, [*piece.inputs, *piece.outputs]).run(feed)
    given, expected = values[: len(piece.inputs)], values[len(piece.inputs) :]
    assert_agrees(oracle(luci.load(piece.content)).run(given), expected)


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("3,0-1", [0, 1, 3]),
        (" 1 - 2, 2", [1, 2]),
        ("three,p", [0, 2]),
        ("block/*", [1, 2]),
        ("a,b", [3]),
    ],
)
def test_select_nodes(selection, expected):
    assert select_nodes(luci.load(chain()), selection) == expected


@pytest.mark.parametrize(
    ("selection", "message"),
    [("2-4", "no node 4"), ("2-1", "backwards"), ("conv*", "named 'conv"), ("", "named ''")],
)
def test_select_nodes_refuses(selection, message):
    with pytest.raises(InputError, match=message):
        select_nodes(luci.load(chain()), selection)


def test_command_writes_a_piece(external, capsys):
    out = external.with_name("piece.onnx")
    assert main(["extract", str(external), str(out), "--nodes", "block/mul,3"]) == 0
    assert "input   s  float32[2]" in capsys.readouterr().out
    assert_agrees(in_onnxruntime(luci.load(out)).run([X]), [X * -3])


def test_command_finds_by_a_run_the_ranks_that_inference_loses(tmp_path):
    nodes = [
        node("Abs", ["axes"], ["front"]),
        node("Unsqueeze", ["x", "front"], ["row"]),
        node("Neg", ["row"], ["y"]),
    ]
    path, out = tmp_path / "model.onnx", tmp_path / "piece.onnx"
    onnx.save(onnx_model(nodes, {"x": X}, ["y"], {"axes": [0]}), path)
    with pytest.raises(onnx.checker.ValidationError, match="shape"):
        onnx.checker.check_model(extract(luci.load(path), [2]).content)
    assert main(["extract", str(path), str(out), "--nodes", "2"]) == 0
    onnx.checker.check_model(out, full_check=True)
    assert_agrees(in_onnxruntime(luci.load(out)).run([X[None]]), [-X[None]])


@pytest.mark.parametrize(("out", "nodes"), [("model.onnx", "1"), ("weights", "1"), ("new", "9")])
def test_command_leaves_the_folder_alone_when_it_refuses(external, capsys, out, nodes):
    before = {path: path.read_bytes() for path in external.parent.iterdir()}
    assert main(["extract", str(external), str(external.with_name(out)), "--nodes", nodes]) == 2
    assert capsys.readouterr().err.count("\n") == 1
    assert {path: path.read_bytes() for path in external.parent.iterdir()} == before
