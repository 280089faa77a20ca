"""Bare bytes: little-endian, row after row, of the inputs' own types."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from luci_interp.core import Array, DataType, InputError, Shape
from luci_interp.core.packing import byte_count, unpack
from luci_interp.golden.data.fitting import Fitter
from luci_interp.golden.data.paths import has_raw_name
from luci_interp.golden.data.ports import Port
from luci_interp.golden.data.stored import first_bytes

_NUMBERS_AS_TEXT = re.compile(rb"(?=.*\d[\s,;])[-+\d\s.,;eE\[\]]{8,}", re.DOTALL)


def warn_unless_plainly_raw(path: Path, fitter: Fitter) -> None:
    """Any file of the right size would pass for raw numbers."""
    if _NUMBERS_AS_TEXT.fullmatch(first_bytes(path)):
        doubt = "it looks like text: load it with `numpy.loadtxt`, and save it as .npy"
    elif not has_raw_name(path):
        doubt = f"{path.suffix} is no format that we know: if it is raw, call it .bin or .raw"
    else:
        return
    fitter.warn("raw", f"{path}: is read as raw bytes, but {doubt}")


def raw_layout(ports: Sequence[Port], size: int, label: str) -> list[tuple[DataType, Shape, int]]:
    """The type, shape and byte count of each input in so many bytes, one after another."""
    parts = [_type_and_axes(port, label) for port in ports]
    open_axes = sum(axes.count(None) for _, axes in parts)
    described = " and ".join(map(str, ports)) or "a model without inputs"
    if open_axes > 1:
        raise InputError(f"{label}: raw bytes do not say the shape of {described}; give --shape")

    def layout(open_size: int, is_packed: bool) -> list[tuple[DataType, Shape, int]]:
        shapes = (
            (kind, tuple(open_size if a is None else a for a in axes)) for kind, axes in parts
        )
        return [(kind, shape, _bytes(kind, shape, is_packed)) for kind, shape in shapes]

    def total(open_size: int, is_packed: bool = False) -> int:
        return sum(count for _, _, count in layout(open_size, is_packed))

    step = total(1) - total(0)
    open_size = max((size - total(0)) // step, 1) if step else 1
    # luci gives a 4-bit element a whole byte; other tools pack two into one.
    for is_packed in (False, True):
        if total(open_size, is_packed) == size:
            return layout(open_size, is_packed)
    wanted = f"{total(1):,}" + (f", or more in steps of {step:,}" if step else "")
    raise InputError(f"{label}: has {size:,} bytes, but as raw data for {described} needs {wanted}")


def split_raw(content: bytes, ports: Sequence[Port], label: str) -> list[Array]:
    arrays, start = [], 0
    for kind, shape, count in raw_layout(ports, len(content), label):
        part = memoryview(content)[start : start + count]
        if kind.bits < 8 and count == math.prod(shape):
            low_bits = np.frombuffer(part, np.uint8) & np.uint8(2**kind.bits - 1)
            arrays.append(low_bits.view(kind.numpy).reshape(shape))
        else:
            arrays.append(unpack(part, kind, shape))
        start += count
    return arrays


def _type_and_axes(port: Port, label: str) -> tuple[DataType, list[int | None]]:
    declared = port.tensor_type(label)
    if declared.element_type is DataType.STRING:
        raise InputError(f"{label}: {port} has no raw form; use a .npy or .pb file")
    axes = (None, None) if declared.shape is None else declared.shape
    return declared.element_type, [axis if isinstance(axis, int) else None for axis in axes]


def _bytes(kind: DataType, shape: Shape, is_packed: bool) -> int:
    return byte_count(kind, shape) if is_packed else math.prod(shape) * kind.numpy.itemsize
