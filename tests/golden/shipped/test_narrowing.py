"""A runtime's fault is narrowed to its window, from outputs alone."""

import json
import math
import shlex
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import luci_interp as luci
from luci_interp.core import InputError
from scripts import faulty_engine
from tests.golden.shipped.engines import Altering, Breaking, Engine, network
from tests.support.cli import assert_refused, cli
from tests.support.pairs import CONVERTED, FAULTY, SOURCE, graph
from tests.support.shared_data import DATA, needs_shared_data

PROGRAM = shlex.join([sys.executable, faulty_engine.__file__])


def windows(report):
    assert report.verdict == "fail"
    assert {finding.blames for finding in report.findings} == {"runtime"}
    return [[each.index for each in finding.suspects] for finding in report.findings]


def test_a_healthy_engine_passes_and_is_named():
    report = luci.verify(network(), backend=Engine())
    assert (report.verdict, report.latent, report.backend) == ("pass", [], "engine")
    assert (report.versions["engine"], report.warnings) == ("1.0", [])


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("bias_tail", [[2]]),
        ("padding_side", [[0], [2]]),
        ("leaky_relu", [[1]]),
        ("hard_sigmoid", [[3]]),
        ("last_term", [[8]]),
        ("softmax_base", [[9]]),
        ("coarse_add", [[5]]),
        ("fused_relu", [[0, 1]]),
        ("fused_residual", [[4, 5]]),
    ],
)
def test_a_fault_is_narrowed_to_its_window(fault, expected):
    report = luci.verify(network(), backend=Engine(fault))
    assert windows(report) == expected
    assert report.findings[0].together == (len(expected[0]) > 1)


def test_two_faults_are_both_found():
    report = luci.verify(network(), backend=Engine("fused_relu", "last_term"))
    assert windows(report) == [[0, 1], [8]]
    assert "operators 0 Conv, 1 Relu together" in str(report)
    assert "operators 0 Conv, 1 Relu together" in report._repr_html_()


def test_the_runs_grow_as_the_logarithm_of_the_operators():
    names = ["x", *(f"t{at}" for at in range(255)), "y"]
    kinds = ["Sigmoid" if at == 170 else "Neg" for at in range(256)]
    body = " ".join(f"{b} = {kind}({a})" for kind, a, b in zip(kinds, names, names[1:]))
    engine = Engine("hard_sigmoid")
    report = luci.verify(graph("(float[8] x) => (float[8] y)", body), backend=engine)
    assert windows(report) == [[170]]
    assert engine.opened <= 3 * math.log2(256)


def test_a_fault_that_the_outputs_hide_is_latent():
    body = "a = Relu(x)  y = Max(a, limit)"
    model = graph("(float[64] x) => (float[64] y)", body, limit=np.float32(0.1))
    report = luci.verify(model, backend=Engine("leaky_relu"))
    assert (report.verdict, report.latent[0].suspects[0].index) == ("pass", 0)
    assert luci.verify(model, backend=Engine("leaky_relu"), strict=True).verdict == "fail"


@pytest.mark.parametrize(("hangs", "effect"), [(False, "crashed"), (True, "took over 0.5 s")])
def test_a_crash_or_a_hang_is_a_finding(hangs, effect):
    model = graph("(float[4] x) => (float[4] y)", "a = Sigmoid(x)  y = Neg(a)")
    report = luci.verify(model, backend=Breaking(hangs), timeout=0.5 if hangs else 60)
    assert windows(report) == [[0]]
    assert effect in report.findings[0].description


def test_the_reproducer_fails_in_that_engine_alone(tmp_path):
    case = tmp_path / "case"
    luci.verify(network(), backend=Engine("fused_residual"), reproducer=case)
    assert [node.operator for node in luci.load(case / "model.onnx").nodes] == ["Conv", "Add"]
    assert cli("conformance", case, "--backend", "onnxruntime").status == 0
    assert cli("conformance", case, "--command", f"{PROGRAM} --fault fused_residual").status == 1


def test_a_program_is_narrowed_and_the_hint_opens_it(tmp_path):
    path, stored = tmp_path / "m.onnx", tmp_path / "report.json"
    onnx.save(graph("(float[8] x) => (float[8] y)", "a = Neg(x)  y = Relu(a)"), path)
    program = f"{PROGRAM} --fault leaky_relu"
    outcome = cli("verify", path, "--command", program, "--samples", 2, "--quick", "--json", stored)
    assert outcome.status == 1
    assert "First fault, in the runtime: operator 1 Relu" in outcome.out
    hint = shlex.split(json.loads(stored.read_text())["next_command"])
    assert hint[1:5] == ["debug", str(path), "--command", program]


def test_a_program_that_runs_nothing_is_an_error_and_no_finding():
    assert_refused(cli("verify", SOURCE, "--command", "false"), "runs no part of it")
    assert_refused(cli("verify", SOURCE, "--command", "no-such-program"), "no such program")


def test_a_fault_of_the_file_is_not_the_runtimes():
    report = luci.verify(SOURCE, FAULTY, backend=Altering(lambda *given: pytest.fail("it ran")))
    assert (report.findings[0].blames, report.findings[0].suspects[0].index) == ("model", 2)


def test_a_fault_of_the_runtime_is_not_the_conversions():
    def alter(node, result, step):
        return result * np.float32(1.01) if node.operator == "SOFTMAX" else result

    report = luci.verify(SOURCE, CONVERTED, backend=Altering(alter), quick=True)
    assert windows(report) == [[luci.load(CONVERTED).nodes[-1].index]]
    assert report.notes[0].startswith("The file itself passes")


@needs_shared_data
@pytest.mark.parametrize(("steps", "verdict"), [(1, "pass"), (2, "fail")])
def test_a_quantized_layer_may_be_one_step_off(steps, verdict):
    def alter(node, codes, step):
        moved = np.clip(codes.astype(int) + steps * (node.operator == "FULLY_CONNECTED"), -128, 127)
        return moved.astype(codes.dtype)

    model = DATA / "nets/speech_int8/model.tflite"
    report = luci.verify(model, backend=Altering(alter))
    assert report.verdict == verdict
    assert {each.suspects[0].operator for each in report.findings} <= {"FULLY_CONNECTED"}


@needs_shared_data
def test_a_fault_of_a_later_step_is_found():
    model = DATA / "nets/mnist_lstm_float/model.tflite"
    engine = Altering(lambda node, result, step: result * np.float32(1 + 0.1 * (step == 2)))
    assert luci.verify(model, backend=engine, quick=True).verdict == "pass"
    assert luci.verify(model, backend=engine).verdict == "fail"


def test_an_installed_package_adds_a_backend(tmp_path, monkeypatch):
    about = Path(tmp_path, "acme-2.5.dist-info")
    about.mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 2.5\n")
    (about / "entry_points.txt").write_text(
        "[luci_interp.runtimes]\nacme = tests.golden.shipped.engines:BiasTail\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    report = luci.verify(network(), backend="acme")
    assert (windows(report), report.versions["acme"]) == ([[2]], "2.5")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "tensorrt"}, "must be one of"),
        ({"backend": 3}, "an object with `open"),
        ({"backend": "luci-interp"}, "against itself"),
        ({"backend": "openvino", "command": "true"}, "give one"),
        ({"backend": "onnxruntime-optimized", "golden": "onnxruntime"}, "name no other"),
    ],
)
def test_a_backend_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        luci.verify(SOURCE, **options)
