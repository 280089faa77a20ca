"""Run both sides on one sample, and measure each target."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TypeAlias

import numpy as np

from luci_interp.core import (
    Array,
    CheckError,
    LuciError,
    Value,
)
from luci_interp.golden.analysis.bar import LEAST_DECIBELS
from luci_interp.golden.analysis.precision import computes_in_float64
from luci_interp.golden.compare.allowance import CoarseNoise, Noise
from luci_interp.golden.compare.comparison import (
    Comparison,
    Precedent,
    SampleResult,
    Target,
    Values,
)
from luci_interp.golden.compare.noise import keep_casts, keep_range
from luci_interp.golden.numerics.measure import Measure, mismatch
from luci_interp.golden.numerics.tolerance import Tolerance, sizes_of
from luci_interp.golden.numerics.values import (
    as_native_float,
)
from luci_interp.golden.runtimes.base import DeclinedError, RunError

Precedents: TypeAlias = Callable[[], Mapping[int, Precedent]]

# An error of 1e-3 of the norm.
_LEAST_DECIBELS_OF_A_REWRITE = 60
# With this many bytes of weights and results, the run in float64 is most of a sample's cost.
_LARGE = 16 << 20


def compare_sample(
    comparison: Comparison, inputs: Sequence[Value], precedents: Precedents | None = None
) -> SampleResult:
    """A large model that agrees well within the first sample's noise needs no noise of its own."""
    try:
        actual = comparison.sessions.tested.sample(comparison.pairing.converted_inputs(inputs))
    except DeclinedError:
        raise
    except (CheckError, RunError) as error:
        return _broken_down(comparison, inputs, error)
    return _Check(comparison, inputs, actual).run(precedents)


def _broken_down(
    comparison: Comparison, inputs: Sequence[Value], error: CheckError | RunError
) -> SampleResult:
    """The subject's fault, if both our interpreter and the reference run the source."""
    try:
        comparison.sessions.source.sample(inputs)
        comparison.sessions.reference.sample(inputs)
    except LuciError:
        raise error from None
    who = "the runtime breaks down" if comparison.backend else "the converted model cannot run"
    measures = [mismatch(f"is not computed, as {who}") for _ in comparison.targets]
    return SampleResult(measures, [], breakdown=error)


class _Check:
    def __init__(self, comparison: Comparison, inputs: Sequence[Value], actual: Values) -> None:
        self._comparison, self._inputs, self._actual = comparison, inputs, actual
        self._golden = comparison.sessions.golden(inputs)
        self._result = SampleResult([], [])

    @cached_property
    def _noise(self) -> Noise:
        kind = CoarseNoise if self._comparison.is_coarse else Noise
        noise = kind(self._comparison, self._inputs, self._golden, self._actual)
        self._result.warnings += noise.warnings
        return noise

    def run(self, precedents: Precedents | None) -> SampleResult:
        comparison, result, sessions = self._comparison, self._result, self._comparison.sessions
        ours = sessions.source if comparison.backend else sessions.subject
        result.cautions, result.graphs_run = ours.cautions, ours.graphs_run
        result.measures = self._measures(precedents)
        pairs = list(zip(comparison.targets, result.measures))
        if not comparison.shares_graph and not all(found.agrees for _, found in pairs):
            result.disputes_golden = self._noise.disputes_golden()
        if result.disputes_golden and not comparison.is_lossy:
            for target, found in pairs:
                by_source = self._against(target, self._noise.first_run, found.tolerance)
                found.is_disputed = by_source.agrees and not found.agrees
        if comparison.is_lossy and any(_is_far_off(found) for _, found in pairs):
            with suppress(LuciError):
                self._note_disputed_losses()
        if result.clearly_fails and not (comparison.is_lossy or comparison.shares_graph):
            with suppress(LuciError):
                self._note_noisier()
        return result

    def _measures(self, precedents: Precedents | None) -> list[Measure]:
        targets, is_large = dict(enumerate(self._comparison.targets)), self._is_large()
        known = precedents() if precedents and is_large else {}
        measures = {
            at: found
            for at, precedent in known.items()
            if (found := self._by_precedent(targets[at], precedent))
        }
        # Before any of the golden's values are read, which keeps the peak of memory down.
        own = {at: self._noise.tolerance(t) for at, t in targets.items() if at not in measures}
        for at, tolerance in own.items():
            expected = targets[at].source.view(self._golden)
            measures[at] = found = self._by_own_noise(targets[at], tolerance, expected)
            is_plain = tolerance.basis == "model" and tolerance.atol == tolerance.uncapped_atol
            if is_large and found.excess <= 1 and (is_plain or tolerance.basis == "exact"):
                sizes = sizes_of(np.abs(as_native_float(expected)) if is_plain else np.empty(0))
                self._result.precedents[at] = Precedent(tolerance, expected.shape, sizes)
        return [measures[at] for at in targets]

    def _is_large(self) -> bool:
        comparison = self._comparison
        if comparison.is_lossy or comparison.is_coarse:
            return False
        values = (each for each in self._golden.values() if isinstance(each, np.ndarray))
        return comparison.weight_bytes + sum(each.nbytes for each in values) >= _LARGE

    def _by_precedent(self, target: Target, precedent: Precedent) -> Measure | None:
        expected, tolerance = target.source.view(self._golden), precedent.tolerance
        if tolerance.basis == "model":
            if expected.shape != precedent.shape:
                return None
            tolerance = tolerance.carried(precedent.sizes, expected)
        found = self._comparison.measure(target, self._actual, self._golden, tolerance, expected)
        return found if found.excess <= 1 else None

    def _by_own_noise(self, target: Target, tolerance: Tolerance, expected: Array) -> Measure:
        """Noise only grows with more runs, so stopping at agreement gives the same verdict."""
        comparison = self._comparison
        while True:
            found = comparison.measure(target, self._actual, self._golden, tolerance, expected)
            is_settled = comparison.is_lossy or found.excess <= 1 or found.mismatch
            if is_settled or not self._noise.run_again(target, found.excess):
                return found
            tolerance = self._noise.tolerance(target)

    def _against(self, target: Target, golden: Values, tolerance: Tolerance) -> Measure:
        return self._comparison.measure(target, self._actual, golden, tolerance)

    def _note_disputed_losses(self) -> None:
        """Runtimes treat NaN each in its own way, which is not the conversion's doing."""
        ours = self._comparison.sessions.source.sample(self._inputs)
        for target, found in zip(self._comparison.targets, self._result.measures):
            by_source = self._against(target, ours, found.tolerance)
            is_like_ours = not _is_broken(by_source) if _is_broken(found) else by_source.agrees
            found.is_disputed = _is_far_off(found) and is_like_ours

    def _note_noisier(self) -> None:
        """A finite difference that float64 takes away is rounding, however large it is."""
        comparison, inputs = self._comparison, self._inputs
        feed, sessions = comparison.pairing.converted_inputs(inputs), comparison.sessions
        keep = keep_casts if computes_in_float64(comparison.converted) else keep_range
        actual = sessions.subject_in_float64.sample(feed, keep, keep)
        golden = sessions.source_in_float64.sample(inputs, keep_casts, keep_casts)
        for target, found in zip(comparison.targets, self._result.measures):
            if not found.is_clear_failure or found.mismatch or found.counts[2]:
                continue
            in_float64 = comparison.measure(target, actual, golden, found.tolerance)
            found.is_rounding = in_float64.excess <= 1
            is_slight = (found.sqnr_db or 0) >= _LEAST_DECIBELS_OF_A_REWRITE
            if found.is_rounding and is_slight and found.tolerance.basis != "given":
                found.excuse = "the conversion rounds more than its source, and agrees in float64"


def _is_broken(found: Measure) -> bool:
    return bool(found.mismatch or found.counts[2])


def _is_far_off(found: Measure) -> bool:
    return _is_broken(found) or (found.sqnr_db is not None and found.sqnr_db < LEAST_DECIBELS)
