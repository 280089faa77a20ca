"""Where a file keeps its tensors' data and scales, in fields that the bindings misread or lack."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from flatbuffers.table import Table

from luci_interp.core import Array, Model, ModelError, Shape, UnsupportedError
from luci_interp.loaders.circle.constants import read_buffers
from luci_interp.loaders.circle.schema import binding, format_in, number_at, text
from luci_interp.loaders.external import ExternalFiles
from luci_interp.loaders.files import content_of

BLOCKWISE_TAGS = {"circle": 3, "tflite": 2}
# Slots of TFLite's `Model` and `Tensor`.
_GROUPS, _EXTERNAL_BUFFERS, _EXTERNAL_ID = 8, 9, 10
_PLAIN_PACKINGS = ("", "unpacked")


@dataclass(frozen=True)
class BlockDetails:
    """A `BlockwiseQuantization`. The first two are tensors of the same graph, or -1."""

    scales: int
    zero_points: int
    block_size: int
    block_shape: Shape

    def Pack(self, builder: Any) -> int:  # noqa: N802
        shape = (
            builder.CreateNumpyVector(np.array(self.block_shape, np.int32))
            if self.block_shape
            else 0
        )
        builder.StartObject(4)
        for slot, value in enumerate((self.scales, self.zero_points, self.block_size)):
            builder.PrependInt32Slot(slot, value, 0)
        builder.PrependUOffsetTRelativeSlot(3, shape, 0)
        return int(builder.EndObject())


class Storage:
    """External data is numbered as more buffers, so that its readers need not know of it."""

    def __init__(self, content: memoryview, origin: Path | bytes) -> None:
        root = binding("Model").GetRootAs(content, 0)
        self._format = format_in(content)
        self.buffers = read_buffers(content) or [np.empty(0, np.uint8)]
        self._files = ExternalFiles(origin)
        self._groups = _group_names(root)
        self._external = {number_at(t, 0): t for t in _tables(root._tab, _EXTERNAL_BUFFERS)}
        self._adopted: dict[int, int] = {}

    def correct(self, tensor: Any, view: Any) -> Any:
        """The `TensorT` that was made from this `Tensor`, with the fields as the file has them."""
        if tensor.quantization and tensor.quantization.detailsType == BLOCKWISE_TAGS[self._format]:
            tensor.quantization.details = _block_details(view.Quantization().Details())
        # The bindings take this field's low byte for circle's compression.
        if self._format == "tflite" and (key := number_at(view._tab, _EXTERNAL_ID)):
            if key not in self._adopted:
                self.buffers.append(self._read_external(key, text(tensor.name)))
                self._adopted[key] = len(self.buffers) - 1
            tensor.buffer, tensor.compressionType = self._adopted[key], 0
        return tensor

    def _read_external(self, key: int, name: str) -> Array:
        entry = self._external.get(key)
        if entry is None or (group := number_at(entry, 1)) >= len(self._groups):
            raise ModelError(f"tensor '{name}' is damaged: external buffer {key} has no place")
        if (packing := _text(entry, 4)) not in _PLAIN_PACKINGS:
            raise UnsupportedError(f"external data that is packed as '{packing}' is not supported")
        start, size = number_at(entry, 2, "<Q"), number_at(entry, 3, "<Q")
        return np.frombuffer(self._files.read(self._groups[group], start, size, name), np.uint8)


def external_files(model: Model) -> list[Path]:
    if not isinstance(model.origin, Path):
        return []
    names = _group_names(binding("Model").GetRootAs(content_of(model.origin), 0))
    return [model.origin.parent / name for name in names if name]


def _group_names(root: Any) -> list[str]:
    return [_text(group, 0) for group in _tables(root._tab, _GROUPS)]


def _block_details(table: Any) -> BlockDetails:
    if table is None:
        raise ModelError("a tensor is quantized by block, but does not say how")
    shape = table.Offset(4 + 2 * 3)
    count, start = (table.VectorLen(shape), table.Vector(shape)) if shape else (0, 0)
    scales, zero_points, size = (number_at(table, slot, "<i") for slot in range(3))
    return BlockDetails(
        scales, zero_points, size, struct.unpack_from(f"<{count}i", table.Bytes, start)
    )


def _text(table: Any, slot: int) -> str:
    offset = table.Offset(4 + 2 * slot)
    return text(table.String(table.Pos + offset)) if offset else ""


def _tables(table: Any, slot: int) -> Iterator[Any]:
    offset = table.Offset(4 + 2 * slot)
    for at in range(table.VectorLen(offset) if offset else 0):
        yield Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * at))
