"""Faults that only some values show, and right rewrites that tempt a probe."""

import numpy as np
import pytest

import luci_interp as luci
from tests.golden.probe.support import ROWS, assert_clean, blamed, hidden_fault, pair, reals
from tests.support.oracles import in_onnxruntime
from tests.support.pairs import graph, weights

LAYERS = "h = MatMul(x, w) {} y = MatMul(a, v)"
CONSTANTS = {"w": (8, 8), "v": (8, 8), "last": np.int64([1])}
CONSTANTS |= reals(zero=0, one=1, two=2, six=6, seven=7, eps=1e-12, more=1e-7, half=0.5)
NORM = "s = Mul(h, h) m = ReduceMean(s, last) e = Add(m, {}) r = Sqrt(e) a = Div(h, r)"

WRONG = {
    "clamp": ("a = Clip(h, zero, six)", "a = Relu(h)"),
    "bound": ("a = Clip(h, zero, six)", "a = Clip(h, zero, seven)"),
    "added clamp": ("a = Relu(h)", "a = Clip(h, zero, six)"),
    "softmax": ("a = Softmax(h)", "e = Exp(h) s = ReduceSum(e, last) a = Div(e, s)"),
    "epsilon": (NORM.format("eps"), NORM.format("more")),
    "guard": (NORM.format("eps"), NORM.format("zero")),
    "halves": ("r = Round(x) a = Add(r, h)", "s = Add(x, half) r = Floor(s) a = Add(r, h)"),
    "zeros": (
        "c = Greater(x, zero) a = Where(c, h, two)",
        "c = Less(x, zero) a = Where(c, two, h)",
    ),
}
RIGHT = {
    "idle clamp": ("t = Tanh(h) a = Clip(t, zero, six)", "t = Tanh(h) a = Relu(t)"),
    "idle abs": ("s = Mul(h, h) a = Abs(s)", "a = Mul(h, h)"),
    "tanh": ("a = Tanh(h)", "d = Mul(h, two) s = Sigmoid(d) t = Mul(s, two) a = Sub(t, one)"),
    "twice": ("r = Relu(h) a = Relu(r)", "a = Max(h, zero)"),
    "log": ("s = LogSoftmax(h) a = Exp(s)", "a = Softmax(h)"),
    "threshold": (
        "s = Sigmoid(h) c = Greater(s, half) a = Where(c, h, zero)",
        "c = Greater(h, zero) a = Where(c, h, zero)",
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_fault_that_samples_miss_fails_on_a_witness_that_onnxruntime_confirms(name, tmp_path):
    models = pair(ROWS, LAYERS, *WRONG[name], **CONSTANTS)
    report = hidden_fault(*models, witness=tmp_path / "w.npz")
    assert (report.verdict, report.samples, report.coverage) == ("fail", 4, None)
    x = np.load(tmp_path / "w.npz")["x"]
    assert np.abs(x).max() <= 255
    (right,), (wrong,) = (in_onnxruntime(luci.load(model)).run([x]) for model in models)
    assert np.isfinite(right).all()
    assert not np.allclose(wrong, right, 1e-3, 0)


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_rewrite_passes_with_nothing_latent(name):
    assert assert_clean(*pair(ROWS, LAYERS, *RIGHT[name], **CONSTANTS)).coverage.probed > 0


def test_a_given_range_says_what_can_arrive():
    assert_clean(*pair(ROWS, LAYERS, *WRONG["clamp"], **CONSTANTS), range={"x": (0, 1)})


def test_beyond_the_range_of_the_users_samples_a_fault_is_latent_unless_strict(rng):
    models = pair(ROWS, LAYERS, *WRONG["clamp"], **CONSTANTS)
    inputs = [[rng.random((2, 8), np.float32)] for _ in range(3)]
    report = luci.verify(*models, inputs)
    assert (report.verdict, blamed(report), report.findings) == ("pass", "Relu", [])
    assert str(report).split("\n\n")[1].startswith("Latent: operator 1 Relu")
    strict = luci.verify(*models, inputs, strict=True)
    assert (strict.verdict, strict.findings) == ("fail", report.latent)


def test_the_search_climbs_to_a_corner_that_random_inputs_miss():
    # The sum passes 6 only if nearly all of the 16 inputs are at the right end of their range.
    w = np.resize(np.float32([0.45, -0.45]), (16, 1))
    body, signature = "h = MatMul(x, w) {}", "(float[1,16] x) => (float[1,1] y)"
    models = pair(signature, body, "y = Min(h, six)", "y = Identity(h)", w=w, six=np.float32(6))
    assert hidden_fault(*models, range={"x": (-1, 1)}).witness == "values found by search"


def test_a_region_that_differs_where_no_input_was_found_is_latent():
    body = "h = Gemm(x, w, b) t = Sin(h) {} y = Where(c, x, zero)"
    constants = {"w": (8, 8), "b": (8,), **reals(zero=0, level=0.3)}
    report = hidden_fault(
        *pair(ROWS, body, "c = Greater(t, level)", "c = GreaterOrEqual(t, level)", **constants)
    )
    assert (report.verdict, blamed(report)) == ("pass", "GreaterOrEqual")


def lookup(table, cast=""):
    body = f"{cast or 'i = Identity(ids)'} e = Gather(table, i) y = MatMul(e, w)"
    return graph("(int64[1,4] ids) => (float[1,4,8] y)", body, table=table, w=(8, 8))


def test_one_wrong_row_is_found_in_a_table_that_no_probe_could_go_through(tmp_path):
    table = weights("table", (20_000, 8))
    wrong = table.copy()
    wrong[12_345] *= 1.01
    report = hidden_fault(lookup(table), lookup(wrong), witness=tmp_path / "w.npz")
    assert (report.verdict, blamed(report)) == ("fail", "Gather")
    assert 12_345 in np.load(tmp_path / "w.npz")["ids"]


def test_a_table_that_lost_its_last_rows_fails_as_it_cannot_run():
    table = weights("table", (5000, 8))
    report = hidden_fault(lookup(table), lookup(table[:-2]))
    assert (report.verdict, blamed(report)) == ("fail", "Gather")
    assert "cannot" in report.findings[0].description


def test_a_fault_that_only_negative_indices_show_is_latent():
    table = weights("table", (50, 8))
    report = hidden_fault(lookup(table), lookup(table, "i = Abs(ids)"))
    assert report.verdict == "pass"
    assert "negative indices" in report.latent[0].description


def test_nan_on_a_mask_that_is_padded_on_the_left_fails():
    body = """t = Transpose(x) s = MatMul(x, t) m = Cast <to = 9> (mask) c = And(m, causal)
        {} p = Softmax(k) y = MatMul(p, x)"""
    constants = {"causal": np.tri(6, dtype=bool), **reals(low=-1e9, least=-np.inf)}
    signature = "(float[6,4] x, int64[1,6] mask) => (float[6,4] y)"
    report = hidden_fault(
        *pair(signature, body, "k = Where(c, s, low)", "k = Where(c, s, least)", **constants)
    )
    assert (report.verdict, report.witness) == ("fail", "a mask that is padded on the left")


def test_a_wrong_branch_that_no_input_can_be_found_for_is_latent():
    body = """h = MatMul(x, w) t = ReduceSum <keepdims = 0> (h) c = Equal(t, magic)
        y = If <then_branch = a () => (float[2,8] p) { {} },
                else_branch = b () => (float[2,8] q) { q = Relu(h) }> (c)"""
    models = pair(ROWS, body, "p = Neg(h)", "p = Abs(h)", w=(8, 8), magic=np.float32(123.456))
    report = hidden_fault(*models)
    assert "If" in [each.operator for each in report.latent[0].suspects]


def test_a_float16_overflow_on_larger_inputs_is_latent():
    halves = "h = Cast <to = 10> (x) s = Mul(h, h) t = Mul(s, h) y = Cast <to = 1> (t)"
    report = hidden_fault(*pair(ROWS, "{}", "s = Mul(x, x) y = Mul(s, x)", halves))
    assert (report.verdict, blamed(report)) == ("pass", "Mul")
    assert "overflows float16" in report.latent[0].description


def test_a_noisier_rewrite_is_a_warning_until_it_passes_a_thousandth():
    centred = "d = Sub(x, m) s = Mul(d, d) y = ReduceMean(s, last)"
    one_pass = "s = Mul(x, x) e = ReduceMean(s, last) q = Mul(m, m) y = Sub(e, q)"
    signature = "(float[4,64] x) => (float[4,1] y)"
    models = pair(signature, "m = ReduceMean(x, last) {}", centred, one_pass, last=np.int64([1]))
    report = luci.verify(*models, range={"x": (9, 10)})
    assert report.verdict == "pass"
    assert any("agrees in float64" in warning for warning in report.warnings)
    assert luci.verify(*models, range={"x": (254, 255)}).verdict == "fail"


def test_a_cast_to_float16_is_no_mere_noise():
    signature = "(float[2,8] x) => (float[2,8] y, float16[2,8] z)"
    body = "z = Cast <to = 10> (x) {}"
    assert (
        luci.verify(*pair(signature, body, "y = Identity(x)", "y = Cast <to = 1> (z)")).verdict
        == "fail"
    )


def test_ids_that_a_remainder_hashes_may_exceed_its_table():
    body = "r = Mod(x, rows) e = Gather(table, r) f = Cast <to = 1> (x) {} y = Mul(e, c)"
    constants = {"rows": np.int64(97), "table": (97,), "most": np.float32(500)}
    models = pair(
        "(int64[8] x) => (float[8] y)", body, "c = Min(f, most)", "c = Identity(f)", **constants
    )
    assert hidden_fault(*models).verdict == "fail"


def test_a_dropped_bias_is_named_before_a_choice_that_agrees():
    body = "h = MatMul(x, w) {} s = Mul(a, two) v, y = TopK(s, k)"
    constants = {"w": (8, 8), "k": np.int64([1]), "two": np.float32(2)}
    constants["b"] = np.float32([1, -1, 2, 0, -2, 1, 0, -1]) / 1000
    models = pair(
        "(float[1,8] x) => (int64[1,1] y)", body, "a = Add(h, b)", "a = Identity(h)", **constants
    )
    assert "the bias after it is missing" in hidden_fault(*models).findings[0].cause


def test_an_operand_may_be_computed_on_one_side_and_stored_on_the_other():
    body = "h = MatMul(x, w) {} y = Reshape(h, s)"
    assert_clean(
        *pair(ROWS, body, "s = Identity(rows)", "s = Shape(x)", w=(8, 8), rows=np.int64([2, 8]))
    )


def test_swapped_rows_of_a_table_fail_though_both_together_cancel_in_a_sum():
    table = weights("table", (5000, 8))
    swapped = table.copy()
    swapped[[161, 162]] = table[[162, 161]]
    body = "e = Gather({}, ids) s = ReduceSum<keepdims=0>(e, one) y = MatMul(s, w)"
    constants = {"table": table, "swapped": swapped, "one": np.int64([1]), "w": (8, 4)}
    models = pair("(int64[2,14] ids) => (float[2,4] y)", body, "table", "swapped", **constants)
    report = hidden_fault(*models)
    assert (report.verdict, blamed(report)) == ("fail", "Gather")


def test_an_overflow_that_ends_in_a_finite_value_is_not_taken_for_rounding():
    """float64 would overflow only at values that cannot arrive."""
    constants = reals(low=-150, high=150, one=1, half=0.5)
    spelled = """m = Mul(c, half) h = Exp(m) e = Exp(c) d = Add(e, one) q = Div(h, d)
        y = Mul(q, h)"""
    models = pair(ROWS, "c = Clip(x, low, high) {}", "y = Sigmoid(c)", spelled, **constants)
    assert hidden_fault(*models).verdict == "fail"
