"""Pickle for another process on this machine, which maps large arrays instead of reading them."""

import mmap
import pickle
import tempfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from luci_interp.core import Array, Shape

# Each mapping holds a file open, so smaller arrays go through the pipe.
_LEAST_SHARED = 4 << 20


def send(message: object, pipe: IO[bytes], folder: str) -> None:
    """`pickle.load` receives it, and removes what was left in the folder."""
    _Sharing(pipe, folder).dump(message)
    pipe.flush()


class _Sharing(pickle.Pickler):
    def __init__(self, pipe: IO[bytes], folder: str) -> None:
        super().__init__(pipe, pickle.HIGHEST_PROTOCOL)
        self._folder = folder

    def reducer_override(self, item: Any) -> Any:
        if type(item) is not np.ndarray or item.nbytes < _LEAST_SHARED or item.dtype.hasobject:
            return NotImplemented
        try:
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.write(np.ascontiguousarray(item).reshape(-1).view(np.uint8).data)
        # A full disk is no reason to stop, as the pipe still works.
        except OSError:
            return NotImplemented
        return _mapped, (file.name, item.dtype, item.shape)


def _mapped(name: str, dtype: np.dtype[Any], shape: Shape) -> Array:
    with Path(name).open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    Path(name).unlink()
    return np.frombuffer(content, dtype).reshape(shape)
