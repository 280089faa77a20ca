"""The data of circle's tensors: viewed in the file where possible, else decoded."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from luci_interp.core import Array, DataType, ModelError, Shape, check
from luci_interp.core.context import Limits
from luci_interp.core.packing import byte_count, unpack
from luci_interp.kernels.quantized.ggml import BLOCK_LAYOUTS, decode_blocks
from luci_interp.loaders.circle.schema import TYPE_NAMES
from luci_interp.loaders.circle.sparsity import stored_positions
from luci_interp.loaders.circle.strings import unpack_strings
from luci_interp.loaders.circle.tables import Tables
from luci_interp.loaders.files import CopyBudget

_NO_BYTES = np.empty(0, np.uint8)


def _bytes_beyond(content: memoryview, offset: int, size: int) -> Array:
    """Data that a large file keeps after its flatbuffer."""
    if offset + size > len(content):
        raise ModelError(
            f"is cut off: it has {len(content):,} bytes, but its data runs to {offset + size:,}"
        )
    return np.frombuffer(content, np.uint8, size, offset)


def read_buffers(content: memoryview) -> list[Array]:
    tables = Tables.root(content).items(4)
    found = [_NO_BYTES if data is None else data for data in tables.vectors(0, np.uint8)]
    offsets, sizes = (tables.numbers(slot, "<u8") for slot in (1, 2))
    # Writers put 1 in the offset until they know it.
    for row in np.flatnonzero(offsets > 1).tolist():
        found[row] = _bytes_beyond(content, int(offsets[row]), int(sizes[row]))
    return found


def custom_options(operator: Any, content: memoryview) -> Array | None:
    """The bytes of an `OperatorT`'s custom options."""
    offset, size = operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize
    return _bytes_beyond(content, offset, size) if offset > 1 else operator.customOptions


class ConstantReader:
    """Tensors are `TensorT` objects."""

    def __init__(self, buffers: Sequence[Array], limits: Limits) -> None:
        self._buffers = buffers
        self._budget = CopyBudget(limits)
        # Tensors that share a buffer share its decoded copy.
        self._decoded: dict[tuple[int, int, Shape], Array] = {}

    def stored_bytes(self, tensor: Any) -> Array:
        count = len(self._buffers)
        check(tensor.buffer < count, f"it refers to buffer {tensor.buffer} of {count}")
        return self._buffers[int(tensor.buffer)]

    def read(self, tensor: Any, element_type: DataType, shape: Shape) -> Array | None:
        raw = self.stored_bytes(tensor)
        if not raw.size and tensor.sparsity is None and 0 not in shape:
            return None
        check(min(shape, default=0) >= 0, f"a constant cannot have the shape {list(shape)}")
        if tensor.sparsity is not None:
            return self._densify(raw, tensor.sparsity, element_type, shape)
        key = (tensor.buffer, tensor.type, shape)
        if key not in self._decoded:
            self._decoded[key] = self._decode(raw, TYPE_NAMES[tensor.type], element_type, shape)
        return self._decoded[key]

    def widen(self, constant: Array) -> Array:
        self._budget.spend(constant.shape, DataType.FLOAT32)
        return constant.astype(np.float32)

    def _decode(self, raw: Array, type_name: str, element_type: DataType, shape: Shape) -> Array:
        if element_type is DataType.STRING:
            self._budget.spend(raw.shape, element_type)
            return unpack_strings(raw, shape)
        if type_name in BLOCK_LAYOUTS:
            self._budget.spend(shape, element_type)
            return decode_blocks(raw, type_name, shape)
        if element_type.bits < 8:
            self._budget.spend(shape, element_type)
        return unpack(raw, element_type, shape)

    def _densify(self, raw: Array, sparsity: Any, element_type: DataType, shape: Shape) -> Array:
        check(element_type is not DataType.STRING, "strings cannot be sparse")
        self._budget.spend(shape, element_type)
        dense = np.zeros(math.prod(shape), element_type.numpy)
        positions = stored_positions(sparsity, shape, raw.size * 8 // element_type.bits)
        # ONE's writer leaves the buffer at its dense size.
        stored = raw[: byte_count(element_type, positions.shape)]
        dense[positions] = unpack(stored, element_type, positions.shape)
        return dense.reshape(shape)
