"""One tensor against its golden, for one sample and then over all of them."""

from __future__ import annotations

import math
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from luci_interp.core import Array
from luci_interp.golden.numerics.blocks import blocks_of
from luci_interp.golden.numerics.choices import Picks, picks_of
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.values import as_native_float, difference, is_float

_SKETCH_SIZE = 256
# A tensor that moves less than this many tolerances between samples proves nothing by agreeing.
_LEAST_MOVEMENT = 10


@dataclass(frozen=True)
class Sketch:
    """Enough of a golden tensor to tell whether another sample moves it."""

    shape: tuple[int, ...]
    extremes: Array
    slack: Array | float

    @classmethod
    def of(cls, golden: Array, tolerance: Tolerance) -> Sketch:
        if not is_float(golden):
            content = repr(golden.tolist()).encode() if golden.dtype == object else golden.tobytes()
            return cls(golden.shape, np.array([zlib.crc32(content)], np.float64), 0)
        flat = as_native_float(golden).ravel()
        extremes = _extremes(flat)
        if not np.isfinite(extremes).all():
            extremes = _extremes(np.nan_to_num(flat, posinf=0, neginf=0))
        slack = _LEAST_MOVEMENT * (tolerance.atol + tolerance.rtol * np.abs(extremes))
        return cls(golden.shape, extremes, slack)

    def differs(self, other: Sketch) -> bool:
        if self.shape != other.shape:
            return True
        return bool(np.any(np.abs(self.extremes - other.extremes) > self.slack))


def _extremes(flat: Array) -> Array:
    starts = np.arange(0, flat.size, 1 + flat.size // _SKETCH_SIZE)
    parts = [flat[starts], *(pick.reduceat(flat, starts) for pick in (np.minimum, np.maximum))]
    return np.concatenate(parts, dtype=np.float64)


@dataclass
class Measure:
    """Figures that add up over samples, so that no sample need be kept."""

    tolerance: Tolerance = field(default_factory=Tolerance)
    # The worst error as a multiple of the tolerance. Up to 1 agrees.
    excess: float = 0.0
    # The error is over the cap, but the source's own rounding noise is as large.
    is_within_noise: bool = False
    # It differs from the golden, but agrees with our own run of the source.
    is_disputed: bool = False
    # It differs, but not when both models run in float64.
    is_rounding: bool = False
    # Why the two cannot be compared element by element.
    mismatch: str | None = None
    # Why a difference is no fault.
    excuse: str | None = None
    layout: str | None = None
    max_abs_error: float | None = None
    # Sums of golden², actual², golden * actual and error², over the finite elements.
    sums: Array = field(default_factory=lambda: np.zeros(4))
    # Counts of elements, of finite ones, and of those finite on one side only.
    counts: Array = field(default_factory=lambda: np.zeros(3, np.int64))
    # Along the first axis: where the largest error is.
    furthest_row: int = 0
    picks: Picks | None = None
    sketch: Sketch | None = None

    @property
    def agrees(self) -> bool:
        return self.mismatch is None and (self.excess <= 1 or self.excuse is not None)

    @property
    def is_clear_failure(self) -> bool:
        return not (self.agrees or self.is_within_noise or self.is_disputed)

    @property
    def cosine(self) -> float | None:
        golden, actual, product, _ = self.sums.tolist()
        return product / math.sqrt(golden) / math.sqrt(actual) if golden and actual else None

    @property
    def sqnr_db(self) -> float | None:
        golden, *_, error = self.sums.tolist()
        if not golden or not math.isfinite(golden + error):
            return None
        return 10 * (math.log10(golden) - math.log10(error)) if error else math.inf


def mismatch(reason: str) -> Measure:
    return Measure(excess=math.inf, mismatch=reason)


def measure(actual: Array, golden: Array, tolerance: Tolerance, own: Tolerance) -> Measure:
    """`own` is the model's tolerance, which `tolerance` may override."""
    result = Measure(tolerance, sketch=Sketch.of(golden, own))
    if golden.dtype == object:
        result.counts[:2] = golden.size
    else:
        _add_up(as_native_float(actual), as_native_float(golden), result)
    if tolerance.is_exact_for(golden):
        result.excess = tolerance.excess(actual, golden)
    if result.excess > 1 and tolerance.uncapped_atol > tolerance.atol:
        result.is_within_noise = tolerance.uncapped().excess(actual, golden) <= 1
    if is_float(golden):
        result.picks = picks_of(as_native_float(actual), as_native_float(golden))
        return result
    result.sums[:] = 0
    if golden.dtype != object and golden.size == len(np.atleast_1d(golden)):
        result.picks = Picks(golden.astype(np.int64).ravel(), actual.astype(np.int64).ravel(), 1)
    return result


def _add_up(actual: Array, golden: Array, result: Measure) -> None:
    """All the figures in one pass."""
    worst, worst_at, seen, finite, unmatched = 0.0, 0, 0, 0, 0
    least_allowed = result.tolerance.least_allowed
    with np.errstate(all="ignore"):
        for block in blocks_of(golden.shape):
            a, g = (np.asarray(each[block], np.float64, order="C") for each in (actual, golden))
            error = np.asarray(a - g)
            sums = _products(a.ravel(), g.ravel(), error.ravel())
            finite += g.size
            if not math.isfinite(sum(sums)):
                error, both = difference(a, g), np.isfinite(g) & np.isfinite(a)
                sums = _products(a[both], g[both], error[both])
                finite -= g.size - int(np.isfinite(g).sum())
                unmatched += int(np.isinf(error).sum())
            result.sums += sums
            error = np.abs(error, out=error)
            if (top := float(error.max(initial=0))) > worst:
                worst, worst_at = top, seen + int(error.argmax())
            if top > result.excess * least_allowed:
                excess = result.tolerance.excess_in(block, error, golden)
                result.excess = max(result.excess, excess)
            seen += g.size
    result.counts[:], result.max_abs_error = (seen, finite, unmatched), worst
    result.furthest_row = worst_at * len(golden) // seen if golden.ndim and seen else 0


def _products(actual: Array, golden: Array, error: Array) -> tuple[Any, ...]:
    return golden @ golden, actual @ actual, golden @ actual, error @ error


class Total:
    """The measures of one tensor, added up in the samples' order."""

    def __init__(self) -> None:
        self.sum = Measure()
        self.worst: Measure | None = None
        self.worst_position = 0
        self.worst_name = ""
        # Of the largest error, which is the worst sample where there is no tolerance.
        self.furthest_position = self.furthest_row = 0
        # Of each sample that has picks: those, and its name.
        self.picks: list[Picks] = []
        self.pickers: list[str] = []
        # For each sample, the mean squares of the golden and of the error.
        self._powers: list[list[float]] = []
        self.failures = 0
        self.clear_failures = 0
        # Samples of another shape, or with NaN or infinity on one side, that nothing explains.
        self.gross_failures = 0
        self.excuses: list[str] = []
        self.varies = self.is_disputed = False

    def add(self, position: int, name: str, new: Measure) -> None:
        total = self.sum
        total.sums, total.counts = total.sums + new.sums, total.counts + new.counts
        if new.picks is not None:
            self.picks.append(new.picks)
            self.pickers.append(name)
        if new.counts[1] and new.sums.any():
            self._powers.append((new.sums[[0, 3]] / new.counts[1]).tolist())
        if (new.max_abs_error or 0) > (total.max_abs_error or 0):
            self.furthest_position, self.furthest_row = position, new.furthest_row
        if new.max_abs_error is not None:
            total.max_abs_error = max(total.max_abs_error or 0, new.max_abs_error)
        self.failures += not new.agrees
        self.clear_failures += new.is_clear_failure
        self.gross_failures += bool(new.mismatch or new.counts[2]) and not new.is_disputed
        self.is_disputed = self.is_disputed or (new.is_disputed and not new.is_within_noise)
        if new.excuse and new.excuse not in self.excuses:
            self.excuses.append(new.excuse)
        if self.worst is None or _badness(new) > _badness(self.worst):
            self.worst, self.worst_position, self.worst_name = new, position, name
        self.see(new.sketch)

    @property
    def is_noisy(self) -> bool:
        """Whether it differs by more than the cap allows, even beside the other samples' values.

        A lone figure can be near zero in one sample, and then be mostly noise there.
        """
        cap = self.worst.tolerance.cap if self.worst else 0
        return self.failures > 0 and (self.sum.max_abs_error or 0) > cap * math.sqrt(self.power)

    @property
    def power(self) -> float:
        """The golden's mean square."""
        return float(self.sum.sums[0] / max(1, self.sum.counts[1]))

    @property
    def least_sqnr_db(self) -> float | None:
        """That of the noisiest sample.

        One whose golden happens to be near zero is measured against the usual size instead.
        """
        usual = self.power
        figures = (
            10 * (math.log10(max(signal, usual)) - math.log10(noise))
            for signal, noise in self._powers
            if noise and usual
        )
        return min(figures, default=None)

    def see(self, sketch: Sketch | None) -> None:
        if self.sum.sketch is None:
            self.sum.sketch = sketch
        elif sketch is not None:
            self.varies = self.varies or self.sum.sketch.differs(sketch)


def _badness(each: Measure) -> tuple[bool, bool, float, float]:
    return each.is_clear_failure, not each.agrees, each.excess, each.max_abs_error or 0
