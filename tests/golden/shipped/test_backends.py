"""The runtimes that users ship, as they come."""

import numpy as np
import onnx
import pytest

import luci_interp as luci
from luci_interp.golden.runtimes.foreign import Foreign
from luci_interp.golden.runtimes.registry import UNSATURATED_ONNXRUNTIME
from luci_interp.golden.verify import saturation
from tests.golden.shipped.engines import Engine, network
from tests.support.cli import assert_refused, cli
from tests.support.oracles import onnxruntime_saturates
from tests.support.pairs import CONVERTED, SOURCE, graph
from tests.support.shared_data import DATA, needs_shared_data

RESNET_INT8 = DATA / "nets/resnet_int8/model.tflite"


@pytest.mark.parametrize(
    ("backend", "title"),
    [
        ("onnxruntime-optimized", "optimized onnxruntime on CPU"),
        ("onnxruntime-optimized:CPUExecutionProvider", "optimized onnxruntime on CPUExec"),
        ("openvino:CPU,INFERENCE_PRECISION_HINT=f32", "OpenVINO on CPU"),
    ],
)
def test_an_onnx_model_passes_and_the_headline_says_what_ran(backend, title):
    report = luci.verify(network(), backend=backend)
    assert (report.verdict, report.latent) == ("pass", [])
    assert title in report.summary


def test_a_conversion_is_checked_and_then_its_runtime():
    report = luci.verify(SOURCE, CONVERTED, backend="litert-xnnpack")
    assert report.verdict == "pass"
    assert "onnxruntime, optimizations off" in report.summary
    assert report.summary.endswith("runs rightly in LiteRT with XNNPACK")


@needs_shared_data
def test_xnnpack_rounds_otherwise_and_passes():
    report = luci.verify(RESNET_INT8, backend="litert-xnnpack")
    assert report.verdict == "pass"
    assert any(layer.own_error for layer in report.layers)


def test_a_provider_or_a_format_that_the_runtime_lacks_is_refused():
    assert_refused(cli("verify", SOURCE, "--backend", "onnxruntime-optimized:TPU"), "no provider")
    assert_refused(cli("verify", SOURCE, "--backend", "litert-xnnpack"), "does not read onnx")


def test_the_debugger_shows_the_backends_values(tmp_path):
    onnx.save(network(), path := tmp_path / "m.onnx")
    script = ["-c", "next", "-c", "diff a", "-c", "quit"]
    outcome = cli("debug", path, "--backend", "onnxruntime-optimized", *script)
    assert outcome.status == 0
    assert "onnxruntime-optimized" in outcome.out
    assert "AGREES" in outcome.out


class Exact(Engine):
    def open(self, model):
        return luci.Interpreter(model)


class WithoutVnni(Engine):
    """Adds pairs of products in 16 bits, as x86 does without VNNI."""

    def open(self, model):
        session = super().open(model)
        if [node.operator for node in model.nodes] == ["MatMulInteger"]:
            weights = model.graph.tensors[model.nodes[0].inputs[1]].constant

            def run(inputs):
                products = inputs[0][:, :, None].astype(np.int32) * weights
                pairs = products[:, ::2] + products[:, 1::2]
                return [np.clip(pairs, -(2**15), 2**15 - 1).sum(1, dtype=np.int32)]

            session.run = run
        return session


@pytest.mark.parametrize(("largest", "warns"), [(127, True), (63, False)])
def test_products_that_would_saturate_get_a_warning(monkeypatch, rng, largest, warns):
    def stand_in(runtime, timeout):
        is_exact = runtime.session == UNSATURATED_ONNXRUNTIME.session
        return Foreign(Exact() if is_exact else WithoutVnni())

    monkeypatch.setattr(saturation, "Isolated", stand_in)
    weights = rng.integers(-largest, largest, (32, 8), np.int8)
    model = graph("(uint8[16,32] x) => (int32[16,8] y)", "y = MatMulInteger(x, w)", w=weights)
    report = luci.verify(model)
    assert report.verdict == "pass"
    assert any("8-bit products saturate" in each for each in report.warnings) == warns


@pytest.mark.parametrize("backend", [None, "onnxruntime-optimized"])
@pytest.mark.parametrize("largest", [127, 63])
def test_the_warning_follows_this_cpu_where_only_fused_layers_saturate(rng, largest, backend):
    """onnxruntime turns int8 into uint8 only between a QuantizeLinear and its reader."""
    model = graph(
        "(float[16,64] x) => (float[16,8] y)",
        """a = QuantizeLinear(x, s, z)  b = DequantizeLinear(a, s, z)  v = DequantizeLinear(w, s, z)
        c = MatMul(b, v)  d = QuantizeLinear(c, t, z)  y = DequantizeLinear(d, t, z)""",
        w=rng.choice(np.int8([-largest, largest]), (64, 8)),
        s=np.float32(0.02),
        t=np.float32(0.5),
        z=np.int8(0),
    )
    report = luci.verify(model, backend=backend, quick=True)
    is_wrong = largest == 127 and onnxruntime_saturates()
    assert any("x64quantprecision" in each for each in report.warnings) == is_wrong
    assert report.verdict == ("fail" if is_wrong and backend else "pass")
