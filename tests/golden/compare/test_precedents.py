"""A large model's later samples may go by the first one's noise, but only strictly."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.golden.compare import allowance, checking
from tests.support.pairs import graph

SIGNATURE = "(float[64,256] x) => (float[64,256] y)"
X = np.random.default_rng(0).standard_normal((3, 64, 256), np.float32)


def product(offset=0.0):
    body = "a = MatMul(x, w)  y = Add(a, b)"
    return graph(SIGNATURE, body, w=(256, 256), b=np.float32(offset))


@pytest.fixture
def float64_runs(monkeypatch):
    runs, exact_views = [], allowance.Noise._exact_views
    monkeypatch.setattr(checking, "_LARGE", 0)
    monkeypatch.setattr(
        allowance.Noise, "_exact_views", lambda self: runs.append(self) or exact_views(self)
    )
    return runs


def test_samples_that_agree_well_need_no_run_in_float64(float64_runs):
    assert luci.verify(product(), product(), [[x] for x in X], quick=True).verdict == "pass"
    assert len(float64_runs) == 1


def test_a_loud_first_sample_does_not_excuse_a_fault_on_a_quiet_one(float64_runs):
    loud, quiet = [X[0] * 1e4], [X[1]]
    assert luci.verify(product(), product(1e-3), [loud], quick=True).verdict == "pass"
    report = luci.verify(product(), product(1e-3), [loud, quiet], quick=True)
    assert (report.verdict, report.outputs[0].failed_samples) == ("fail", 1)


def test_a_quiet_first_sample_does_not_fail_a_loud_one(float64_runs):
    split = graph(
        SIGNATURE,
        "h = Mul(x, third)  a = MatMul(h, w)  y = Div(a, third)",
        w=(256, 256),
        third=np.float32(1 / 3),
    )
    assert luci.verify(product(), split, [[X[0]], [X[1] * 1e4]], quick=True).verdict == "pass"
    assert len(float64_runs) == 2
