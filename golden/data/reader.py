"""Samples from files and folders of any kind."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from luci_interp.core import InputError, Value
from luci_interp.golden.data.fitting import Fitter
from luci_interp.golden.data.h5_files import find_records, read_h5
from luci_interp.golden.data.images import read_image
from luci_interp.golden.data.numpy_files import is_marked_stacked, read_npy, read_npz
from luci_interp.golden.data.onnx_files import read_pb
from luci_interp.golden.data.paths import (
    Kind,
    entries_of,
    kind_of,
    passed_over,
    read_list,
)
from luci_interp.golden.data.ports import Port, keys_by_name, keys_by_position
from luci_interp.golden.data.raw import raw_layout, split_raw, warn_unless_plainly_raw
from luci_interp.golden.data.safetensors_files import read_safetensors
from luci_interp.golden.data.samples import (
    LABEL_KEYS,
    DataOptions,
    Sample,
    Samples,
    chained,
    side_by_side,
)
from luci_interp.golden.data.sounds import Track, read_sound, track_of
from luci_interp.golden.data.stored import Loaded, StoredArray, first_bytes, reading

_DATA_SET = re.compile(r"test_data_set_\d+")
_DATA_SET_INPUT = re.compile(r"input_\d+\.pb")


@dataclass(frozen=True)
class Reader:
    """Reads values for `ports`: all of the model's inputs, or the one that a path was given for."""

    ports: Sequence[Port]
    options: DataOptions
    fitter: Fitter
    prefers_channels_first: bool
    # Whether the user has said which input the file is for, so that its own names do not matter.
    is_assigned: bool = False
    # The folders and lists that led here, outermost first.
    within: tuple[Path, ...] = ()
    # Whether a file is raw whatever its name, if it can be, as ONE's programs take it.
    prefers_raw: bool = False

    def read(self, path: Path) -> Samples:
        if self.prefers_raw and self._is_raw_for_one(path):
            return self.raw(path)
        match kind_of(path):
            case Kind.FOLDER:
                return self._entering(path)._folder(path)
            case Kind.LIST:
                return self.listed(path)
            case Kind.NPZ:
                return self._named(read_npz(path), path, is_marked_stacked(path))
            case Kind.H5:
                return self.h5(path)
            case Kind.SAFETENSORS:
                return self._named(read_safetensors(path), path, is_stack=False)
            case Kind.NPY:
                return self.fitter.column(self._only_port(path), read_npy(path), self._name(path))
            case Kind.PB:
                return self._pb(path)
            case Kind.IMAGE:
                return Samples(1, partial(self._image, self._only_port(path), path))
            case Kind.SOUND:
                port = self._only_port(path)
                return Samples(1, partial(self._sound, port, track_of(port, path), path))
            case Kind.RAW:
                warn_unless_plainly_raw(path, self.fitter)
                return self.raw(path)
        raise InputError(
            f"{path}: {path.suffix} files are not read; save the arrays with `numpy.savez`"
        )

    def for_port(self, port: Port) -> Reader:
        return replace(self, ports=[port], is_assigned=True)

    def one_for_each(self, paths: Sequence[Path], place: str) -> Samples:
        columns = [(p.name, self.for_port(p).read(path)) for p, path in zip(self.ports, paths)]
        return side_by_side(columns, place)

    def _only_port(self, path: Path) -> Port:
        if len(self.ports) != 1:
            names = ", ".join(f"'{port.name}'" for port in self.ports)
            advice = f" ({names}): give each as NAME=PATH, or all in one .npz" if names else ""
            raise InputError(
                f"{path}: holds one input, but the model has {len(self.ports)}{advice}"
            )
        return self.ports[0]

    def _name(self, path: Path) -> str:
        is_inside = self.within and path.is_relative_to(self.within[0])
        return str(path.relative_to(self.within[0])) if is_inside else path.name

    def _entering(self, path: Path) -> Reader:
        if any(path.samefile(outer) for outer in self.within):
            raise InputError(f"{path}: contains itself")
        self.options.limits.check_nesting(len(self.within))
        return replace(self, within=(*self.within, path))

    # Single files

    def _named(
        self, arrays: Mapping[str, StoredArray], path: Path, is_stack: bool, is_case: bool = False
    ) -> Samples:
        by_name, by_position = (
            keys_by_name(self.ports, arrays),
            keys_by_position(self.ports, arrays.keys() - LABEL_KEYS),
        )
        keys = (by_position or by_name) if is_case else (by_name or by_position)
        if self.is_assigned and len(arrays) == 1:
            keys = list(arrays)
        if keys is None:
            found = ", ".join(f"'{key}'" for key in list(arrays)[:10]) or "no arrays"
            wanted = ", ".join(f"'{port.name}'" for port in self.ports)
            raise InputError(f"{path}: holds {found}, but the model takes {wanted}")
        extra = [key for key in arrays if key not in (*keys, *LABEL_KEYS)]
        if extra and not self.is_assigned and self.options.labels is None:
            self.fitter.warn("extra", f"{path}: '{extra[0]}' is not an input, and is ignored")
        columns = [
            (port.name, self.fitter.column(port, arrays[key], self._name(path), is_stack))
            for port, key in zip(self.ports, keys)
        ]
        return side_by_side(columns, str(path))

    def _pb(self, path: Path) -> Samples:
        port = self._only_port(path)
        _, value = read_pb(path, port.container)
        if isinstance(value, np.ndarray) and not port.container:
            return self.fitter.column(port, Loaded.of(str(path), value), self._name(path))
        return Samples(1, partial(self._sample, self._name(path), str(path), [value]))

    def _image(self, port: Port, path: Path, _: int) -> Sample:
        pixels = read_image(path, port, self.options, self.fitter, self.prefers_channels_first)
        return self._sample(self._name(path), str(path), [pixels])

    def _sound(self, port: Port, track: Track, path: Path, _: int) -> Sample:
        values = read_sound(path, port, track, self.fitter)
        return self._sample(self._name(path), str(path), [values])

    def _is_raw_for_one(self, path: Path) -> bool:
        if not path.is_file():
            return False
        # With an open axis, the size would tell nothing.
        if all(port.type and port.type.is_static for port in self.ports):
            with suppress(InputError):
                return bool(raw_layout(self.ports, path.stat().st_size, str(path)))
        return kind_of(path) in (Kind.RAW, Kind.OTHER)

    def raw(self, path: Path) -> Samples:
        first_bytes(path)
        size = path.stat().st_size
        raw_layout(self.ports, size, str(path))
        self.options.limits.check_bytes(size, str(path))
        return Samples(1, partial(self._raw_sample, path))

    def _raw_sample(self, path: Path, _: int) -> Sample:
        with reading(path, "file"):
            content = path.read_bytes()
        return self._sample(self._name(path), str(path), split_raw(content, self.ports, str(path)))

    def _sample(self, name: str, label: str, values: Sequence[Value], _: int = 0) -> Sample:
        return Sample(name, [self.fitter.value(p, v, label) for p, v in zip(self.ports, values)])

    # Data sets

    def h5(self, path: Path) -> Samples:
        first_bytes(path)
        records = find_records(path)
        if records is None:
            return self._named(read_h5(path), path, is_stack=False)
        if not records.length:
            raise InputError(f"{path}: holds no samples")
        return Samples(records.length, partial(self._record, path, records.is_raw))

    def _record(self, path: Path, is_raw: bool, index: int) -> Sample:
        arrays = read_h5(path, "value", str(index))
        if set(arrays) != {str(position) for position in range(len(self.ports))}:
            raise InputError(
                f"{path}: record {index} holds the inputs {sorted(arrays)}, "
                f"but the model takes {len(self.ports)}, numbered from 0"
            )
        values = []
        for position, port in enumerate(self.ports):
            stored = arrays[str(position)]
            array = stored.read(self.options.limits)
            if is_raw and array.dtype.itemsize != 1:
                raise InputError(f"{stored.label}: is marked as raw bytes, but holds {array.dtype}")
            if is_raw:
                (array,) = split_raw(array.tobytes(), [port], stored.label)
            values.append(self.fitter.value(port, array, stored.label))
        return Sample(f"{self._name(path)}[{index}]", values)

    def listed(self, path: Path) -> Samples:
        lines = read_list(path, len(self.ports))
        inner = self._entering(path)
        return chained([partial(inner._line, f"{path}: line {n}", files) for n, files in lines])

    def _line(self, place: str, files: list[Path]) -> Samples:
        return self.read(files[0]) if len(files) == 1 else self.one_for_each(files, place)

    def _folder(self, folder: Path) -> Samples:
        entries = entries_of(folder)
        names = {entry.name for entry in entries}
        if sets := [entry for entry in entries if _DATA_SET.fullmatch(entry.name)]:
            return chained([partial(self.read, entry) for entry in sets])
        if "inputs.npz" in names and any(n.startswith(("expected.", "model.")) for n in names):
            file = folder / "inputs.npz"
            return self._named(read_npz(file), file, is_marked_stacked(file), is_case=True)
        inputs = [entry for entry in entries if _DATA_SET_INPUT.fullmatch(entry.name)]
        is_data_set = "output_0.pb" in names or _DATA_SET.fullmatch(folder.resolve().name)
        if is_data_set or (inputs and len(self.ports) > 1):
            return self._data_set(folder, inputs)
        data = self._samples_among(entries)
        if not data:
            raise InputError(f"{folder}: holds no samples: {passed_over(folder)}")
        if skipped := sorted(set(entries).difference(data)):
            more = f" (and {len(skipped) - 1:,} more)" if len(skipped) > 1 else ""
            self.fitter.warn("skipped", f"{skipped[0]}: is not a sample, and is skipped{more}")
        stems = {entry.stem: entry for entry in data} | {entry.name: entry for entry in data}
        keys = keys_by_name(self.ports, stems)
        if keys and len(keys) == len(data) > 1:
            return self.one_for_each([stems[key] for key in keys], str(folder))
        return chained([partial(self.read, entry) for entry in data])

    def _samples_among(self, entries: list[Path]) -> list[Path]:
        kinds = {entry: kind_of(entry) for entry in entries}
        data = [entry for entry in entries if kinds[entry] not in (Kind.LIST, Kind.OTHER)]
        # Recordings often lie beside their features, and weights beside anything.
        doubtful = {entry for entry in data if kinds[entry] in (Kind.SOUND, Kind.SAFETENSORS)}
        if len(doubtful) == len(data):
            return data
        return [entry for entry in data if entry not in doubtful or self._suits(entry)]

    def _suits(self, path: Path) -> bool:
        try:
            return any(path.stem in port.names for port in self.ports) or bool(self.read(path))
        except InputError:
            return False

    def _data_set(self, folder: Path, files: list[Path]) -> Samples:
        if [file.name for file in files] != [f"input_{at}.pb" for at in range(len(self.ports))]:
            raise InputError(
                f"{folder}: holds {', '.join(file.name for file in files) or 'no input_N.pb'}, "
                f"but the model has {len(self.ports)} input(s), numbered from 0"
            )
        return Samples(1, partial(self._data_set_sample, folder, files))

    def _data_set_sample(self, folder: Path, files: list[Path], _: int) -> Sample:
        found = [read_pb(file, port.container) for port, file in zip(self.ports, files)]
        # A converter may have put the inputs in another order, which the tensors' names tell.
        named = dict(found)
        keys = keys_by_name(self.ports, named)
        values = [named[key] for key in keys] if keys else [value for _, value in found]
        return self._sample(folder.resolve().name, str(folder), values)
