"""How far two float tensors may differ and still count as the same."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, DataType
from luci_interp.golden.values import as_float64, difference, is_float, largest

# Two right implementations differ by about 1.5 times the noise of one; the rest is margin.
NOISE_MULTIPLE = 6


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
        atol = float(np.max(unexplained, initial=0, where=np.isfinite(unexplained)))
        atol = max(atol, rtol / 4 * _typical(magnitude))
        return cls(rtol, min(atol, cap * max(largest(magnitude), least_scale)), "model", atol, cap)

    def for_one_layer(self) -> Tolerance:
        """For pairing tensors, where missing a pair costs more than a loose one."""
        return replace(self, atol=2 * max(self.atol, self.uncapped_atol))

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
        with np.errstate(all="ignore"):
            return np.where(error == 0, 0, error / (self.atol + self.rtol * magnitude))

    def excess(self, actual: Array, golden: Array) -> float:
        worst = float(self.ratios(actual, golden).max(initial=0))
        return math.inf if math.isnan(worst) else worst


def _typical(magnitude: Array) -> float:
    """A size on the small side of the nonzero elements: most of a masked tensor may be huge."""
    some = magnitude.ravel()[:: 1 + magnitude.size // 997]
    some = np.sort(some[np.isfinite(some) & (some > 0)])
    return float(min(some[some.size // 4], 100 * some[some.size // 50])) if some.size else 0.0
