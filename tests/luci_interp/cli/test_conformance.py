import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from onnx import helper

from luci_interp.golden.conformance.cases import write_case
from luci_interp.loaders import custom
from tests.golden.conformance.support import X, conformance, driver, negation, verdicts
from tests.support.cli import assert_refused, cli
from tests.support.cluster import scheduler  # noqa: F401
from tests.support.onnx_models import onnx_operator

PLUGIN = """
import os, time
import luci_interp as luci
from luci_interp.loaders.custom import custom_operator

@custom_operator("Moody")
class Moody(luci.Kernel):
    def configure(self):
        self.output.resize(self.inputs[0].shape, like=self.inputs[0])

    def execute(self):
        if self.params["mood"] == 1:
            os._exit(5)
        if self.params["mood"] == 2:
            time.sleep(1000)
        self.output.write(self.inputs[0].data)
"""


@pytest.fixture
def suite(tmp_path):
    return tmp_path / "suite"


def case_of(folder, operator, **options):
    folder.mkdir(parents=True)
    model, _ = onnx_operator(operator, X, domain="example", opset=1, **options)
    write_case(folder, model.SerializeToString(), "onnx", [X], [X])


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_backends_stand_side_by_side(suite, tmp_path):
    negation(suite / "a")
    negation(suite / "b", format="tflite")
    case_of(suite / "c", "Unheard")
    backends = ("luci-interp", "onnxruntime", "onnx-reference", "litert")
    outcome, report = conformance(tmp_path, suite, *(f"--backend={name}" for name in backends))
    assert outcome.status == 0
    passed = [(c["name"], c["backend"]) for c in report["cases"] if c["verdict"] == "pass"]
    assert passed == [*(("a", name) for name in backends[:3]), ("b", backends[0]), ("b", "litert")]
    assert sum(case["verdict"] == "unsupported" for case in report["cases"]) == 7
    assert (report["format_version"], report["cases"][0]["operators"]) == (1, ["Neg"])


def test_a_run_in_which_nothing_is_supported_is_inconclusive(suite):
    outcome = cli("conformance", negation(suite), "--backend", "litert")
    assert outcome.status == 3
    assert "litert does not read onnx models" in outcome.out


def test_every_data_set_counts(suite, tmp_path):
    (negation(suite, X) / "test_data_set_0").rename(suite / "test_data_set_1")
    _, report = conformance(tmp_path, negation(suite))
    assert report["cases"][0]["message"].startswith("data set 1: output 0 'y0' differs in 6 of 6")


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_crash_or_a_hang_in_a_package_costs_one_case(jobs, suite, tmp_path, monkeypatch):
    monkeypatch.setattr(custom, "_KERNELS", {})
    (tmp_path / "plugin.py").write_text(PLUGIN)
    for name, mood in {"a": 1, "b": 2, "c": 0}.items():
        case_of(suite / name, "Moody", mood=mood)
    flags = ["--plugin", tmp_path / "plugin.py", "--timeout", 2, "--jobs", jobs]
    _, report = conformance(tmp_path, suite, *flags)
    assert [(case["verdict"], case["message"]) for case in report["cases"]] == [
        ("error", "luci-interp crashed (exit status 5)"),
        ("error", "luci-interp took over 2 s"),
        ("pass", ""),
    ]


def test_what_a_program_writes_is_checked(suite, tmp_path):
    expected = {
        "broken": "error",
        "declined": "unsupported",
        "right; $(name)": "pass",
        "short": "fail",
        "silent": "error",
        "turned": "fail",
    }
    for name in expected:
        negation(suite / name, format="circle")
    texts = np.array(["a"], object)
    content = onnx_operator("Identity", texts)[0].SerializeToString()
    (suite / "text").mkdir()
    write_case(suite / "text", content, "onnx", [texts], [texts])
    _, report = conformance(tmp_path, suite, "--command", driver(tmp_path))
    assert verdicts(report) == expected | {"text": "unsupported"}


def test_the_report_is_the_same_however_the_work_is_split(suite, tmp_path, scheduler):  # noqa: F811
    for number in range(12):
        negation(suite / f"case{number}", -X * (1 + number % 3))
    splits = ([], ["--jobs", 2], ["--scheduler", scheduler])
    alone, *others = [conformance(tmp_path, suite, *flags)[1] for flags in splits]
    assert alone["totals"]["luci-interp"] == {"pass": 4, "fail": 8, "error": 0, "unsupported": 0}
    assert others == [alone, alone]


@pytest.mark.parametrize(("stop", "jobs"), [(signal.SIGINT, 1), (signal.SIGTERM, 2)])
def test_an_interrupted_run_reports_what_it_finished(stop, jobs, suite, tmp_path):
    # More cases come first than are in flight at once, so some have surely been counted.
    for name in (*(f"a{number}" for number in range(9)), "hang"):
        negation(suite / name)
    formats = ("json", "junit", "markdown", "html")
    words = ["conformance", suite, "--command", driver(tmp_path), f"--jobs={jobs}"]
    words += [f"--{name}={tmp_path / name}" for name in formats]
    start = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import runpy; "
    program = [sys.executable, "-c", f"{start}runpy.run_module('luci_interp', run_name='__main__')"]
    pid = suite / "hang" / "pid"
    with subprocess.Popen([*program, *words], stdout=-1, stderr=-1, text=True) as process:
        try:
            wait_until(lambda: pid.exists() and pid.read_text())
        finally:
            os.kill(process.pid, stop)
        out, err = process.communicate()
    assert (process.returncode, err) == (130, "interrupted\n")
    assert out.startswith("PARTIAL")
    report = json.loads((tmp_path / "json").read_text())
    assert (report["partial"], report["verdict"]) == (True, "inconclusive")
    assert set(verdicts(report).values()) == {"pass"}
    for name in formats[1:]:
        assert "partial: " in (tmp_path / name).read_text()
    wait_until(lambda: is_gone(int(pid.read_text())))


@pytest.mark.parametrize(
    ("before", "now", "regresses"),
    [
        ("pass", "right", False),
        ("pass", "short", True),
        ("pass", "declined", True),
        ("fail", "short", False),
        ("fail", "silent", False),
        ("unsupported", "short", True),
        (None, "short", True),
        (None, "right", False),
    ],
)
def test_with_a_baseline_only_regressions_fail(before, now, regresses, suite, tmp_path):
    old = [{"name": now, "backend": "command", "verdict": before}] if before else []
    (tmp_path / "old.json").write_text(json.dumps({"format_version": 1, "cases": old}))
    flags = ["--command", driver(tmp_path), "--baseline", tmp_path / "old.json"]
    outcome, report = conformance(tmp_path, negation(suite / now), *flags)
    assert outcome.status == regresses
    assert [found["name"] for found in report["regressions"]] == [now] * regresses
    assert (f"{now} on command" in outcome.out) == regresses


def test_generated_cases_are_exported_but_never_scored_on_their_reference(suite, tmp_path):
    chosen = ["generated", "--filter", "^onnx_Cast_float16_nonfinite|^circle_CONV_2D_qint8_ends"]
    assert_refused(cli("conformance", *chosen), "gets no score")
    _, report = conformance(tmp_path, *chosen, "--backend=luci-interp", "--backend=litert")
    assert {case["backend"] for case in report["cases"]} == {"litert"}
    assert cli("conformance", *chosen, "--export", suite).status == 0
    _, exported = conformance(tmp_path, suite)
    assert verdicts(exported) == dict.fromkeys(verdicts(report), "pass")


def test_a_model_that_breaks_a_rule_is_an_error_not_unsupported(suite, tmp_path):
    model, _ = onnx_operator("Transpose", X)
    model.graph.node[0].attribute.append(helper.make_attribute("perm", [0, 0]))
    suite.mkdir()
    write_case(suite, model.SerializeToString(), "onnx", [X], [X])
    assert verdicts(conformance(tmp_path, suite)[1]) == {"suite": "error"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nowhere"], "a suite is `onnx`, `generated`, a model or a folder"),
        (["empty"], "has no case"),
        (["--filter", "*"], "not a regular expression"),
        (["--command", "./absent"], "no such program"),
        (["--command", "'open"], "No closing quotation"),
        (["--timeout", "nan"], "not a number of seconds"),
        (["--baseline", "suite/data.json"], "not a conformance report"),
        (["--json", "suite/model.onnx"], "is also an input"),
        (["--json", "empty"], "it is a folder"),
        (["--html", "absent/page.html"], "its folder does not exist"),
        (["--export", "suite"], "already exists"),
        (["--scheduler", "nonsense://127.0.0.1"], "there is no Dask scheduler"),
    ],
)
def test_bad_arguments_get_one_line(words, message, suite, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    assert_refused(cli("conformance", negation(suite), *words), message)
