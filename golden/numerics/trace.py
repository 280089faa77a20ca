"""A whole run's tensors, kept on disk once they outgrow a small share of memory."""

import tempfile
import weakref
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from luci_interp.core import Shape, Value

_MEMORY_BUDGET = 64 << 20


class _Spilled(NamedTuple):
    offset: int
    dtype: np.dtype[Any]
    shape: Shape


class Trace:
    def __init__(self) -> None:
        self._entries: dict[Hashable, Value | _Spilled] = {}
        self._room = _MEMORY_BUDGET
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def __setitem__(self, key: Hashable, value: Value) -> None:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            if value.nbytes > self._room:
                self._entries[key] = _Spilled(self._file.seek(0, 2), value.dtype, value.shape)
                self._file.write(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
                return
            self._room -= value.nbytes
            value = np.asarray(value, order="C")
        self._entries[key] = value

    def __getitem__(self, key: Hashable) -> Value:
        entry = self._entries[key]
        if not isinstance(entry, _Spilled):
            return entry
        array = np.empty(entry.shape, entry.dtype)
        self._file.seek(entry.offset)
        self._file.readinto(array.reshape(-1).view(np.uint8).data)
        return array
