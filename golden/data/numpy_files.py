"""NumPy's .npy and .npz. `numpy.load` would hold a whole stack of samples in memory."""

import math
import warnings
import weakref
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from luci_interp.core import Array, InputError
from luci_interp.golden.data.stored import StoredArray, reading

# The comment of an archive that we wrote with one row for each sample.
STACKED = b"The first axis of each array counts samples."


@dataclass
class _NpyArray(StoredArray):
    path: Path
    member: str | None
    start: int
    is_fortran: bool
    # Stays open between rows: a compressed stream can only be sought by reading it.
    stream: IO[bytes] | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"stream": None}

    def _read(self, row: int | None) -> Array:
        with reading(self.label, "NumPy file"):
            if row is None or self.is_fortran:
                with _open(self.path, self.member) as stream:
                    stream.seek(self.start)
                    if row is None:
                        return self._take(stream, self.shape)
                    return self._scattered_row(stream, row)
            if self.stream is None:
                self.stream = _open(self.path, self.member)
                weakref.finalize(self, self.stream.close)
            self.stream.seek(self.start + row * math.prod(self.shape[1:]) * self.dtype.itemsize)
            return self._take(self.stream, self.shape[1:])

    def _take(self, stream: IO[bytes], shape: tuple[int, ...]) -> Array:
        content = stream.read(math.prod(shape) * self.dtype.itemsize)
        order: Any = "F" if self.is_fortran else "C"
        return np.frombuffer(content, self.dtype).reshape(shape, order=order)

    def _scattered_row(self, stream: IO[bytes], row: int) -> Array:
        """In Fortran's order a row is spread over the whole file, which is read in blocks."""
        rows, size = self.shape[0], math.prod(self.shape[1:])
        values, block = np.empty(size, self.dtype), max(2**18 // rows, 1)
        for at in range(0, size, block):
            values[at : at + block] = self._take(stream, (rows, min(block, size - at)))[row]
        return values.reshape(self.shape[1:], order="F")


def read_npy(path: Path) -> StoredArray:
    with reading(path, ".npy file"), path.open("rb") as stream:
        return _describe(stream, path.stat().st_size, str(path), path, None)


def read_npz(path: Path) -> dict[str, StoredArray]:
    arrays: dict[str, StoredArray] = {}
    with reading(path, ".npz file"), zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            key = member.filename.removesuffix(".npy")
            if key == member.filename:
                raise InputError(f"{path}: is a zip archive, but '{key}' in it is not an array")
            if key in arrays:
                raise InputError(f"{path}: has two arrays named '{key}'")
            with archive.open(member) as stream:
                label = f"{path}: array '{key}'"
                arrays[key] = _describe(stream, member.file_size, label, path, member.filename)
    return arrays


def is_marked_stacked(path: Path) -> bool:
    with reading(path, ".npz file"), zipfile.ZipFile(path) as archive:
        return archive.comment == STACKED


def _open(path: Path, member: str | None) -> IO[bytes]:
    if member is None:
        return path.open("rb")
    with zipfile.ZipFile(path) as archive:
        return archive.open(member)


def _describe(
    stream: IO[bytes], size: int, label: str, path: Path, member: str | None
) -> StoredArray:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    with warnings.catch_warnings(action="ignore"):
        shape, is_fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{label}: holds pickled objects, which are never loaded; save plain arrays"
        )
    missing = stream.tell() + math.prod(shape) * dtype.itemsize - size
    if missing > 0:
        raise InputError(f"{label}: is cut off: {missing:,} bytes are missing")
    if missing < 0:
        raise InputError(f"{label}: has {-missing:,} more bytes after its array")
    return _NpyArray(label, dtype, shape, path, member, stream.tell(), is_fortran)
