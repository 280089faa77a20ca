"""Circle's tensors as ours."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from luci_interp.core import (
    AffineQuantization,
    Array,
    CheckError,
    DataType,
    ModelError,
    Shape,
    TensorInfo,
    TensorType,
    UnsupportedError,
)
from luci_interp.core.context import Limits
from luci_interp.core.packing import unpack
from luci_interp.loaders.circle.schema import ELEMENT_TYPES, TYPE_NAMES, ints, text
from luci_interp.loaders.circle.sparsity import stored_positions
from luci_interp.loaders.circle.strings import unpack_strings


class TensorReader:
    def __init__(self, root: Any, content: memoryview) -> None:
        self._root = root
        self._content = content

    def stored_bytes(self, tensor: Any) -> Array | memoryview | None:
        if not 0 <= tensor.buffer < max(1, self._root.BuffersLength()):
            raise ModelError(f"tensor '{text(tensor.name)}' refers to a buffer that is not there")
        if self._root.BuffersLength() == 0:
            return None
        buffer = self._root.Buffers(tensor.buffer)
        if buffer.Offset() > 1:
            return self._content[buffer.Offset() : buffer.Offset() + buffer.Size()]
        return buffer.DataAsNumpy() if buffer.DataLength() else None

    def read(self, tensor: Any, is_computed: bool) -> TensorInfo:
        """`tensor` is a `TensorT`; `is_computed` says that it is a graph's input or a result."""
        name = text(tensor.name)
        if TYPE_NAMES.get(tensor.type) in ("RESOURCE", "VARIANT"):
            return TensorInfo(name, container=TYPE_NAMES[tensor.type].lower())
        if tensor.type not in ELEMENT_TYPES:
            raise UnsupportedError(
                f"type {TYPE_NAMES.get(tensor.type, tensor.type)} is not supported"
            )
        element_type = ELEMENT_TYPES[tensor.type]
        shape = ints(tensor.shape)
        try:
            raw = None if is_computed or tensor.isVariable else self.stored_bytes(tensor)
            if raw is None and 0 in shape and not is_computed:
                raw = memoryview(b"")
            constant = None if raw is None else _constant(raw, element_type, shape, tensor)
            quantization = _quantization(tensor.quantization, element_type)
        except CheckError as error:
            raise ModelError(f"tensor '{name}' is damaged: {error.cause}") from error
        signature = ints(tensor.shapeSignature) if is_computed else ()
        axes = tuple(None if size < 0 else size for size in signature or shape)
        declared = TensorType(element_type, axes, quantization)
        return TensorInfo(name, declared, constant, bool(tensor.isVariable), shape)


def _constant(raw: Array | memoryview, element_type: DataType, shape: Shape, tensor: Any) -> Array:
    if element_type is DataType.STRING:
        return unpack_strings(raw, shape)
    if tensor.sparsity is None:
        return unpack(raw, element_type, shape)
    Limits().check_bytes(math.prod(shape) * element_type.numpy.itemsize, "a sparse tensor")
    positions = stored_positions(tensor.sparsity, shape)
    dense = np.zeros(shape, element_type.numpy)
    dense.flat[positions] = unpack(raw, element_type, positions.shape)
    return dense


def _quantization(stored: Any, element_type: DataType) -> AffineQuantization | None:
    if stored is not None and stored.detailsType:
        raise UnsupportedError("this kind of quantization is not supported")
    if (
        stored is None
        or stored.scale is None
        or not len(stored.scale)
        or not element_type.is_integer
    ):
        return None
    return AffineQuantization(stored.scale, ints(stored.zeroPoint) or 0, stored.quantizedDimension)
