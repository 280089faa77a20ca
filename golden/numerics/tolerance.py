"""How far two float tensors may differ and still count as the same."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, DataType
from luci_interp.golden.numerics.values import (
    as_float64,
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
        return cls(rtol, share * largest(as_float64(golden)), "fixed")

    @classmethod
    def from_noise(
        cls, exact: Array, noise: Array, element_type: DataType, least_scale: float = 0
    ) -> Tolerance:
        """From a tensor computed in float64, and the size of its rounding error in each element.

        Only noise that `rtol` leaves unexplained goes into `atol`, so that a few huge values, such
        as an attention mask's, do not excuse errors in the rest.
        """
        rtol, cap, _ = _allowance(element_type)
        magnitude = np.abs(as_float64(exact))
        with np.errstate(all="ignore"):
            unexplained = NOISE_MULTIPLE * np.abs(noise) - rtol * magnitude
        unexplained = np.where(np.isfinite(unexplained), np.maximum(unexplained, 0), 0)
        atol = max(float(unexplained.max(initial=0)), rtol / 4 * typical(magnitude))
        # Runtimes may flush the smallest values to zero.
        flushed = _FLUSHED if element_type is DataType.FLOAT32 else 0
        capped = min(atol, cap * max(largest(magnitude), least_scale))
        by_slice = _by_slice(magnitude, unexplained + flushed, atol)
        return cls(rtol, capped + flushed, "model", atol + flushed, cap, by_slice)

    def for_one_layer(self) -> Tolerance:
        """For pairing tensors, where missing a pair costs more than a loose one."""
        by_slice = tuple(2 * bounds for bounds in self.by_slice)
        return replace(self, atol=2 * max(self.atol, self.uncapped_atol), by_slice=by_slice)

    def for_rewritten_kernels(self, golden: Array) -> Tolerance:
        """An optimized formula errs on the scale of its operands, not of each small result."""
        magnitude = np.abs(as_float64(golden))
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
        if not is_float(golden) and self.basis == "exact":
            # float64 could not tell large int64 values apart.
            return np.where(actual == golden, 0, np.inf)
        error = np.abs(difference(actual, golden))
        magnitude = np.nan_to_num(np.abs(as_float64(golden)), posinf=0)
        atol: Array | float = self.atol
        for bounds in self.by_slice:
            if (
                bounds.ndim == error.ndim
                and bounds.size == error.shape[int(np.argmax(bounds.shape))]
            ):
                atol = np.minimum(atol, bounds)
        with np.errstate(all="ignore"):
            return np.where(error == 0, 0, error / (atol + self.rtol * magnitude))

    def excess(self, actual: Array, golden: Array) -> float:
        worst = float(self.ratios(actual, golden).max(initial=0))
        return math.inf if math.isnan(worst) else worst


def _by_slice(magnitude: Array, unexplained: Array, atol: float) -> tuple[Array, ...]:
    finite = np.nan_to_num(magnitude, posinf=0)
    found = []
    for tops, noise in zip(slice_maxima(finite), slice_maxima(unexplained)):
        others = tuple(axis for axis, size in enumerate(tops.shape) if size == 1)
        # A channel that a Relu has all but shut is small, but its noise is not.
        is_dense = (finite > 0).mean(others, keepdims=True) > 0.9
        bounds = np.maximum(3 * noise, atol * _SLICE_MARGIN * tops / (tops.max() or 1))
        if (is_dense & (bounds < atol)).any():
            found.append(np.where(is_dense, bounds, np.inf))
    return tuple(found)


def typical(magnitude: Array) -> float:
    """A size on the small side of the nonzero elements: most of a masked tensor may be huge."""
    some = magnitude.ravel()[:: 1 + magnitude.size // 997]
    some = np.sort(some[np.isfinite(some) & (some > 0)])
    return float(min(some[some.size // 4], 100 * some[some.size // 50])) if some.size else 0.0
