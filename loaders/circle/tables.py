"""Read one field of many flatbuffer tables at once. The bindings take a call for each."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from luci_interp.core import Array


class OutsideError(ValueError):
    """An offset leads out of the file."""


def check_inside(content: memoryview, starts: Array, sizes: Array | int) -> None:
    if starts.size and (starts.min() < 0 or (starts + sizes).max() > len(content)):
        raise OutsideError


def numbers_at(content: memoryview, starts: Array, dtype: DTypeLike) -> Array:
    size = np.dtype(dtype).itemsize
    check_inside(content, starts, size)
    if not starts.size:
        return np.empty(0, dtype)
    at_each_byte: Array = np.ndarray((len(content) - size + 1,), dtype, content, strides=(1,))
    return np.asarray(at_each_byte[starts])


def followed(content: memoryview, pointers: Array) -> Array:
    return np.asarray(pointers + numbers_at(content, pointers, "<u4"))


class Tables:
    """Tables of one kind, by where they start. A slot is a field's position in the schema."""

    def __init__(self, content: memoryview, starts: Array) -> None:
        self.content, self.starts = content, starts
        self.vtables = starts - numbers_at(content, starts, "<i4")
        self.vtable_sizes = numbers_at(content, self.vtables, "<u2").astype(np.int64)
        self.sizes = numbers_at(content, self.vtables + 2, "<u2").astype(np.int64)

    @classmethod
    def root(cls, content: memoryview) -> Tables:
        return cls(content, followed(content, np.zeros(1, np.int64)))

    @classmethod
    def at(cls, view: Any) -> Tables:
        """The one that a view of the bindings reads."""
        return cls(view._tab.Bytes, np.array([view._tab.Pos]))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Array | slice) -> Tables:
        return Tables(self.content, self.starts[rows])

    def fields(self, slot: int) -> tuple[Array, Array]:
        """The rows that have the field, and where it lies in each."""
        entry = 4 + 2 * slot
        rows = np.flatnonzero(self.vtable_sizes >= entry + 2)
        offsets = numbers_at(self.content, self.vtables[rows] + entry, "<u2")
        rows, offsets = rows[offsets > 0], offsets[offsets > 0]
        return rows, self.starts[rows] + offsets

    def has(self, slot: int) -> Array:
        found = np.zeros(len(self), bool)
        found[self.fields(slot)[0]] = True
        return found

    def numbers(self, slot: int, dtype: DTypeLike) -> Array:
        """0 where it is left out."""
        (rows, places), found = self.fields(slot), np.zeros(len(self), dtype)
        found[rows] = numbers_at(self.content, places, dtype)
        return found

    def tables(self, slot: int) -> tuple[Array, Tables]:
        """The rows that point to a table, and those tables."""
        rows, places = self.fields(slot)
        return rows, Tables(self.content, followed(self.content, places))

    def spans(self, slot: int) -> tuple[Array, Array, Array]:
        """The rows that point to a vector, where its items start, and how many there are."""
        rows, places = self.fields(slot)
        starts = followed(self.content, places)
        return rows, starts + 4, numbers_at(self.content, starts, "<u4").astype(np.int64)

    def items(self, slot: int) -> Tables:
        """The tables in each one's vector, all in a row."""
        _, starts, lengths = self.spans(slot)
        check_inside(self.content, starts, 4 * lengths)
        firsts = np.repeat(starts - 4 * (np.cumsum(lengths) - lengths), lengths)
        return Tables(self.content, followed(self.content, firsts + 4 * np.arange(len(firsts))))

    def vectors(self, slot: int, dtype: DTypeLike) -> list[Any]:
        """Views of the file. None where it is left out."""
        found: list[Array | None] = [None] * len(self)
        kind, whole = np.dtype(dtype), np.frombuffer(self.content, np.uint8)
        rows, starts, lengths = self.spans(slot)
        check_inside(self.content, starts, lengths * kind.itemsize)
        ends = starts + lengths * kind.itemsize
        for row, start, end in zip(rows.tolist(), starts.tolist(), ends.tolist()):
            found[row] = whole[start:end].view(kind)
        return found
