"""An array in a file: described at once, read when asked for, whole or a row at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from luci_interp.core import Array, InputError, LuciError, Shape
from luci_interp.core.context import Limits
from luci_interp.golden.data.ports import check_size
from luci_interp.loaders.files import LFS_POINTER_START


@dataclass
class StoredArray(ABC):
    # Where it is, for messages.
    label: str
    dtype: np.dtype[Any]
    shape: Shape

    def read(self, limits: Limits, row: int | None = None) -> Array:
        shape = self.shape if row is None else self.shape[1:]
        check_size(shape, self.dtype.itemsize, limits, self.label)
        return self._read(row)

    @abstractmethod
    def _read(self, row: int | None) -> Array: ...


@dataclass
class Loaded(StoredArray):
    array: Array

    @classmethod
    def of(cls, label: str, array: Array) -> Loaded:
        return cls(label, array.dtype, array.shape, array)

    def _read(self, row: int | None) -> Array:
        return self.array if row is None else self.array[row, ...]


def first_bytes(path: Path) -> bytes:
    """The start of a file, which must be a regular one with data of its own."""
    with reading(path, "file"):
        # Opening a pipe would wait for a writer for ever.
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is {'a folder' if path.is_dir() else 'not a regular file'}")
        with path.open("rb") as file:
            start = file.read(len(LFS_POINTER_START))
    if start == LFS_POINTER_START:
        raise InputError(f"{path}: is a Git LFS pointer, not the data; run `git lfs pull`")
    return start


@contextmanager
def reading(label: object, kind: str) -> Iterator[None]:
    """Round a library's parser, which may raise anything at all on a damaged file."""
    try:
        yield
    except LuciError:
        raise
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise InputError(f"{label}: cannot be read: {error.strerror}") from error
    except Exception as error:
        detail = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"{label}: is not a readable {kind}: {detail}") from error
