import os
import time

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.golden.runtimes.base import RunError, Runtime, Session, Settings
from luci_interp.golden.runtimes.isolated import Isolated
from tests.support.cli import assert_refused, cli
from tests.support.pairs import graph

MODEL = luci.load(graph("(float[1] x) => (float[1] y)", "y = Neg(x)"))


class Adding(Session):
    """Sums its inputs since the last reset. -1 makes it crash, and -2 hang."""

    total = 0

    def reset(self):
        self.total = 0

    def run(self, inputs):
        if inputs[0] == -1:
            os._exit(3)
        time.sleep(1000 if inputs[0] == -2 else 0)
        self.total += inputs[0]
        return [self.total]


class Adder(Runtime):
    name, formats = "adder", ("onnx",)

    def open(self, model, wanted, settings):
        return Adding(model, wanted, settings)


@pytest.fixture
def new_session():
    runtime = Isolated(Adder(), timeout=2)
    yield lambda: runtime.open(MODEL, MODEL.graph.outputs, Settings("tflite"))
    runtime.close()


def test_each_session_keeps_its_own_state_until_it_is_reset(new_session):
    first, second = new_session(), new_session()
    assert [first.run([2]), second.run([10]), first.run([3])] == [[2], [10], [5]]
    first.reset()
    assert [first.run([1]), second.run([1])] == [[1], [11]]


@pytest.mark.parametrize(("trigger", "cause"), [(-1, "crashed"), (-2, "took over 2 s")])
def test_a_crash_or_a_hang_is_an_error_and_costs_one_run(new_session, trigger, cause):
    session = new_session()
    with pytest.raises(RunError, match=f"<onnx model>: adder {cause}"):
        session.run([trigger])
    assert list(session.sample([4]).values()) == [4]


def test_state_that_a_crash_took_is_not_silently_fresh(new_session):
    victim, crashing = new_session(), new_session()
    victim.run([1])
    with pytest.raises(RunError):
        crashing.run([-1])
    with pytest.raises(RunError, match="lost the state"):
        victim.run([1])


def test_verify_gives_up_on_a_reference_that_hangs(tmp_path):
    body = "b (int64 i, bool c, float[1] s) => (bool d, float[1] t) { d = Identity(c) t = Neg(s) }"
    endless = graph(
        "(float[1] x) => (float[1] y)",
        f"y = Loop <body = {body}> (n, go, x)",
        n=10**12,
        go=np.True_,
    )
    for name, model in (("a", endless), ("b", graph("(float[1] x) => (float[1] y)", "y = Neg(x)"))):
        (tmp_path / f"{name}.onnx").write_bytes(model.SerializeToString())
    outcome = cli("verify", tmp_path / "a.onnx", tmp_path / "b.onnx", "--timeout", 1)
    assert_refused(outcome, "a.onnx", "onnxruntime took over 1 s")
