"""One verification from start to end: the samples, the layers, what lies beyond, the report."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from luci_interp.core import CheckError, LuciError, Shape, Value
from luci_interp.core.context import Concern
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.compare.diagnosis import Diagnosis, Reproducer, as_warning
from luci_interp.golden.compare.same_graph import check_nodes
from luci_interp.golden.data import Samples
from luci_interp.golden.data.batches import in_small_batches
from luci_interp.golden.decoding.survey import Decoded, decode
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.locate.breakdown import breakdown_finding
from luci_interp.golden.locate.non_finite import first_non_finite
from luci_interp.golden.output.memory import shortage
from luci_interp.golden.probe.base import Base, Latent
from luci_interp.golden.probe.exploration import DEFAULT_STEPS, Exploration, explore
from luci_interp.golden.report.lossy import Advice
from luci_interp.golden.report.records import Coverage, Finding, Verdict
from luci_interp.golden.report.report import Report
from luci_interp.golden.runtimes.dump import Dump
from luci_interp.golden.verify.decision import Grounds, decide
from luci_interp.golden.verify.examination import (
    Examination,
    examine,
    examine_backend,
    examine_witness,
)
from luci_interp.golden.verify.hint import Spot, debug_command
from luci_interp.golden.verify.layouts import layout_doubt, untold_cubes
from luci_interp.golden.verify.options import Options
from luci_interp.golden.verify.origins import with_origin
from luci_interp.golden.verify.outputs import is_saturated_over_agreeing_layers, judge
from luci_interp.golden.verify.preparation import Prepared
from luci_interp.golden.verify.sampling import SampleTotals, run_samples
from luci_interp.golden.verify.summary import (
    Steps,
    file_record,
    headline,
    mode_of,
    notes,
    operators_in_reach,
    versions,
)
from luci_interp.golden.verify.tokens import add_steps, for_the_samples
from luci_interp.golden.verify.weighing import Weighing
from luci_interp.loaders.torch import TRAINING_MODE

_SAMPLE_SETTINGS = ("samples", "shape", "range", "mean", "std", "prompt", "tokenizer")


class Outcome(NamedTuple):
    report: Report
    reproducer: Reproducer | None
    # The steps of an input that shows the first fault, or a latent one.
    witness: Sequence[list[Value]]
    # Whose source takes that input, and the sample that the findings rest on.
    comparison: Comparison
    position: int
    # The step of the decode loop that they rest on instead, if they do.
    step: int | None = None
    # By Ctrl-C, after the verdict was known.
    is_interrupted: bool = False


def run_verification(prepared: Prepared, options: Options) -> Outcome:
    sampled = run_samples(prepared, options.jobs, options.scheduler)
    # A faulty model's NaN and overflows are findings, not accidents.
    with np.errstate(all="ignore"):
        verification = _Verification(prepared, options, sampled)
        try:
            verification.look_at_layers()
            if verification.verdict == "pass":
                verification.go_beyond_samples()
        except KeyboardInterrupt:
            if not verification.has_failed:
                raise
            verification.diagnosis.is_interrupted = True
        except MemoryError as error:
            if not verification.has_failed:
                raise
            verification.diagnosis.warnings.append(f"locating the fault {shortage(error)}")
        report, reproducer = verification.report(), verification.diagnosis.reproducer
        witness, position = verification.witness, verification.position
        step, is_interrupted = verification.debug_step, verification.diagnosis.is_interrupted
        if is_interrupted:
            report.notes.append("The search was interrupted, so this is all that it had found.")
        return Outcome(
            report, reproducer, witness, verification.of_witness, position, step, is_interrupted
        )


class _Verification:
    def __init__(self, prepared: Prepared, options: Options, sampled: SampleTotals) -> None:
        self._prepared, self._options, self._sampled = prepared, options, sampled
        self._comparison, self._beyond = prepared.comparison, Exploration()
        self._obstacle: str | None = None
        self._decoded = Decoded()
        self._decode()
        self._judge()
        self._on_samples = self._judgement.standing
        # For a lossy model, the same with a large batch in pieces.
        self._in_pieces = prepared
        self.position = sampled.worst_positions(self._judgement.failed)[0]
        self.diagnosis, self._inputs = Diagnosis(), prepared.samples[self.position].values
        self._alignment: Alignment | None = None
        self._layout_doubt: str | None = None
        self._advice: list[Advice] = []
        # Nothing that is still to come can change that.
        self.has_failed = False

    def look_at_layers(self) -> None:
        outputs_differ = bool(self._judgement.failed)
        if outputs_differ:
            self._doubt_layouts()
        if outputs_differ or not (
            self.verdict == "fail" and untold_cubes(self._prepared, self.position)
        ):
            self._tell_of_failure(is_located=False)
        if not self._layout_doubt:
            self.diagnosis, self.position, self._alignment = self._examine()
            self._inputs = self._prepared.samples[self.position].values
        if self.diagnosis.is_interrupted:
            return
        if self.diagnosis.findings and not outputs_differ:
            self._doubt_layouts()
        self._tell_of_failure(is_located=True)
        self._trace_non_finite()
        self._explain_dispute()
        self._advice = self._weigh_layers()
        if self._decoded.unlocated and not self.diagnosis.findings:
            self.diagnosis.findings = [self._decoded.unlocated]

    def _tell_of_failure(self, is_located: bool) -> None:
        """An operator that met undefined values may still explain the difference."""
        may_be_undefined = self._comparison.shares_graph and any(
            each.kind is Concern.UNDEFINED for each in self._sampled.cautions
        )
        if self.has_failed or self.verdict != "fail" or (may_be_undefined and not is_located):
            return
        self.has_failed = True
        if self._options.on_failure:
            self._options.on_failure(self._headline())

    @property
    def verdict(self) -> Verdict:
        return decide(self._grounds()).verdict

    @property
    def witness(self) -> Sequence[list[Value]]:
        beyond = self._beyond
        if self._is_of_own_cache and (script := self._prepared.script):
            return [script.first_sample(self._prepared.comparison.pairing.text.source)]
        if beyond.witness or beyond.latent:
            return (
                beyond.witness.steps
                if beyond.witness
                else next((e.steps for e in beyond.latent if e.steps), ())
            )
        return [self._inputs] if self.verdict == "fail" else ()

    @property
    def of_witness(self) -> Comparison:
        """Whose source takes the witness: a step may have run another signature."""
        is_own = self.debug_step is not None and not self._is_of_own_cache
        return self._comparison if is_own else self._prepared.comparison

    @property
    def _is_of_own_cache(self) -> bool:
        """Whether the fault shows at a step that no inputs of the source can stand for."""
        return self.debug_step is not None and not self._prepared.comparison.pairing.compares_cache

    @property
    def debug_step(self) -> int | None:
        """The step of the decode loop at which the first fault was located."""
        witness, unlocated = self._beyond.witness, self._decoded.unlocated
        if witness is None or witness is not self._decoded.witness:
            return unlocated.step if unlocated in self.diagnosis.findings and unlocated else None
        return witness.step if witness.origin is None else witness.origin

    def _decode(self) -> None:
        """Before any layer is looked at, so that two alignments are never held at once."""
        prepared, options, sampled = self._prepared, self._options, self._sampled
        comparison, script = prepared.comparison, prepared.script
        if script is None or options.quick or sampled.breakdown:
            return
        if (
            comparison.pairing.text.converted.roles.growing
            and not comparison.subject.runtime.resizes
        ):
            self._decoded.warnings.append("no later step ran, as a program takes only one size")
            return
        agrees = not any(total.clear_failures for total in sampled.totals) or comparison.is_lossy
        base = self._base(prepared, is_held_to_float16=False)
        self._decoded = decode(base, script, agrees, options.steps is not None)
        sampled.graphs_run = dict.fromkeys(self._decoded.graphs_run, 0) | sampled.graphs_run

    def _base(self, prepared: Prepared, is_held_to_float16: bool) -> Base:
        comparison, samples, options = prepared.comparison, prepared.samples, self._options
        # The sizes of the samples, as if the user had given them.
        shapes: dict[str | int, Shape] = {
            at: each.shape
            for at, each in enumerate(samples[0].values)
            if isinstance(each, np.ndarray)
        }
        given = replace(options, roles=prepared.question.roles)
        return Base(
            comparison,
            samples,
            list(self._sampled.totals),
            prepared.question,
            given if comparison.subject.runtime.resizes else replace(given, shape=shapes),
            options.has_real_inputs,
            is_held_to_float16,
        )

    def go_beyond_samples(self) -> None:
        comparison, samples, *_ = self._in_pieces
        options, alignment, runtime = self._options, self._alignment, comparison.subject.runtime
        if options.quick or not comparison.reference.runtime.can_run_again:
            indices = [node.index for node in comparison.converted.nodes]
            self._beyond.coverage = Coverage(len(indices), 0, 0, indices)
            return
        base = self._base(self._in_pieces, self._judgement.standing.is_held_to_float16)
        # One of unrolled models has other graphs than the search goes by.
        is_whole = alignment and alignment.comparison is comparison
        is_fit = alignment and is_whole and not alignment.faults and self._sampled.disputed is None
        steps = options.steps or DEFAULT_STEPS if runtime.keeps_state else 1
        self._beyond = Exploration(self._decoded.witness)
        if self._beyond.witness is None:
            self._beyond = explore(base, steps, alignment if is_fit else None)
        if self._beyond.coverage and self._decoded.count:
            self._beyond.coverage = replace(self._beyond.coverage, steps=self._decoded.count)
        if comparison.backend and not comparison.given:
            self._beyond.latent += [
                Latent(each, [self._inputs]) for each in self.diagnosis.differences
            ]
            self.diagnosis.differences = []
        if witness := self._beyond.witness:
            self._comparison, self._inputs = witness.comparison, witness.steps[-1]
            if witness.comparison.pairing is not comparison.pairing:
                self._sampled = self._sampled.afresh(witness.comparison)
            self._sampled.widen(witness.comparison)
            self._sampled.add(len(samples), "witness", witness.result)
            self._judge()
            self._tell_of_failure(is_located=False)
            self.diagnosis = examine_witness(self._in_pieces, witness, self.diagnosis)
            self._trace_non_finite()
        elif options.strict:
            self.diagnosis.findings = [each.finding for each in self._beyond.latent]

    def _judge(self) -> None:
        first = self._prepared.samples[0].values
        # A witness has no label, and is no sample for the gates to count.
        options = self._options
        if self._beyond.witness or self._prepared.departure:
            options = replace(options, labels=None, min_top1=None, max_accuracy_drop=None)
        gates = for_the_samples(options, self._prepared.comparison, self._decoded)
        self._judgement = judge(self._comparison, self._sampled.totals, first, gates)
        add_steps(self._judgement, self._prepared.comparison, self._decoded, options)
        self._warnings = [*self._sampled.warnings, *self._judgement.warnings]

    def report(self) -> Report:
        comparison, judgement, diagnosis = self._comparison, self._judgement, self.diagnosis
        (verdict, doubt, warning), beyond = decide(self._grounds()), self._beyond
        departure, witness = self._prepared.departure, self._witness_description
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
            self._idle_warning(),
            warning,
            *map(as_warning, diagnosis.differences),
            *diagnosis.warnings,
            *self._decoded.warnings,
            *beyond.warnings,
        ]
        settings = self._options.recorded() | {"arithmetic": comparison.settings.arithmetic}
        count, asked = len(self._prepared.samples), self._prepared.comparison
        findings = (replace(each, step=self._step(each)) for each in diagnosis.findings)
        return Report(
            verdict=verdict,
            summary=self._headline(),
            mode=mode_of(asked),
            golden=asked.reference.runtime.name,
            samples=count,
            source=file_record(asked.source),
            converted=None if comparison.shares_graph else file_record(comparison.converted),
            outputs=outputs,
            scores=judgement.scores,
            layers=diagnosis.layers,
            layers_checked=len(diagnosis.layers) or len(comparison.targets),
            layers_total=operators_in_reach(comparison, diagnosis),
            findings=[with_origin(each, comparison, departure) for each in findings],
            notes=notes(comparison, judgement, diagnosis) + self._decoded.notes + beyond.notes,
            warnings=list(dict.fromkeys(filter(None, warnings))),
            seed=comparison.settings.seed,
            settings=settings,
            versions=versions(asked),
            next_command=self._next_command(settings),
            latent=[with_origin(each.finding, comparison) for each in beyond.latent],
            coverage=None if witness else beyond.coverage,
            witness=witness,
            backend=comparison.backend.name if comparison.backend else None,
            more_findings=diagnosis.more_findings,
            accuracy=self._on_samples.accuracy,
            flipped=self._on_samples.flips(),
            advice=self._advice,
            steps=self._decoded.steps,
        )

    @property
    def _witness_description(self) -> str | None:
        witness, departure = self._beyond.witness, self._prepared.departure
        return witness.description if witness else departure.witness if departure else None

    def _headline(self) -> str:
        (verdict, doubt, _), witness = decide(self._grounds()), self._witness_description
        outputs = self._judgement.outputs
        logits = next((each for each in outputs if each.kl_divergence is not None), None)
        return headline(
            self._prepared.comparison,
            len(self._prepared.samples),
            verdict,
            self._training_mode(verdict) or doubt or self._reason(witness),
            None if witness else self._on_samples,
            Steps(self._decoded.count, logits),
        )

    def _step(self, finding: Finding) -> int | None:
        """A sample with an empty cache is a first step."""
        witness, source = self._beyond.witness, self._prepared.comparison.pairing.text.source
        if witness and witness.step is not None:
            return witness.step
        if finding.step is not None or witness or self._prepared.script is None:
            return finding.step
        return 0 if source.roles.starts_empty and not source.past_of(self._inputs) else None

    def _idle_warning(self) -> str | None:
        idle, coverage = self._sampled.idle_graphs, self._beyond.coverage
        is_probed = coverage and not (coverage.unchecked or self._comparison.shares_graph)
        if not idle or is_probed or self._beyond.witness:
            return None
        return f"no sample ran {', '.join(idle[:3])}, which is unchecked"

    def _training_mode(self, verdict: Verdict) -> str | None:
        is_training = TRAINING_MODE in self._comparison.source.warnings
        return TRAINING_MODE if is_training and verdict != "pass" else None

    def _reason(self, witness: str | None) -> str | None:
        if witness and self.debug_step is not None:
            return f"first at {witness}"
        if witness:
            return f"not on the samples, but on {witness}"
        return (
            "--strict fails a latent finding"
            if self._options.strict and self._beyond.latent
            else None
        )

    def _next_command(self, settings: dict[str, Any]) -> str | None:
        comparison, findings, saved = (
            self._comparison,
            self.diagnosis.findings,
            self._options.witness,
        )
        if (step := self.debug_step) is not None:
            is_in_cache = self._beyond.witness and self._beyond.witness.origin is not None
            kept = {k: v for k, v in settings.items() if not (is_in_cache and k == "outputs")}
            focus = self._beyond.witness and self._beyond.witness.focus
            spot = Spot(step=step, model=(focus.comparison if focus else comparison).converted)
            if key := self._decoded.other_prefill:
                kept = {k: v for k, v in kept.items() if k not in _SAMPLE_SETTINGS}
                kept, spot = kept | {"signature": key}, spot._replace(step=None)
            return debug_command(self._prepared.comparison, kept, spot, findings)
        if not (self._beyond.witness or self._beyond.latent):
            return debug_command(comparison, settings, Spot(self.position), findings)
        # The debugger runs one step.
        if saved is None or len(self.witness) != 1:
            return None
        findings = findings or [each.finding for each in self._beyond.latent if each.steps]
        kept = {name: value for name, value in settings.items() if name not in _SAMPLE_SETTINGS}
        return debug_command(comparison, kept | {"inputs": [os.fspath(saved)]}, Spot(), findings)

    def _examine(self) -> Examination:
        comparison, judgement, sampled = self._comparison, self._judgement, self._sampled
        positions = sampled.worst_positions(judgement.failed)
        is_wanted = self._options.layers or self._options.html is not None
        is_needed = comparison.is_lossy or not comparison.reference.runtime.can_run_again
        if comparison.backend:
            return self._examine_backend(positions[0], is_wanted)
        if sampled.breakdown and isinstance(error := sampled.breakdown[1], CheckError):
            position = sampled.breakdown[0]
            samples = self._prepared.samples
            finding = breakdown_finding(
                comparison, samples[position].values, error, samples[0].values
            )
            return Examination(Diagnosis([finding]), position)
        try:
            if is_wanted or is_needed or judgement.failed or judgement.is_static:
                failed, is_disputed = judgement.failed, sampled.disputed is not None
                if pieces := self._pieces(positions[0]):
                    self._in_pieces = self._prepared._replace(samples=pieces)
                    worst = [sampled.furthest_row % len(pieces)]
                    found = examine(self._in_pieces, worst, failed, is_disputed)
                    return found._replace(position=positions[0])
                return examine(self._prepared, positions, failed, is_disputed, sampled.graphs_run)
        except LuciError as obstacle:
            self._obstacle = f"the layers could not be compared: {obstacle}"
            self._warnings.append(self._obstacle)
        return Examination(Diagnosis(), positions[0])

    def _pieces(self, position: int) -> Samples | None:
        comparison = self._comparison
        models = comparison.source, comparison.converted
        can_cut = comparison.is_lossy and comparison.reference.runtime.can_run_again
        if not can_cut or any(model.graphs[1:] for model in models):
            return None
        return in_small_batches(models, self._prepared.samples[position])

    def _weigh_layers(self) -> list[Advice]:
        judgement, options = self._judgement, self._options
        prepared = self._in_pieces._replace(question=options)
        alignment = None if self._layout_doubt else self._alignment
        weighing = Weighing(prepared, self.diagnosis, alignment, judgement.standing.worst_sqnr_db)
        is_unjudged = not judgement.standing.is_judged
        if judgement.falls_short or (is_unjudged and weighing.is_ruined_by_weights):
            weighing.blame_the_costliest()
        if not options.advise or self._comparison.backend:
            return []
        return weighing.advice(options.bar)

    def _examine_backend(self, position: int, is_wanted: bool) -> Examination:
        failed = self._judgement.failed
        position, breakdown = self._sampled.breakdown or (position, None)
        is_needed = failed or self._comparison.is_coarse or self._judgement.is_static
        if self._options.quick and not (is_needed or is_wanted):
            return Examination(Diagnosis(), position)
        inputs, surveys = self._prepared.samples[position].values, self._options.layers
        return Examination(
            examine_backend(self._prepared, inputs, failed, breakdown, surveys), position
        )

    def _doubt_layouts(self) -> None:
        if not self._comparison.backend:
            self._layout_doubt = layout_doubt(self._prepared, self.position)
        if self._layout_doubt:
            self.diagnosis = Diagnosis()
            self._judgement.withhold_failures()

    def _trace_non_finite(self) -> None:
        comparison, counts = self._comparison, (total.sum.counts for total in self._sampled.totals)
        is_finite = not any(
            unmatched or finite < elements for elements, finite, unmatched in counts
        )
        if is_finite or self._sampled.breakdown:
            return
        inputs = comparison.pairing.converted_inputs(self._inputs)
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
                for first in finding.suspects[:1]:
                    warning += f": at its operator {first.label}, {finding.description}"
        self._warnings.append(warning)

    def _grounds(self) -> Grounds:
        comparison, judgement, diagnosis = self._comparison, self._judgement, self.diagnosis
        runtime, doubt = comparison.reference.runtime, self._sampled.doubt or diagnosis.doubt
        if isinstance(runtime, Dump) and runtime.has_strange_names and not comparison.targets:
            doubt = "the dump has none of the outputs, and arrays that name no tensor"
        return Grounds(
            outputs_fail=judgement.fails,
            outputs_doubt=judgement.doubt,
            rests_on_layers=comparison.rests_on_layers,
            layers_fail=bool(diagnosis.findings),
            layers_obstacle=self._obstacle
            or (None if diagnosis.layers else "no layer could be compared"),
            undefined=self._undefined() if comparison.shares_graph else None,
            layout_doubt=self._layout_doubt,
            other_doubt=doubt,
            fails_strictly=self._options.strict and bool(self._beyond.latent),
            is_static=judgement.is_static,
            is_saturated=judgement.is_static
            and is_saturated_over_agreeing_layers(comparison, diagnosis),
        )

    def _undefined(self) -> str | None:
        """A kernel's warning, if each differing operator has met values with no defined result."""
        cautions = reversed(self._sampled.cautions)
        texts = {str(each.node): each.text for each in cautions if each.kind is Concern.UNDEFINED}
        nodes = (
            f.suspects[0].node_in(self._comparison.converted) if f.suspects else None
            for f in self.diagnosis.findings
        )
        reasons = [texts.get(str(node)) for node in nodes]
        return reasons[0] if reasons and all(reasons) else None
