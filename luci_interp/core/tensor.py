"""The place where a value lives while a graph runs."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from luci_interp.core.data_type import DataType
from luci_interp.core.errors import check, fail
from luci_interp.core.packing import pack, unpack
from luci_interp.core.scalar_type import ScalarType, data_type_of
from luci_interp.core.tensor_type import (
    AffineQuantization,
    Array,
    Shape,
    TensorType,
    Value,
    format_shape,
)

_NARROW_FLOATS = (DataType.FLOAT32, DataType.FLOAT16, DataType.BFLOAT16)
_UNWRITTEN: Any = object()


def _widened(value: Value) -> Value:
    if isinstance(value, list):
        return [_widened(item) for item in value]
    if isinstance(value, np.ndarray) and DataType.from_numpy(value.dtype) in _NARROW_FLOATS:
        return value.astype(np.float64)
    return value


class Tensor:
    """A name, a type and, once written, read-only data.

    A kernel promises a type with `resize` and keeps the promise with `write`. ONNX's sequences,
    maps and optionals pass through the same places, by `value` and `assign`.
    """

    def __init__(self, name: str = "", type: TensorType | None = None) -> None:
        self.name = name
        self.declared = type
        # Whether it has the same value in every run: a constant, or a result of constants alone.
        self.is_constant = False
        self.is_omitted = False
        self._type = type
        self._value: Any = _UNWRITTEN
        self._in_float64 = False
        # Lets the interpreter see whether `configure` depended on the data.
        self._was_read = False
        self._assigned: object = None

    @classmethod
    def from_array(
        cls, array: ArrayLike, quantization: AffineQuantization | None = None, name: str = ""
    ) -> Tensor:
        data = np.asarray(array)
        tensor = cls(name, TensorType(DataType.from_numpy(data.dtype), data.shape, quantization))
        tensor.write(data)
        return tensor

    @classmethod
    def from_bytes(
        cls,
        raw: bytes | bytearray | memoryview,
        element_type: DataType | ScalarType,
        shape: Iterable[int] | None = None,
        quantization: AffineQuantization | None = None,
        name: str = "",
    ) -> Tensor:
        """The inverse of `to_bytes`. Without a shape, a vector of all that the bytes hold."""
        content, kind = bytes(raw), data_type_of(element_type)
        sizes = (len(content) * 8 // max(kind.bits, 1),) if shape is None else tuple(shape)
        return cls.from_array(unpack(content, kind, sizes), quantization, name)

    @classmethod
    def omitted(cls) -> Tensor:
        """Stands for an optional operand that the node leaves out."""
        tensor = cls()
        tensor.is_omitted = True
        return tensor

    # What the tensor is

    @property
    def type(self) -> TensorType:
        if self._type is None:
            fail(f"expected a tensor, but the operand is {self.describe()}")
        return self._type

    @property
    def element_type(self) -> DataType:
        return self.type.element_type

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.element_type.numpy

    @property
    def shape(self) -> Shape:
        """The sizes of the axes. An output whose axes are still open has only `type.shape`."""
        return self.type.shape  # type: ignore[return-value]

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def quantization(self) -> AffineQuantization | None:
        return None if self._type is None else self._type.quantization

    @property
    def is_quantized(self) -> bool:
        return self.quantization is not None

    @property
    def is_widened(self) -> bool:
        """Whether its float64 may stand for a narrower float, as under `precision="float64"`."""
        return self._in_float64 and self.element_type is DataType.FLOAT64

    @property
    def scale(self) -> float:
        """The scale of a tensor that must be quantized as a whole."""
        return self._per_tensor().scale[0]

    @property
    def zero_point(self) -> int:
        return self._per_tensor().zero_point[0]

    def _per_tensor(self) -> AffineQuantization:
        quantization = self.quantization
        if quantization is None or quantization.is_per_channel:
            fail(f"{self.element_type} tensor '{self.name}' needs one scale and one zero point")
        return quantization

    # What it holds

    @property
    def is_written(self) -> bool:
        return self._value is not _UNWRITTEN

    @property
    def holds_array(self) -> bool:
        return isinstance(self._value, np.ndarray)

    @property
    def data(self) -> Array:
        self._was_read = True
        value = self.value if self._in_float64 or self._value is _UNWRITTEN else self._value
        if not isinstance(value, np.ndarray):
            fail(f"expected a tensor, but the operand is {self.describe()}")
        return value

    @property
    def value(self) -> Value:
        """The content, of whatever kind."""
        self._was_read = True
        value: Value = self._value
        if value is _UNWRITTEN:
            fail(f"expected data, but the operand is {self.describe()}")
        # Widening on each read spares a float64 copy of all the weights.
        if self._in_float64 and isinstance(value, np.ndarray) and value.dtype != self.dtype:
            return value.astype(self.dtype)
        return value

    @property
    def stored(self) -> Array:
        """`data`, but perhaps in a narrower float: for a kernel that copies only a little of it."""
        self._was_read = True
        array: Array = self._value if self.holds_array else self.data
        return array

    def to_bytes(self) -> bytes:
        """The data as in a file: row-major, little-endian, packed low bits first."""
        return pack(self.data)

    def resize(
        self,
        shape: Iterable[int | None] | None,
        element_type: DataType | None = None,
        *,
        like: Tensor | None = None,
    ) -> None:
        """Promise a shape, None standing for an axis (or a rank) that depends on the data.

        The element type is the given one, else `like`'s, else the declared one. Quantization is
        the declared one, else `like`'s.
        """
        if element_type is None:
            element_type = (self if like is None else like).element_type
        element_type = self._working(element_type)
        quantization = None if like is None else like.quantization
        if self.declared is not None:
            declared = self._working(self.declared.element_type)
            if declared is not element_type:
                fail(f"the result is {element_type}, but '{self.name}' is declared as {declared}")
            quantization = self.declared.quantization or quantization
        self._type = TensorType(element_type, None if shape is None else tuple(shape), quantization)

    def write(self, data: Array | np.generic) -> None:
        """Store data, which must have the type and shape promised. It is not copied."""
        array = np.asarray(data).view()
        promised = self.type
        if array.dtype != promised.element_type.numpy or array.shape != promised.shape:
            check(
                self._working(DataType.from_numpy(array.dtype)) is promised.element_type
                and promised.admits(array.shape),
                f"promised {promised} but wrote {array.dtype}{format_shape(array.shape)}",
            )
            self._type = TensorType(promised.element_type, array.shape, promised.quantization)
        array.setflags(write=False)
        self._value = array

    def write_rounded(self, data: Array | np.generic) -> None:
        """Store a result that was computed in a wider type on purpose."""
        self.write(np.asarray(data).astype(self.dtype, copy=False))

    def assign(self, value: Value) -> None:
        """Store a value of any kind with no promise before, the type following the value."""
        if isinstance(value, np.ndarray | np.generic):
            known = self._type
            # Most get the same type in every run.
            if known is None or self._assigned != (known, value.dtype, value.shape):
                self.resize(value.shape, DataType.from_numpy(value.dtype))
                self._assigned = self._type, value.dtype, value.shape
            self.write(value)
        else:
            self._type = None
            # A plain tensor widens itself when it is read, but the items of a sequence do not.
            self._value = _widened(value) if self._in_float64 else value

    def release(self) -> None:
        self._value = _UNWRITTEN

    def snapshot(self) -> Tensor:
        """A tensor with the same data, which outlives this one's release."""
        twin = Tensor.__new__(Tensor)
        twin.__dict__.update(self.__dict__)
        return twin

    def _working(self, element_type: DataType) -> DataType:
        widens = self._in_float64 and element_type in _NARROW_FLOATS
        return DataType.FLOAT64 if widens else element_type

    def describe(self) -> str:
        if self.is_omitted:
            return "omitted"
        if self._type is not None:
            return str(self._type)
        if isinstance(self._value, list):
            return f"a sequence of {len(self._value)}"
        if isinstance(self._value, dict):
            return "a map"
        return "an empty optional" if self._value is None else "not written"

    def __repr__(self) -> str:
        return f"Tensor({self.name!r}, {self.describe()})"
