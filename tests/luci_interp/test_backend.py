import unittest

import numpy as np
import pytest
from onnx import helper
from onnx.backend.test import BackendTest, runner
from onnx.backend.test.case.test_case import TestCase as Case

import luci_interp as luci
from luci_interp import backend
from tests.support.onnx_text import parse

X = np.float32([1, -2])
DIFFERENCE = "g (float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }"
SEQUENCE = "g (float[2] a) => (seq(float[2]) y) { y = SequenceConstruct(a, a) }"


def test_onnxs_runner_drives_it(monkeypatch):
    """Collecting onnx's own cases takes many seconds, so the runner is given these."""
    cases = [
        Case(f"test_{name}", name, None, None, parse(text), [(feed, [y])], "node", 1e-3, 1e-7)
        for name, text, feed, y in [
            ("right", DIFFERENCE, [3 * X, X], 2 * X),
            ("sequence", SEQUENCE, [X], [X, X]),
            ("wrong", DIFFERENCE, [3 * X, X], X),
        ]
    ]
    monkeypatch.setattr(runner, "load_model_tests", lambda kind: cases if kind == "node" else [])
    result = BackendTest(backend, __name__).test_suite.run(unittest.TestResult())
    assert not result.errors
    assert [test.id().rpartition(".")[2] for test, _ in result.failures] == ["test_wrong_cpu"]
    assert result.testsRun - len(result.skipped) == len(cases)


def test_outputs_go_by_name_or_position():
    outputs = backend.run_model(parse(DIFFERENCE), {"b": X, "a": 3 * X}, precision="float64")
    assert outputs["y"] is outputs[0]
    assert (outputs[0].dtype, outputs[0].tolist()) == (np.float64, [2, -4])


def test_a_node_runs_alone_in_the_given_opset():
    clip = helper.make_node("Clip", ["x", "", "top"], ["y"])
    assert backend.run_node(clip, [X, np.float32(0)])[0].tolist() == [0, -2]
    softmax, x = helper.make_node("Softmax", ["x"], ["y"], axis=0), np.zeros((2, 2), np.float32)
    assert backend.run_node(softmax, [x])[0][0, 0] == 0.5
    assert backend.run_node(softmax, [x], opset_version=11)[0][0, 0] == 0.25


def test_what_cannot_run_is_refused_by_prepare():
    with pytest.raises(luci.InputError, match="must be CPU"):
        backend.prepare(parse(DIFFERENCE), "CUDA")
    with pytest.raises(luci.UnsupportedError, match="Odd"):
        backend.prepare(parse(DIFFERENCE.replace("Sub", "Odd")))
