"""Small cases, and a program that follows luci_eval_driver's protocol and misbehaves on request."""

import json
import shlex
import sys

import numpy as np

from luci_interp.golden.conformance.cases import write_case
from tests.support.circle_models import circle_operator, result
from tests.support.cli import cli
from tests.support.onnx_models import onnx_operator

X = np.array([[1, -2, 3], [-4, 5, -6]], np.float32)

# It negates float32. The name of the case's folder says what it does instead.
_DRIVER = """
import array, os, pathlib, signal, subprocess, sys, time
model, count, source, target = sys.argv[1:]
case = pathlib.Path(model).parent
values = array.array("f", pathlib.Path(source + "0").read_bytes())
if case.name == "crash":
    os.kill(os.getpid(), signal.SIGKILL)
if case.name == "hang":
    (case / "pid").write_text(str(subprocess.Popen(["sleep", "1000"]).pid))
    time.sleep(1000)
if case.name == "declined":
    sys.exit("ERROR: Unsupported operator: NEG in y")
if case.name == "broken":
    sys.exit("cannot open /cases/unsupported/model")
if case.name == "short":
    values.pop()
if case.name != "silent":
    pathlib.Path(target + "0").write_bytes(array.array("f", [-v for v in values]))
    pathlib.Path(target + "0.shape").write_text("3,2" if case.name == "turned" else "2,3")
"""


def driver(folder):
    (folder / "my driver.py").write_text(_DRIVER)
    return shlex.join([sys.executable, "-S", str(folder / "my driver.py")])


def negation(folder, expected=-X, format="onnx", **settings):
    if format == "onnx":
        content = onnx_operator("Neg", X)[0].SerializeToString()
    else:
        content, _ = circle_operator("NEG", [X], [result(X.dtype, X.shape)], format=format)
    folder.mkdir(parents=True, exist_ok=True)
    write_case(folder, content, format, [X], [expected], **settings)
    return folder


def conformance(tmp_path, *words):
    """The command's outcome and its JSON report."""
    path = tmp_path / "report.json"
    outcome = cli("conformance", *words, "--json", path)
    assert outcome.status != 2, outcome.err
    return outcome, json.loads(path.read_text())


def verdicts(report):
    return {case["name"]: case["verdict"] for case in report["cases"]}
