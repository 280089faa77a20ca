"""How far two float tensors may differ and still count as the same."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, DataType, Shape
from luci_interp.golden.numerics.blocks import Block, blocks_of
from luci_interp.golden.numerics.values import (
    as_float64,
    as_native_float,
    difference,
    is_float,
    largest,
    slice_maxima,
)

# Two right implementations differ by about 1.5 times the noise of one; the rest is margin.
NOISE_MULTIPLE = 6
# A slice this many times smaller than the largest starts to get a tolerance of its own.
_SLICE_MARGIN = 300
_FLUSHED = 1e-37
_MASK_RATIO = 1000
_CARRIED_SHARE = 0.5


class _Allowance(NamedTuple):
    # A few units in the last place.
    rtol: float
    # The most that noise may justify, as a share of the tensor's largest value.
    cap: float
    # For a source that we cannot run: rtol, and atol as a share of the largest value.
    fixed: tuple[float, float]


_SINGLE = _Allowance(2.0**-19, 1e-3, (1e-4, 1e-5))
_DOUBLE = _Allowance(2.0**-40, 1e-3, (1e-9, 1e-10))
_HALF = _Allowance(2.0**-9, 5e-2, (1e-2, 5e-3))
_ALLOWANCES = {
    DataType.FLOAT64: _DOUBLE,
    DataType.COMPLEX128: _DOUBLE,
    DataType.FLOAT16: _HALF,
    DataType.COMPLEX32: _HALF,
    DataType.BFLOAT16: _Allowance(2.0**-6, 2e-1, (5e-2, 3e-2)),
}


def _allowance(element_type: DataType) -> _Allowance:
    return _ALLOWANCES.get(element_type, _SINGLE)


@dataclass(frozen=True)
class Tolerance:
    """As in `numpy.isclose`. NaN and infinity match only themselves."""

    rtol: float = 0.0
    atol: float = 0.0
    basis: str = "exact"
    # What the noise would justify without the cap. An error up to this proves nothing.
    uncapped_atol: float = 0.0
    # As a share of the tensor's size.
    cap: float = 0.0
    # Tighter bounds on atol for slices far smaller than the rest, such as scores beside boxes.
    by_slice: tuple[Array, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def fixed(cls, golden: Array, element_type: DataType) -> Tolerance:
        rtol, share = _allowance(element_type).fixed
        return cls(rtol, share * largest(as_native_float(golden)), "fixed")

    @classmethod
    def from_noise(
        cls, exact: Array, noise: Array, element_type: DataType, least_scale: float = 0
    ) -> Tolerance:
        """From a tensor computed in float64, and the size of its rounding error in each element.

        Only noise that `rtol` leaves unexplained goes into `atol`, so that a few huge values, such
        as an attention mask's, do not excuse errors in the rest.
        """
        rtol, cap, _ = _allowance(element_type)
        magnitude = np.abs(as_native_float(exact))
        shape = np.broadcast_shapes(magnitude.shape, np.shape(noise))
        noise, sizes = np.broadcast_to(noise, shape), np.broadcast_to(magnitude, shape)
        unexplained = np.empty(shape)
        with np.errstate(all="ignore"):
            for block in blocks_of(shape):
                part = NOISE_MULTIPLE * np.abs(noise[block]) - rtol * as_float64(sizes[block])
                unexplained[block] = np.maximum(part, 0)
        if not math.isfinite(most := float(unexplained.max(initial=0))):
            most = float(np.nan_to_num(unexplained, copy=False, posinf=0).max())
        atol = max(most, rtol / 4 * typical(magnitude))
        # Runtimes may flush the smallest values to zero.
        flushed = _FLUSHED if element_type is DataType.FLOAT32 else 0
        capped = min(atol, cap * max(largest(magnitude), least_scale))
        by_slice = _by_slice(magnitude, atol, unexplained, flushed)
        return cls(rtol, capped + flushed, "model", atol + flushed, cap, by_slice)

    def carried(self, then: Array, now: Array) -> Tolerance:
        """For another golden of the same shape, whose own noise is not known: a strict guess.

        `then` are the `sizes_of` the one that it was measured on.
        """
        magnitude = np.abs(as_native_float(now))
        ratios = np.minimum(sizes_of(magnitude), then) / np.maximum(then, _FLUSHED)
        atol = self.atol * _CARRIED_SHARE * float(ratios.min())
        return replace(self, atol=atol, uncapped_atol=atol, by_slice=_by_slice(magnitude, atol))

    def for_one_layer(self) -> Tolerance:
        """For pairing tensors, where missing a pair costs more than a loose one."""
        by_slice = tuple(2 * bounds for bounds in self.by_slice)
        return replace(self, atol=2 * max(self.atol, self.uncapped_atol), by_slice=by_slice)

    def for_rewritten_kernels(self, golden: Array) -> Tolerance:
        """An optimized formula errs on the scale of its operands, not of each small result."""
        magnitude = np.abs(as_native_float(golden))
        # A mask's huge values are no measure of the rest.
        scale = min(largest(magnitude), _MASK_RATIO * typical(magnitude))
        floor = min(self.rtol, _SINGLE.rtol) * scale
        if not 0 < self.atol < floor:
            return self
        by_slice = tuple(bounds * (floor / self.atol) for bounds in self.by_slice)
        return replace(self, atol=floor, by_slice=by_slice)

    def uncapped(self) -> Tolerance:
        return replace(self, atol=max(self.atol, self.uncapped_atol))

    def overridden(self, rtol: float | None, atol: float | None) -> Tolerance:
        """With the user's figures. One that is not given stays."""
        if rtol is None and atol is None:
            return self
        rtol, atol = self.rtol if rtol is None else rtol, self.atol if atol is None else atol
        return Tolerance(rtol, atol, "given")

    def ratios(self, actual: Array, golden: Array) -> Array:
        """Each element's error as a multiple of what is allowed there. Up to 1 agrees."""
        if self.is_exact_for(golden):
            return np.where(actual == golden, 0, np.inf)
        error, golden = np.abs(difference(actual, golden)), as_native_float(golden)
        return self._ratios(error, golden, error.shape, ...)

    def excess(self, actual: Array, golden: Array) -> float:
        if self.is_exact_for(golden):
            return 0.0 if np.all(actual == golden) else math.inf
        actual, golden = as_native_float(actual), as_native_float(golden)
        if actual.shape != golden.shape:
            actual, golden = np.broadcast_arrays(actual, golden)
        worst = 0.0
        for block in blocks_of(golden.shape):
            error = np.abs(difference(actual[block], golden[block]))
            worst = max(worst, self.excess_in(block, error, golden))
        return worst

    def excess_in(self, block: Block, error: Array, golden: Array) -> float:
        """From the sizes of the errors in one block of the golden."""
        worst = float(self._ratios(error, golden[block], golden.shape, block).max(initial=0))
        return math.inf if math.isnan(worst) else worst

    @property
    def least_allowed(self) -> float:
        return min([self.atol, *(float(bounds.min()) for bounds in self.by_slice)])

    def is_exact_for(self, golden: Array) -> bool:
        """float64 could not tell large int64 values apart."""
        return self.basis == "exact" and not is_float(golden)

    def _ratios(self, error: Array, golden: Array, shape: Shape, block: Block) -> Array:
        atol: Array | float = self.atol
        for bounds in self.by_slice:
            if bounds.ndim == len(shape):
                axis = bounds.shape.index(bounds.size)
                if bounds.size == shape[axis]:
                    atol = np.minimum(atol, _along(axis, bounds, block))
        with np.errstate(all="ignore"):
            allowed = np.multiply(np.abs(golden), self.rtol, dtype=np.float64)
            if not math.isfinite(allowed.max(initial=0)):
                allowed = np.nan_to_num(allowed, posinf=0)
            ratios = error / (allowed + atol)
        return np.asarray(ratios if np.all(atol) else np.where(error == 0, 0, ratios))


def _along(axis: int, bounds: Array, block: Block) -> Array:
    if isinstance(block, tuple) and axis < len(block):
        return bounds[(*[slice(None)] * axis, block[axis])]
    return bounds


def _by_slice(
    magnitude: Array, atol: float, unexplained: Array | None = None, flushed: float = 0
) -> tuple[Array, ...]:
    finite, maxima, found = magnitude, slice_maxima(magnitude), []
    if maxima and not math.isfinite(maxima[0].max()):
        maxima = slice_maxima(finite := np.nan_to_num(magnitude, posinf=0))
    for tops in map(as_float64, maxima):
        bounds = atol * _SLICE_MARGIN * tops / (tops.max() or 1)
        if not (bounds < atol).any():
            continue
        others = tuple(axis for axis, size in enumerate(tops.shape) if size == 1)
        if unexplained is not None:
            bounds = np.maximum(bounds, 3 * (unexplained.max(others, keepdims=True) + flushed))
        # A channel that a Relu has all but shut is small, but its noise is not.
        is_dense = finite.min() > 0 or (finite > 0).mean(others, keepdims=True) > 0.9
        if (is_dense & (bounds < atol)).any():
            found.append(np.where(is_dense, bounds, np.inf))
    return tuple(found)


def sizes_of(magnitude: Array) -> Array:
    top = float(magnitude.max(initial=0))
    return np.array([typical(magnitude), top if math.isfinite(top) else largest(magnitude)])


def typical(magnitude: Array) -> float:
    """A size on the small side of the nonzero elements: most of a masked tensor may be huge."""
    some = magnitude.flat[:: 1 + magnitude.size // 997]
    some = np.sort(some[np.isfinite(some) & (some > 0)])
    return (
        min(float(some[some.size // 4]), 100 * float(some[some.size // 50])) if some.size else 0.0
    )
