"""Tensors dumped from a device, as a runtime that cannot run again."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from luci_interp.core import Array, InputError, Model, Value
from luci_interp.golden.data import read_named_arrays
from luci_interp.golden.data.paths import Kind, entries_of, kind_of
from luci_interp.golden.numerics.arrangement import Arrangement
from luci_interp.golden.numerics.values import flatten
from luci_interp.golden.output.text import counted
from luci_interp.golden.runtimes.base import Runtime, Session, Settings


class Dump(Runtime):
    """Arrays keyed by tensor name, by output position, or by position in the graph's tensors.

    Several runs are the files of a folder, or lie along each array's first axis.
    """

    name = "stored tensors"
    can_run_again = False

    def __init__(self, model: Model, path: Path) -> None:
        self.path, self.formats, self.model = path, {model.format}, model
        self._files = _files(path)
        self.names = list(read_named_arrays(self._files[0]))
        self.keys = _match(model, self.names)
        self.has_strange_names = bool(self.unmatched)
        # How an inner tensor's elements lie in its array, where that is not as in the model.
        self.arrangements: dict[int, Arrangement] = {}
        self._stacked, self._runs = 1, dict[bytes, int]()

    @property
    def unmatched(self) -> list[str]:
        taken = set(self.keys.values())
        return [key for key in self.names if key not in taken]

    def version(self) -> str:
        return str(self.path)

    def shows(self, model: Model, tensor: int) -> bool:
        return tensor in self.keys

    def open(self, model: Model, wanted: Sequence[int], settings: Settings) -> Session:
        return _Reading(self, model, wanted, settings)

    def own_inputs(self) -> list[list[Array]]:
        """Those of each run, for a dump that has them."""
        inputs = self.model.graph.inputs
        if not set(inputs) <= self.keys.keys():
            raise InputError(f"{self.path}: lacks the inputs that gave it; name them with --inputs")
        if inputs and not self._files[1:]:
            declared, first = self.model.inputs[0].type, self.array(self.keys[inputs[0]])
            if declared and declared.shape is not None and not declared.admits(first.shape):
                sizes = [size for size in declared.shape if isinstance(size, int)]
                self._stacked = max(1, first.size // (math.prod(sizes) or 1))
        return [self.read(inputs, run) for run in range(len(self._files) * self._stacked)]

    def bind(self, samples: Iterable[Sequence[Value]]) -> None:
        """Tell it the inputs of its runs, in order."""
        for run, inputs in enumerate(samples):
            if (earlier := self._runs.setdefault(_digest(inputs), run)) != run:
                raise InputError(
                    f"{self.path}: runs {earlier} and {run} have the same inputs; keep one"
                )
        count, files = len(self._runs), len(self._files)
        self._stacked = count if files == 1 else 1
        arrays = read_named_arrays(self._files[0])
        lengths = (arrays[key].shape[:1] for key in self.keys.values() if self._stacked > 1)
        if files not in (1, count) or any(not each or each[0] % count for each in lengths):
            held = f"{files} runs" if files > 1 else "one run"
            raise InputError(
                f"{self.path}: holds {held}, but the inputs are {counted(count, 'sample')}"
            )

    def run_of(self, inputs: Sequence[Value]) -> int:
        return self._runs.get(_digest(inputs), 0)

    def array(self, key: str, run: int = 0) -> Array:
        file = self._files[run // self._stacked]
        arrays = read_named_arrays(file)
        if key not in arrays:
            raise InputError(f"{file}: lacks the array '{key}', which {self._files[0].name} has")
        array = arrays[key]
        if self._stacked == 1 or not array.ndim or len(array) % self._stacked:
            return array
        return np.split(array, self._stacked)[run]

    def read(self, tensors: Sequence[int], run: int = 0) -> list[Array]:
        return [self._typed(tensor, self.array(self.keys[tensor], run)) for tensor in tensors]

    def _typed(self, tensor: int, array: Array) -> Array:
        arrangement, declared = self.arrangements.get(tensor), self.model.graph.tensors[tensor].type
        if arrangement:
            array = arrangement.undo_at_any_size(array)
        if declared is None or declared.shape is None:
            return array
        if self._stacked > 1 and array.shape[:1] == (1,) and array.ndim == len(declared.shape) + 1:
            array = array[0, ...]
        # Devices dump flat buffers.
        sizes = [size for size in declared.shape if isinstance(size, int)]
        is_flat = array.size in array.shape[-1:] and array.ndim <= 1 + (self._stacked > 1)
        if is_flat and declared.is_static and array.size == math.prod(sizes):
            array = array.reshape(sizes)
        if declared.quantization and array.dtype.kind == "f" and declared.admits(array.shape):
            return declared.nearest(array)
        return array


def _files(path: Path) -> list[Path]:
    """One for each run. A folder of .npy files is one run."""
    entries = entries_of(path) if kind_of(path) is Kind.FOLDER else []
    runs = [each for each in entries if kind_of(each) in (Kind.NPZ, Kind.H5, Kind.FOLDER)]
    runs = runs or [each for each in entries if kind_of(each) is Kind.SAFETENSORS]
    return runs if runs and not any(each.suffix == ".npy" for each in entries) else [path]


def _digest(inputs: Sequence[Value]) -> bytes:
    digest = hashlib.sha256()
    for structure, array in map(flatten, inputs):
        digest.update(structure.encode())
        digest.update(repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes())
    return digest.digest()


def _match(model: Model, keys: list[str]) -> dict[int, str]:
    graph = model.graph
    known = {*graph.inputs, *graph.producers}
    by_name: dict[str, list[int]] = {}
    for tensor in known:
        for name in set(model.names_of(tensor)):
            by_name.setdefault(name, []).append(tensor)
    if any(key in by_name for key in keys):
        return {by_name[key][0]: key for key in keys if len(by_name.get(key, ())) == 1}
    for prefix in ("", "arr_"):
        positions = [f"{prefix}{position}" for position in range(len(graph.outputs))]
        if set(keys) == set(positions):
            return dict(zip(graph.outputs, positions))
    if len(keys) == len(graph.outputs) == 1 and not keys[0].isdecimal():
        return {graph.outputs[0]: keys[0]}
    return {int(key): key for key in keys if key.isdecimal() and int(key) in known}


class _Reading(Session):
    def __init__(self, dump: Dump, model: Model, wanted: Sequence[int], settings: Settings) -> None:
        super().__init__(model, wanted, settings)
        self._dump = dump

    def run(self, inputs: Sequence[Value]) -> list[Value]:
        return list(self._dump.read(self.wanted, self._dump.run_of(inputs)))
