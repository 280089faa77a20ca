import io
import shlex

import pytest
from onnxruntime.quantization import quantize_dynamic

import luci_interp as luci
from tests.golden.decoding.support import ONE_SIZE, assert_clean, blamed, form, saved
from tests.golden.shipped.engines import Engine, proto_of
from tests.support.cli import cli


@pytest.mark.parametrize(
    ("source", "converted"),
    [
        ("fused", None),
        ("plain", "fused"),
        ("uncached", "fixed"),
        ("plain", "fixed"),
    ],
)
def test_right_decoders_pass_whatever_their_caches(source, converted):
    report = luci.verify(form(source), converted and form(converted), steps=12)
    assert_clean(report, 12)
    assert report.outputs[0].same_top_token == 1
    assert report.outputs[0].kl_divergence < 1e-9


# The generated prompt has 7 tokens, or 1 for the fixed cache. The 11th is outside the window.
@pytest.mark.parametrize(
    ("source", "converted", "fault", "step"),
    [
        ("plain", "plain", "offset", 0),
        ("plain", "plain", "position", 1),
        ("fixed", "fixed", "swap", 1),
        ("plain", "plain", "base", 0),
        ("plain", "plain", "grouping", 0),
        ("plain", "plain", "window", 4),
        ("plain", "fused", "swap", 1),
        ("fused", "fused", "interleaving", 0),
        ("fused", "fused", "window", 4),
        ("uncached", "plain", "position", 1),
    ],
)
def test_a_fault_is_found_at_its_operator_and_step(source, converted, fault, step):
    report = luci.verify(form(source), form(converted, fault=fault))
    assert blamed(report) == ("guilty", step)
    assert report.to_dict()["findings"][0]["step"] == step


def test_the_figures_rise_at_the_faulty_step():
    steps = luci.verify(form("fused"), form("fused", fault="window")).steps
    assert max(each.kl_divergence for each in steps[:4]) < 1e-9 < steps[4].kl_divergence


def test_too_few_steps_leave_a_window_to_the_other_sizes():
    report = luci.verify(form("fused"), form("fused", fault="window"), steps=2)
    assert blamed(report) == ("guilty", None)


def test_rounded_weights_pass_with_their_divergence_and_costliest_layers():
    report = luci.verify(form("fused"), form("fused", bits=4), shape=ONE_SIZE)
    assert (report.verdict, report.mode) == ("pass", "lossy")
    assert 1e-4 < report.outputs[0].kl_divergence < 1
    assert "KL divergence" in report.summary
    assert any(each.cost_rank == 1 and each.operator == "MatMulNBits" for each in report.layers)


@pytest.mark.parametrize(
    ("source", "fault", "step"), [("fused", "window", 4), ("uncached", "swap", 1)]
)
def test_rounding_does_not_hide_a_later_fault(source, fault, step):
    report = luci.verify(form(source), form("fused", fault=fault, bits=4), steps=step)
    assert blamed(report) == ("guilty", step)


def test_rounded_activations_may_depend_on_the_tokens_fed_with_them(tmp_path):
    (plain,), rounded = saved(tmp_path, plain=form("fused")), tmp_path / "rounded.onnx"
    options = {"op_types_to_quantize": ["MatMul"], "extra_options": {"DefaultTensorType": 1}}
    quantize_dynamic(plain, rounded, **options)
    assert luci.verify(form("uncached"), rounded, shape={0: (1, 4)}, steps=2).verdict == "pass"


def test_the_witness_of_a_source_without_a_cache_is_the_prompt(tmp_path):
    models = form("uncached"), form("fused", fault="window")
    luci.verify(*models, witness=tmp_path / "w.npz")
    assert blamed(luci.verify(*models, tmp_path / "w.npz")) == ("guilty", 4)


class ForgetsTheWindow(Engine):
    def open(self, model):
        proto = proto_of(model)
        for attribute in (each for node in proto.graph.node for each in node.attribute):
            if attribute.name == "local_window_size":
                attribute.i = -1
        return super().open(luci.load(proto))


def test_a_backend_is_blamed_at_its_step():
    assert_clean(luci.verify(form("fused"), backend=Engine()), 8)
    models = form("uncached"), form("fused")
    (first, *_) = luci.verify(*models, backend=ForgetsTheWindow()).findings
    assert (first.blames, first.suspects[0].name, first.step) == ("runtime", "seen0", 4)


@pytest.mark.parametrize("source", ["plain", "uncached"])
def test_the_hint_opens_the_debugger_at_the_step(source, tmp_path, monkeypatch):
    paths = saved(tmp_path, a=form(source), b=form("plain", fault="swap"))
    report = luci.verify(*paths)
    words = shlex.split(report.next_command)[1:]
    monkeypatch.setattr("sys.stdin", io.StringIO())
    outcome = cli(*words, "-c", "print past_key_values.1.key")
    assert outcome.status == 0
    assert "step 1" in outcome.out
    assert "Fault 1: " in outcome.out
    assert "[1,2,7,16]" in outcome.out
