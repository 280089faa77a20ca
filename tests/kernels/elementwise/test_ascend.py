import math

import numpy as np
import pytest
from onnx import TensorProto, helper

import luci_interp as luci
from luci_interp import DataType, InputError, UnsupportedError
from luci_interp.core.scalar_type import ScalarType
from luci_interp.kernels.elementwise.ascend import cast_to
from luci_interp.loaders.casts import with_casts
from tests.support.circle_models import circle_operator, result
from tests.support.onnx_models import onnx_model, onnx_operator

SOCS = ["Atlas training", "Atlas inference", "Atlas 200I/500 A2", "Atlas A2", "Atlas A3"]
TABLE = [
    (SOCS, "float32", "float16 int8 uint8"),
    (SOCS, "float16", "float32 int8 uint8 int32"),
    (SOCS, "int8", "float16 uint8"),
    (SOCS, "int32", "float16 int8 uint8"),
    (SOCS[1:2], "uint8", "int8 float16"),
    (SOCS[1:2], "int16", "int8 uint8 float16"),
    (SOCS[1:2], "float32", "int32"),
    (SOCS[1:2], "int32", "float32 int64"),
    (SOCS[1:2], "int64", "int32"),
    (SOCS, "int64", "float16"),
    (SOCS[3:], "float16", "complex32"),
    (SOCS[3:], "float32", "complex64"),
]
CASTS = {(source, to): socs for socs, source, targets in TABLE for to in targets.split()}


def expected_value(value, to):
    if to.is_complex:
        return value
    least, most = to.finite_range
    return min(max(math.floor(value) if to.is_integer else value, least), most)


@pytest.mark.parametrize(("source", "to"), CASTS)
def test_each_cast_rounds_down_and_saturates(source, to):
    kind, target = DataType[source.upper()], DataType[to.upper()]
    least, most = kind.finite_range
    values = [least, most, *(v for v in (-200, -2.5, -0.5, 0, 1.75, 100, 300) if least < v < most)]
    x = np.array(values if kind.is_float else list(map(int, values)), source)
    y = cast_to(x, to, f1628IntegerFlag=False)
    expected = np.array([expected_value(value, target) for value in x.tolist()], target.numpy)
    assert (y.dtype, y.tolist()) == (target.numpy, expected.tolist())


@pytest.mark.parametrize("soc", [None, *SOCS])
def test_exactly_the_casts_of_the_table_are_allowed(soc):
    allowed = set()
    for source in set(DataType) - {DataType.STRING}:
        for to in DataType:
            try:
                cast_to(np.zeros(1, source.numpy), to, soc=soc)
            except UnsupportedError:
                continue
            allowed.add((str(source), str(to)))
    assert allowed == {pair for pair, socs in CASTS.items() if soc in (None, *socs)}
    assert soc or len(allowed) == 24


def test_values_that_are_not_finite():
    x = np.float32([np.inf, -np.inf, np.nan])
    assert cast_to(x, np.int32).tolist() == [2**31 - 1, -(2**31), 0]
    np.testing.assert_array_equal(cast_to(x, ScalarType.Half), x)


@pytest.mark.filterwarnings("error")
def test_only_a_broken_promise_gives_a_warning():
    cast_to(np.float16([1, -2]), "int8")
    cast_to(np.float16([1.5]), "float32")
    cast_to(np.float16([1.5]), "int8", f1628IntegerFlag=False)
    with pytest.warns(UserWarning, match="fractional part"):
        assert cast_to(np.float16(-1.5), "int8") == -2


@pytest.mark.parametrize("rules", ["cuda", "ascend:", "ascend:A9"])
def test_unknown_rules_are_refused(rules):
    with pytest.raises(InputError, match="must be"):
        with_casts(luci.load(onnx_operator("Relu", np.float32([1]))[0]), rules)


def cast_after_neg(x, to):
    """The file does not declare the type of the Cast's input."""
    nodes = [helper.make_node("Neg", ["x"], ["n"]), helper.make_node("Cast", ["n"], ["y"], to=to)]
    return luci.load(onnx_model(nodes, {"x": x}, ["y"]))


def test_a_models_cast_warns_only_when_a_value_changes():
    x = np.float32([1.5, -1.5, -300])
    interpreter = luci.Interpreter(with_casts(cast_after_neg(x, TensorProto.INT8), "ascend"))
    assert interpreter.run([np.float32([1, -1.5, 3])])[0].tolist() == [-1, 1, -3]
    assert not interpreter.warnings
    assert interpreter.run([x])[0].tolist() == [-2, 1, 127]
    assert "-1.5 becomes -2, not -1" in interpreter.warnings[0]


def test_a_missing_cast_is_known_before_the_run():
    model = cast_after_neg(np.float32([1]), TensorProto.INT32)
    assert not with_casts(model, "ascend:inference").unsupported
    (node,) = with_casts(model, "ascend:a2").unsupported
    assert node.unsupported.startswith("Atlas A2 cannot cast float32 to int32")
    assert not model.unsupported


def test_cast_like_and_circle_casts_follow_the_rules():
    x = np.float32([-0.5])
    like = onnx_operator("CastLike", x, np.int8([0]))
    for source, feed in (like, circle_operator("CAST", [x], [result(np.int8, (1,))])):
        assert luci.Interpreter(with_casts(luci.load(source), "ascend")).run(feed)[0] == -1


def test_a_cast_in_a_function_is_refused_when_it_runs():
    body = [helper.make_node("Cast", ["a"], ["b"], to=TensorProto.BOOL)]
    function = helper.make_function("own", "F", ["a"], ["b"], body, [helper.make_opsetid("", 21)])
    proto, feed = onnx_operator("F", np.float32([1]), domain="own", opset=1)
    proto.functions.append(function)
    with pytest.raises(UnsupportedError, match="Ascend cannot cast float32 to bool"):
        luci.Interpreter(with_casts(luci.load(proto), "ascend")).run(feed)
