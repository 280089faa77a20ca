"""One model against its runtime, or against tensors from a device."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.kernels.elementwise.activations import Tanh
from luci_interp.loaders.circle.builder import CircleBuilder
from tests.support.circle_models import Operand, circle_operator, result
from tests.support.oracles import in_onnxruntime, onnxruntime_saturates
from tests.support.pairs import CONVERTED, first_suspect, graph

MODEL = graph(
    "(float[2,6] x) => (float[2,6] y)",
    "a = MatMul(x, w)  b = Tanh(a)  c = MatMul(b, w)  y = Relu(c)",
    w=(6, 6),
)
X = np.linspace(-1, 2, 12, dtype=np.float32).reshape(2, 6)


@pytest.fixture
def broken_tanh(monkeypatch):
    monkeypatch.setattr(Tanh, "compute", lambda self, x: np.tanh(x) * 1.01)


def test_our_own_fault_fails_at_its_layer(broken_tanh):
    report = luci.verify(MODEL)
    assert first_suspect(report) == 1
    assert [layer.verdict for layer in report.layers] == ["pass", "fail", "pass", "pass"]


def test_our_own_fault_on_both_sides_does_not_pass_a_pair(broken_tanh):
    report = luci.verify(MODEL, MODEL)
    assert report.verdict == "inconclusive"
    assert any("disagree on the source" in text and "1 Tanh" in text for text in report.warnings)


def device_dump():
    model = luci.load(MODEL)
    wanted = list(model.graph.producers)
    names = [model.graph.tensors[tensor].name for tensor in wanted]
    return dict(zip(names, in_onnxruntime(model, wanted).run([X])))


def test_a_right_dump_passes(tmp_path):
    np.savez(tmp_path / "dump.npz", x=X, **device_dump())
    report = luci.verify(MODEL, expected=tmp_path / "dump.npz")
    assert (report.verdict, len(report.layers)) == ("pass", 4)


@pytest.mark.parametrize(("kept", "suspects"), [("abcy", [1]), ("by", [1, 0]), ("ab", [1])])
def test_a_devices_fault_is_found_and_float64_takes_a_side(tmp_path, kept, suspects):
    dump = device_dump()
    dump["b"] = dump["b"] * np.float32(1.02)
    dump["c"], dump["y"] = dump["c"] * np.float32(1.02), dump["y"] * np.float32(1.02)
    np.savez(tmp_path / "dump.npz", **{name: dump[name] for name in kept})
    (finding,) = luci.verify(MODEL, inputs=[[X]], expected=tmp_path / "dump.npz").findings
    assert [suspect.index for suspect in finding.suspects] == suspects
    assert "float64 agrees with luci-interp" in finding.description


def test_a_dump_that_names_nothing_or_lacks_its_inputs_is_refused(tmp_path):
    np.savez(tmp_path / "other.npz", p=X, q=X)
    with pytest.raises(luci.InputError, match="no array named after"):
        luci.verify(MODEL, inputs=[[X]], expected=tmp_path / "other.npz")
    np.savez(tmp_path / "dump.npz", **device_dump())
    with pytest.raises(luci.InputError, match="--inputs"):
        luci.verify(MODEL, expected=tmp_path / "dump.npz")


def test_a_circle_file_of_plain_operators_is_checked_by_litert():
    report = luci.verify(CONVERTED, layers=True)
    assert (report.verdict, report.golden) == ("pass", "litert")


def test_a_circle_only_operator_has_no_runtime():
    builder = CircleBuilder()
    x, y = (builder.tensor(result(np.float32, (1, 2, 4))) for _ in range(2))
    gamma = builder.tensor(result(np.float32, (4,)), np.ones(4, np.float32))
    builder.operator("RMS_NORM", [x, gamma], [y], ("RmsNormOptions", {"epsilon": 1e-5}))
    builder.finish_graph([x], [y])
    with pytest.raises(luci.LuciError, match="RMS_NORM exists only in circle"):
        luci.verify(builder.to_bytes())


def test_a_dump_whose_output_is_misnamed_shows_nothing(tmp_path):
    np.savez(tmp_path / "dump.npz", x=X, a=device_dump()["a"], output=X)
    assert luci.verify(MODEL, expected=tmp_path / "dump.npz").verdict == "inconclusive"


def test_a_result_that_the_runtime_leaves_undefined_is_no_failure():
    def codes(values, scale, zero_point):
        return Operand(np.uint8(values), luci.AffineQuantization(scale, zero_point))

    operands = [codes([248, 0], 0.143398, 251), codes([101, 9], 0.25, 0)]
    quotient = result(np.uint8, (2,), luci.AffineQuantization(0.102808, 242))
    content, feed = circle_operator("DIV", operands, [quotient])
    report = luci.verify(content, inputs=[feed])
    assert report.verdict == "inconclusive"
    assert "LiteRT leaves undefined" in report.summary


def test_onnxruntimes_saturating_products_do_not_fail_a_model(rng):
    model = graph(
        "(uint8[4,64] x) => (int32[4,16] y)",
        "y = MatMulInteger(x, w)",
        w=rng.choice(np.int8([-128, 127]), (64, 16)),
    )
    report = luci.verify(model)
    assert report.verdict == "pass"
    assert len(report.warnings) == onnxruntime_saturates()
