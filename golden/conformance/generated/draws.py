"""The seeded choices that make one case: shapes, options, scales and awkward values."""

from __future__ import annotations

import itertools
import math
import zlib
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

from luci_interp.core import AffineQuantization, Array, DataType, Shape, TensorType

Option = TypeVar("Option")
_AWKWARD_SHARE = 0.5
# Short of a block of 16, a whole one, and one more than a block of 16, 32 and 64.
LANES = (15, 16, 17, 33, 65)


class Flavour(StrEnum):
    PLAIN = "plain"
    # Few distinct values, on halves, with scales that are powers of two.
    TIES = "ties"
    # The ends of an integer type's range; for floats, zeros and values that saturate.
    ENDS = "ends"
    # The largest and the smallest normal numbers of a float type.
    EXTREME = "extreme"
    NONFINITE = "nonfinite"
    EMPTY = "empty"
    # Plain values, at sizes around the widths of vector registers.
    LANES = "lanes"


class Operand(NamedTuple):
    array: Array
    quantization: AffineQuantization | None = None
    is_constant: bool = False
    # In a chain: the operator that computes it, and its `Call`.
    source: tuple[str, Any] | None = None

    @property
    def shape(self) -> Shape:
        return self.array.shape

    @property
    def rank(self) -> int:
        return self.array.ndim

    @property
    def type(self) -> TensorType:
        return TensorType(DataType.from_numpy(self.array.dtype), self.shape, self.quantization)

    @property
    def scale(self) -> Array:
        return np.array(self.quantization.scale if self.quantization else 1.0)

    def constant(self) -> Operand:
        return self._replace(is_constant=True)


def constant(values: ArrayLike, kind: DataType) -> Operand:
    return Operand(np.asarray(values).astype(kind.numpy), is_constant=True)


class Draw:
    """Seeded by the case's name, so that adding a case changes no other."""

    def __init__(self, name: str, operator: str, type_name: str, flavour: Flavour) -> None:
        self.rng = np.random.default_rng(zlib.crc32(name.encode()))
        self.operator = operator
        self.is_quantized = type_name.startswith("q")
        self.kind = DataType[type_name.removeprefix("q").upper()]
        self.flavour = flavour
        stem, _, number = name.rpartition("_")
        self._turns = itertools.count(zlib.crc32(stem.encode()) + int(number))

    def lanes(self) -> int:
        """A size for an axis that kernels vectorize. Five cases in a row give it each of LANES."""
        return LANES[next(self._turns) % len(LANES)]

    def pick(self, *options: Option) -> Option:
        return options[self.between(0, len(options) - 1)]

    def between(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high, endpoint=True))

    def several(self, count: int, low: int, high: int) -> list[int]:
        return [self.between(low, high) for _ in range(count)]

    def flag(self) -> int:
        return self.between(0, 1)

    def batch(self) -> int:
        return self.sizes(1, 1, 2)[0]

    def sizes(self, count: int, low: int, high: int) -> list[int]:
        sizes = self.several(count, low, high)
        if self.flavour is Flavour.EMPTY:
            sizes[self.between(0, count - 1)] = 0
        return sizes

    def shape(self, least_rank: int = 1, most_rank: int = 4, least_size: int = 1) -> Shape:
        rank = self.between(least_rank, most_rank)
        sizes = self.sizes(max(rank, 1), least_size, 5)
        if self.flavour is Flavour.EMPTY:
            return tuple(sizes)
        if rank <= 2 and least_size == 1:
            # Long enough for vector code and its remainder.
            sizes[-1] = self.between(9, 37)
        return tuple(sizes[:rank])

    def narrower(self, shape: Shape) -> Shape:
        """A shape that broadcasts to this one."""
        kept = shape[self.between(0, len(shape)) :]
        return self.pick(shape, tuple(self.pick(size, size, 1) for size in kept))

    def axis(self, rank: int) -> int:
        return self.between(-rank, rank - 1)

    def axes(self, rank: int) -> list[int]:
        chosen = self.order(rank)[: self.between(1, rank)]
        return [axis - rank * self.flag() for axis in chosen]

    def order(self, count: int) -> list[int]:
        return [int(at) for at in self.rng.permutation(count)]

    def indices(self, shape: Sequence[int], low: int, high: int, kind: DataType) -> Operand:
        return Operand(self.rng.integers(low, high, tuple(shape), endpoint=True).astype(kind.numpy))

    def mask(self, shape: Sequence[int]) -> Operand:
        return self.indices(shape, 0, 1, DataType.BOOL)

    def uniform(self, shape: Sequence[int], low: float, high: float) -> Operand:
        return Operand(self.rng.uniform(low, high, tuple(shape)).astype(self.kind.numpy))

    def x(self, shape: Sequence[int] | None = None, like: Operand | None = None) -> Operand:
        """A tensor of the case's type and flavour, with its own scale unless `like` gives one."""
        size = self.shape() if shape is None else tuple(shape)
        if not self.is_quantized:
            return Operand(self.values(size, self.kind))
        quantization = like.quantization if like else self.quantization()
        return Operand(self.values(size, self.kind, whole_range=True), quantization)

    def pair(self) -> tuple[Operand, Operand]:
        shape = self.shape(0)
        first, second = self.x(shape), self.x(self.narrower(shape))
        return self.pick((first, second), (second, first))

    def weights(self, shape: Sequence[int], terms: int, axis: int | None) -> Operand:
        """Constants under which a sum of so many terms stays near 1, so that a bias shows.

        8-bit ones have a scale for each place along `axis`, or one in all.
        """
        reach = 1 / math.sqrt(terms)
        if not self.is_quantized:
            return self.uniform(shape, -reach, reach).constant()
        scales = self.scale(reach, DataType.INT8, 1 if axis is None else shape[axis])
        codes = self.indices(shape, -127, 127, DataType.INT8).array
        return Operand(codes, AffineQuantization(scales, 0, axis or 0), is_constant=True)

    def bias(self, channels: int, scales: Array) -> Operand:
        """Far from 0 in every channel. `scales` are those of the sums that it is added to."""
        values = self.rng.uniform(0.5, 1.5, channels) * self.rng.choice((-1, 1), channels)
        if not self.is_quantized:
            return constant(values, self.kind)
        wide = DataType.INT64 if self.kind is DataType.INT16 else DataType.INT32
        codes = constant(np.rint(values / scales), wide)
        return codes._replace(quantization=AffineQuantization(scales, 0, 0))

    def nonzero(self, shape: Shape) -> Operand:
        x = self.x(shape)
        zero = x.quantization.zero_point[0] if x.quantization else 0
        other = x.array.dtype.type(zero + 3)
        return x._replace(array=np.where(x.array == zero, other, x.array))

    def values(self, shape: Shape, kind: DataType, whole_range: bool = False) -> Array:
        if kind is DataType.BOOL:
            return self.mask(shape).array
        if kind is DataType.STRING:
            return np.array(["", "a", "A b", "größe"], object)[self.rng.integers(0, 4, shape), ...]
        if kind.is_integer:
            low, high = kind.integer_range
            reach = high if whole_range else 2 if self.flavour is Flavour.TIES else 9
            ordinary = self.rng.integers(max(low, -reach), min(high, reach), shape, endpoint=True)
            ends = [low, low + 1, 0, high - 1, high] if self.flavour is Flavour.ENDS else []
            return self._mixed(ordinary, ends, kind)
        if self.flavour is Flavour.TIES:
            return self._mixed(self.rng.integers(-7, 7, shape, endpoint=True) / 2, [], kind)
        info = ml_dtypes.finfo(kind.numpy)
        largest, smallest = float(info.max), float(info.smallest_normal)
        awkward = {
            Flavour.EXTREME: [largest, -largest, smallest, -smallest],
            Flavour.ENDS: [0.0, -0.0, 1.0, -1.0, 1e-4, -1e-4, 20.0, -20.0, 100.0, -100.0],
            Flavour.NONFINITE: [np.nan, np.inf, -np.inf, 0.0],
        }
        return self._mixed(self.rng.normal(0, 1.5, shape), awkward.get(self.flavour, []), kind)

    def _mixed(self, ordinary: Array, awkward: Sequence[float], kind: DataType) -> Array:
        values = np.array(ordinary).astype(kind.numpy)
        if awkward:
            chosen = self.rng.random(values.shape) < _AWKWARD_SHARE
            values[chosen] = self.rng.choice(np.array(awkward, kind.numpy), int(np.sum(chosen)))
        return values

    def scale(self, reach: float, kind: DataType, count: int = 1) -> Array:
        """Scales under which the type spans roughly -reach to reach."""
        scales: Array = reach * self.rng.uniform(0.7, 1.4, count) / 2 ** (kind.bits - 1)
        return np.exp2(np.round(np.log2(scales))) if self.flavour is Flavour.TIES else scales

    def quantization(self, reach: float = 4, kind: DataType | None = None) -> AffineQuantization:
        kind = kind or self.kind
        middle = (sum(kind.integer_range) + 1) // 2
        zero_point = middle + self.between(-60, 60) if kind.bits == 8 else 0
        return AffineQuantization(self.scale(reach, kind), zero_point)

    def result(self, reach: float = 4) -> TensorType:
        """An output of the case's type, with a scale of its own."""
        return TensorType(self.kind, (), self.quantization(reach) if self.is_quantized else None)
