"""Save inputs and results, one sample after another, in forms that we read back."""

import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
from numpy.lib import format as npy

from luci_interp.core import Array, InputError, Model, Shape, TensorInfo, Value
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.data.numpy_files import STACKED
from luci_interp.golden.data.onnx_files import pb_bytes
from luci_interp.golden.data.samples import Sample
from luci_interp.golden.output.saving import PathLike, check_folder_is_free, new_file, new_folder
from luci_interp.golden.output.text import printable

_LONGEST_KEY = 1000
_ADVICE = "name a folder instead, to get .pb files"


class Writer(Protocol):
    def next_sample(self) -> None:
        """Call before each sample's values."""

    def write(self, slot: str, info: TensorInfo, value: Value) -> None:
        """`slot`, such as "output_2", tells tensors apart where their names do not."""


def is_archive(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".npz"


def check_writable(path: PathLike | None) -> None:
    """Refuse, before the work starts, what `saving` would."""
    if path is None or is_archive(path):
        return
    looks_like_a_file = Path(path).suffix[1:2].isalpha() and not str(path).endswith("/")
    if looks_like_a_file and not Path(path).is_dir():
        raise InputError(f"{path}: name an .npz file, or a folder for .pb files")
    check_folder_is_free(path)


@contextmanager
def saving(path: PathLike, count: int, in_data_sets: bool = False) -> Iterator[Writer]:
    """An .npz file, with several samples stacked, or else a folder of .pb files."""
    check_writable(path)
    if not is_archive(path):
        with new_folder(path) as folder:
            yield _Folder(folder, in_data_sets or count > 1)
        return
    with new_file(path) as file, tempfile.TemporaryFile(dir=_spool_folder(path)) as spool:
        archive = _Archive(str(path), spool)
        yield archive
        archive.finish(file)


def _spool_folder(path: PathLike) -> Path | None:
    """Beside the result, since the usual temporary folder may be held in memory."""
    target = Path(path).resolve()
    return target.parent if target.is_file() or not target.exists() else None


def save_samples(path: PathLike, model: Model, samples: Sequence[Sample]) -> None:
    """Write an .npz file or a folder, which `open_samples` reads back as the same samples."""
    infos, names = model.inputs, [info.name for info in model.inputs]
    if is_archive(path) and _keys((name, "input") for name in names) != names:
        infos = [TensorInfo(str(position)) for position in range(len(infos))]
    with saving(path, len(samples), in_data_sets=True) as writer:
        for sample in samples:
            writer.next_sample()
            for position, (info, value) in enumerate(zip(infos, sample.values)):
                writer.write(f"input_{position}", info, value)


@dataclass
class _Folder:
    """ONNX's own layout. File names come from slots, never from a model."""

    root: Path
    in_data_sets: bool
    sample: int = -1

    @property
    def folder(self) -> Path:
        return self.root / f"test_data_set_{self.sample}" if self.in_data_sets else self.root

    def next_sample(self) -> None:
        self.sample += 1
        self.folder.mkdir(exist_ok=True)

    def write(self, slot: str, info: TensorInfo, value: Value) -> None:
        (self.folder / f"{slot}.pb").write_bytes(pb_bytes(info.name, value, info.container))


@dataclass
class _Member:
    name: str
    dtype: np.dtype[Any]
    shape: Shape
    # Where each sample's array is in the spool.
    starts: list[int]


class _Archive:
    """A zip file takes its members one by one, so the samples wait in a temporary file."""

    def __init__(self, label: str, spool: IO[bytes]) -> None:
        self._label = label
        self._spool = spool
        self._members: dict[str, _Member] = {}
        self._count = 0

    def next_sample(self) -> None:
        self._count += 1

    def write(self, slot: str, info: TensorInfo, value: Value) -> None:
        array = self._plain(info.name, value)
        member = self._members.setdefault(slot, _Member(info.name, array.dtype, array.shape, []))
        if array.shape != member.shape:
            shapes = f"{format_shape(member.shape)} and {format_shape(array.shape)}"
            raise InputError(f"{self._label}: cannot stack '{info.name}' as {shapes}; {_ADVICE}")
        member.dtype = np.result_type(member.dtype, array.dtype)
        member.starts.append(self._spool.tell())
        npy.write_array(self._spool, array, allow_pickle=False)

    def _plain(self, name: str, value: Value) -> Array:
        if not isinstance(value, np.ndarray):
            raise InputError(f"{self._label}: cannot hold '{name}', which is no tensor; {_ADVICE}")
        if value.dtype.hasobject:
            return value.astype(str)
        if value.dtype.type.__module__ != "numpy":
            raise InputError(f"{self._label}: cannot hold '{name}' of {value.dtype}; {_ADVICE}")
        return value

    def finish(self, file: IO[bytes]) -> None:
        keys = _keys((member.name, slot) for slot, member in self._members.items())
        rows = (self._count,) if self._count > 1 else ()
        with zipfile.ZipFile(file, "w") as archive:
            archive.comment = STACKED if rows else b""
            for key, member in zip(keys, self._members.values()):
                header = {
                    "descr": npy.dtype_to_descr(member.dtype),
                    "fortran_order": False,
                    "shape": (*rows, *member.shape),
                }
                with archive.open(f"{key}.npy", "w", force_zip64=True) as stream:
                    npy.write_array_header_1_0(stream, header)
                    for start in member.starts:
                        self._spool.seek(start)
                        array = npy.read_array(self._spool, allow_pickle=False)
                        stream.write(array.astype(member.dtype, copy=False).tobytes())


def _keys(names_and_slots: Iterable[tuple[str, str]]) -> list[str]:
    """Each name as it is, unless it is empty, taken or more than a zip file can hold."""
    keys: dict[str, None] = {}
    for name, slot in names_and_slots:
        key = printable(name)[:_LONGEST_KEY] or slot
        # `numpy.load` finds an array with or without its suffix.
        while any(form in keys for form in (key, f"{key}.npy", key.removesuffix(".npy"))):
            key = f"{key}#{slot}"
        keys[key] = None
    return list(keys)
