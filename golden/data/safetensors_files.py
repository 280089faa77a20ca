"""safetensors: the length of a JSON header, the header, and then the arrays' bytes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from luci_interp.core import Array, DataType, InputError
from luci_interp.core.packing import byte_count, unpack
from luci_interp.golden.data.stored import StoredArray, reading
from luci_interp.loaders.files import read_part

_LENGTH_BYTES = 8
_TYPES = {
    "BOOL": DataType.BOOL,
    **{f"I{bits}": DataType[f"INT{bits}"] for bits in (8, 16, 32, 64)},
    **{f"U{bits}": DataType[f"UINT{bits}"] for bits in (8, 16, 32, 64)},
    **{f"F{bits}": DataType[f"FLOAT{bits}"] for bits in (16, 32, 64)},
    "BF16": DataType.BFLOAT16,
    "F8_E4M3": DataType.FLOAT8E4M3FN,
    "F8_E4M3FNUZ": DataType.FLOAT8E4M3FNUZ,
    "F8_E5M2": DataType.FLOAT8E5M2,
    "F8_E5M2FNUZ": DataType.FLOAT8E5M2FNUZ,
    "F8_E8M0": DataType.FLOAT8E8M0,
    "C64": DataType.COMPLEX64,
}


@dataclass
class _Entry(StoredArray):
    path: Path
    start: int

    def _read(self, row: int | None) -> Array:
        kind, shape = DataType.from_numpy(self.dtype), self.shape if row is None else self.shape[1:]
        size = byte_count(kind, shape)
        with reading(self.label, "array"):
            return unpack(read_part(self.path, self.start + (row or 0) * size, size), kind, shape)


def read_safetensors(path: Path) -> dict[str, StoredArray]:
    with reading(path, ".safetensors file"), path.open("rb") as file:
        length, size = int.from_bytes(file.read(_LENGTH_BYTES), "little"), path.stat().st_size
        if _LENGTH_BYTES + length > size:
            raise ValueError("it ends before its header does")
        header = json.loads(file.read(length))
        header.pop("__metadata__", None)
        return {key: _entry(path, key, each, file.tell(), size) for key, each in header.items()}


def _entry(path: Path, key: str, described: Any, data_start: int, file_size: int) -> StoredArray:
    label, kind = f"{path}: array '{key}'", _TYPES.get(described["dtype"])
    if kind is None:
        raise InputError(f"{label}: the type {described['dtype']} is not supported")
    shape, (start, end) = tuple(described["shape"]), described["data_offsets"]
    are_counts = all(isinstance(each, int) and each >= 0 for each in (*shape, start, end))
    if not are_counts or end - start != byte_count(kind, shape):
        raise InputError(f"{label}: is damaged: its place does not suit its shape")
    if (missing := data_start + end - file_size) > 0:
        raise InputError(f"{label}: is cut off: {missing:,} bytes are missing")
    return _Entry(label, kind.numpy, shape, path, data_start + start)
