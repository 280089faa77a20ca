"""The ways in which a converter lays out the same elements: reshaped, transposed, or both."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, Shape
from luci_interp.golden.numerics.values import as_float64

_MOST_PERMUTED_AXES = 5
_PROBES = 192


class Arrangement(NamedTuple):
    """From `origin`: reshape to `split`, put the axes in `order`, reshape to `target`."""

    origin: Shape
    split: Shape
    order: tuple[int, ...]
    target: Shape

    @classmethod
    def transposing(cls, shape: Shape, order: tuple[int, ...]) -> Arrangement:
        return cls(shape, shape, order, tuple(shape[axis] for axis in order))

    @property
    def _moved(self) -> Shape:
        return tuple(self.split[axis] for axis in self.order)

    @property
    def keeps_axes(self) -> bool:
        """Whether it only moves axes, merging and splitting none."""
        return _squeezed(self._moved) == _squeezed(self.target) and (
            _squeezed(self.split) == _squeezed(self.origin)
        )

    @property
    def is_identity(self) -> bool:
        return self.origin == self.target and self.is_reshape

    @property
    def is_reshape(self) -> bool:
        """Whether the elements keep their flat order."""
        moved = [axis for axis in self.order if self.split[axis] != 1]
        return moved == sorted(moved)

    @property
    def axis_order(self) -> tuple[int, ...] | None:
        """The same as a transposition, if it is one. Axes of size 1 keep their order."""
        if not self.keeps_axes or len(self.origin) != len(self.target):
            return None
        long = [axis for axis, size in enumerate(self.origin) if size != 1]
        ranks = [axis for axis, size in enumerate(self.split) if size != 1]
        moved = (long[ranks.index(axis)] for axis in self.order if axis in ranks)
        units = (axis for axis, size in enumerate(self.origin) if size == 1)
        return tuple(next(units if size == 1 else moved) for size in self.target)

    def apply_at_any_size(self, array: Array) -> Array:
        """At another size only a transposition is known to hold. A reshape is left undone."""
        if array.shape == self.origin:
            return self.apply(array)
        return array if self.axis_order is None else array.transpose(self.axis_order)

    def undo_at_any_size(self, array: Array) -> Array:
        if array.shape == self.target:
            return self.undo(array)
        return array if self.axis_order is None else array.transpose(np.argsort(self.axis_order))

    def apply(self, array: Array) -> Array:
        return array.reshape(self.split).transpose(self.order).reshape(self.target)

    def undo(self, array: Array) -> Array:
        back = sorted(range(len(self.order)), key=self.order.__getitem__)
        return array.reshape(self._moved).transpose(back).reshape(self.origin)


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _orders(rank: int) -> Iterator[tuple[int, ...]]:
    if rank <= _MOST_PERMUTED_AXES:
        yield from itertools.permutations(range(rank))
        return
    for start, end in itertools.product(range(rank), repeat=2):
        order = list(range(rank))
        order.insert(end, order.pop(start))
        yield tuple(order)


@lru_cache(maxsize=512)
def _probed(origin: Shape, target: Shape) -> tuple[list[Arrangement], Array, Array]:
    """The arrangements, some flat places in the target, and where each takes those from."""
    ours, theirs = _squeezed(origin), _squeezed(target)
    options = [Arrangement(origin, ours, order, target) for order in _orders(len(ours))]
    for order in _orders(len(theirs)):
        split = tuple(theirs[order.index(axis)] for axis in range(len(theirs)))
        options.append(Arrangement(origin, split, order, target))
    options.sort(key=lambda option: not option.keeps_axes)
    size = math.prod(target)
    places = np.random.default_rng(0).choice(size, min(size, _PROBES), replace=False)
    distinct: dict[bytes, tuple[Arrangement, Array]] = {}
    for option in options:
        moved = np.unravel_index(places, option._moved or (1,))
        strides = [math.prod(option.split[axis + 1 :]) for axis in option.order] or [0]
        sources = np.sum([index * stride for index, stride in zip(moved, strides)], axis=0)
        distinct.setdefault(sources.tobytes(), (option, sources))
    kept, origins = zip(*distinct.values())
    return list(kept), places, np.array(origins)


def arrangements(origin: Shape, target: Shape) -> list[Arrangement]:
    """For shapes of one size. Those that only move axes come first."""
    return _probed(origin, target)[0]


def ranked(golden: Array, actual: Array) -> list[tuple[float, Arrangement]]:
    """Each arrangement of `golden` with its distance from `actual`, nearest first.

    The distance, taken on a few elements, runs from 0, for equal tensors, to 1.
    """
    options, places, origins = _probed(golden.shape, actual.shape)
    theirs = _tamed(actual[np.unravel_index(places, actual.shape)] if actual.ndim else actual[None])
    ours = _tamed(golden.reshape(-1)[origins])
    # Element by element, so that a few huge values do not decide.
    with np.errstate(invalid="ignore"):
        gaps = np.abs(ours - theirs) / (np.abs(ours) + np.abs(theirs))
    distances = np.fmax(gaps, 0).sum(axis=1) / gaps.shape[1]
    return [(float(distances[at]), options[at]) for at in np.argsort(distances, kind="stable")]


def _tamed(array: Array) -> Array:
    wide = as_float64(array)
    return wide if np.isfinite(wide).all() else np.nan_to_num(wide, posinf=1e38, neginf=-1e38)
