import pickle

import numpy as np
import pytest
from onnx import TensorProto, helper

import luci_interp as luci
from luci_interp.golden.data import DataOptions, open_samples
from tests.golden.data.models import model_of, node, quantized, taking, tensor


def draws(model, **options):
    samples = open_samples(model, None, DataOptions(**options))
    return [np.stack(column) for column in zip(*(sample.values for sample in samples))]


def test_a_sample_depends_on_the_seed_and_its_index_alone():
    model = taking("f4", [50])
    (four,), (nine,), (other,) = draws(model), draws(model, samples=9), draws(model, seed=1)
    assert np.array_equal(four, nine[:4])
    assert four.min() < -1 < 1 < four.max()
    assert len({row.tobytes() for row in (*four, *other)}) == 8
    sent = pickle.loads(pickle.dumps(open_samples(model)[1:]))
    assert np.array_equal(sent[-1].values[0], four[3])


@pytest.mark.parametrize("kind", [k for k in luci.DataType if k.name != "COMPLEX32"], ids=str)
def test_every_type_is_generated_as_itself(kind):
    (x,) = draws(taking(kind.numpy, [5, 6]))
    assert x.dtype == kind.numpy
    assert len(set(x.ravel().tolist())) > 1


@pytest.mark.parametrize("operator", ["Log", "Sqrt", "Acos", "Acosh", "Atanh", "Reciprocal"])
def test_floats_stay_in_the_domain(operator):
    nodes = [node("Transpose", ["x"], ["t"]), node(operator, ["t"], ["y"])]
    model = model_of({"x": tensor("f4", [9, 99])}, nodes)
    (y,) = luci.Interpreter(model).run(open_samples(model)[0].values)
    assert np.abs(y).max() < 10


def test_an_integer_divisor_is_signed_and_never_zero():
    inputs = {"a": tensor("i4", [300]), "b": tensor("i4", [300])}
    a, b = draws(model_of(inputs, [node("Div", ["a", "b"], ["y"])]))
    assert 0 in a
    assert 0 not in b
    assert b.min() < 0


def test_indices_fill_their_table_through_casts_and_offsets():
    nodes = [
        node("Cast", ["x"], ["a"], to=TensorProto.INT64),
        node("Add", ["a", "two"], ["b"]),
        node("Flatten", ["b"], ["c"]),
        node("Gather", ["table", "c"], ["y"], axis=1),
    ]
    constants = {"table": np.zeros((3, 40), "f4"), "two": np.int64(2)}
    (x,) = draws(model_of({"x": tensor("i4", [500])}, nodes, constants))
    assert (x.min() + 2, x.max() + 2) == (0, 39)


def test_indices_are_followed_into_a_branch():
    outputs = [helper.make_empty_tensor_value_info("z")]
    table = [helper.make_tensor("table", TensorProto.FLOAT, [4], [1, 2, 3, 4])]
    body = helper.make_graph([node("Gather", ["table", "x"], ["z"])], "b", [], outputs, table)
    nodes = [node("If", ["c"], ["y"], then_branch=body, else_branch=body)]
    c, x = draws(model_of({"c": tensor("?", []), "x": tensor("i8", [99])}, nodes))
    assert set(c.tolist()) == {True, False}
    assert (x.min(), x.max()) == (0, 3)


@pytest.mark.parametrize("name", ["attention_mask", "b"])
def test_each_row_of_a_mask_has_both_values(name):
    nodes = [node("Cast", [name], ["y"], to=TensorProto.BOOL)] if name == "b" else None
    (mask,) = draws(model_of({name: tensor("i8", [50, 3])}, nodes))
    assert (mask.min(-1) == 0).all()
    assert (mask.max(-1) == 1).all()


def test_shapes_lengths_and_coordinates_are_valid():
    inputs = {"x": tensor("f4", [3, 6]), "to": tensor("i8", [3]), "at": tensor("i8", [40, 2])}
    nodes = [
        node("Reshape", ["x", "to"], ["a"]),
        node("GatherND", ["x", "at"], ["b"]),
        node("TopK", ["x", "k"], ["c", "d"]),
    ]
    model = model_of(inputs | {"k": tensor("i8", [1])}, nodes)
    for sample in open_samples(model):
        assert luci.Interpreter(model).run(sample.values)[0].size == 18
    assert draws(model)[2].max(axis=(0, 1)).tolist() == [2, 5]


def test_a_quantized_input_gets_its_own_range_or_the_real_one_given():
    model = quantized([2000], 0.5, 10)
    assert np.ptp(draws(model)[0].astype(int)) == 255
    (x,) = draws(model, range={0: (-1, 2)})
    assert (x.min(), x.max()) == (8, 14)


def test_open_axes_differ_unless_they_share_a_name():
    shapes = {"a": ["n", "s", 2], "b": ["n", "t"], "c": ["n", "s + t"]}
    model = model_of({name: tensor("f4", shape) for name, shape in shapes.items()})
    (n, s, _), (n2, t), (_, total) = (x.shape[1:] for x in draws(model))
    assert (n2, total) == (n, s + t)
    assert len({1, 2, n, s, t}) == 5
    assert draws(model, shape={"a": (5, 6, 2)})[1].shape[1] == 5
    assert draws(model, stored_sizes=True)[1].shape[1] == 1


def test_a_picture_has_the_filters_channels_and_survives_strides():
    nodes, weights = [node("Conv", ["x", "w"], ["y"])], {"w": np.ones((2, 5, 3, 3), "f4")}
    (x,) = draws(model_of({"x": tensor("f4", [None] * 4)}, nodes, weights))
    assert x.shape[1:] == (2, 5, 64, 96)


def test_sequences_and_optionals():
    item = tensor("f4", [2, "n"])
    inputs = {
        "s": helper.make_sequence_type_proto(item),
        "o": helper.make_optional_type_proto(item),
    }
    nodes = [node("SequenceLength", ["s"], ["a"]), node("OptionalHasElement", ["o"], ["b"])]
    model = model_of(inputs, nodes)
    results = [luci.Interpreter(model).run(sample.values) for sample in open_samples(model)]
    assert {(int(a), bool(b)) for a, b in results} == {(3, True), (3, False)}


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ([1 << 40], {}, "over the limit"),
        ([2, "n"], {"shape": {"x": (3, 3)}}, r"cannot have the shape \[3,3\]"),
        ([2], {"shape": {"y": (2,)}}, "there is no input 'y'"),
        ([2], {"range": {"x": (0, 300)}}, "cannot hold the range 0:300"),
        ([2], {"mean": 0.5}, "are for images"),
        ([2], {"seed": -1}, "0 or more"),
    ],
)
def test_refusals(shape, options, message):
    with pytest.raises(luci.LuciError, match=message):
        draws(taking("u1", shape), **options)
