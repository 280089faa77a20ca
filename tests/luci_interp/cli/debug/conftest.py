import io
import shutil
from importlib.resources import files

import numpy as np
import onnx
import pytest

from tests.support.cli import cli
from tests.support.onnx_text import parse


@pytest.fixture
def debug(tmp_path, monkeypatch):
    """Runs the debugger in an empty folder, and gives the greeting and each command's answer.

    The model is a path, a proto, or ONNX's text. `x`, if given, is its input.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LUCI_INTERP_TRACEBACK", "1")

    def run(model, *commands, flags=(), x=None):
        if isinstance(model, str) and "=>" in model:
            model = parse(model)
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, model := "m.onnx")
        if x is not None:
            np.save("x.npy", np.array(x, np.float32))
            flags = [*flags, "--inputs", "x.npy"]
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in commands)))
        outcome = cli("debug", model, *flags)
        assert outcome.status == 0, outcome.err
        greeting, *answers = outcome.out.split("(luci)")
        return [greeting, *(answer.partition("\n")[2] for answer in answers)]

    return run


@pytest.fixture
def examples(tmp_path):
    for name in ("model.onnx", "model.circle", "faulty.circle"):
        shutil.copy(files("luci_interp.examples") / name, tmp_path)
