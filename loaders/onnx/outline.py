"""An ONNX file without its weights, which protobuf would copy twice on their way to an array.

This walks protobuf's wire format as far as the large tensors. Whatever it does not understand, it
leaves for protobuf to judge.
"""

import secrets
from collections.abc import Iterator
from typing import Any, NamedTuple

from onnx import ModelProto, TensorProto

# The location of external data that is in the model's own file. No file can know it.
OWN_FILE = secrets.token_hex(8)
# Smaller tensors stay, since inference reads the values of shapes and axes.
LEAST_WEIGHT_BYTES = 2049

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
# protobuf's own limit.
_DEEPEST = 100
_TENSOR_FIELDS = {each.number: each.name for each in TensorProto.DESCRIPTOR.fields}
# Packed lists of these types have the same bytes as `raw_data`.
_RAW_LISTS: dict[int, str] = {
    TensorProto.FLOAT: "float_data",
    TensorProto.COMPLEX64: "float_data",
    TensorProto.DOUBLE: "double_data",
    TensorProto.COMPLEX128: "double_data",
}

_Pieces = list[bytes | memoryview]


class _Field(NamedTuple):
    number: int
    wire_type: int
    start: int
    # Where its value starts, after the key and any length.
    value: int
    end: int

    @property
    def is_large(self) -> bool:
        return self.end - self.value >= LEAST_WEIGHT_BYTES


def outline(content: memoryview) -> bytes | memoryview:
    """The model's bytes, with each large tensor as external data in `OWN_FILE`."""
    try:
        pieces = _lightened(content, 0, len(content), ModelProto.DESCRIPTOR, 0)
    except (ValueError, IndexError):
        return content
    return content if pieces is None else b"".join(pieces)


def external_reference(location: str, start: int, size: int) -> TensorProto:
    """The fields to merge into a tensor whose data lies there."""
    tensor = TensorProto(data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, "offset": start, "length": size}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def _lightened(content: memoryview, start: int, end: int, kind: Any, depth: int) -> _Pieces | None:
    """One message's bytes, or None if they stay as they are."""
    if kind.name == "TensorProto":
        return _lightened_tensor(content, start, end)
    pieces: _Pieces = []
    for field in _fields(content, start, end):
        known = field.is_large and depth < _DEEPEST and kind.fields_by_number.get(field.number)
        if not (known and known.message_type):
            continue
        if inner := _lightened(content, field.value, field.end, known.message_type, depth + 1):
            header = _encoded(field.number << 3 | _SIZED) + _encoded(sum(map(len, inner)))
            pieces += (content[start : field.start], header, *inner)
            start = field.end
    return [*pieces, content[start:end]] if pieces else None


def _lightened_tensor(content: memoryview, start: int, end: int) -> _Pieces | None:
    raw_names: tuple[str | None, ...] = ("raw_data",)
    data = []
    for field in _fields(content, start, end):
        name = _TENSOR_FIELDS.get(field.number, "")
        number = _varint(content, field.value)[0] if field.wire_type == _VARINT else 0
        if name == "data_type":
            raw_names = ("raw_data", _RAW_LISTS.get(number))
        elif name.endswith("_data") or (name == "data_location" and number):
            data.append(field)
            if len(data) > 1:
                return None
    if not (data and data[0].is_large and _TENSOR_FIELDS[data[0].number] in raw_names):
        return None
    (field,) = data
    reference = external_reference(OWN_FILE, field.value, field.end - field.value)
    return [content[start : field.start], content[field.end : end], reference.SerializeToString()]


def _fields(content: memoryview, start: int, end: int) -> Iterator[_Field]:
    while start < end:
        key, value = _varint(content, start)
        wire_type = key & 7
        if wire_type == _SIZED:
            size, value = _varint(content, value)
        elif wire_type == _VARINT:
            size = _varint(content, value)[1] - value
        else:
            size = _FIXED_SIZES.get(wire_type, end)
        if value + size > end:
            raise ValueError("a field reaches beyond its message")
        yield _Field(key >> 3, wire_type, start, value, value + size)
        start = value + size


def _varint(content: memoryview, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for count in range(10):
        octet = content[at + count]
        number |= (octet & 127) << 7 * count
        if octet < 128:
            return number, at + count + 1
    raise ValueError("a number has over ten bytes")


def _encoded(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _encoded(number >> 7)
