"""The scores behind a choice, wherever it stands."""

import numpy as np
import pytest

from tests.golden.probe.support import assert_clean, hidden_fault, pair, reals

# The features are bounded and never near zero, so no input makes the bias decide a rank.
FEATURES = "h = MatMul(x, w) f = Sigmoid(h) m = MatMul(f, v) "
CONSTANTS = {"w": (8, 8), "v": (8, 8), "k": np.int64([2]), **reals(three=3, level=0.1)}
CONSTANTS |= {"bias": np.linspace(0, 1e-3, 8, dtype=np.float32), "labels": np.arange(8) * 7}
CHOICES = {
    "top k": ("int64[4,2] y", "_, y = TopK(s, k)"),
    "label": ("int64[4,1] y", "i = ArgMax <axis = 1> (s) y = Gather(labels, i)"),
    "threshold": ("bool[4,8] y", "y = Greater(s, level)"),
    "router": ("float[4,2] y", "_, i = TopK(s, k) y = GatherElements <axis = 1> (x, i)"),
}


def choosing(name, source, converted):
    output, choice = CHOICES[name]
    signature = f"(float[4,8] x) => ({output})"
    return pair(signature, FEATURES + "{} " + choice, source, converted, **CONSTANTS)


@pytest.mark.parametrize("name", CHOICES)
def test_a_small_fault_before_a_choice_fails(name):
    assert hidden_fault(*choosing(name, "s = Add(m, bias)", "s = Identity(m)")).verdict == "fail"


@pytest.mark.parametrize("name", ["top k", "label", "router"])
@pytest.mark.parametrize("dropped", ["Softmax(m)", "Sigmoid(m)", "Mul(m, three)", "Add(m, three)"])
def test_what_keeps_the_order_may_be_dropped_before_a_ranking(name, dropped):
    assert_clean(*choosing(name, f"s = {dropped}", "s = Identity(m)"))


def test_a_scale_for_each_channel_may_move_into_a_threshold():
    scales = np.linspace(0.9, 1.1, 8, dtype=np.float32)
    constants = CONSTANTS | {"scales": scales, "levels": np.float32(0.1) / scales}
    source, converted = "s = Mul(m, scales) y = Greater(s, level)", "y = Greater(m, levels)"
    assert_clean(
        *pair("(float[4,8] x) => (bool[4,8] y)", FEATURES + "{}", source, converted, **constants)
    )


def test_tiny_scores_inside_a_final_concat_are_compared_before_their_sigmoid():
    body = FEATURES + "{} t = Sigmoid(s) y = Concat <axis = 1> (x, t)"
    constants = CONSTANTS | reals(low=-30, lower=-31)
    models = pair(
        "(float[4,8] x) => (float[4,16] y)",
        body,
        "s = Add(m, low)",
        "s = Add(m, lower)",
        **constants,
    )
    report = hidden_fault(*models)
    assert (report.verdict, [each.name for each in report.scores]) == ("fail", ["s before Sigmoid"])
