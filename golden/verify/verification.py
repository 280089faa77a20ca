"""One verification from start to end: the samples, then the layers, then the report."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from luci_interp.core import LuciError, Value
from luci_interp.golden.compare.comparison import Comparison, SampleResult, run
from luci_interp.golden.compare.diagnosis import Diagnosis, Reproducer, as_warning
from luci_interp.golden.compare.flips import check_sample
from luci_interp.golden.compare.same_graph import check_nodes
from luci_interp.golden.data import DataOptions, Samples
from luci_interp.golden.data.second_sample import second_sample
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.locate.exact import diagnose_exact
from luci_interp.golden.locate.interface import interface_cause
from luci_interp.golden.locate.non_finite import first_non_finite
from luci_interp.golden.lossy.layers import diagnose_lossy, is_rounding_of_converted
from luci_interp.golden.numerics.measure import Sketch, Total
from luci_interp.golden.output.text import progress
from luci_interp.golden.report.records import Finding, Report, Verdict
from luci_interp.golden.verify.hint import debug_command
from luci_interp.golden.verify.summary import file_record, headline, notes, versions
from luci_interp.golden.verify.verdict import (
    Gates,
    Judgement,
    is_saturated_over_agreeing_layers,
    judge,
)
from luci_interp.golden.workers.parallel import ordered_map

# A lossy model is aligned on so many samples at most, and its ranges are watched on so many.
_MOST_ALIGNED, _MOST_WATCHED = 4, 32


@dataclass(frozen=True)
class _Work:
    comparison: Comparison
    samples: Samples


def _check(work: _Work, position: int) -> tuple[str, SampleResult]:
    sample = work.samples[position]
    result = check_sample(work.comparison, sample.values)
    result.warnings += work.samples.warnings
    return sample.name, result


class Verification:
    def __init__(
        self, comparison: Comparison, samples: Samples, data: DataOptions, is_real_data: bool
    ) -> None:
        self._is_real_data = is_real_data
        self._graphs_run: set[int] = set()
        # Why one sample that agrees is not enough, if it is not.
        self._doubt: str | None = None
        self._comparison, self._samples, self._data = comparison, samples, data
        self._totals = [Total() for _ in comparison.targets]
        self._warnings = dict.fromkeys(comparison.pairing.warnings)
        # The first sample on which our run of the source disputes the golden.
        self._disputed: int | None = None
        self.reproducer: Reproducer | None = None

    def run_samples(self, jobs: int, scheduler: str | None) -> None:
        count = len(self._samples)
        work = _Work(self._comparison, self._samples)
        results = ordered_map(_check, work, range(count), jobs=jobs, scheduler=scheduler)
        for position, (name, result) in enumerate(progress(results, count, "sample")):
            for total, found in zip(self._totals, result.measures):
                total.add(position, name, found)
            self._warnings |= dict.fromkeys(result.warnings)
            self._graphs_run |= result.graphs_run
            if result.disputes_golden and self._disputed is None:
                self._disputed = position
        graphs = enumerate(self._comparison.converted.graphs)
        idle = [
            each.path for at, each in graphs if at not in self._graphs_run and not each.is_inlined
        ]
        if idle and not self._comparison.converted.signatures[1:]:
            self._warnings[f"no sample ran {', '.join(idle[:3])}, which is unchecked"] = None
        if count == 1:
            self._probe_movement()

    def report(self, wants_layers: bool, gates: Gates, settings: dict[str, Any]) -> Report:
        comparison = self._comparison
        judgement = judge(comparison, self._totals, self._samples[0].values, gates)
        self._warnings |= dict.fromkeys(judgement.warnings)
        must_align = comparison.mode == "lossy" or comparison.golden.dump is not None
        diagnosis, obstacle = Diagnosis(), None
        if wants_layers or must_align or judgement.failed or judgement.is_static:
            try:
                diagnosis = self._diagnose(judgement)
            except LuciError as error:
                obstacle = f"the layers could not be compared: {error}"
                self._warnings[obstacle] = None
        self._trace_non_finite(judgement, diagnosis)
        self._explain_dispute()
        verdict, doubt = self._conclude(judgement, diagnosis, obstacle)
        self._warnings |= dict.fromkeys(diagnosis.warnings)
        self.reproducer = diagnosis.reproducer
        outputs = judgement.outputs
        if comparison.mode == "lossy" or verdict == "inconclusive" != judgement.verdict:
            outputs = [
                replace(each, verdict=verdict) if each.verdict == "pass" else each
                for each in outputs
            ]
        return Report(
            verdict=verdict,
            summary=headline(comparison, len(self._samples), verdict, doubt),
            mode=comparison.mode,
            golden=comparison.golden.name,
            samples=len(self._samples),
            source=file_record(comparison.source),
            converted=None if comparison.mode == "runtime" else file_record(comparison.converted),
            outputs=outputs,
            scores=judgement.scores,
            layers=diagnosis.layers,
            layers_checked=len(diagnosis.layers) or len(comparison.targets),
            layers_total=len(comparison.converted.nodes),
            findings=diagnosis.findings,
            notes=notes(comparison, judgement, diagnosis),
            warnings=list(self._warnings),
            seed=comparison.settings.seed,
            settings=settings,
            versions=versions(comparison),
            next_command=self._next_command(diagnosis, settings, self._worst_position(judgement)),
        )

    def _probe_movement(self) -> None:
        """One sample cannot show that the outputs follow the inputs, so try a second."""
        comparison = self._comparison
        if comparison.golden.dump is not None:
            for total in self._totals:
                total.varies = True
            return
        with suppress(LuciError):
            first, second = self._two_samples(0)
            is_blank = all(
                np.unique(each).size == 1 for each in first if isinstance(each, np.ndarray)
            )
            if (
                is_blank
                and comparison.mode != "lossy"
                and any(
                    found.is_clear_failure for found in check_sample(comparison, second).measures
                )
            ):
                self._doubt = (
                    "the only sample is uniform, and the models differ on generated inputs"
                )
            values = run(comparison.runtimes.golden, second)
            for target, total in zip(comparison.targets, self._totals):
                if total.worst is not None:
                    total.see(Sketch.of(target.source.view(values), total.worst.tolerance))

    def _two_samples(self, position: int) -> list[list[Value]]:
        first = self._samples[position].values
        source, is_lossy = self._comparison.source, self._comparison.mode == "lossy"
        return [first, second_sample(source, first, self._samples, self._data, is_lossy)]

    def _worst_position(self, judgement: Judgement) -> int:
        failing = [
            t
            for target, t in zip(self._comparison.targets, self._totals)
            if target in judgement.failed
        ]
        return next((total.worst_position for total in failing or self._totals), 0)

    def _diagnose(self, judgement: Judgement) -> Diagnosis:
        comparison, position = self._comparison, self._worst_position(judgement)
        if comparison.mode == "runtime":
            return self._diagnose_same_graph(judgement, position)
        if comparison.mode == "lossy":
            return self._diagnose_lossy()
        samples = self._two_samples(position)
        alignment = self._align(samples)
        diagnosis = diagnose_exact(alignment, judgement.failed)
        first = next(iter(diagnosis.findings), Finding([], [], None, "the outputs differ"))
        is_explained = len(diagnosis.findings) == 1 and first.cause
        if (
            judgement.failed
            and not is_explained
            and (cause := interface_cause(comparison, samples[0]))
        ):
            diagnosis.findings = [replace(first, cause=cause)]
        return diagnosis

    def _align(self, samples: list[list[Value]]) -> Alignment:
        comparison = self._comparison
        is_sound = self._disputed is None and not comparison.source.unsupported
        # A dump has one run, and alignment needs two.
        return Alignment(comparison, samples, is_sound or comparison.golden.dump is not None)

    def _diagnose_lossy(self) -> Diagnosis:
        """On the worst sample of each output in turn, since a fault may show on few."""
        position, *worst = dict.fromkeys(total.furthest_position for total in self._totals) or [0]
        others = (sample.values for sample in self._samples[:_MOST_WATCHED])
        samples = self._two_samples(position)
        first = diagnose_lossy(self._align(samples), others, self._is_real_data)
        if first.findings and is_rounding_of_converted(self._comparison, samples):
            return Diagnosis([], [replace(each, verdict="pass") for each in first.layers])
        for other in worst[: _MOST_ALIGNED - 1] if not first.findings else ():
            later = diagnose_lossy(self._align(self._two_samples(other)), (), self._is_real_data)
            if later.findings:
                return later
        return first

    def _diagnose_same_graph(self, judgement: Judgement, position: int) -> Diagnosis:
        comparison = self._comparison
        diagnosis = check_nodes(
            comparison.converted, comparison.golden, self._samples[position].values
        )
        if judgement.failed and not diagnosis.findings:
            diagnosis.warnings.append(
                "no operator differs when it is fed the golden's values: small errors add up"
            )
        if comparison.targets and not judgement.failed:
            differing = [as_warning(finding) for finding in diagnosis.findings]
            layers = [
                replace(each, verdict="warning") if each.verdict == "fail" else each
                for each in diagnosis.layers
            ]
            return Diagnosis([], layers, differing)
        return diagnosis

    def _trace_non_finite(self, judgement: Judgement, diagnosis: Diagnosis) -> None:
        comparison = self._comparison
        if not any(
            total.sum.counts[2] or total.sum.counts[1] < total.sum.counts[0]
            for total in self._totals
        ):
            return
        inputs = comparison.pairing.converted_inputs(
            self._samples[self._worst_position(judgement)].values
        )
        origin = first_non_finite(comparison.runtimes.converted, inputs)
        if origin is None:
            return
        self._warnings[str(origin)] = None
        diagnosis.findings = [origin.noted_in(finding) for finding in diagnosis.findings]

    def _explain_dispute(self) -> None:
        if self._disputed is None:
            return
        golden = self._comparison.golden
        warning = f"{golden.name} and luci-interp disagree on the source itself"
        with suppress(LuciError):
            findings = check_nodes(
                golden.model, golden, self._samples[self._disputed].values
            ).findings
            for finding in findings[:1]:
                first = finding.suspects[0]
                warning += (
                    f": at its operator {first.index} {first.operator}, {finding.description}"
                )
        self._warnings[warning] = None

    def _conclude(
        self, judgement: Judgement, diagnosis: Diagnosis, obstacle: str | None
    ) -> tuple[Verdict, str]:
        comparison = self._comparison
        rests_on_layers = comparison.mode == "lossy" or not comparison.targets
        if comparison.mode == "runtime" and (undefined := self._undefined(diagnosis)):
            return "inconclusive", undefined
        if judgement.verdict == "fail":
            return "fail", ""
        if judgement.verdict == "inconclusive":
            diagnosis.findings = []
            return "inconclusive", judgement.doubt
        if rests_on_layers and diagnosis.findings:
            return "fail", ""
        if rests_on_layers and (obstacle or not diagnosis.layers):
            return "inconclusive", obstacle or "no layer could be compared"
        dump = comparison.golden.dump
        if dump and dump.unmatched and not comparison.targets:
            return (
                "inconclusive",
                "the dump has none of the outputs, and arrays that name no tensor",
            )
        if doubt := self._doubt or diagnosis.doubt:
            return "inconclusive", doubt
        if judgement.is_static:
            if not is_saturated_over_agreeing_layers(comparison, diagnosis):
                return "inconclusive", "nothing that was compared varies between samples"
            self._warnings[
                "the outputs are saturated: the verdict rests on the layers before them"
            ] = None
        return "pass", ""

    def _undefined(self, diagnosis: Diagnosis) -> str | None:
        """A kernel's warning, if each differing operator has met values with no defined result."""
        nodes = self._comparison.converted.nodes
        reasons = [
            next(
                (
                    text
                    for text in self._warnings
                    if text.startswith(f"{nodes[each.suspects[0].index]}: ")
                    and text.endswith("undefined")
                ),
                None,
            )
            for each in diagnosis.findings
        ]
        return reasons[0] if reasons and all(reasons) else None

    def _next_command(
        self, diagnosis: Diagnosis, settings: dict[str, Any], position: int
    ) -> str | None:
        suspects = diagnosis.findings[0].suspects if diagnosis.findings else []
        return (
            debug_command(self._comparison, settings, position, suspects[0].index)
            if suspects
            else None
        )
