"""ONE's data sets and raw files."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from luci_interp.core import Array, DataType, InputError, Model, Value
from luci_interp.golden.data import DataOptions, Samples
from luci_interp.golden.data.opening import reader_for
from luci_interp.golden.data.paths import entries_of, passed_over
from luci_interp.golden.data.samples import chained
from luci_interp.golden.output.saving import new_file


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=version("luci-interp"))
    parser.add_argument(
        "--input_data_format",
        type=str.lower,
        choices=["h5", "hdf5", "list", "filelist", "directory", "dir"],
        default="h5",
        help="the kind of data set (h5)",
    )


def stored_shapes(model: Model) -> DataOptions:
    """ONE's programs cannot resize an input, so their raw files have the shapes in the model."""
    shapes = {at: x.stored_shape for at, x in enumerate(model.inputs) if x.stored_shape is not None}
    return DataOptions(shape=dict(shapes.items()))


def open_records(model: Model, path: str, data_format: str) -> Samples:
    reader = reader_for(model, stored_shapes(model))
    if data_format in ("h5", "hdf5"):
        records = reader.h5(Path(path))
    elif data_format in ("list", "filelist"):
        records = replace(reader, prefers_raw=True).listed(Path(path))
    else:
        files = [entry for entry in entries_of(Path(path)) if entry.is_file()]
        if not files:
            raise InputError(f"{path}: holds no samples: {passed_over(Path(path))}")
        records = chained([partial(reader.raw, file) for file in files])
    return Samples(len(records), records.__getitem__, reader.fitter.notes)


def numeric_outputs(model: Model, values: Sequence[Value]) -> list[Array]:
    arrays = []
    for info, value in zip(model.outputs, values):
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise InputError(f"{model.name}: output '{info.name}' is not a tensor of numbers")
        arrays.append(value)
    return arrays


def save_raw(path: str, array: Array) -> None:
    """luci gives each narrow integer a whole byte."""
    kind = DataType.from_numpy(array.dtype)
    with new_file(path) as file:
        file.write(
            (array.astype(np.int8) if kind.is_integer and kind.bits < 8 else array).tobytes()
        )
