import numpy as np
import pytest

import luci_interp as luci
from tests.support.pairs import graph

TO_FIRST, TO_LAST = "Transpose<perm=[0,3,1,2]>", "Transpose<perm=[0,2,3,1]>"


def convolution(shape):
    return graph(f"(float{shape} x) => (float[?,?,?,?] y)", "y = Conv(x, w)", w=(4, 4, 1, 1))


def channels_last(shape):
    body = f"a = {TO_FIRST}(image)  b = Conv(a, w)  out = {TO_LAST}(b)"
    return graph(f"(float{shape} image) => (float[?,?,?,?] out)", body, w=(4, 4, 1, 1))


def test_channels_last_is_recognized_and_reported():
    report = luci.verify(convolution([1, 4, 5, 6]), channels_last([1, 5, 6, 4]))
    assert (report.verdict, report.outputs[0].layout) == ("pass", "channels-last")
    assert sum("channels-last" in note for note in report.notes) == 2


def test_a_cube_has_the_layout_that_the_graph_or_the_user_gives():
    pair = convolution([1, 4, 4, 4]), channels_last([1, 4, 4, 4])
    assert luci.verify(*pair).verdict == "pass"
    assert luci.verify(*pair, channels_last=["x", "out"]).verdict == "pass"
    with pytest.raises(luci.InputError, match="'nobody'"):
        luci.verify(*pair, channels_last="nobody")


def test_the_converted_models_fixed_sizes_settle_the_sources_open_ones():
    assert luci.verify(convolution("[n,4,h,w]"), channels_last([1, 5, 6, 4])).verdict == "pass"


def test_open_axes_get_distinct_sizes_so_that_swapped_ones_show():
    source = graph("(float[a,b] x) => (float[a,b] y)", "y = Relu(x)")
    converted = graph("(float[a,b] x) => (float[?,?] y)", "r = Relu(x)  y = Transpose(r)")
    assert luci.verify(source, converted).verdict == "fail"


def test_a_batch_that_is_not_as_open_as_declared_falls_back_to_one():
    model = graph("(float[n,2,3] x) => (float[?,6] y)", "y = Reshape(x, s)", s=[1, 6])
    report = luci.verify(model)
    assert report.verdict == "pass"
    assert "[1,2,3]" in report.warnings[0]


def two_outputs(inputs, outputs, body):
    declare = lambda names: ", ".join(f"float[2,3] {name}" for name in names.split())  # noqa: E731
    return graph(f"({declare(inputs)}) => ({declare(outputs)})", body)


SOURCE = two_outputs("a b", "p q", "p = Sub(a, b)  q = Mul(a, b)")


def test_names_decide_before_positions():
    converted = two_outputs("b a", "q p", "p = Sub(a, b)  q = Mul(a, b)")
    assert luci.verify(SOURCE, converted).verdict == "pass"


def test_positions_decide_when_no_name_matches():
    assert (
        luci.verify(SOURCE, two_outputs("c d", "r s", "r = Sub(c, d)  s = Mul(c, d)")).verdict
        == "pass"
    )


def test_swapped_outputs_fail_with_that_as_the_cause():
    report = luci.verify(SOURCE, two_outputs("c d", "s r", "r = Sub(c, d)  s = Mul(c, d)"))
    assert report.verdict == "fail"
    assert "outputs are swapped" in report.findings[0].cause


def test_swapped_inputs_fail():
    report = luci.verify(SOURCE, two_outputs("d c", "r s", "r = Sub(c, d)  s = Mul(c, d)"))
    assert "operand order" in report.findings[0].cause


def test_a_missing_output_fails_and_an_extra_one_warns():
    fewer = two_outputs("a b", "p", "p = Sub(a, b)")
    report = luci.verify(SOURCE, fewer)
    assert (report.verdict, report.outputs[1].name) == ("fail", "q")
    report = luci.verify(fewer, SOURCE)
    assert (report.verdict, len(report.warnings)) == ("pass", 1)


@pytest.mark.parametrize("shape", [[6], [3, 2], [1, 2, 3], [6, 1]])
def test_an_output_of_another_shape_fails(shape):
    source = graph("(float[2,3] x) => (float[2,3] y)", "y = Relu(x)")
    converted = graph(
        f"(float[2,3] x) => (float{shape} y)", "r = Relu(x)  y = Reshape(r, s)", s=shape
    )
    report = luci.verify(source, converted)
    assert report.verdict == "fail"
    assert "[2,3]" in report.outputs[0].note


def test_narrower_integers_pair_but_floats_and_integers_do_not():
    def model(kind, result, code):
        body = f"g = Gather(t, x)  y = Cast<to={code}>(g)"
        return graph(f"({kind}[5] x) => ({result}[5] y)", body, t=np.arange(9) * 3)

    source = model("int64", "int64", 7)
    assert luci.verify(source, model("int32", "int32", 6)).verdict == "pass"
    assert luci.verify(source, model("int64", "float", 1)).verdict == "fail"


def test_inputs_that_cannot_be_paired_are_refused():
    source = graph("(float[2,3] x) => (float[2,3] y)", "y = Relu(x)")
    with pytest.raises(luci.InputError, match=r"float32\[2,4\].*float32\[2,3\]"):
        luci.verify(source, graph("(float[2,4] x) => (float[2,4] y)", "y = Relu(x)"))
    with pytest.raises(luci.InputError, match="no counterpart"):
        luci.verify(source, SOURCE)


@pytest.mark.parametrize("shape", ["[n,h,w,4]", "[1,h,w,4]"])
def test_open_axes_pair_across_layouts(shape):
    assert luci.verify(convolution("[n,4,h,w]"), channels_last(shape)).verdict == "pass"


def test_a_batch_that_only_the_conversion_fixed_is_not_excused():
    source = graph("(float[n,2,3] x) => (float[n,6] y)", "y = Reshape(x, s)", s=[-1, 6])
    converted = graph("(float[n,2,3] x) => (float[n,6] y)", "y = Reshape(x, s)", s=[1, 6])
    report = luci.verify(source, converted)
    assert (report.verdict, report.findings[0].suspects[0].operator) == ("fail", "Reshape")
