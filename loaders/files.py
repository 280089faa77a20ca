"""Files as memory, so that weights are never held twice."""

import math
import mmap
import stat
from pathlib import Path

import numpy as np

from luci_interp.core import Array, DataType, ModelError, Shape
from luci_interp.core.context import Limits

LFS_POINTER_START = b"version https://git-lfs"


def map_file(path: Path) -> memoryview:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ModelError("is a folder, not a file")
        # Opening a pipe would wait for a writer for ever.
        if not stat.S_ISREG(status.st_mode):
            raise ModelError("is not a regular file")
        if not status.st_size:
            return memoryview(b"")
        with path.open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise ModelError(f"cannot be read: {error.strerror}") from error
    except ValueError as error:
        raise ModelError(f"cannot be read: {error}") from error


def content_of(origin: Path | bytes) -> memoryview:
    return map_file(origin) if isinstance(origin, Path) else memoryview(origin)


def release(content: memoryview) -> None:
    """Let go of the pages of a mapped file that have been read. They return if they are needed."""
    if isinstance(content.obj, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        content.obj.madvise(mmap.MADV_DONTNEED)


def read_part(origin: Path | bytes, start: int, size: int) -> Array:
    """Bytes that stay as they are if the file is written again. No page of it is mapped."""
    if isinstance(origin, Path):
        return np.fromfile(origin, np.uint8, size, offset=start)
    return np.frombuffer(origin, np.uint8, size, start)


class CopyBudget:
    """Bounds the sum of the constants that cannot be viewed in place: sparse, packed and so on."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._spent = 0

    def spend(self, shape: Shape, element_type: DataType) -> None:
        self._spent += max(math.prod(shape), 0) * element_type.numpy.itemsize
        self._limits.check_bytes(self._spent, "expanding the constants")
