"""ONNX's .pb files, each of one tensor, sequence, optional or map."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from luci_interp.core import Array, InputError, LuciError, Value
from luci_interp.golden.data.stored import first_bytes, reading


def read_pb(path: Path, container: str | None = None) -> tuple[str, Value]:
    """The name and the value. The bytes do not say of what kind it is, so the container must."""
    import onnx

    kind = (container or "tensor").split()[0]
    messages = {
        "sequence": onnx.SequenceProto,
        "optional": onnx.OptionalProto,
        "map": onnx.MapProto,
    }
    message: Any = messages.get(kind, onnx.TensorProto)()
    if not first_bytes(path) and kind != "optional":
        raise InputError(f"{path}: is empty")
    with reading(path, f"ONNX {kind}"):
        message.ParseFromString(path.read_bytes())
        try:
            return str(message.name), _value(message)
        except LuciError as error:
            raise ValueError(error.cause) from error


def _value(message: Any) -> Value:
    import onnx

    from luci_interp.loaders.onnx.tensors import TensorReader

    if isinstance(message, onnx.TensorProto):
        if message.data_location == onnx.TensorProto.EXTERNAL:
            raise ValueError("its data is in another file")
        return TensorReader().read(message)
    if isinstance(message, onnx.MapProto):
        keys = [*message.keys, *(key.decode() for key in message.string_keys)]
        return dict(zip(keys, _items(message.values), strict=True))
    if isinstance(message, onnx.SequenceProto):
        return _items(message)
    held = [item for field, item in message.ListFields() if field.name.endswith("_value")]
    return _value(held[0]) if held else None


def _items(sequence: Any) -> list[Value]:
    lists = (items for field, items in sequence.ListFields() if field.name.endswith("_values"))
    return [_value(item) for items in lists for item in items]


def pb_bytes(name: str, value: Value, container: str | None = None) -> bytes:
    import onnx

    message = _message(value, (container or "").startswith("optional"))
    message.name = name.encode(errors="backslashreplace").decode()
    if message.ByteSize() > onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError(f"'{name}' is too large for a .pb file")
    return bytes(message.SerializeToString())


def _message(value: Value, is_optional: bool = False) -> Any:
    import onnx

    if value is None:
        return onnx.OptionalProto(elem_type=onnx.OptionalProto.UNDEFINED)
    if is_optional:
        kind = _kind(value)
        optional = onnx.OptionalProto(elem_type=getattr(onnx.OptionalProto, kind.upper()))
        getattr(optional, f"{kind}_value").CopyFrom(_message(value))
        return optional
    if isinstance(value, list):
        kind = _kind(value[0]) if value else "tensor"
        sequence = onnx.SequenceProto(elem_type=getattr(onnx.SequenceProto, kind.upper()))
        getattr(sequence, f"{kind}_values").extend(_message(item) for item in value)
        return sequence
    if isinstance(value, dict):
        values = _message([np.asarray(item) for item in value.values()])
        if any(isinstance(key, str) for key in value):
            texts = [key.encode() for key in value]
            return onnx.MapProto(key_type=onnx.TensorProto.STRING, string_keys=texts, values=values)
        return onnx.MapProto(key_type=onnx.TensorProto.INT64, keys=list(value), values=values)
    return _tensor(value)


def _kind(value: Value) -> str:
    kinds = {list: "sequence", dict: "map", type(None): "optional"}
    return kinds.get(type(value), "tensor")


def _tensor(array: Array) -> Any:
    import onnx

    if array.dtype.hasobject:
        texts = [str(text).encode(errors="surrogateescape") for text in array.flat]
        kind = onnx.TensorProto.STRING
        return onnx.TensorProto(data_type=kind, dims=array.shape, string_data=texts)
    return onnx.numpy_helper.from_array(array)
