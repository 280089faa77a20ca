"""Turn whatever a user gives as inputs into samples."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from luci_interp.core import InputError, Model
from luci_interp.core.feeds import in_input_order, refusal
from luci_interp.golden.data.fitting import Fitter
from luci_interp.golden.data.generated import generated_samples
from luci_interp.golden.data.paths import Kind, entries_of, kind_of, read_list
from luci_interp.golden.data.ports import Port, ports_of, position_of
from luci_interp.golden.data.reader import Reader
from luci_interp.golden.data.samples import DataOptions, Sample, Samples, chained, side_by_side
from luci_interp.golden.output.saving import PathLike
from luci_interp.loaders.detect import format_of

# None generates samples. Otherwise: paths, each perhaps as NAME=PATH; paths by name; samples, each
# as `Interpreter.run` takes it; or one such sample.
Inputs: TypeAlias = PathLike | Mapping[Any, Any] | Sequence[Any] | np.ndarray[Any, Any] | None


def open_samples(
    model: Model, inputs: Inputs = None, options: DataOptions | None = None
) -> Samples:
    """At least one sample. Names and shapes are checked now, and values as each is read."""
    options = options or DataOptions()
    if inputs is None:
        if options.mean is not None or options.std is not None:
            raise InputError("--mean and --std are for images, which --inputs gives")
        return generated_samples(model, options)
    if options.range:
        raise InputError("--range is for generated inputs, so it cannot go with --inputs")
    reader = reader_for(model, options)
    paths = _paths(inputs)
    if paths is None:
        samples = _in_memory(model, reader, inputs)
    else:
        samples = _from_files(model, reader, paths)
    if options.mean is not None or options.std is not None:
        files = (file for file in input_files(inputs) if file.exists())
        if not any(kind_of(file) is Kind.IMAGE for file in files):
            raise InputError("--mean and --std are for images, but the inputs have none")
    length = min(len(samples), options.samples or len(samples))
    return Samples(length, samples.__getitem__, reader.fitter.notes)


def reader_for(model: Model, options: DataOptions) -> Reader:
    return Reader(
        ports_of(model, options), options, Fitter(options.limits), format_of(model).channels_first
    )


def input_paths(inputs: Inputs) -> list[Path]:
    """Those that were given."""
    return [path for _, path in _paths(inputs) or ()]


def input_files(inputs: Inputs) -> list[Path]:
    """Every file and folder that reading these inputs may touch."""
    found: dict[Path, Path] = {}
    pending = input_paths(inputs)[::-1]
    while pending:
        path = pending.pop()
        real = Path(os.path.realpath(path))
        if real not in found:
            found[real] = path
            pending.extend(_named_by(path))
    return list(found.values())


def _named_by(path: Path) -> Iterator[Path]:
    try:
        kind = kind_of(path)
        if kind is Kind.FOLDER:
            yield from entries_of(path)
        elif kind is Kind.LIST:
            yield from (file for _, files in read_list(path) for file in files)
    except InputError:
        # Reading the samples reports it, if it matters.
        return


def _paths(inputs: Inputs) -> list[tuple[str | int | None, Path]] | None:
    """Each path with the input that it is for, if it says. None if these are not paths."""
    items = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    if isinstance(items, Mapping):
        are_paths = items and all(isinstance(item, str | os.PathLike) for item in items.values())
        return (
            [(key, Path(path).expanduser()) for key, path in items.items()] if are_paths else None
        )
    if (
        isinstance(items, list | tuple)
        and items
        and all(isinstance(i, str | os.PathLike) for i in items)
    ):
        return [_split(item) for item in items]
    return None


def _split(item: PathLike) -> tuple[str | None, Path]:
    if item == "":
        raise InputError("the path of the inputs is empty")
    if not isinstance(item, str) or "=" not in item or os.path.lexists(item):
        return None, Path(item)
    # Both the name and the path may have an equals sign. A shell leaves the tilde after one.
    splits = [(item[:at], item[at + 1 :]) for at, letter in enumerate(item) if letter == "="]
    name, path = next((split for split in splits if os.path.lexists(split[1])), splits[0])
    if not path:
        raise InputError(f"'{item}' has no path after its name")
    return name, Path(path).expanduser() if path.startswith("~/") else Path(path)


def _from_files(
    model: Model, reader: Reader, paths: list[tuple[str | int | None, Path]]
) -> Samples:
    keys = [key for key, _ in paths if key is not None]
    if not keys:
        files = [path for _, path in paths]
        single = (Kind.NPY, Kind.PB, Kind.IMAGE, Kind.SOUND)
        hold_one_input = (kind_of(file) in single for file in files)
        if len(files) == len(reader.ports) > 1 and all(hold_one_input):
            return reader.one_for_each(files, "--inputs")
        return chained([partial(reader.read, file) for file in files])
    if len(keys) < len(paths):
        raise InputError("either all inputs are given as NAME=PATH, or none")
    positions = [position_of(model, key) for key in keys]
    columns = []
    for port in reader.ports:
        files = [path for at, (_, path) in zip(positions, paths) if at == port.position]
        if not files:
            raise refusal(model, f"input '{port.name}' is not given")
        columns.append(
            (port.name, chained([partial(reader.for_port(port).read, f) for f in files]))
        )
    longest = max(len(column) for _, column in columns)
    # One value beside many, such as a fixed threshold beside a folder of pictures, serves all.
    return side_by_side(
        [
            (name, Samples(longest, partial(_first, column)) if len(column) == 1 else column)
            for name, column in columns
        ],
        "--inputs",
    )


def _first(samples: Samples, _: int) -> Sample:
    return samples[0]


def _in_memory(model: Model, reader: Reader, inputs: Any) -> Samples:
    given: Any = [inputs] if isinstance(inputs, Mapping | np.ndarray) else inputs
    if not isinstance(given, Sequence) or not given:
        found = "an empty list" if isinstance(given, Sequence) else type(given).__name__
        raise InputError(f"inputs are a path or a list of samples, not {found}")
    feeds = [in_input_order(model, f.values if isinstance(f, Sample) else f) for f in given]
    return Samples(len(feeds), partial(_fitted, reader.ports, reader.fitter, feeds))


def _fitted(ports: Sequence[Port], fitter: Fitter, feeds: list[list[Any]], index: int) -> Sample:
    name = f"sample {index}"
    return Sample(name, [fitter.value(port, x, name) for port, x in zip(ports, feeds[index])])
