"""A runtime that is a program: `PROGRAM MODEL NUM_INPUTS IN OUT`, as luci_eval_driver."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from luci_interp.core import Array, InputError, LuciError, Model, TensorInfo, UnsupportedError
from luci_interp.golden.conformance.backends import Backend
from luci_interp.golden.conformance.cases import DataSet

# Leads the program's process group, and ends it when our pipe closes: even if we are killed.
_GUARD = "import os; os.read(0, 1); os.killpg(0, 9)"
_LOG_TAIL = 2000


class WrongOutputError(LuciError):
    """The program ran, but what it wrote cannot be the expected tensor."""


@dataclass
class CommandBackend(Backend):
    name: str
    command: str

    @property
    def _words(self) -> list[str]:
        try:
            return shlex.split(self.command)
        except ValueError as error:
            raise InputError(f"--command {self.command}: {error}") from error

    def describe(self) -> str:
        if not (self._words and shutil.which(self._words[0])):
            raise InputError(f"--command {self.command}: there is no such program")
        return self.command

    def flags(self) -> list[str]:
        return ["--command", self.command]

    def run(
        self, model: Model, data_set: DataSet, arithmetic: str | None, timeout: float
    ) -> Sequence[Any]:
        inputs, expected = map(_raw_tensors, data_set)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
            folder = Path(temporary)
            if isinstance(model.origin, Path):
                path = model.origin.absolute()
            else:
                path = folder / f"model.{model.format}"
                path.write_bytes(model.origin)
            for at, array in enumerate(inputs):
                (folder / f"input{at}").write_bytes(array.tobytes())
            arguments = [path, len(inputs), folder / "input", folder / "output"]
            self._call([*self._words, *map(str, arguments)], folder, timeout)
            return [
                _read_output(folder / f"output{at}", array, port)
                for at, (array, port) in enumerate(zip(expected, model.outputs))
            ]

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
                raise LuciError(f"{self.name} took over {timeout:g} s") from None
            log.seek(max(log.seek(0, os.SEEK_END) - _LOG_TAIL, 0))
            lines = log.read(_LOG_TAIL).decode(errors="replace").strip().splitlines()
        if status == 0:
            return
        said = f": {lines[-1].replace(f'{folder}/', '')}" if lines else ""
        if status < 0:
            raise LuciError(f"{self.name} crashed ({signal.strsignal(-status)}){said}")
        # The word must stand alone, since the line may hold a path.
        declines = re.search(r"\s(unsupported|not supported)([\s:.,]|$)", said, re.IGNORECASE)
        raise (UnsupportedError if declines else LuciError)(f"exit status {status}{said}")


def _raw_tensors(values: Sequence[Any]) -> Sequence[Array]:
    if not all(isinstance(value, np.ndarray) and not value.dtype.hasobject for value in values):
        raise UnsupportedError("raw files cannot hold strings, sequences, maps or optionals")
    return values


def _read_output(path: Path, expected: Array, port: TensorInfo) -> Array:
    if not path.is_file():
        raise LuciError(f"the program did not write {path.name}")
    size = path.stat().st_size
    if size != expected.nbytes:
        raise WrongOutputError(f"{path.name} has {size:,} bytes, not {expected.nbytes:,}")
    shape_file = path.with_suffix(".shape")
    if shape_file.is_file():
        # luci writes the declared shape, and 1 for a scalar.
        shapes = (expected.shape, port.stored_shape or expected.shape)
        allowed = [",".join(map(str, shape or (1,))) for shape in shapes]
        written = "".join(shape_file.read_text(errors="replace").split()) or "1"
        if written not in allowed:
            raise WrongOutputError(f"{path.name} has the shape [{written}], not [{allowed[0]}]")
    return np.frombuffer(path.read_bytes(), expected.dtype).reshape(expected.shape)
