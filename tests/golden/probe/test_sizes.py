import numpy as np
import pytest

import luci_interp as luci
from tests.golden.probe.support import assert_clean, blamed, hidden_fault, pair
from tests.support.pairs import graph, weights

SEQUENCE = "(float[batch,length,4] x) => (float[batch,length,4] y)"
INTEGERS = {name: np.int64([value]) for name, value in {"zero": 0, "one": 1, "two": 2}.items()}
LENGTH = "s = Shape(x) n = Slice(s, one, two) "


def test_a_batch_that_is_baked_in_fails_even_where_the_samples_have_it():
    models = pair(
        SEQUENCE,
        "{} y = Relu(r)",
        "r = Identity(x)",
        "r = Reshape(x, shape)",
        shape=np.int64([2, -1, 4]),
    )
    assert hidden_fault(*models).verdict == "fail"
    assert_clean(*models, shape={"x": (2, 5, 4)})


def test_a_model_that_cannot_run_at_a_size_that_it_declares_fails():
    models = pair(
        SEQUENCE,
        "{} y = Relu(r)",
        "r = Identity(x)",
        "r = Reshape(x, shape)",
        shape=np.int64([1, 5, 4]),
    )
    report = luci.verify(*models)
    assert (report.verdict, blamed(report)) == ("fail", "Reshape")


def test_a_lost_axis_is_blamed_and_not_the_operator_that_misses_it():
    models = pair(
        "(float[n,1,4] x) => (float[n,4] y)",
        "{} r = Relu(s) y = Softmax <axis = 1> (r)",
        "s = Squeeze(x, axes)",
        "s = Squeeze(x)",
        axes=np.int64([1]),
    )
    report = luci.verify(*models)
    assert (report.verdict, blamed(report)) == ("fail", "Squeeze")


def test_an_axis_that_the_converted_model_declares_fixed_gets_a_note():
    fixed = graph(SEQUENCE.replace("batch", "1"), "y = Relu(x)")
    report = assert_clean(graph(SEQUENCE, "y = Relu(x)"), fixed)
    assert report.notes == [
        "Axis 0 of 'x' is open in the source, but fixed at 1 in the converted model."
    ]
    assert report.coverage.shapes > 2


def test_a_table_of_positions_that_was_cut_short_fails_at_its_slice():
    body = LENGTH + "p = Slice(table, zero, n) y = Add(x, p)"
    table = weights("table", (600, 4))
    report = hidden_fault(
        *(graph(SEQUENCE, body, table=each, **INTEGERS) for each in (table, table[:200]))
    )
    assert (report.verdict, blamed(report)) == ("fail", "Slice")


@pytest.mark.parametrize("converted", ["Less(d, window)", "GreaterOrEqual(d, start)"])
def test_a_window_that_is_lost_or_one_short_fails_past_its_length(converted):
    body = (
        LENGTH
        + """e = Squeeze(n) r = Range(start, e, step) d = Unsqueeze(r, one) c = {}
        y = Where(c, x, none)"""
    )
    scalars = {
        "start": np.int64(0),
        "step": np.int64(1),
        "window": np.int64(300),
        "none": np.float32(0),
    }
    report = hidden_fault(
        *pair(SEQUENCE, body, "LessOrEqual(d, window)", converted, **scalars, **INTEGERS)
    )
    assert (report.verdict, report.witness) == ("fail", "'x' of shape [1,302,4]")


def test_a_size_that_the_source_refuses_proves_nothing():
    source, converted = "r = Reshape(x, shape) y = Relu(r)", "y = Relu(x)"
    signature = "(float[n,4] x) => (float[n,4] y)"
    assert (
        assert_clean(
            *pair(signature, "{}", source, converted, shape=np.int64([2, 4]))
        ).coverage.shapes
        == 1
    )


def test_a_users_samples_are_resized_too(rng):
    signature = "(float[n,4] x) => (float[1,4] y)"
    mean, traced = "y = ReduceMean(x, zero)", "t = ReduceSum(x, zero) y = Div(t, five)"
    models = pair(signature, "{}", mean, traced, five=np.float32(5), **INTEGERS)
    inputs = [[rng.random((5, 4), np.float32)] for _ in range(2)]
    assert hidden_fault(*models, inputs=inputs).verdict == "fail"


def pooled_signals(strides, source, converted):
    """The convolution rounds a size up and the pools round it down, which absorbs 1 either way."""
    pools = " ".join(
        f"p{at + 1} = AveragePool<kernel_shape=[{stride}], strides=[{stride}]>(p{at})"
        for at, stride in enumerate(strides)
    )
    body = f"p0 = Conv<strides=[2]>(x, w) {pools} y = MaxPool<{{}}>(p{len(strides)})"
    return pair("(float[1,2,length] x) => (float[1,3,n] y)", body, source, converted, w=(3, 2, 1))


@pytest.mark.parametrize("strides", [(), (2,), (2, 2), (2, 2, 2), (4,)])
def test_ceil_mode_that_was_gained_fails_at_any_depth(strides):
    window = "kernel_shape=[2], strides=[2]"
    report = hidden_fault(*pooled_signals(strides, window, f"{window}, ceil_mode=1"))
    assert (report.verdict, blamed(report)) == ("fail", "MaxPool")


@pytest.mark.parametrize("strides", [(2,), (2, 2), (2, 2, 2)])
def test_same_padding_that_was_made_explicit_fails_at_any_depth(strides):
    window = "kernel_shape=[3], strides=[2], "
    same = window + 'auto_pad="SAME_UPPER"'
    report = hidden_fault(*pooled_signals(strides, same, window + "pads=[0,1]"))
    assert (report.verdict, blamed(report)) == ("fail", "MaxPool")


def test_padding_that_is_the_same_at_every_size_passes():
    window = "kernel_shape=[2], strides=[2], "
    same = window + 'auto_pad="SAME_UPPER"'
    assert_clean(*pooled_signals((2, 2), same, window + "ceil_mode=1"))
