"""Files as memory, so that weights are never held twice."""

from __future__ import annotations

import mmap
from pathlib import Path

from luci_interp.core import ModelError


def map_file(path: Path) -> memoryview:
    try:
        with path.open("rb") as file:
            if not file.peek(1):
                return memoryview(b"")
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise ModelError(f"cannot be read: {error.strerror}") from error
