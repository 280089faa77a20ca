import io
import json

import numpy as np
import onnxruntime
import pytest
from onnx.helper import make_node
from scipy.special import rel_entr, softmax

import luci_interp as luci
from tests.golden.decoding.support import ONE_SIZE, assert_clean, blamed, form, saved, tokenizer
from tests.support.cli import assert_refused, cli
from tests.support.pairs import graph

ODD_NAMES = {"past_key_values.": "old", "present.": "fresh"}
CARRY = {f"fresh{at}.{kind}": f"old{at}.{kind}" for at in (0, 1) for kind in ("key", "value")}


def last_logits(model, tokens):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {"input_ids": np.array([tokens])})[0][0, -1].astype(float)


def test_each_step_has_the_figures_of_the_whole_text_so_far(tmp_path):
    pytest.importorskip("tokenizers")
    options = {
        "prompt": "w3 w40 w7",
        "tokenizer": tokenizer(tmp_path),
        "steps": 5,
        "shape": ONE_SIZE,
    }
    report = luci.verify(form("fused"), form("fused", bits=4), **options)
    tokens, models = [3, 40, 7], (form("uncached"), form("uncached", bits=4))
    for step in report.steps:
        golden, rounded = (last_logits(each, tokens) for each in models)
        expected = rel_entr(softmax(golden), softmax(rounded)).sum()
        assert step.kl_divergence == pytest.approx(expected, rel=1e-3)
        assert (step.token, step.converted_token) == (golden.argmax(), rounded.argmax())
        assert (step.text, step.same_top_token) == (
            f"w{step.token}",
            step.token == rounded.argmax(),
        )
        tokens.append(step.token)
    assert len(report.steps) == 6
    assert report.outputs[0].same_top_token == np.mean([s.same_top_token for s in report.steps])


def test_min_top1_is_held_against_the_steps():
    report = luci.verify(form("fused"), form("fused", bits=4), min_top1=1, steps=24, shape=ONE_SIZE)
    assert report.outputs[0].same_top_token < 1
    assert report.verdict == "fail"
    assert "top token" in report.outputs[0].note


def test_carry_names_a_cache_that_the_names_do_not_tell():
    source, converted = (form("plain", fault=each, names=ODD_NAMES) for each in (None, "swap"))
    assert blamed(luci.verify(source, converted, carry=CARRY)) == ("guilty", 1)


def test_one_models_names_tell_the_others_cache():
    assert_clean(luci.verify(form("plain", names=ODD_NAMES), form("plain")), 8)


def recurrence(limit):
    body = "sum = Add(x, h)  grown = Add(sum, step)  y = Min(grown, limit)  out = Identity(y)"
    signature = "(float[3] x, float[3] h) => (float[3] y, float[3] out)"
    return graph(signature, body, step=np.float32(200), limit=np.float32(limit))


def test_a_model_without_tokens_is_carried_through_the_samples():
    options = {"carry": ["out=h"], "range": {"x": (0, 1), "h": (0, 1)}}
    report = luci.verify(recurrence(9000), recurrence(700), **options)
    assert (report.verdict, report.findings[0].step, report.steps) == ("fail", 3, [])


def keeping_values_negated(model):
    """Another right way to keep the cache."""
    past, present = "past_key_values.1.value", "present.1.value"
    for node in model.graph.node:
        node.input[:] = [f"{name}+" if name in (past, present) else name for name in node.input]
        node.output[:] = [f"{name}+" if name == present else name for name in node.output]
    model.graph.node.insert(0, make_node("Neg", [past], [f"{past}+"]))
    model.graph.node.append(make_node("Neg", [f"{present}+"], [present]))
    return model


def test_outputs_lets_a_cache_be_kept_in_another_way():
    source, converted = form("plain"), keeping_values_negated(form("plain"))
    assert luci.verify(source, converted, quick=True).verdict == "fail"
    report = luci.verify(source, converted, outputs="logits")
    assert_clean(report, 8)
    assert [each.name for each in report.outputs] == ["logits"]


def test_a_cache_that_does_not_count_is_still_blamed_for_the_logits():
    converted = form("fused")
    (node,) = (each for each in converted.graph.node if each.name == "seen1")
    node.output[1:] = node.output[:0:-1]
    report = luci.verify(form("fused"), converted, outputs=["log*"])
    assert blamed(report) == ("seen1", 1)
    assert "swapped" in report.findings[0].cause


def test_a_full_cache_ends_the_loop_with_a_warning():
    report = luci.verify(form("uncached"), form("fixed", room=12), steps=30)
    assert (report.verdict, report.coverage.steps) == ("pass", 11)
    assert report.warnings == ["11 of 30 steps ran, as there is room for 12 tokens"]


def test_a_given_text_is_the_prompt():
    tokens = np.array([[5, 6, 7, 8]])
    report = luci.verify(form("uncached"), form("fixed"), [[tokens]], steps=2)
    assert_clean(report, 2)
    assert report.steps[0].token == last_logits(form("uncached"), tokens[0]).argmax()


def test_the_command_finds_the_tokenizer_and_reports_each_step(tmp_path):
    pytest.importorskip("tokenizers")
    (path,), _ = saved(tmp_path, m=form("fused")), tokenizer(tmp_path)
    files = "--json", tmp_path / "r.json", "--html", tmp_path / "r.html"
    outcome = cli("verify", path, "--prompt", "w1 w2", "--steps", 3, *files)
    stored = json.loads((tmp_path / "r.json").read_text())
    assert (outcome.status, len(stored["steps"]), stored["settings"]["prompt"]) == (0, 4, "w1 w2")
    for shown in (outcome.out, (tmp_path / "r.html").read_text()):
        assert all(each["text"] in shown for each in stored["steps"])


def test_the_debugger_goes_to_a_step_of_one_model(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    (path,) = saved(tmp_path, m=form("plain"))
    outcome = cli("debug", path, "--step", 12, "-c", "print past_key_values.0.key")
    assert "[1,2,18,16]" in outcome.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--carry", "logits"], "not like OUTPUT=INPUT"),
        (["--carry", "logits=nothing"], "there is no input 'nothing'"),
        (["--carry", "logits=input_ids"], "but input 'input_ids' is int64"),
        (["--outputs", "scores"], "there is no output 'scores'"),
        (["--tokenizer", "tokenizer.json"], "is for --prompt"),
        (["--prompt", "w1", "--tokenizer", "m.onnx"], "is not a tokenizer.json"),
        (["--prompt", "w1", "--tokenizer", "absent.json"], "cannot be read"),
        (["--prompt", " "], "no tokens"),
        (["--prompt", "w60"], "is it this model's tokenizer?"),
        (["--prompt", "w1 " * 65], "has room for 64 tokens"),
    ],
)
def test_what_cannot_be_meant_is_refused(words, message, tmp_path, monkeypatch):
    pytest.importorskip("tokenizers")
    monkeypatch.chdir(tmp_path)
    (path,), _ = saved(tmp_path, m=form("plain")), tokenizer(tmp_path, 99)
    assert_refused(cli("verify", path, *words), message)
