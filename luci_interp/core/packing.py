"""Arrays as the raw bytes that files hold: little-endian, narrow types packed low bits first."""

from __future__ import annotations

import math

import numpy as np

from luci_interp.core.data_type import DataType
from luci_interp.core.errors import check, fail
from luci_interp.core.tensor_type import Array, Shape, format_shape


def byte_count(element_type: DataType, shape: Shape) -> int:
    return (math.prod(shape) * element_type.bits + 7) // 8


def unpack(raw: bytes | memoryview | Array, element_type: DataType, shape: Shape) -> Array:
    """View the bytes as an array. Only types narrower than a byte are copied."""
    check(element_type is not DataType.STRING, "strings have no raw form")
    octets = np.frombuffer(raw, np.uint8)
    needed = byte_count(element_type, shape)
    if octets.size != needed or min(shape, default=0) < 0:
        fail(f"{element_type}{format_shape(shape)} takes {needed} bytes, not {octets.size}")
    if element_type.bits in (2, 4):
        spread = octets[:, None] >> np.arange(0, 8, element_type.bits, dtype=np.uint8)
        spread &= np.uint8(2**element_type.bits - 1)
        octets = spread.reshape(-1)[: math.prod(shape)]
    elif element_type.bits < 8:
        bits = np.unpackbits(octets, count=math.prod(shape) * element_type.bits, bitorder="little")
        octets = np.packbits(bits.reshape(-1, element_type.bits), axis=1, bitorder="little")
    return octets.view(element_type.numpy).reshape(shape)


def pack(array: Array) -> bytes:
    element_type = DataType.from_numpy(array.dtype)
    check(element_type is not DataType.STRING, "strings have no raw form")
    if element_type.bits >= 8:
        return array.tobytes()
    octets = np.ascontiguousarray(array).view(np.uint8).reshape(-1, 1)
    bits = np.unpackbits(octets, axis=1, count=element_type.bits, bitorder="little")
    return np.packbits(bits, bitorder="little").tobytes()
