import struct

import numpy as np
import pytest

import luci_interp as luci
from luci_interp import DataType, InputError, ModelError, TensorType, UnsupportedError
from luci_interp.loaders.circle.builder import CircleBuilder, make
from luci_interp.loaders.circle.schema import binding
from tests.loaders.models import WEIGHTS, adding
from tests.support.kernels import assert_agrees
from tests.support.shared_data import DATA, needs_shared_data

TRIPLE = TensorType(DataType.FLOAT32, (3,))


def edited(part, position, **fields):
    builder = adding(WEIGHTS)
    graph = builder.model.subgraphs[0]
    vars(graph if part is None else getattr(graph, part)[position]).update(fields)
    return luci.load(builder.to_bytes())


@pytest.mark.parametrize(
    ("part", "position", "fields", "message"),
    [
        ("operators", 0, {"inputs": [0, 3]}, "tensor 3 of 3"),
        ("operators", 0, {"inputs": [0, -2]}, "tensor -2 of 3"),
        ("operators", 0, {"inputs": [0, 2]}, "cycle"),
        ("operators", 0, {"outputs": [0]}, "already has a source"),
        ("operators", 0, {"opcodeIndex": 1}, "operator code 1 of 1"),
        ("tensors", 1, {"buffer": 2}, "buffer 2 of 2"),
        ("tensors", 1, {"buffer": 0}, "nothing gives it a value"),
        ("tensors", 1, {"shape": [4]}, "takes 16 bytes, not 12"),
        ("tensors", 1, {"shape": [-1, -3]}, "cannot have the shape"),
        ("tensors", 0, {"shape": [1] * 65}, "65 axes"),
        (None, 0, {"outputs": [-1]}, "tensor -1 of 3"),
    ],
)
def test_a_graph_that_contradicts_itself(part, position, fields, message):
    with pytest.raises(ModelError, match=message):
        edited(part, position, **fields)


@pytest.mark.parametrize(
    ("position", "fields", "factor", "warning"),
    [
        (1, {"isVariable": True}, 1, "no variable takes its value from the file"),
        (0, {"buffer": 1}, 2, "no input takes"),
        (2, {"buffer": 1}, 2, "no result takes"),
        (0, {"shapeSignature": [4]}, 2, "contradicts its shape"),
        (2, {"isVariable": True}, 2, None),
        (1, {"name": "x"}, 2, None),
        (2, {"name": None}, 2, None),
    ],
)
def test_odd_tensors_that_still_run(position, fields, factor, warning):
    model = edited("tensors", position, **fields)
    assert_agrees(luci.Interpreter(model).run([WEIGHTS]), [WEIGHTS * factor])
    assert [warning in text for text in model.warnings] == ([True] if warning else [])


def test_a_shape_signature_opens_an_axis():
    (info,) = edited("tensors", 0, shapeSignature=[-1]).inputs
    assert (info.type.shape, info.stored_shape) == ((None,), (3,))


def read_before_written(is_variable):
    builder = CircleBuilder()
    x, y = builder.tensor(TRIPLE), builder.tensor(TRIPLE)
    late = builder.tensor(TRIPLE, name="late", is_variable=is_variable)
    builder.operator("NEG", [late], [y])
    builder.operator("ABS", [x], [late])
    builder.finish_graph([x], [y])
    return luci.load(builder.to_bytes())


def test_operators_out_of_order_are_sorted_unless_they_carry_state():
    model = read_before_written(is_variable=False)
    assert "read before it is written" in model.warnings[0]
    assert_agrees(luci.Interpreter(model).run([WEIGHTS]), [-abs(WEIGHTS)])
    with pytest.raises(UnsupportedError, match="variable 'late'"):
        read_before_written(is_variable=True)


@pytest.mark.parametrize(
    ("operator", "reason"),
    [
        ("BCQ_GATHER", "no confirmed definition"),
        ("BCQ_FULLY_CONNECTED", "no confirmed definition"),
        ("RUN_MODEL", "another file"),
        ("STABLEHLO_ADD", "another instruction set"),
    ],
)
def test_operators_that_are_refused_by_name(operator, reason):
    model = luci.load(adding(WEIGHTS, operator).to_bytes())
    with pytest.raises(UnsupportedError, match=f"{operator} is not supported: .*{reason}"):
        luci.Interpreter(model).run([WEIGHTS])


@pytest.mark.parametrize(
    ("format", "narrow", "wide", "expected"),
    [
        ("tflite", 18, 0, "MUL"),
        ("tflite", 0, 18, "MUL"),
        ("tflite", 18, 41, "SUB"),
        ("circle", 18, 41, "MUL"),
        ("circle", -4, 0, "BCQ_GATHER"),
        ("circle", 127, 999, "BUILTIN_999"),
    ],
)
def test_the_two_fields_of_an_operator_code(format, narrow, wide, expected):
    builder = adding(WEIGHTS)
    vars(builder.model.operatorCodes[0]).update(deprecatedBuiltinCode=narrow, builtinCode=wide)
    assert luci.load(builder.to_bytes(format)).nodes[0].operator == expected


@pytest.fixture
def two_entries():
    def signature(key, graph, inputs, outputs):
        inputs, outputs = (
            [make("TensorMap", name=name, tensorIndex=index) for name, index in ports.items()]
            for ports in (inputs, outputs)
        )
        return make(
            "SignatureDef", signatureKey=key, subgraphIndex=graph, inputs=inputs, outputs=outputs
        )

    builder = adding(WEIGHTS)
    a, b, difference = (builder.tensor(TRIPLE, name="") for _ in range(3))
    builder.operator("SUB", [a, b], [difference])
    builder.finish_graph([a, b], [difference])
    builder.model.signatureDefs = [
        signature("add", 0, {"x": 0}, {"y": 2}),
        signature("subtract", 1, {"b": b, "a": a}, {"difference": difference}),
        signature("stale", 1, {"a": 7}, {}),
    ]
    return builder.to_bytes("tflite")


def test_a_signature_picks_the_graph_and_orders_its_ports(two_entries):
    a, b = WEIGHTS * 5, WEIGHTS
    for source in (two_entries, luci.load(two_entries)):
        interpreter = luci.Interpreter(luci.load(source, signature="subtract"))
        assert_agrees(interpreter.run([b, a]), [a - b])
        assert_agrees(interpreter.run({"a": a, "b": b}), [a - b])


def test_an_unknown_signature_lists_the_known_ones(two_entries):
    assert "signature 'stale' is ignored" in luci.load(two_entries).warnings[0]
    with pytest.raises(InputError, match=r"no signature 'stale'; the model has 'add', 'subtract'$"):
        luci.load(two_entries, signature="stale")


def test_a_tflite_file_of_another_version_draws_a_warning():
    builder = adding(WEIGHTS)
    builder.model.version = 0
    assert not luci.load(builder.to_bytes("circle")).warnings
    assert "version is 0" in luci.load(builder.to_bytes("tflite")).warnings[0]


def test_ports_that_share_a_name_draw_a_warning():
    builder = CircleBuilder()
    ports = [builder.tensor(TRIPLE, name="same") for _ in range(2)]
    builder.finish_graph(ports, ports[:1])
    assert "'same' shares its name" in luci.load(builder.to_bytes()).warnings[0]


def test_a_small_file_cannot_describe_a_vast_model():
    builder = CircleBuilder()
    builder.tensor(TRIPLE, name="n" * 20_000)
    for _ in range(200):
        builder.tensor(TRIPLE)
    builder.finish_graph([], [])
    content = bytearray(builder.to_bytes())
    graph = binding("Model").GetRootAs(content).Subgraphs(0)
    first = graph.Tensors(0)._tab.Pos
    pointers = graph._tab.Vector(graph._tab.Offset(4))
    for pointer in range(pointers, pointers + 4 * graph.TensorsLength(), 4):
        struct.pack_into("<I", content, pointer, first - pointer)
    with pytest.raises(ModelError, match="overlap"):
        luci.load(content)


def test_a_chain_longer_than_the_recursion_limit():
    builder = CircleBuilder()
    tensors = [builder.tensor(TRIPLE) for _ in range(1502)]
    for source in tensors[:-1]:
        builder.operator("NEG", [source], [source + 1])
    builder.finish_graph(tensors[:1], tensors[-1:])
    assert_agrees(
        luci.Interpreter(luci.load(builder.to_bytes())).run([WEIGHTS]), [np.negative(WEIGHTS)]
    )


@needs_shared_data
def test_public_models_load_with_no_false_alarm():
    paths = [*DATA.glob("nets/*/model.tflite"), *DATA.glob("operators/*_U8_*/model.circle")]
    suspect = {path.parent.name for path in paths if luci.load(path).warnings}
    assert suspect == {"person_int8", "Logistic_U8_000"}
