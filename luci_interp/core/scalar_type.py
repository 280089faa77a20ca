"""torch's element types, as a view of `DataType`."""

from __future__ import annotations

from enum import Enum

import numpy as np

from luci_interp.core.data_type import BY_NUMPY, DataType
from luci_interp.core.errors import InputError


class ScalarType(Enum):
    """Found by name, `ScalarType["Half"]`, or by torch's code, `ScalarType(5)`.

    A quantized type maps to the type of its codes. A `Bits` type has no values of its own, and
    maps to the unsigned integer that holds it.
    """

    UInt8 = 0, DataType.UINT8
    Int8 = 1, DataType.INT8
    Int16 = 2, DataType.INT16
    Int32 = 3, DataType.INT32
    Int64 = 4, DataType.INT64
    Half = 5, DataType.FLOAT16
    Float = 6, DataType.FLOAT32
    Double = 7, DataType.FLOAT64
    ComplexHalf = 8, DataType.COMPLEX32
    ComplexFloat = 9, DataType.COMPLEX64
    ComplexDouble = 10, DataType.COMPLEX128
    Bool = 11, DataType.BOOL
    QInt8 = 12, DataType.INT8
    QUInt8 = 13, DataType.UINT8
    QInt32 = 14, DataType.INT32
    BFloat16 = 15, DataType.BFLOAT16
    QUInt4x2 = 16, DataType.UINT4
    QUInt2x4 = 17, DataType.UINT2
    Bits1x8 = 18, DataType.UINT8
    Bits2x4 = 19, DataType.UINT8
    Bits4x2 = 20, DataType.UINT8
    Bits8 = 21, DataType.UINT8
    Bits16 = 22, DataType.UINT16
    Float8e5m2 = 23, DataType.FLOAT8E5M2
    Float8e4m3fn = 24, DataType.FLOAT8E4M3FN
    Float8e5m2fnuz = 25, DataType.FLOAT8E5M2FNUZ
    Float8e4m3fnuz = 26, DataType.FLOAT8E4M3FNUZ
    UInt16 = 27, DataType.UINT16
    UInt32 = 28, DataType.UINT32
    UInt64 = 29, DataType.UINT64

    def __new__(cls, code: int, data_type: DataType | None = None) -> ScalarType:
        member = object.__new__(cls)
        member._value_ = code
        return member

    def __init__(self, code: int, data_type: DataType) -> None:
        self.code = code
        self.data_type = data_type

    @classmethod
    def from_code(cls, code: int) -> ScalarType:
        for member in cls:
            if member.code == code:
                return member
        raise InputError(f"no scalar type has the code {code!r}: they run from 0 to {len(cls) - 1}")

    @classmethod
    def from_name(cls, name: str) -> ScalarType:
        """By a member's name or by a torch dtype's, such as "Half" or "torch.float16"."""
        wanted = _plain(name)
        found = [member for member in cls if member.name.lower() == wanted]
        found = found or [member for member in cls if str(member.data_type) == wanted]
        if not found:
            raise InputError(f"no scalar type is named {name!r}")
        return found[0]


def _plain(name: str) -> str:
    return name.removeprefix("torch.").replace("_", "").lower()


def data_type_of(given: object) -> DataType:
    """What a user means by one of our enums, a name, or a type of NumPy's or torch's."""
    if isinstance(given, ScalarType):
        return given.data_type
    if isinstance(given, type | np.dtype):
        return DataType.from_numpy(given)
    name = str(given)
    for dtype, member in BY_NUMPY.items():
        if _plain(name) in (str(member), _plain(dtype.name)):
            return member
    return ScalarType.from_name(name).data_type
