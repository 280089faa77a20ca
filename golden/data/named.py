"""Files of arrays by name, such as a dump of a model's tensors."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from luci_interp.core import Array, InputError
from luci_interp.core.context import Limits
from luci_interp.core.feeds import as_array
from luci_interp.golden.data.h5_files import read_h5
from luci_interp.golden.data.numpy_files import read_npy, read_npz
from luci_interp.golden.data.paths import Kind, entries_of, kind_of, passed_over
from luci_interp.golden.data.safetensors_files import read_safetensors
from luci_interp.golden.data.stored import StoredArray, reading


class NamedArrays(Mapping[str, Array]):
    """Each array is read when it is asked for."""

    def __init__(self, stored: dict[str, StoredArray], limits: Limits) -> None:
        self._stored = stored
        self._limits = limits

    def __getitem__(self, key: str) -> Array:
        stored = self._stored[key]
        with reading(stored.label, "array"):
            return as_array(stored.read(self._limits, None))

    def __contains__(self, key: object) -> bool:
        return key in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)


def read_named_arrays(path: str | os.PathLike[str], limits: Limits | None = None) -> NamedArrays:
    """From a file of named arrays, a folder of NAME.npy, or one .npy, whose key is then "0"."""
    path = Path(path)
    match kind_of(path):
        case Kind.NPZ:
            stored = read_npz(path)
        case Kind.H5:
            stored = read_h5(path)
        case Kind.SAFETENSORS:
            stored = read_safetensors(path)
        case Kind.NPY:
            stored = {"0": read_npy(path)}
        case Kind.FOLDER:
            stored = {
                file.stem: read_npy(file) for file in entries_of(path) if file.suffix == ".npy"
            }
        case _:
            raise InputError(f"{path}: is not an .npz, .npy, .safetensors or HDF5 file")
    if not stored:
        found = f": {passed_over(path)}" if path.is_dir() else ""
        raise InputError(f"{path}: holds no NumPy arrays{found}")
    return NamedArrays(stored, limits or Limits())
