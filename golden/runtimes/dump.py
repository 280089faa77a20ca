"""Tensors dumped from a device, as a runtime that cannot run again."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from luci_interp.core import Array, InputError, Model, Value
from luci_interp.golden.data import read_named_arrays
from luci_interp.golden.runtimes.base import Runtime, Session, Settings


class Dump(Runtime):
    """Arrays keyed by tensor name, by output position, or by position in the graph's tensors."""

    name = "stored tensors"
    can_run_again = False

    def __init__(self, model: Model, path: Path) -> None:
        self.path, self.formats = path, {model.format}
        self._model = model
        arrays = read_named_arrays(path)
        self.keys = _match(model, list(arrays))
        self.unmatched = [key for key in arrays if key not in self.keys.values()]
        if not self.keys.keys() - set(model.graph.inputs):
            shown = ", ".join(f"'{key}'" for key in list(arrays)[:4])
            raise InputError(f"{path}: has no array named after a result of {model.name}: {shown}")

    def version(self) -> str:
        return str(self.path)

    def shows(self, model: Model, tensor: int) -> bool:
        return tensor in self.keys

    def open(self, model: Model, wanted: Sequence[int], settings: Settings) -> Session:
        return _Reading(self, model, wanted, settings)

    def read(self, tensors: Sequence[int]) -> list[Array]:
        arrays = read_named_arrays(self.path)
        return [self._typed(tensor, arrays) for tensor in tensors]

    def _typed(self, tensor: int, arrays: Mapping[str, Array]) -> Array:
        array, declared = arrays[self.keys[tensor]], self._model.graph.tensors[tensor].type
        if declared is None:
            return array
        if declared.quantization and array.dtype.kind == "f" and declared.admits(array.shape):
            return declared.nearest(array)
        # Devices dump flat buffers.
        sizes = [size for size in declared.shape or () if isinstance(size, int)]
        if array.ndim == 1 and declared.is_static and array.size == math.prod(sizes):
            return array.reshape(sizes)
        return array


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
        return list(self._dump.read(self.wanted))
