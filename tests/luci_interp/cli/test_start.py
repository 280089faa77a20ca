import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from luci_interp import examples
from tests.support.cli import cli


def test_help_imports_no_heavy_package():
    code = "from luci_interp.cli.main import main; main(['--help'])"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", code], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "usage: luci-interp" in done.stdout
    assert "argparse" in imported
    assert not imported & {"onnx", "onnxruntime", "scipy"}


# As the installed script starts, with a Ctrl-C when a module is about to be imported.
INTERRUPTED_AT = """
import signal, sys
from importlib.metadata import EntryPoint
class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
sys.exit(EntryPoint("", {script!r}, "").load()())
"""


@pytest.mark.parametrize("module", ["argparse", "numpy", "onnx"])
def test_ctrl_c_at_the_start_is_no_verdict(module, pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]
    code = INTERRUPTED_AT.format(module=module, script=project["scripts"]["luci-interp"])
    model = Path(examples.__file__).with_name("model.onnx")
    done = subprocess.run([sys.executable, "-c", code, "inspect", model], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"interrupted\n")


def test_ctrl_c_that_a_library_turns_into_its_own_error(monkeypatch):
    def run(arguments):
        raise ImportError("initialization failed") from KeyboardInterrupt()

    monkeypatch.setattr("luci_interp.cli.inspect.run", run)
    assert cli("inspect", "model.onnx") == (130, "", "interrupted\n")
