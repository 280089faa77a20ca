"""Circle's tensors as ours."""

from __future__ import annotations

from typing import Any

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
from luci_interp.core.packing import unpack
from luci_interp.loaders.circle.schema import ELEMENT_TYPES, TYPE_NAMES, text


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
        if tensor.type not in ELEMENT_TYPES:
            raise UnsupportedError(
                f"type {TYPE_NAMES.get(tensor.type, tensor.type)} is not supported"
            )
        if tensor.sparsity is not None:
            raise UnsupportedError("sparse tensors are not supported")
        element_type = ELEMENT_TYPES[tensor.type]
        shape = _ints(tensor.shape)
        try:
            raw = None if is_computed or tensor.isVariable else self.stored_bytes(tensor)
            if raw is None and 0 in shape and not is_computed:
                raw = memoryview(b"")
            constant = None if raw is None else unpack(raw, element_type, shape)
            quantization = _quantization(tensor.quantization, element_type)
        except CheckError as error:
            raise ModelError(f"tensor '{name}' is damaged: {error.cause}") from error
        signature = _ints(tensor.shapeSignature) if is_computed else ()
        axes = tuple(None if size < 0 else size for size in signature or shape)
        declared = TensorType(element_type, axes, quantization)
        return TensorInfo(name, declared, constant, bool(tensor.isVariable), shape)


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
    return AffineQuantization(stored.scale, _ints(stored.zeroPoint) or 0, stored.quantizedDimension)


def _ints(vector: Any) -> Shape:
    return () if vector is None else tuple(vector.tolist())
