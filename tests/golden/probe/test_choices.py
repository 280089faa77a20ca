"""The scores behind a choice, wherever it stands."""

import numpy as np
import pytest

from tests.golden.probe.support import assert_clean, blamed, hidden_fault, pair, reals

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


@pytest.mark.parametrize("level", [17, 40, -25, 90, 3.25, 11])
def test_equality_at_a_threshold_on_one_computed_value_is_found(level):
    body = "s = ReduceSum(x) c = {}(s, level) n = Neg(x) y = Where(c, x, n)"
    signature = "(float[1,8] x) => (float[1,8] y)"
    report = hidden_fault(*pair(signature, body, "GreaterOrEqual", "Greater", **reals(level=level)))
    assert blamed(report) == "Greater"


def test_a_threshold_that_no_input_was_found_to_cross_is_latent():
    """Rounding makes the scores jump across the gap between the two thresholds."""
    body = "r = Round(x) h = Sigmoid(r) m = MatMul(h, {}) s = Sigmoid(m) y = Greater(s, level)"
    constants = reals(v=[[9], [-4]], other=[[9.02], [-4]], level=0.99)
    models = pair("(float[1,2] x) => (bool[1,1] y, float[1,2] h)", body, "v", "other", **constants)
    report = hidden_fault(*models)
    assert (report.verdict, len(report.latent)) == ("pass", 1)


def test_a_sigmoid_may_move_into_a_threshold():
    constants = CONSTANTS | reals(likely=0.7, logit=np.log(0.7 / 0.3))
    source, converted = "s = Sigmoid(m) y = Greater(s, likely)", "y = Greater(m, logit)"
    assert_clean(
        *pair("(float[4,8] x) => (bool[4,8] y)", FEATURES + "{}", source, converted, **constants)
    )
