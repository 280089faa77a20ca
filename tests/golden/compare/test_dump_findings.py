"""What a dump can show of a fault, and what it cannot."""

import numpy as np
import onnxruntime
import pytest
from onnx import ValueInfoProto

import luci_interp as luci
from tests.support.pairs import graph, weights

X = np.random.default_rng(2).standard_normal((1, 3, 8, 8), np.float32)
BODY = """a = Conv<pads=[1,1,1,1]>(x, w1)  b = Relu(a)
    c = Conv<pads=[1,1,1,1]>(b, w2, bias)  d = Tanh(c)  y = ReduceMax<keepdims=0>(d, axes)"""


def network(bias=(32,)):
    constants = {"w1": (8, 3, 3, 3), "w2": (32, 8, 3, 3), "bias": bias, "axes": [2, 3]}
    return graph("(float[1,3,8,8] x) => (float[1,32] y)", BODY, **constants)


def run(model, names):
    model.graph.output.extend(ValueInfoProto(name=name) for name in names if name != "y")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return dict(zip(names, session.run(list(names), {"x": X})))


@pytest.fixture
def report_on(tmp_path):
    def report(names, arrange=lambda array: array):
        bias = weights("bias", (32,))
        bias[16:24] = 0
        arrays = {name: arrange(array) for name, array in run(network(bias), names).items()}
        np.savez(tmp_path / "dump.npz", **arrays)
        return luci.verify(network(), inputs=[[X]], expected=tmp_path / "dump.npz")

    return report


def test_all_tensors_show_the_operator_and_the_channels(report_on):
    (finding,) = report_on("abcdy").findings
    assert (finding.suspects[0].index, finding.caveat) == (2, None)
    assert finding.location == "in channels 16 to 23"


def test_some_tensors_leave_a_guess(report_on):
    (finding,) = report_on("bdy").findings
    assert {suspect.index for suspect in finding.suspects} == {2, 3}
    assert "a guess" in finding.caveat


def test_outputs_alone_blame_no_operator(report_on):
    report = report_on("y")
    assert (report.verdict, report.findings[0].suspects) == ("fail", [])
    assert "cannot be located" in str(report)
    assert "add inner tensors" in str(report)
    assert "First fault" not in str(report)


def test_a_cube_has_the_layout_of_the_other_tensors(report_on):
    report = report_on("abcdy", lambda x: np.moveaxis(x, 1, -1))
    assert [finding.suspects[0].index for finding in report.findings] == [2]


def test_a_difference_in_codes_says_so(tmp_path):
    def model():
        body = "y = QuantizeLinear(x, scale)"
        return graph("(float[1,3,8,8] x) => (uint8[1,3,8,8] y)", body, scale=np.float32(0.05))

    np.savez(tmp_path / "dump.npz", y=run(model(), "y")["y"] + np.uint8(3))
    report = luci.verify(model(), inputs=[[X]], expected=tmp_path / "dump.npz")
    assert "off by up to 3 in codes" in report.findings[0].description
    assert "The errors of 'y' are in codes." in report.notes
