import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.cli import assert_refused, cli
from tests.support.pairs import CONVERTED, FAULTY, SOURCE, graph

VECTOR = "(float[2,3] x) => (float[2,3] y)"


def saved(path, model):
    onnx.save(model, path)
    return path


def test_each_verdict_has_its_exit_status(tmp_path):
    static = saved(tmp_path / "static.onnx", graph(VECTOR, "y = Sub(x, x)"))
    outcomes = [
        cli("verify", *models) for models in ([SOURCE, CONVERTED], [SOURCE, FAULTY], [static])
    ]
    assert [(each.status, each.out.split()[0]) for each in outcomes] == [
        (0, "PASS"),
        (1, "FAIL"),
        (3, "INCONCLUSIVE"),
    ]


def test_the_json_is_strict_and_lets_the_run_be_repeated(tmp_path):
    cli(
        "verify",
        SOURCE,
        FAULTY,
        "--seed",
        7,
        "--json",
        tmp_path / "r.json",
        "--html",
        tmp_path / "r.html",
    )
    report = json.loads((tmp_path / "r.json").read_text(), parse_constant=pytest.fail)
    assert (report["format_version"], report["verdict"], report["seed"]) == (1, "fail", 7)
    assert report["converted"]["sha256"] == hashlib.sha256(FAULTY.read_bytes()).hexdigest()
    assert {"name", "verdict", "max_abs_error", "cosine", "sqnr_db", "tolerance"} <= report[
        "outputs"
    ][0].keys()
    assert {"index", "operator", "golden_tensor", "verdict"} <= report["layers"][0].keys()
    assert report["findings"][0]["suspects"][0]["index"] == 2
    assert "onnxruntime" in report["versions"]
    assert "PAD" in (tmp_path / "r.html").read_text()


def test_saved_inputs_repeat_the_run(tmp_path):
    first = cli(
        "verify",
        SOURCE,
        FAULTY,
        "--save-inputs",
        tmp_path / "in.npz",
        "--json",
        tmp_path / "a.json",
    )
    again = cli(
        "verify", SOURCE, FAULTY, "--inputs", tmp_path / "in.npz", "--json", tmp_path / "b.json"
    )
    a, b = (
        json.loads((tmp_path / name).read_text())["outputs"][0] for name in ("a.json", "b.json")
    )
    assert (first.status, again.status, a["max_abs_error"]) == (1, 1, b["max_abs_error"])


def test_tolerances_by_output(tmp_path):
    def model(name, factor):
        body = "p = Relu(x)  q = Mul(x, k)"
        signature = "(float[2,3] x) => (float[2,3] p, float[2,3] q)"
        return saved(tmp_path / name, graph(signature, body, k=np.float32(factor)))

    pair = model("a.onnx", 1), model("b.onnx", 1.01)
    assert cli("verify", *pair, "--rtol", "p=0.1").status == 1
    assert cli("verify", *pair, "--rtol", "q=0.1").status == 0
    assert_refused(cli("verify", *pair, "--rtol", "r=0.1"), "no output 'r'")
    assert_refused(cli("verify", *pair, "--atol", "nan"), "finite")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (CONVERTED.read_bytes()[:2000], "cut-off"),
        (SOURCE.read_bytes()[:2000], "cut-off"),
        (b"<!doctype html><p>Not found", "not an ONNX, circle or TFLite model"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
    ],
    ids=["missing", "empty", "cut circle", "cut onnx", "foreign", "lfs"],
)
def test_a_bad_model_gets_one_line(tmp_path, content, cause):
    path = tmp_path / "bad.model"
    if content is not None:
        path.write_bytes(content)
    assert_refused(cli("verify", SOURCE, path, "--json", tmp_path / "r.json"), path, cause)
    assert not (tmp_path / "r.json").exists()


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"a": np.zeros(3), "b": np.zeros(3)}, "image"),
        ({"image": np.zeros((1, 3, 7, 7), np.float32)}, "[1,3,16,20]"),
        ({"image": np.zeros((1, 3, 16, 20), np.complex64)}, "complex64"),
    ],
)
def test_a_bad_input_gets_one_line(tmp_path, arrays, cause):
    np.savez(tmp_path / "in.npz", **arrays)
    assert_refused(
        cli("verify", SOURCE, CONVERTED, "--inputs", tmp_path / "in.npz"), "in.npz", cause
    )


def test_an_unsupported_operator_gets_one_line(tmp_path):
    path = saved(tmp_path / "m.onnx", graph(VECTOR, "y = com.microsoft.Frobnicate(x)"))
    assert_refused(cli("verify", path), path, "operator 0 Frobnicate")


def test_a_report_never_replaces_a_model(tmp_path):
    copy = shutil.copy(CONVERTED, tmp_path)
    assert_refused(cli("verify", SOURCE, copy, "--json", copy), "overwritten")


def test_a_name_with_escape_codes_stays_text(tmp_path):
    paths = []
    for operator in ("Relu", "Abs"):
        model = graph(VECTOR, f"y = {operator}(x)")
        model.graph.output[0].name = model.graph.node[0].output[0] = "\x1b[2J\ny"
        paths.append(saved(tmp_path / f"{operator}.onnx", model))
    outcome = cli("verify", *paths, "--layers")
    assert "\\x1b[2J\\ny" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err


def test_the_demo_passes_the_pair_and_finds_the_fault(tmp_path):
    command = [sys.executable, "-m", "luci_interp", "demo", "--keep", "models"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.index("PASS") < done.stdout.index("First fault: operator 2 PAD")
    assert (tmp_path / "models/faulty.circle").read_bytes() == FAULTY.read_bytes()


def test_an_empty_current_folder_is_filled_and_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("verify", SOURCE, FAULTY, "--reproducer", ".").status == 1
    assert Path("model.circle").exists()
