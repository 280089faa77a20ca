"""Decide whether an input really shows a difference. A failure rests on nothing less."""

import copy
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from luci_interp.core import CheckError, LuciError, Value
from luci_interp.core.context import Concern
from luci_interp.golden.analysis.bar import LEAST_DECIBELS_IN_FLOAT16
from luci_interp.golden.compare.comparison import Comparison, SampleResult, Target
from luci_interp.golden.compare.diagnosis import Diagnosis
from luci_interp.golden.compare.flips import check_sample
from luci_interp.golden.compare.noise import Jitter
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.locate.passing import masked_faults
from luci_interp.golden.locate.routes import Router
from luci_interp.golden.numerics.measure import Measure
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.values import difference, flatten, is_float
from luci_interp.golden.probe.base import MOST_TENSOR_BYTES, Base, Focus, Witness
from luci_interp.golden.report.records import Finding
from luci_interp.golden.runtimes.base import BreakdownError
from luci_interp.golden.runtimes.interpreter import Written

# A search picks the worst of many inputs, so it needs a wider margin than a sample does.
_MARGIN = 4
_JITTERED_RUNS = 3
# A lossy model's error must be this many times that on the samples to deserve a closer look.
_LOSSY_GROWTH = 2


class Referee:
    def __init__(self, base: Base) -> None:
        self._base, self.comparison = base, base.comparison
        self.warnings: dict[str, None] = {}

    def widened(self, targets: Sequence[Target]) -> Comparison:
        return replace(self.comparison, inner_targets=targets) if targets else self.comparison

    def screen(self, inputs: Sequence[Value]) -> bool | None:
        """Whether the outputs differ at first sight. None if the source does not take the input."""
        comparison = self.comparison
        sessions = comparison.sessions
        try:
            feed = comparison.pairing.converted_inputs(inputs)
            # Our own run comes first, since it alone can be kept within the memory.
            with sessions.subject.bounded(MOST_TENSOR_BYTES):
                actual = sessions.subject.sample(feed)
            actual = sessions.tested.sample(feed) if comparison.backend else actual
        except BreakdownError:
            return True
        except CheckError:
            return None if comparison.shares_graph or not self._source_runs(inputs) else True
        except LuciError:
            return None
        with suppress(LuciError):
            return self.differ(actual, sessions.reference.sample(inputs))
        return None

    def differ(self, actual: Mapping[int, Value], golden: Mapping[int, Value]) -> bool:
        """By more than they did on the samples."""
        comparison = self.comparison
        for target, total in zip(comparison.targets, self._base.totals):
            tolerance = replace((total.worst or total.sum).tolerance, by_slice=())
            found = comparison.measure(target, actual, golden, tolerance)
            usual = (total.sum.sqnr_db or math.inf) - 20 * math.log10(_LOSSY_GROWTH)
            is_like_samples = (found.sqnr_db or -math.inf) >= usual and not found.counts[2]
            if not (found.agrees or (comparison.is_lossy and is_like_samples)):
                return True
        return False

    def confirm(
        self,
        description: str,
        inputs: list[Value],
        comparison: Comparison | None = None,
        is_like_a_sample: bool = False,
    ) -> Witness | None:
        """On values that are like a sample's, a lossy model fails as on one: by a layer alone."""
        comparison = comparison or self.comparison
        with suppress(LuciError):
            if golden := self._sound_golden(comparison, inputs):
                result = check_sample(comparison, inputs)
                steps = [*map(list, comparison.reference.history), inputs]
                witness = Witness(description, steps, comparison, result, Focus(comparison, inputs))
                return self._judged(witness, golden, is_like_a_sample)
        return None

    def confirm_noise(self, description: str, inputs: list[Value]) -> Witness | None:
        """If a float16 model's outputs are too noisy here."""
        comparison, sessions = self.comparison, self.comparison.sessions
        with suppress(LuciError), sessions.subject.bounded(MOST_TENSOR_BYTES):
            actual = sessions.subject.sample(comparison.pairing.converted_inputs(inputs))
            golden = sessions.reference.sample(inputs)
            measures = [
                comparison.measure(t, actual, golden, Tolerance()) for t in comparison.targets
            ]
            if self._is_too_noisy(measures):
                return self.confirm(description, inputs, is_like_a_sample=True)
        return None

    def _is_too_noisy(self, measures: Sequence[Measure]) -> bool:
        for total, found in zip(self._base.totals, measures):
            if found.counts[2] and not found.is_disputed:
                return True
            if found.sqnr_db is not None and found.sqnr_db < LEAST_DECIBELS_IN_FLOAT16:
                total = copy.deepcopy(total)
                total.add(0, "", found)
                if (least := total.least_sqnr_db) is not None and least < LEAST_DECIBELS_IN_FLOAT16:
                    return True
        return False

    def _judged(
        self, witness: Witness, golden: Mapping[int, Value], is_like_a_sample: bool
    ) -> Witness | None:
        comparison, result, inputs = witness.comparison, witness.result, witness.steps[-1]
        is_undefined = any(each.kind is Concern.UNDEFINED for each in result.cautions)
        if result.disputes_golden or is_undefined:
            return None
        if any(found.mismatch for found in result.measures):
            return witness
        if (
            self._base.is_held_to_float16
            and is_like_a_sample
            and self._is_too_noisy(result.measures)
        ):
            return witness
        if comparison.is_lossy:
            is_telling = is_like_a_sample or self._is_worse(result)
            findings = (
                faulty_layers(comparison, self._base.beside_another(inputs)) if is_telling else []
            )
            return replace(witness, focus=None, findings=findings) if findings else None
        for target, found in zip(comparison.targets, result.measures):
            if found.is_rounding:
                self.warnings[
                    f"'{target.name}' differs on {witness.description}, but not in float64: "
                    "the conversion rounds more than its source"
                ] = None
            elif found.is_clear_failure and self._is_firm(
                comparison, target, found, inputs, golden
            ):
                return witness
        return None

    def _source_runs(self, inputs: Sequence[Value]) -> bool:
        source = self.comparison.sessions.source
        with suppress(LuciError), source.bounded(MOST_TENSOR_BYTES):
            source.sample(inputs)
            return True
        return False

    def _sound_golden(self, comparison: Comparison, inputs: list[Value]) -> dict[int, Value] | None:
        """The reference's values, unless the source gives NaN, infinity or nothing here."""
        has_nan = False

        def watch(written: Written) -> None:
            nonlocal has_nan
            array = written.array
            has_nan |= array is not None and is_float(array) and bool((array != array).any())

        if not comparison.source.unsupported:
            with comparison.sessions.source.bounded(MOST_TENSOR_BYTES):
                comparison.sessions.source.sample(inputs, watch)
        golden = comparison.sessions.reference.sample(inputs)
        for target, total in zip(comparison.targets, self._base.totals):
            array, (elements, finite, _) = (
                flatten(golden[target.source.output])[1],
                total.sum.counts,
            )
            overflows = is_float(array) and finite == elements and not np.isfinite(array).all()
            if overflows or (elements and not array.size):
                return None
        return None if has_nan else golden

    def _is_firm(
        self,
        comparison: Comparison,
        target: Target,
        found: Measure,
        inputs: list[Value],
        golden: Mapping[int, Value],
    ) -> bool:
        """Whether it is far beyond what another right runtime could make of the source."""
        if found.excess <= _MARGIN:
            return False
        expected = target.source.view(golden)
        for seed in range(0 if comparison.source.unsupported else _JITTERED_RUNS):
            other = target.source.view(comparison.sessions.source.sample(inputs, Jitter(seed)))
            if other.shape != expected.shape:
                return False
            if not is_float(expected):
                if Tolerance().excess(other, expected):
                    return False
            elif _MARGIN * np.abs(difference(other, expected)).max() >= (found.max_abs_error or 0):
                return False
        return True

    def _is_worse(self, result: SampleResult) -> bool:
        """Whether some output is further off than on the samples."""
        return any(
            (found.sqnr_db or math.inf) < (total.sum.sqnr_db or math.inf)
            or (found.max_abs_error or 0) > (total.sum.max_abs_error or 0)
            for total, found in zip(self._base.totals, result.measures)
        )


def faulty_layers(comparison: Comparison, samples: list[list[Value]]) -> list[Finding]:
    """Of a lossy model. Its ranges are not judged, as nobody calibrated it for these inputs."""

    def diagnose(alignment: Alignment) -> Diagnosis:
        alignment.find_faults(alignment.comparison.score_targets, masked_faults(alignment.walk))
        return Diagnosis([fault.finding for fault in alignment.faults])

    return Router(comparison).align(samples, diagnose).diagnosis.findings
