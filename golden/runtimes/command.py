"""A runtime that is a program: `PROGRAM MODEL NUM_INPUTS IN OUT`, as luci_eval_driver."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from luci_interp.core import (
    Array,
    DataType,
    InputError,
    Model,
    TensorInfo,
    UnsupportedError,
    Value,
)
from luci_interp.golden.runtimes.base import (
    BreakdownError,
    RunError,
    Runtime,
    Session,
    Settings,
    as_file,
)
from luci_interp.loaders import FORMATS

# Leads the program's process group, and ends it when our pipe closes: even if we are killed.
_GUARD = "import os; os.read(0, 1); os.killpg(0, 9)"
_LOG_TAIL = 2000
_NOT_RAW = "raw files cannot hold strings, sequences, maps or optionals"


class WrongOutputError(RunError):
    """The program ran, but what it wrote cannot be the expected tensor."""


@dataclass(frozen=True)
class RawOutput:
    """What a program wrote for one output. The bytes say nothing of their type."""

    name: str
    content: bytes
    # The text of its `.shape` file, if it has one.
    shape: str | None

    def like(self, expected: Value, port: TensorInfo) -> Array:
        (expected,) = _raw_tensors([expected])
        if len(self.content) != expected.nbytes:
            sizes = f"{len(self.content):,} bytes, not {expected.nbytes:,}"
            raise WrongOutputError(f"{self.name} has {sizes}")
        # luci writes the declared shape, and 1 for a scalar.
        shapes = (expected.shape, port.stored_shape or expected.shape)
        allowed = [",".join(map(str, shape or (1,))) for shape in shapes]
        if self.shape not in (None, *allowed):
            raise WrongOutputError(f"{self.name} has the shape [{self.shape}], not [{allowed[0]}]")
        return np.frombuffer(self.content, expected.dtype).reshape(expected.shape)


@dataclass
class Command(Runtime):
    name: str
    command: str
    timeout: float
    formats: Collection[str] = tuple(FORMATS)
    keeps_state = resizes = False

    @property
    def title(self) -> str:
        return f"`{self.command}`"

    @property
    def _words(self) -> list[str]:
        try:
            return shlex.split(self.command)
        except ValueError as error:
            raise InputError(f"--command {self.command}: {error}") from error

    def version(self) -> str:
        if not (self._words and shutil.which(self._words[0])):
            raise InputError(f"--command {self.command}: there is no such program")
        return self.command

    def open(self, model: Model, wanted: Sequence[int], settings: Settings) -> Session:
        for port in model.outputs:
            if port.container or (port.type and port.type.element_type is DataType.STRING):
                raise UnsupportedError(_NOT_RAW)
        return _Calls(self, model, wanted, settings)

    def run(self, model: Model, inputs: Sequence[Value]) -> list[RawOutput]:
        with (
            as_file(model) as path,
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary,
        ):
            folder = Path(temporary)
            for at, array in enumerate(_raw_tensors(inputs)):
                (folder / f"input{at}").write_bytes(array.tobytes())
                (folder / f"input{at}.shape").write_text(",".join(map(str, array.shape)))
            arguments = [path, len(inputs), folder / "input", folder / "output"]
            self._call([*self._words, *map(str, arguments)], folder, self.timeout)
            return [_read_output(folder / f"output{at}") for at in range(len(model.outputs))]

    def _call(self, words: list[str], folder: Path, timeout: float) -> None:
        guard_words = [sys.executable, "-I", "-S", "-c", _GUARD]
        with (
            (folder / "log").open("w+b") as log,
            subprocess.Popen(guard_words, stdin=subprocess.PIPE, process_group=0) as guard,
        ):
            try:
                status = subprocess.run(
                    words,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    timeout=timeout,
                    process_group=guard.pid,
                ).returncode
            except subprocess.TimeoutExpired:
                raise BreakdownError(f"{self.name} took over {timeout:g} s") from None
            log.seek(max(log.seek(0, os.SEEK_END) - _LOG_TAIL, 0))
            lines = log.read(_LOG_TAIL).decode(errors="replace").strip().splitlines()
        if status == 0:
            return
        said = f": {lines[-1].replace(f'{folder}/', '')}" if lines else ""
        if status < 0:
            raise BreakdownError(f"{self.name} crashed ({signal.strsignal(-status)}){said}")
        # The word must stand alone, since the line may hold a path.
        declines = re.search(r"\s(unsupported|not supported)([\s:.,]|$)", said, re.IGNORECASE)
        raise (UnsupportedError if declines else RunError)(f"exit status {status}{said}")


class _Calls(Session):
    """Each run is a new process, so there is no state."""

    def __init__(self, command: Command, model: Model, wanted: Sequence[int], settings: Settings):
        super().__init__(model, wanted, settings)
        self._command = command

    def run(self, inputs: Sequence[Value]) -> list[RawOutput]:
        outputs = self._command.run(self.model, inputs)
        return [outputs[self.model.graph.outputs.index(tensor)] for tensor in self.wanted]


def _raw_tensors(values: Sequence[Any]) -> Sequence[Array]:
    if not all(isinstance(value, np.ndarray) and not value.dtype.hasobject for value in values):
        raise UnsupportedError(_NOT_RAW)
    return values


def _read_output(path: Path) -> RawOutput:
    if not path.is_file():
        raise RunError(f"the program did not write {path.name}")
    shape_file, shape = path.with_suffix(".shape"), None
    if shape_file.is_file():
        shape = "".join(shape_file.read_text(errors="replace").split()) or "1"
    return RawOutput(path.name, path.read_bytes(), shape)
