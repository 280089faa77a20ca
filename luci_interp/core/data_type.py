"""Element types, and the groups of them that kernels accept."""

from __future__ import annotations

from enum import Enum
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from luci_interp.core.errors import UnsupportedError


class DataType(Enum):
    """An element type of ONNX, circle or torch.

    In memory an element takes at least a byte; `bits` is its width in a file.
    """

    BOOL = (np.bool_, 8)
    INT2 = (ml_dtypes.int2, 2)
    INT4 = (ml_dtypes.int4, 4)
    INT8 = (np.int8, 8)
    INT16 = (np.int16, 16)
    INT32 = (np.int32, 32)
    INT64 = (np.int64, 64)
    UINT2 = (ml_dtypes.uint2, 2)
    UINT4 = (ml_dtypes.uint4, 4)
    UINT8 = (np.uint8, 8)
    UINT16 = (np.uint16, 16)
    UINT32 = (np.uint32, 32)
    UINT64 = (np.uint64, 64)
    FLOAT4E2M1 = (ml_dtypes.float4_e2m1fn, 4)
    FLOAT6E2M3 = (ml_dtypes.float6_e2m3fn, 6)
    FLOAT6E3M2 = (ml_dtypes.float6_e3m2fn, 6)
    FLOAT8E4M3FN = (ml_dtypes.float8_e4m3fn, 8)
    FLOAT8E4M3FNUZ = (ml_dtypes.float8_e4m3fnuz, 8)
    FLOAT8E5M2 = (ml_dtypes.float8_e5m2, 8)
    FLOAT8E5M2FNUZ = (ml_dtypes.float8_e5m2fnuz, 8)
    FLOAT8E8M0 = (ml_dtypes.float8_e8m0fnu, 8)
    BFLOAT16 = (ml_dtypes.bfloat16, 16)
    FLOAT16 = (np.float16, 16)
    FLOAT32 = (np.float32, 32)
    FLOAT64 = (np.float64, 64)
    COMPLEX32 = (getattr(ml_dtypes, "complex32", None), 32)
    COMPLEX64 = (np.complex64, 64)
    COMPLEX128 = (np.complex128, 128)
    STRING = (np.object_, 0)

    def __init__(self, scalar: DTypeLike | None, bits: int) -> None:
        self._scalar = scalar
        self.bits = bits
        self.is_float = "FLOAT" in self.name
        self.is_integer = "INT" in self.name
        self.is_complex = "COMPLEX" in self.name

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self._scalar is None:
            raise UnsupportedError(
                f"type {self} needs a newer ml_dtypes than {ml_dtypes.__version__}"
            )
        return np.dtype(self._scalar)

    # Members are unique, and Enum's own hash is a call in Python.
    __hash__ = object.__hash__

    def __str__(self) -> str:
        return self.name.lower()

    def __repr__(self) -> str:
        return f"DataType.{self.name}"

    @classmethod
    def from_numpy(cls, dtype: DTypeLike) -> DataType:
        found = BY_NUMPY.get(np.dtype(dtype))
        if found is None:
            raise UnsupportedError(f"NumPy's {np.dtype(dtype)} is not an element type of any model")
        return found

    @property
    def integer_range(self) -> tuple[int, int]:
        """The least and greatest value of an integer type."""
        info = ml_dtypes.iinfo(self.numpy)
        return int(info.min), int(info.max)

    @property
    def finite_range(self) -> tuple[float, float]:
        """The least and greatest finite value of an integer or float type."""
        if self.is_integer:
            return self.integer_range
        info = ml_dtypes.finfo(self.numpy)
        return float(info.min), float(info.max)


# The types that the installed ml_dtypes has.
BY_NUMPY = {member.numpy: member for member in DataType if member._scalar is not None}

Types = frozenset[DataType]

ANY_TYPE: Types = frozenset(DataType)
BOOL: Types = frozenset({DataType.BOOL})
FLOATS: Types = frozenset({DataType.BFLOAT16, DataType.FLOAT16, DataType.FLOAT32, DataType.FLOAT64})
SIGNED: Types = frozenset({DataType.INT8, DataType.INT16, DataType.INT32, DataType.INT64})
UNSIGNED: Types = frozenset({DataType.UINT8, DataType.UINT16, DataType.UINT32, DataType.UINT64})
INTEGERS: Types = SIGNED | UNSIGNED
NUMBERS: Types = FLOATS | INTEGERS
INDICES: Types = frozenset({DataType.INT32, DataType.INT64})
QUANTIZED_8: Types = frozenset({DataType.UINT8, DataType.INT8})
QUANTIZED: Types = QUANTIZED_8 | {DataType.INT16}
FLOAT8S: Types = frozenset(
    {DataType.FLOAT8E4M3FN, DataType.FLOAT8E4M3FNUZ, DataType.FLOAT8E5M2, DataType.FLOAT8E5M2FNUZ}
)
