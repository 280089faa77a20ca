"""A cause is claimed only if other samples, other sizes and the outputs bear it out."""

import pickle

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.golden.locate.recheck import Recheck
from tests.support.pairs import FAULTY, SOURCE, first_suspect, graph, weights

X = np.random.default_rng(3).standard_normal((7, 6), np.float32)


def test_a_factor_that_holds_at_one_size_is_no_cause():
    """The factor is the cube of the length, which no repair tries."""
    signature = "(float[n,6] x) => (float[n,4] y)"
    cube = "s = Shape<end=1>(x)  f = Cast<to=1>(s)  c = Pow(f, three)"
    source = graph(
        signature, f"{cube}  d = Div(x, c)  y = MatMul(d, w)", three=np.float32(3), w=(6, 4)
    )
    converted = graph(signature, "d = Div(x, c)  y = MatMul(d, w)", c=np.float32(8), w=(6, 4))
    (finding,) = luci.verify(source, converted, inputs=[[X]]).findings
    assert (finding.cause, finding.repair) == (None, None)


def test_a_repair_that_suits_only_the_samples_is_no_cause():
    """Both samples are positive, where leaving the Neg out does as well as the source's Abs."""
    signature = "(float[7,6] x) => (float[7,4] y)"
    source = graph(signature, "m = Mul(x, x)  a = Sqrt(m)  y = MatMul(a, w)", w=(6, 4))
    converted = graph(signature, "a = Neg(x)  y = MatMul(a, w)", w=(6, 4))
    report = luci.verify(source, converted, inputs=[[np.abs(X)], [np.abs(X[::-1])]])
    assert [finding.cause for finding in report.findings] == [None]


def test_a_cause_that_the_outputs_refute_is_withdrawn(monkeypatch):
    monkeypatch.setattr(Recheck, "restores_outputs", lambda *_: False)
    report = luci.verify(SOURCE, FAULTY)
    assert report.verdict == "fail"
    assert [(finding.cause, finding.repair) for finding in report.findings] == [(None, None)]


def test_a_cause_holds_at_another_size_and_layout():
    signature = "(float[n,3,h,w] x) => (float[n,3,h,w] y)"
    source = graph(signature, "a = Tanh(x)  b = Relu(a)  y = Softmax<axis=1>(b)")
    converted = graph(
        signature,
        """t = Transpose<perm=[0,2,3,1]>(x)  a = Tanh(t)  s = Softmax<axis=3>(a)
        y = Transpose<perm=[0,3,1,2]>(s)""",
    )
    report = luci.verify(source, converted, inputs=[[X[:5].reshape(1, 3, 2, 5)]])
    assert first_suspect(report) == 1
    assert "adding Relu" in report.findings[0].cause


def test_more_faults_than_a_report_holds_keep_their_causes():
    def model(alpha):
        steps = (
            f"m{at} = MatMul(x{at}, w)  x{at + 1} = LeakyRelu<alpha={alpha}>(m{at})"
            for at in range(10)
        )
        return graph("(float[4,6] x0) => (float[4,6] x10)", " ".join(steps), w=(6, 6))

    findings = luci.verify(model(0.2), model(0.3)).findings
    assert [finding.cause.startswith("alpha is 0.3") for finding in findings] == [True] * 8


def test_places_that_can_be_mended_alike_make_a_guess():
    signature, w = "(float[7,6] x) => (float[7,6] y)", weights("w", (6, 6))
    source = graph(signature, "y = MatMul(x, w)", w=w)
    scale = np.linspace(1, 2, 6, dtype=np.float32)
    converted = graph(
        signature, "m = MatMul(x, w)  y = Mul(m, s)", w=w / scale, s=scale * scale[::-1]
    )
    report = luci.verify(source, converted)
    assert {suspect.index for suspect in report.findings[0].suspects[:2]} == {0, 1}
    assert "Note: this operator is a guess: the evidence fits" in str(report)


def test_a_fault_with_one_repair_is_no_guess():
    assert luci.verify(SOURCE, FAULTY).findings[0].caveat is None


@pytest.mark.parametrize("store", [pickle.dumps, lambda report: report.to_json().encode()])
def test_the_repair_is_not_stored(store):
    report = luci.verify(SOURCE, FAULTY)
    assert report.findings[0].repair.operations
    assert b"Operation" not in store(report)


def test_the_readers_of_one_unexplained_fault_are_no_further_faults():
    """The norm's gain has moved into the weights, so its result has no counterpart."""
    signature = "(float[7,6] x) => (float[7,4] y, float[7,4] z)"
    gain, w, v = weights("g", (6,)), weights("w", (6, 4)), weights("v", (6, 4))
    ending = "y = Gemm(n, w, b)  z = Gemm(n, v, b)"
    source = graph(signature, f"n = LayerNormalization(x, g)  {ending}", g=gain, w=w, v=v, b=(4,))
    norm = """m = ReduceMean(x, last)  e = Sub(x, m)  s = Mul(e, e)  t = ReduceMean(s, last)
        r = Sqrt(t)  n = Div(e, r)"""
    folded = {"w": gain[:, None] * w, "v": gain[:, None] * v, "last": np.int64([1])}
    converted = graph(signature, f"{norm}  {ending}", b=(4,), **folded)
    report = luci.verify(source, converted, inputs=[[np.zeros((7, 6), np.float32)], [X]])
    assert report.verdict == "fail"
    assert len(report.findings) == 1


def test_a_factor_that_holds_until_the_strides_are_passed_is_not_put_down_to_weights():
    """The mean is a sum over a traced size. 33 and 35 give the same size behind a stride of 4."""
    signature = "(float[1,2,length] x) => (float[1,3] y)"
    body = "c = Conv<strides=[4]>(x, w)  r = Relu(c)  {}  y = MatMul(m, v)"
    constants = {"w": (4, 2, 1), "v": (4, 3), "last": np.int64([2]), "n": np.float32(16)}
    means = (
        "m = ReduceMean<keepdims=0>(r, last)",
        "s = ReduceSum<keepdims=0>(r, last) m = Div(s, n)",
    )
    models = (graph(signature, body.format(each), **constants) for each in means)
    (finding,) = luci.verify(*models, inputs=[[weights("x", (1, 2, 33))]]).findings
    assert finding.suspects[0].operator in ("ReduceSum", "Div")
    assert "size" in finding.cause


def test_a_wrong_padding_token_is_blamed_and_not_what_reads_its_mask():
    body = """p = Equal(ids, pad)  e = Gather(table, ids)  a = MatMul(e, w)
        m = Unsqueeze(p, one)  s = Where(m, low, a)  t = Softmax(s)  y = MatMul(t, e)"""
    constants = {"table": (50, 6), "w": (6, 7), "one": np.int64([1]), "low": np.float32(-1e9)}
    source, converted = (
        graph("(int64[2,7] ids) => (float[2,7,6] y)", body, pad=np.int64(pad), **constants)
        for pad in (1, -1)
    )
    ids = np.int64([[5, 9, 30, 7, 1, 1, 1], [4, 8, 12, 40, 33, 21, 1]])
    report = luci.verify(source, converted, inputs=[[ids]])
    assert report.findings[0].suspects[0].operator == "Equal"


def test_an_alarm_that_agrees_by_chance_bears_out_no_guess():
    """The product before the bias is the first guess, and gives the same alarms."""
    signature = "(float[7,6] x) => (float[7,4] alarm, float[7,3] y)"
    ending = """c = Greater(h, level)  alarm = Cast<to=1>(c)  t = Tanh(h)  y = MatMul(t, v)"""
    w, b = weights("w", (6, 4)), np.float32([0.001, -0.002, 0.001, 0.003])
    constants = {"b": b, "v": (4, 3), "level": np.float32(1.5)}
    source = graph(signature, f"p = MatMul(x, w)  h = Add(p, b)  {ending}", w=w, **constants)
    wrong = w.T.reshape(w.shape)
    converted = graph(signature, f"h = Gemm(x, w, b)  {ending}", w=wrong, **constants)
    (finding,) = luci.verify(source, converted).findings
    assert "transposed" in finding.cause
    assert finding.description.startswith("'h' is off")


def test_an_epsilon_that_is_slight_on_one_sample_keeps_its_counterpart():
    body = "s = Mul(x, x)  e = Add(s, eps)  r = Sqrt(e)  y = Div(x, r)"
    source = graph("(float[7,6] x) => (float[7,6] y)", body, eps=np.float32(1e-6))
    report = luci.verify(source, source, [[np.abs(X) + 1], [np.abs(X) + 2]], layers=True)
    assert all(each.tensor == each.golden_tensor for each in report.layers)
    assert len(report.layers) == 4


def test_an_alarm_that_agrees_does_not_clear_the_steps_before_it():
    signature = "(float[7,6] x) => (bool[7,4] alarm, float[7,3] y)"
    body = """s = Mul(x, four)  {}  m = Mul(r, tenth)  a = Add(m, x)  h = MatMul(a, w)
        alarm = Greater(h, half)  t = Tanh(h)  y = MatMul(t, v)"""
    constants = {"w": (6, 4), "v": (4, 3), "four": np.float32(4), "half": np.float32(0.5)}
    source, converted = (
        graph(signature, body.format(each), tenth=np.float32(1e-3), **constants)
        for each in ("r = Round(s)", "u = Add(s, half)  r = Floor(u)")
    )
    report = luci.verify(source, converted)
    assert report.verdict == "fail"
    assert report.findings[0].suspects[0].index in (1, 2)
