"""ONNX's tensors and types as ours."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

from luci_interp.core import (
    Array,
    DataType,
    ModelError,
    Shape,
    TensorInfo,
    TensorType,
    UnsupportedError,
)
from luci_interp.core.context import Limits
from luci_interp.core.errors import CheckError, check
from luci_interp.core.packing import byte_count, unpack
from luci_interp.loaders.external import ExternalFiles
from luci_interp.loaders.files import CopyBudget, read_part
from luci_interp.loaders.onnx.outline import OWN_FILE
from luci_interp.loaders.translation import check_text

_RENAMED = {"FLOAT": "FLOAT32", "DOUBLE": "FLOAT64"}
_ELEMENT_TYPES = {
    code: DataType[_RENAMED.get(name, name)]
    for name, code in TensorProto.DataType.items()
    if _RENAMED.get(name, name) in DataType.__members__
}
# Those that the oldest onnx that we work with lacks.
_NEWER_TYPES = {25: "uint2", 26: "int2", 27: "float6e2m3", 28: "float6e3m2"}


def element_type(code: int) -> DataType:
    if code not in _ELEMENT_TYPES and code in _NEWER_TYPES:
        raise UnsupportedError(
            f"type {_NEWER_TYPES[code]} needs a newer onnx than {onnx.__version__}"
        )
    if code not in _ELEMENT_TYPES:
        raise UnsupportedError(f"ONNX element type {code} is not supported")
    return _ELEMENT_TYPES[code]


def stored_size(tensor: TensorProto) -> int:
    """Its bytes as raw data; 0 if it has no such form that we know."""
    kind = _ELEMENT_TYPES.get(tensor.data_type)
    return byte_count(kind, tuple(tensor.dims)) if kind else 0


def declared_info(name: str, declared: onnx.TypeProto | None) -> TensorInfo:
    if declared is None or declared.WhichOneof("value") is None:
        return TensorInfo(name)
    if declared.HasField("tensor_type"):
        return TensorInfo(name, _tensor_type(declared.tensor_type))
    return TensorInfo(name, container=_describe(declared))


def _tensor_type(declared: onnx.TypeProto.Tensor) -> TensorType | None:
    if declared.elem_type == TensorProto.UNDEFINED:
        return None
    check_text(*(axis.dim_param for axis in declared.shape.dim))
    # Some exporters write an open axis as -1.
    shape = tuple(
        axis.dim_value
        if axis.HasField("dim_value") and axis.dim_value >= 0
        else axis.dim_param or None
        for axis in declared.shape.dim
    )
    return TensorType(
        element_type(declared.elem_type), shape if declared.HasField("shape") else None
    )


def _describe(declared: onnx.TypeProto) -> str:
    match declared.WhichOneof("value"):
        case "tensor_type":
            return str(_tensor_type(declared.tensor_type) or "tensor")
        case "sequence_type":
            return f"sequence of {_describe(declared.sequence_type.elem_type)}"
        case "optional_type":
            return f"optional {_describe(declared.optional_type.elem_type)}"
        case "map_type":
            key = element_type(declared.map_type.key_type)
            return f"map from {key} to {_describe(declared.map_type.value_type)}"
        case other:
            return str(other).removesuffix("_type").replace("_", " ")


class TensorReader:
    """Reads constants. External data is memory-mapped, each file once."""

    def __init__(self, origin: Path | bytes = b"", limits: Limits | None = None) -> None:
        self._budget = CopyBudget(limits or Limits())
        self._files = ExternalFiles(origin)
        self._origin = origin
        # By where they start in the file: each call of a function reads its constants.
        self._embedded: dict[int, Array] = {}

    def read(self, tensor: TensorProto) -> Array:
        kind, shape = element_type(tensor.data_type), tuple(tensor.dims)
        try:
            check(min(shape, default=0) >= 0, f"a constant cannot have the shape {list(shape)}")
            if tensor.data_location == TensorProto.EXTERNAL:
                return self._external(tensor, kind, shape)
            if tensor.HasField("raw_data"):
                return unpack(tensor.raw_data, kind, shape)
            if kind is DataType.STRING:
                texts = [text.decode(errors="surrogateescape") for text in tensor.string_data]
                return np.array(texts, object).reshape(shape)
            return onnx.numpy_helper.to_array(tensor)
        except (CheckError, TypeError, ValueError) as error:
            cause = error.cause if isinstance(error, CheckError) else error
            raise ModelError(f"tensor '{tensor.name}' is damaged: {cause}") from error

    def read_sparse(self, sparse: onnx.SparseTensorProto) -> Array:
        values, indices = self.read(sparse.values), self.read(sparse.indices)
        shape, name = tuple(sparse.dims), sparse.values.name
        self._budget.spend(shape, DataType.from_numpy(values.dtype))
        try:
            dense = (
                np.full(shape, "", object)
                if values.dtype.hasobject
                else np.zeros(shape, values.dtype)
            )
            coordinates = (
                tuple(indices.T) if indices.ndim == 2 else np.unravel_index(indices, shape)
            )
            dense.flat[np.ravel_multi_index(coordinates, shape)] = values.reshape(len(indices))
        except (ValueError, TypeError) as error:
            raise ModelError(f"sparse tensor '{name}' is damaged: {error}") from error
        return dense

    def _external(self, tensor: TensorProto, kind: DataType, shape: Shape) -> Array:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, start = entries.get("location", ""), int(entries.get("offset", 0))
        # onnxruntime takes a length of 0 as none.
        size = int(entries.get("length", 0)) or byte_count(kind, shape)
        if location == OWN_FILE:
            if start not in self._embedded:
                array = unpack(read_part(self._origin, start, size), kind, shape)
                self._embedded[start] = np.require(array, requirements="A")
            return self._embedded[start]
        if kind.bits < 8:
            self._budget.spend(shape, kind)
        return unpack(self._files.read(location, start, size, tensor.name), kind, shape)
