"""One planted fault of each kind: the operator is named, and so is what is wrong with it."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.golden.numerics import trace
from tests.support.cli import cli
from tests.support.pairs import CONVERTED, FAULTY, SOURCE, Editable, first_suspect, graph, weights
from tests.support.shared_data import DATA, needs_shared_data

LINES = [
    "a = Conv<pads=[1,1,1,1]>(x, w1, b1)",
    "b = Relu(a)",
    "c = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(b)",
    "d = Conv<pads=[1,1,1,1], strides=[2,2]>(c, w2, b2)",
    "e = LeakyRelu<alpha=0.2>(d)",
    'f = Resize<mode="linear">(e, "", scales)',
    "g = Sub(f, b)",
    "h = Transpose<perm=[0,2,3,1]>(g)",
    "i = MatMul(h, w3)",
    "j = Add(i, b3)",
    "k = Softmax<axis=3>(j)",
    "y = MatMul(k, w4)",
]
CONSTANTS = {
    "w1": (6, 3, 3, 3), "b1": (6,), "w2": (6, 6, 3, 3), "b2": (6,), "w3": (6, 6), "b3": (6,),
    "w4": (6, 4), "scales": np.float32([1, 1, 2, 2]),
}  # fmt: skip


def network(lines=None, **constants):
    body = "\n".join({**dict(enumerate(LINES)), **(lines or {})}.values())
    return graph("(float[1,3,8,8] x) => (float[1,8,8,4] y)", body, **(CONSTANTS | constants))


def changed(name, change):
    return {name: np.ascontiguousarray(change(weights(name, CONSTANTS[name])))}


ONE_CHANNEL = np.float32([1, 1, 1.05, 1, 1, 1]).reshape(6, 1, 1, 1)
FAULTS = {
    "count_include_pad": (2, {2: LINES[2].replace("pads", "count_include_pad=1, pads")}, {}),
    "padding": (3, {3: LINES[3].replace("1,1,1,1", "0,0,2,2")}, {}),
    "alpha": (4, {4: "e = LeakyRelu<alpha=0.3>(d)"}, {}),
    "coordinates": (
        5,
        {5: LINES[5].replace("<", '<coordinate_transformation_mode="align_corners", ')},
        {},
    ),
    "operand order": (6, {6: "g = Sub(b, f)"}, {}),
    "wrong operand": (6, {6: "g = Sub(f, c)"}, {}),
    "wrong operator": (2, {2: LINES[2].replace("Average", "Max")}, {}),
    "axis order": (7, {7: "h = Transpose<perm=[0,3,2,1]>(g)"}, {}),
    "axis is": (10, {10: "k = Softmax<axis=2>(j)"}, {}),
    "activation after it is missing": (3, {3: LINES[3].replace("d =", "e ="), 4: ""}, {}),
    "no such activation": (10, {9: "z = Add(i, b3)  j = Relu(z)"}, {}),
    "bias is missing": (3, {3: LINES[3].replace(", b2", "")}, {}),
    "bias after it is missing": (8, {8: "j = MatMul(h, w3)", 9: ""}, {}),
    "mirrored along axes 2 and 3": (3, {}, changed("w2", lambda w: w[:, :, ::-1, ::-1])),
    "operand is transposed": (8, {}, changed("w3", np.transpose)),
    "transposed in axes 0 and 1": (3, {}, changed("w2", lambda w: w.swapaxes(0, 1))),
    "scale of 1.05 in channel 2": (3, {}, changed("w2", lambda w: w * ONE_CHANNEL)),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_the_operator_and_the_cause_are_named(cause):
    operator, lines, constants = FAULTS[cause]
    report = luci.verify(network(), network(lines, **constants))
    (finding,) = report.findings
    assert first_suspect(report) == operator
    assert cause in finding.cause


def test_two_faults_are_two_findings():
    lines = FAULTS["padding"][1] | FAULTS["axis is"][1]
    findings = luci.verify(network(), network(lines)).findings
    assert [finding.suspects[0].index for finding in findings] == [3, 10]


def test_no_cause_is_claimed_when_no_repair_works_and_the_next_fault_is_still_found():
    unrelated = "d = Conv<pads=[2,2,2,2], strides=[2,2]>(c, w5)"
    converted = network({3: unrelated} | FAULTS["axis is"][1], w5=(6, 6, 5, 5))
    first, second = luci.verify(network(), converted).findings
    assert (first.suspects[0].index, first.cause) == (3, None)
    assert second.suspects[0].index == 10


@pytest.mark.parametrize(
    ("cause", "location"),
    [
        ("count_include_pad", "on the border"),
        ("scale of 1.05 in channel 2", "in one channel (2)"),
        ("operand order", "everywhere"),
    ],
)
def test_the_place_of_the_error_is_described(cause, location):
    _, lines, constants = FAULTS[cause]
    assert luci.verify(network(), network(lines, **constants)).findings[0].location == location


def test_layers_tell_own_error_from_inherited():
    layers = luci.verify(network(), network(FAULTS["padding"][1])).layers
    assert [layer.index for layer in layers if layer.verdict == "fail"] == [3]
    assert layers[-1].own_error < 1e-5 < 1e-2 < layers[-1].inherited_error


def test_the_first_nan_is_traced():
    report = luci.verify(network(), network({4: "e = Sqrt(d)"}))
    assert first_suspect(report) == 4
    assert "first NaN arises at operator 4 Sqrt" in report.findings[0].description


def test_a_harmless_difference_is_a_warning():
    def model(shift):
        body = "a = Add(x, s)  b = Softmax(a)  y = MatMul(b, w)"
        return graph("(float[2,6] x) => (float[2,6] y)", body, s=np.float32(shift), w=(6, 6))

    report = luci.verify(model(1), model(2), layers=True)
    assert (report.verdict, report.findings) == ("pass", [])
    assert "operator 0 Add differs" in report.warnings[0]


def test_a_constant_that_the_source_has_folded_away_is_fitted():
    model = Editable(CONVERTED)
    operator = model.find("CONV_2D")[-1]
    model.constant(operator, 1)[5] *= 1.05
    report = luci.verify(SOURCE, model.to_bytes())
    assert first_suspect(report) == operator
    assert "1.05 in channel 5" in report.findings[0].cause


def test_a_run_that_is_kept_on_disk_gives_the_same_report(monkeypatch):
    in_memory = luci.verify(SOURCE, FAULTY).to_dict()
    monkeypatch.setattr(trace, "_MEMORY_BUDGET", 0)
    assert luci.verify(SOURCE, FAULTY).to_dict() == in_memory


@needs_shared_data
def test_a_real_converters_pad_value_is_named():
    folder = DATA / "pairs/tf_mobile"
    report = luci.verify(folder / "model.onnx", folder / "wrong_12.tflite")
    assert first_suspect(report) == 12
    assert "pad value is 0" in report.findings[0].cause


def assert_reproduces(folder, source, faulty, mend):
    """`mend` takes the path of the reproducer's model and gives the mended model's bytes."""
    luci.verify(source, faulty, reproducer=folder)
    (piece,) = folder.glob("model.*")
    assert cli("conformance", folder).status == 1
    assert cli("conformance", folder / "source").status == 0
    piece.write_bytes(mend(piece))
    assert cli("conformance", folder).status == 0


def test_a_circle_reproducer_fails_until_it_is_mended(tmp_path):
    def mend(path):
        model = Editable(path)
        model.constant(model.find("PAD")[0], 1, np.int32)[1] = 1
        return model.to_bytes()

    assert_reproduces(tmp_path / "case", SOURCE, FAULTY, mend)


def test_an_onnx_reproducer_fails_until_it_is_mended(tmp_path):
    def mend(path):
        return path.read_bytes().replace(np.float32(0.3).tobytes(), np.float32(0.2).tobytes())

    assert_reproduces(tmp_path / "case", network(), network(FAULTS["alpha"][1]), mend)
