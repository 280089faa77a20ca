"""HDF5: ONE's data sets, and files of plain named arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from luci_interp.core import Array, InputError
from luci_interp.golden.data.stored import StoredArray, reading


class Records(NamedTuple):
    """ONE's layout: `/value/<record>/<input>`."""

    length: int
    # Whether each array is bare bytes.
    is_raw: bool


@dataclass
class _Dataset(StoredArray):
    path: Path
    key: str

    def _read(self, row: int | None) -> Array:
        with _opened(self.path) as file:
            dataset = file[self.key]
            view = dataset.asstr() if dataset.dtype.hasobject else dataset
            return np.asarray(view[() if row is None else row])


def find_records(path: Path) -> Records | None:
    import h5py

    with _opened(path) as file:
        group = _child(file, "value", path) if "value" in file else None
        if not isinstance(group, h5py.Group):
            return None
        return Records(len(group), "rawData" in group.attrs)


def read_h5(path: Path, *groups: str) -> dict[str, StoredArray]:
    """The arrays that are directly in a group."""
    import h5py

    arrays: dict[str, StoredArray] = {}
    with _opened(path) as group:
        for name in groups:
            group = _child(group, name, path)
        for name in group:
            item = _child(group, name, path)
            if not isinstance(item, h5py.Dataset):
                continue
            label = f"{path}: {item.name}"
            if item.external or item.is_virtual:
                raise InputError(f"{label}: keeps its data in another file")
            if item.dtype.hasobject and not h5py.check_string_dtype(item.dtype):
                raise InputError(f"{label}: holds neither numbers nor text")
            arrays[name] = _Dataset(label, item.dtype, tuple(item.shape), path, item.name)
    return arrays


def _child(group: Any, name: str, path: Path) -> Any:
    import h5py

    link, place = group.get(name, getlink=True), f"{group.name.rstrip('/')}/{name}"
    if not isinstance(link, h5py.HardLink):
        raise InputError(f"{path}: {place} is {'missing' if link is None else 'only a link'}")
    return group[name]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import h5py

    with reading(path, "HDF5 file"), h5py.File(path, "r", locking=False) as file:
        yield file
