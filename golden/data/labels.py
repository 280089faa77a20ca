"""The right class of each sample."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from luci_interp.core import Array, InputError, Model
from luci_interp.core.context import Limits
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.data.named import read_named_arrays
from luci_interp.golden.data.opening import Inputs, input_paths, open_samples
from luci_interp.golden.data.paths import Kind, entries_of, kind_of
from luci_interp.golden.data.ports import ports_of
from luci_interp.golden.data.samples import LABEL_KEYS, DataOptions
from luci_interp.golden.data.stored import reading
from luci_interp.golden.output.text import counted, listed

_TEXT_SUFFIXES = (".txt", ".csv", ".tsv")


@dataclass(frozen=True)
class Labels(ABC):
    # For messages.
    origin: str
    # What the user gave. None for labels that were only found beside the inputs.
    given: object = field(default=None, kw_only=True, compare=False)

    @property
    def counted_classes(self) -> int | None:
        """How many classes there must be, if they are numbered by counting them."""
        return None

    @abstractmethod
    def of(self, names: Sequence[str], rows: Sequence[int]) -> Array:
        """A class for each row of the samples, which have these names and so many rows each."""


@dataclass(frozen=True)
class ListedLabels(Labels):
    """One for each row of each sample, in order."""

    classes: Array
    # The inputs have so many samples, of which `--samples` may take only the first.
    available: int

    def of(self, names: Sequence[str], rows: Sequence[int]) -> Array:
        count, left_out = sum(rows), (self.available - len(rows)) * rows[-1]
        if len(self.classes) not in (count, count + left_out):
            raise self.misfit(count + left_out)
        return self.classes[:count]

    def misfit(self, samples: int) -> InputError:
        return InputError(
            f"{self.origin}: has {counted(len(self.classes), 'label')}, "
            f"but the inputs are {counted(samples, 'sample')}"
        )


@dataclass(frozen=True)
class FolderLabels(Labels):
    """Each sample lies in the folder of its class."""

    classes: dict[str, int]

    @property
    def counted_classes(self) -> int | None:
        return None if all(map(str.isdecimal, self.classes)) else len(self.classes)

    def of(self, names: Sequence[str], rows: Sequence[int]) -> Array:
        for name in (name for name in names if PurePath(name).parts[0] not in self.classes):
            raise InputError(f"{self.origin}: '{name}' lies in no class's folder")
        return np.repeat([self.classes[PurePath(name).parts[0]] for name in names], rows)


def read_labels(model: Model, inputs: Inputs, options: DataOptions) -> Labels | None:
    """With none given, they are an entry beside the inputs, if those have one."""
    given, files = options.labels, input_paths(inputs)
    if given is None and not (len(files) == 1 and kind_of(files[0]) is Kind.NPZ):
        return None
    if inputs is None:
        raise InputError("--labels are for your own samples, which --inputs gives")
    ports = {name for port in ports_of(model, options) for name in port.names}
    samples = len(open_samples(model, inputs, replace(options, samples=None)))
    if given is not None:
        return replace(_given(given, files, ports, samples, options.limits), given=given)
    keys = set(read_named_arrays(files[0], options.limits)) - ports
    for key in (each for each in LABEL_KEYS if each in keys):
        with suppress(InputError):
            return _entry(files[0], key, ports, samples, options.limits)
    return None


def _given(
    given: object, files: Sequence[Path], ports: Collection[str], samples: int, limits: Limits
) -> Labels:
    if not isinstance(given, str | os.PathLike):
        return _listed("labels", given, samples)
    text, path = os.fspath(given), Path(given).expanduser()
    if not os.path.lexists(path):
        file, _, key = text.rpartition(":")
        is_beside = len(files) == 1 and kind_of(files[0]) is Kind.NPZ
        if is_beside and text in read_named_arrays(files[0], limits):
            return _entry(files[0], text, ports, samples, limits)
        if file and os.path.lexists(file):
            return _entry(Path(file), key, ports, samples, limits)
    if kind_of(path) is Kind.FOLDER:
        return _folders(path, files)
    if path.suffix.lower() in _TEXT_SUFFIXES:
        return _listed(text, _numbers_in(path), samples)
    return _entry(path, None, ports, samples, limits)


def _entry(
    path: Path, key: str | None, ports: Collection[str], samples: int, limits: Limits
) -> ListedLabels:
    arrays = read_named_arrays(path, limits)
    others = [each for each in arrays if each not in ports]
    fitting = (
        [key] if key else [each for each in (*LABEL_KEYS, "y") if each in others][:1] or others
    )
    if len(fitting) != 1 or fitting[0] not in arrays:
        found = listed([f"'{each}'" for each in arrays], 6)
        raise InputError(f"{path}: holds {found}; name the labels' entry, as in {path.name}:NAME")
    origin = str(path) if kind_of(path) is Kind.NPY else f"{path}: array '{fitting[0]}'"
    return _listed(origin, arrays[fitting[0]], samples)


def _numbers_in(path: Path) -> list[float]:
    """The last word of each line, or all the words of the only line. A heading is passed over."""
    with reading(path, "text file"):
        text = path.read_text("utf-8-sig")
    parted = text.translate(str.maketrans(',;"', "   ")).splitlines()
    lines = [(at, words) for at, line in enumerate(parted, 1) if (words := line.split())]
    numbers: list[float] = []
    for at, words in lines:
        try:
            numbers += map(float, words if len(lines) == 1 else words[-1:])
        except ValueError:
            if at != lines[0][0] or len(lines) == 1:
                reason = f"must end in a class's number, not in '{words[-1]}'"
                raise InputError(f"{path}: line {at}: {reason}") from None
    return numbers


def _listed(origin: str, given: Any, samples: int) -> ListedLabels:
    with reading(origin, "array"):
        array = np.asarray(given)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{origin}: labels are the classes' numbers, from 0 on, not {array.dtype}")
    is_one_hot = array.ndim == 2 and array.shape[1] > 1 and np.isin(array, (0, 1)).all()
    if is_one_hot and (array.sum(1) == 1).all():
        array = array.argmax(1)
    if array.ndim > 2 and array.size != len(array):
        raise InputError(f"{origin}: is {format_shape(array.shape)}, not one label for each sample")
    flat = array.ravel().astype(np.float64)
    for wrong in flat[~((flat >= 0) & (flat < 2**53) & (flat == np.rint(flat)))][:1]:
        raise InputError(f"{origin}: labels are the classes' numbers, from 0 on, not {wrong:g}")
    labels = ListedLabels(origin, flat.astype(np.int64), samples)
    if flat.size < samples:
        raise labels.misfit(samples)
    return labels


def _folders(folder: Path, files: Sequence[Path]) -> FolderLabels:
    """A number is its own class. Other names count in sorted order, as torchvision's do."""
    if len(files) != 1 or not folder.samefile(files[0]):
        raise InputError(f"{folder}: a folder labels its own files, so --inputs must name it too")
    names = sorted(each.name for each in entries_of(folder) if each.is_dir())
    if not names:
        raise InputError(f"{folder}: has no folder for each class")
    numbers = map(int, names) if all(map(str.isdecimal, names)) else range(len(names))
    return FolderLabels(str(folder), dict(zip(names, numbers)))
