"""One verification from start to end: the samples, then the layers, then the report."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from luci_interp.core import LuciError
from luci_interp.core.context import Concern
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.compare.diagnosis import Diagnosis, Reproducer, as_warning
from luci_interp.golden.compare.same_graph import check_nodes
from luci_interp.golden.locate.non_finite import first_non_finite
from luci_interp.golden.report.report import Report
from luci_interp.golden.runtimes.dump import Dump
from luci_interp.golden.verify.decision import Grounds, decide
from luci_interp.golden.verify.examination import Examination, examine
from luci_interp.golden.verify.hint import debug_command
from luci_interp.golden.verify.options import Options
from luci_interp.golden.verify.outputs import is_saturated_over_agreeing_layers, judge
from luci_interp.golden.verify.preparation import Prepared
from luci_interp.golden.verify.sampling import SampleTotals, run_samples
from luci_interp.golden.verify.summary import file_record, headline, mode_of, notes, versions


def run_verification(prepared: Prepared, options: Options) -> tuple[Report, Reproducer | None]:
    sampled = run_samples(prepared, options.jobs, options.scheduler)
    # A faulty model's NaN and overflows are findings, not accidents.
    with np.errstate(all="ignore"):
        verification = _Verification(prepared, options, sampled)
        return verification.report(), verification.diagnosis.reproducer


class _Verification:
    def __init__(self, prepared: Prepared, options: Options, sampled: SampleTotals) -> None:
        self._prepared, self._options, self._sampled = prepared, options, sampled
        comparison = self._comparison = prepared.comparison
        self._judgement = judge(comparison, sampled.totals, prepared.samples[0].values, options)
        self._warnings = [*sampled.warnings, *self._judgement.warnings]
        self._obstacle: str | None = None
        self.diagnosis, self._position, _ = self._examine()
        self._trace_non_finite()
        self._explain_dispute()

    def report(self) -> Report:
        comparison, judgement, diagnosis = self._comparison, self._judgement, self.diagnosis
        verdict, doubt, warning = decide(self._grounds())
        if judgement.doubt and not judgement.fails:
            diagnosis.findings = []
        outputs = judgement.outputs
        if comparison.is_lossy or (doubt and not judgement.doubt):
            outputs = [
                replace(each, verdict=verdict) if each.verdict == "pass" else each
                for each in outputs
            ]
        warnings = [
            *self._warnings,
            warning,
            *map(as_warning, diagnosis.differences),
            *diagnosis.warnings,
        ]
        settings = self._options.recorded() | {"arithmetic": comparison.settings.arithmetic}
        count = len(self._prepared.samples)
        return Report(
            verdict=verdict,
            summary=headline(comparison, count, verdict, doubt),
            mode=mode_of(comparison),
            golden=comparison.reference.runtime.name,
            samples=count,
            source=file_record(comparison.source),
            converted=None if comparison.shares_graph else file_record(comparison.converted),
            outputs=outputs,
            scores=judgement.scores,
            layers=diagnosis.layers,
            layers_checked=len(diagnosis.layers) or len(comparison.targets),
            layers_total=len(comparison.converted.nodes),
            findings=diagnosis.findings,
            notes=notes(comparison, judgement, diagnosis),
            warnings=list(dict.fromkeys(filter(None, warnings))),
            seed=comparison.settings.seed,
            settings=settings,
            versions=versions(comparison),
            next_command=debug_command(comparison, settings, self._position, diagnosis.findings),
        )

    def _examine(self) -> Examination:
        comparison, judgement, sampled = self._comparison, self._judgement, self._sampled
        positions = sampled.worst_positions(judgement.failed)
        is_wanted = self._options.layers or self._options.html is not None
        is_needed = comparison.is_lossy or not comparison.reference.runtime.can_run_again
        try:
            if is_wanted or is_needed or judgement.failed or judgement.is_static:
                return examine(
                    self._prepared, positions, judgement.failed, sampled.disputed is not None
                )
        except LuciError as error:
            self._obstacle = f"the layers could not be compared: {error}"
            self._warnings.append(self._obstacle)
        return Examination(Diagnosis(), positions[0])

    def _trace_non_finite(self) -> None:
        comparison, counts = self._comparison, (total.sum.counts for total in self._sampled.totals)
        if not any(unmatched or finite < elements for elements, finite, unmatched in counts):
            return
        inputs = comparison.pairing.converted_inputs(self._prepared.samples[self._position].values)
        if origin := first_non_finite(comparison.sessions.subject, inputs):
            self._warnings.append(str(origin))
            self.diagnosis.findings = list(map(origin.noted_in, self.diagnosis.findings))

    def _explain_dispute(self) -> None:
        if self._sampled.disputed is None:
            return
        source, reference = self._comparison.source, self._comparison.reference
        warning = f"{reference.runtime.name} and luci-interp disagree on the source itself"
        with suppress(LuciError):
            alone = Comparison(Pairing(source, source), reference, shares_graph=True)
            inputs = self._prepared.samples[self._sampled.disputed].values
            for finding in check_nodes(alone, inputs).findings[:1]:
                first = finding.suspects[0]
                warning += (
                    f": at its operator {first.index} {first.operator}, {finding.description}"
                )
        self._warnings.append(warning)

    def _grounds(self) -> Grounds:
        comparison, judgement, diagnosis = self._comparison, self._judgement, self.diagnosis
        runtime, doubt = comparison.reference.runtime, self._sampled.doubt or diagnosis.doubt
        if isinstance(runtime, Dump) and runtime.unmatched and not comparison.targets:
            doubt = "the dump has none of the outputs, and arrays that name no tensor"
        return Grounds(
            outputs_fail=judgement.fails,
            outputs_doubt=judgement.doubt,
            rests_on_layers=comparison.is_lossy or not comparison.targets,
            layers_fail=bool(diagnosis.findings),
            layers_obstacle=self._obstacle
            or (None if diagnosis.layers else "no layer could be compared"),
            undefined=self._undefined() if comparison.shares_graph else None,
            other_doubt=doubt,
            is_static=judgement.is_static,
            is_saturated=judgement.is_static
            and is_saturated_over_agreeing_layers(comparison, diagnosis),
        )

    def _undefined(self) -> str | None:
        """A kernel's warning, if each differing operator has met values with no defined result."""
        cautions = reversed(self._sampled.cautions)
        texts = {str(each.node): each.text for each in cautions if each.kind is Concern.UNDEFINED}
        nodes = (
            self._comparison.converted.nodes[f.suspects[0].index] for f in self.diagnosis.findings
        )
        reasons = [texts.get(str(node)) for node in nodes]
        return reasons[0] if reasons and all(reasons) else None
