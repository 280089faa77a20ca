"""A `ModelProto` as something to read. One that protobuf cannot write goes to temporary files."""

import shutil
import tempfile
import weakref
from pathlib import Path, PosixPath
from typing import Any, BinaryIO

import onnx
from google.protobuf.message import EncodeError, Message
from onnx import TensorProto

from luci_interp.core import ModelError
from luci_interp.core.packing import pack
from luci_interp.loaders.onnx.outline import LEAST_WEIGHT_BYTES, external_reference
from luci_interp.loaders.onnx.tensors import TensorReader, stored_size
from luci_interp.loaders.onnx.walk import external_tensors, tensors_in

# protobuf ends at 2 GiB. This leaves room for the graphs.
_MOST_INLINE_BYTES = 7 << 28
_WEIGHTS = "weights"
_ALIGNMENT = 64


class _TemporaryPath(PosixPath):
    """Unlike a plain path, it can have a finalizer."""


def origin_of(proto: Message) -> Path | bytes:
    """The proto is left as it is."""
    try:
        if isinstance(proto, onnx.ModelProto) and _is_too_large(proto):
            return _spilled(proto)
        return proto.SerializeToString()
    except EncodeError as error:
        raise ModelError(
            "the ModelProto is over 2 GB even without its tensors of numbers, more than ONNX holds"
        ) from error
    except OSError as error:
        raise ModelError(
            f"a ModelProto of this size needs room in {tempfile.gettempdir()}: {error.strerror}"
        ) from error


def _is_too_large(proto: onnx.ModelProto) -> bool:
    embedded = (each for each in tensors_in(proto) if each.data_location != TensorProto.EXTERNAL)
    return sum(map(_bytes_in_protobuf, embedded)) > _MOST_INLINE_BYTES


def _bytes_in_protobuf(tensor: TensorProto) -> int:
    """At most: a listed integer takes up to ten."""
    listed = len(tensor.int32_data) + len(tensor.int64_data) + len(tensor.uint64_data)
    return 10 * listed or stored_size(tensor)


def _spilled(proto: onnx.ModelProto) -> Path:
    for tensor in external_tensors(proto):
        # This refuses it, since the proto does not say in which folder its data is.
        TensorReader().read(tensor)
    path = _TemporaryPath(tempfile.mkdtemp(prefix="luci-interp-"), "model.onnx")
    weakref.finalize(path, shutil.rmtree, str(path.parent), ignore_errors=True)
    light = onnx.ModelProto()
    with path.with_name(_WEIGHTS).open("wb") as weights:
        _copy(proto, light, weights)
    path.write_bytes(light.SerializeToString())
    return path


def _copy(source: Any, target: Any, weights: BinaryIO) -> None:
    """Field by field, as protobuf itself would copy the weights too."""
    target.SetInParent()
    if isinstance(source, TensorProto) and stored_size(source) >= LEAST_WEIGHT_BYTES:
        weights.write(bytes(-weights.tell() % _ALIGNMENT))
        start, size = weights.tell(), weights.write(_raw_data(source))
        target.name, target.data_type = source.name, source.data_type
        target.dims.extend(source.dims)
        target.MergeFrom(external_reference(_WEIGHTS, start, size))
        return
    for field, value in source.ListFields():
        if isinstance(value, Message):
            _copy(value, getattr(target, field.name), weights)
        elif field.message_type:
            for item in value:
                _copy(item, getattr(target, field.name).add(), weights)
        else:
            target.MergeFrom(type(target)(**{field.name: value}))


def _raw_data(tensor: TensorProto) -> bytes:
    return tensor.raw_data or pack(TensorReader().read(tensor))
