"""Look at the layers, in the way that suits the comparison. `verify` and `debug` share this."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from luci_interp.core import LuciError, Value
from luci_interp.golden.compare.comparison import Comparison, Target
from luci_interp.golden.compare.diagnosis import Diagnosis
from luci_interp.golden.compare.same_graph import check_nodes
from luci_interp.golden.data import Sample, Samples
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.locate.breakdown import breakdown_finding
from luci_interp.golden.locate.exact import diagnose_exact
from luci_interp.golden.locate.interface import interface_cause
from luci_interp.golden.lossy.layers import diagnose_lossy, is_rounding_of_converted
from luci_interp.golden.probe.base import Witness
from luci_interp.golden.report.records import Finding
from luci_interp.golden.verify.preparation import Prepared

# A lossy model is aligned on so many samples at most, and its ranges are watched on so many.
_MOST_ALIGNED, _MOST_WATCHED = 4, 32


class Examination(NamedTuple):
    diagnosis: Diagnosis
    # The sample that it rests on.
    position: int
    alignment: Alignment | None = None


def examine(
    prepared: Prepared, positions: Sequence[int], failed: Collection[Target], is_disputed: bool
) -> Examination:
    """On the first of these samples. `is_disputed`: we and the golden differ on the source."""
    comparison, position = prepared.comparison, positions[0]
    inputs = prepared.samples[position].values
    if comparison.shares_graph:
        return Examination(_same_graph(comparison, inputs, bool(failed)), position)
    # A dump has one run, and alignment needs two.
    is_sound = not (is_disputed or comparison.source.unsupported)
    trusts_interpreter = is_sound or not comparison.reference.runtime.can_run_again
    alignments = (
        (
            at,
            Alignment(
                comparison,
                prepared.beside_another(prepared.samples[at].values),
                trusts_interpreter,
                prepared.question,
            ),
        )
        for at in positions[:_MOST_ALIGNED]
    )
    if comparison.is_lossy:
        return _lossy(prepared, alignments)
    _, alignment = next(alignments)
    return Examination(_exact(alignment, failed), position, alignment)


def examine_witness(prepared: Prepared, witness: Witness, earlier: Diagnosis) -> Diagnosis:
    """Where fault location finds nothing, what the search knows of the fault stands."""
    known = Diagnosis(witness.findings, earlier.layers, earlier.warnings)
    if error := witness.result.breakdown:
        return replace(
            known, findings=[breakdown_finding(witness.comparison, witness.steps[-1], error)]
        )
    if witness.focus is None:
        return known
    comparison, inputs = witness.focus
    is_same = comparison is witness.comparison
    result = witness.result if is_same else comparison.check(inputs)
    failed = [each for each, found in zip(comparison.targets, result.measures) if not found.agrees]
    others = list(prepared.samples[: _MOST_ALIGNED if is_same else 0])
    samples = Samples(1 + len(others), [Sample("witness", inputs), *others].__getitem__)
    try:
        found = examine(
            Prepared(comparison, samples, prepared.question), [0], failed, False
        ).diagnosis
    except LuciError:
        return known
    return found if found.findings or not known.findings else known


def _exact(alignment: Alignment, failed: Collection[Target]) -> Diagnosis:
    diagnosis = diagnose_exact(alignment, failed)
    first = next(iter(diagnosis.findings), Finding([], [], None, "the outputs differ"))
    is_explained = len(diagnosis.findings) == 1 and first.cause
    if (
        failed
        and not is_explained
        and (cause := interface_cause(alignment.comparison, alignment.held_out))
    ):
        diagnosis.findings = [replace(first, cause=cause, caveat=None, repair=None)]
    return diagnosis


def _lossy(prepared: Prepared, alignments: Iterator[tuple[int, Alignment]]) -> Examination:
    """On each sample in turn, until one shows a fault."""
    is_real_data = prepared.question.inputs is not None
    position, alignment = next(alignments)
    others = (sample.values for sample in prepared.samples[:_MOST_WATCHED])
    first = diagnose_lossy(alignment, others, is_real_data)
    if first.findings and is_rounding_of_converted(prepared.comparison, alignment.samples):
        first = Diagnosis([], [replace(each, verdict="pass") for each in first.layers])
    elif not first.findings:
        for at, other in alignments:
            if (later := diagnose_lossy(other, (), is_real_data)).findings:
                return Examination(later, at, other)
    return Examination(first, position, alignment)


def _same_graph(comparison: Comparison, inputs: Sequence[Value], has_failed: bool) -> Diagnosis:
    diagnosis = check_nodes(comparison, inputs)
    if has_failed and not diagnosis.findings:
        diagnosis.warnings.append(
            "no operator differs when it is fed the golden's values: small errors add up"
        )
    if has_failed or not comparison.targets:
        return diagnosis
    layers = [
        replace(each, verdict="warning") if each.verdict == "fail" else each
        for each in diagnosis.layers
    ]
    return Diagnosis([], layers, differences=diagnosis.findings)
