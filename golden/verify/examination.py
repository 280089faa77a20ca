"""Look at the layers, in the way that suits the comparison. `verify` and `debug` share this."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from luci_interp.core import CheckError, LuciError, ModelError, Value
from luci_interp.golden.align.coded_twin import no_twin
from luci_interp.golden.compare.checking import compare_sample
from luci_interp.golden.compare.comparison import Comparison, Target
from luci_interp.golden.compare.diagnosis import Diagnosis
from luci_interp.golden.compare.same_graph import check_nodes
from luci_interp.golden.data import Sample, Samples
from luci_interp.golden.data.batches import rows_of
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.locate.breakdown import breakdown_finding
from luci_interp.golden.locate.exact import diagnose_exact
from luci_interp.golden.locate.interface import interface_cause
from luci_interp.golden.locate.patience import Patience
from luci_interp.golden.locate.routes import Router
from luci_interp.golden.lossy.layers import diagnose_lossy, is_rounding_of_converted
from luci_interp.golden.output.memory import holding
from luci_interp.golden.probe.base import Witness
from luci_interp.golden.report.records import Finding
from luci_interp.golden.shipped.diagnosis import RuntimeSearch
from luci_interp.golden.verify.preparation import Prepared
from luci_interp.golden.verify.weighing import Weighing

# A lossy model is aligned on so many samples at most, and its ranges are watched on so many.
_MOST_ALIGNED, _MOST_WATCHED, _MOST_WATCHED_ROWS = 4, 32, 128


class Examination(NamedTuple):
    diagnosis: Diagnosis
    # The sample that it rests on.
    position: int
    alignment: Alignment | None = None


@holding("the layers' values for two samples", "a smaller batch or --shape, or a part from extract")
def examine(
    prepared: Prepared,
    positions: Sequence[int],
    failed: Collection[Target],
    is_disputed: bool,
    first_to_run: Mapping[int, int] | None = None,
) -> Examination:
    """On the first of these samples. `is_disputed`: we and the golden differ on the source.

    `first_to_run` has a sample for each of the converted model's graphs that ran.
    """
    comparison, position = prepared.comparison, positions[0]
    if comparison.shares_graph:
        return _same_graph_on_each(prepared, position, bool(failed))
    # A dump has one run, and alignment needs two.
    is_sound = not (is_disputed or comparison.source.unsupported)
    trusts_interpreter = is_sound or not comparison.reference.runtime.can_run_again
    router = Router(
        comparison, trusts_interpreter, prepared.question, Patience(prepared.question.search_time)
    )
    if comparison.is_lossy:
        return _lossy(prepared, router, positions[:_MOST_ALIGNED], first_to_run or {})
    return _aligned(prepared, router, position, partial(_exact, comparison, failed))


def examine_backend(
    prepared: Prepared,
    inputs: Sequence[Value],
    failed: Collection[Target],
    breakdown: LuciError | None = None,
    surveys: bool = False,
) -> Diagnosis:
    """The layers are surveyed if the outputs show nothing, or if `surveys` asks for it."""
    comparison, question = prepared.comparison, prepared.question
    search = RuntimeSearch(comparison, inputs, question.casts, question.timeout)
    if failed:
        search.explain(failed, breakdown)
    if not breakdown and (surveys or not failed):
        search.survey()
    diagnosis = search.diagnosis()
    if failed or comparison.rests_on_layers:
        return diagnosis
    return replace(_as_differences(diagnosis), reproducer=diagnosis.reproducer, more_findings=0)


def examine_witness(prepared: Prepared, witness: Witness, earlier: Diagnosis) -> Diagnosis:
    """Where fault location finds nothing, what the search knows of the fault stands."""
    known = Diagnosis(witness.findings, earlier.layers, earlier.warnings)
    if witness.comparison.backend:
        targets, measures = witness.comparison.targets, witness.result.measures
        failed = [each for each, found in zip(targets, measures) if not found.agrees]
        there = prepared._replace(comparison=witness.comparison)
        return examine_backend(there, witness.steps[-1], failed, witness.result.breakdown)
    if isinstance(error := witness.result.breakdown, CheckError):
        is_own = witness.comparison.source is prepared.comparison.source
        usual = prepared.samples[0].values if is_own else witness.steps[-1]
        finding = breakdown_finding(witness.comparison, witness.steps[-1], error, usual)
        return replace(known, findings=[finding])
    if witness.focus is None:
        return known
    comparison, inputs = witness.focus
    is_checked = comparison is witness.comparison
    result = witness.result if is_checked else compare_sample(comparison, inputs)
    is_same = comparison.source is prepared.comparison.source
    failed = [each for each, found in zip(comparison.targets, result.measures) if not found.agrees]
    others = list(prepared.samples[: _MOST_ALIGNED if is_same else 0])
    samples = Samples(1 + len(others), [Sample("witness", inputs), *others].__getitem__)
    there = Prepared(comparison, samples, prepared.question)
    try:
        found, _, alignment = examine(there, [0], failed, False)
    except LuciError:
        return known
    weighing = Weighing(there._replace(samples=samples[:1]), found, alignment)
    if not any(each.mismatch for each in result.measures):
        weighing.blame_the_costliest()
    return found if found.findings or not known.findings else known


def _aligned(
    prepared: Prepared, router: Router, position: int, diagnose: Callable[[Alignment], Diagnosis]
) -> Examination:
    pair = prepared.beside_another(prepared.samples[position].values)
    diagnosis, alignment = router.align(pair, diagnose, (each.values for each in prepared.samples))
    return Examination(diagnosis, position, alignment)


def _exact(comparison: Comparison, failed: Collection[Target], alignment: Alignment) -> Diagnosis:
    diagnosis = diagnose_exact(alignment, failed)
    first = next(iter(diagnosis.findings), Finding([], [], None, "the outputs differ"))
    is_explained = len(diagnosis.findings) == 1 and first.cause
    is_open = failed and not (is_explained or diagnosis.is_interrupted)
    if is_open and (cause := interface_cause(comparison, alignment.held_out)):
        diagnosis.findings = [replace(first, cause=cause, caveat=None, repair=None)]
    return diagnosis


def _lossy(
    prepared: Prepared, router: Router, positions: Sequence[int], first_to_run: Mapping[int, int]
) -> Examination:
    """On each sample in turn, and on one for each subgraph that they miss, until a fault shows."""

    @cache
    def routes(at: int) -> object:
        return router.routes(prepared.samples[at].values) if router.unrolls else None

    rows = rows_of([prepared.comparison.source], prepared.samples[positions[0]]) or 1
    most = min(_MOST_WATCHED, math.ceil(_MOST_WATCHED_ROWS / rows))
    by_route: dict[object, Examination] = {}
    missed = (at for graph, at in first_to_run.items() if not router.has_covered(graph))
    for at in itertools.chain(positions, (at for at in missed if at not in positions)):
        watched = range(0 if routes(at) in by_route else min(most, len(prepared.samples)))
        others = [other for other in watched if routes(other) == routes(at)]
        with _twin_errors_as_ours(prepared, at):
            found = _aligned(prepared, router, at, partial(_lossy_diagnosis, prepared, others))
        if found.diagnosis.findings:
            return found
        by_route.setdefault(routes(at), found._replace(alignment=None) if by_route else found)
    first, *rest = by_route.values()
    for other in rest:
        first.diagnosis.include(other.diagnosis)
    return first


@contextmanager
def _twin_errors_as_ours(prepared: Prepared, position: int) -> Iterator[None]:
    """Where the model itself runs, what trips is our float twin of it."""
    try:
        yield
    except (CheckError, ModelError) as error:
        comparison = prepared.comparison
        for sample in prepared.beside_another(prepared.samples[position].values):
            comparison.sessions.subject.sample(comparison.pairing.converted_inputs(sample))
        reason = "this is a limit of ours, and no sign of a fault in the model"
        raise no_twin(error.node or "the model", reason) from error


def _lossy_diagnosis(prepared: Prepared, others: Sequence[int], alignment: Alignment) -> Diagnosis:
    watched = (prepared.samples[at].values for at in others)
    diagnosis = diagnose_lossy(alignment, watched, prepared.question.has_real_inputs)
    if diagnosis.findings and is_rounding_of_converted(alignment.comparison, alignment.samples):
        return Diagnosis([], [replace(each, verdict="pass") for each in diagnosis.layers])
    return diagnosis


def _same_graph_on_each(prepared: Prepared, position: int, has_failed: bool) -> Examination:
    """On that sample. A dump's other runs are all there, so they are searched for a fault too."""
    comparison = prepared.comparison
    others = () if comparison.reference.runtime.can_run_again else range(len(prepared.samples))
    first = None
    for at in dict.fromkeys((position, *others)):
        found = Examination(_same_graph(comparison, prepared.samples[at].values, has_failed), at)
        if found.diagnosis.findings or found.diagnosis.differences:
            return found
        first = first or found
    assert first is not None
    return first


def _same_graph(comparison: Comparison, inputs: Sequence[Value], has_failed: bool) -> Diagnosis:
    diagnosis = check_nodes(comparison, inputs)
    if has_failed and not diagnosis.findings:
        diagnosis.warnings.append(
            "no operator differs when it is fed the golden's values: small errors add up"
        )
    return diagnosis if has_failed or comparison.rests_on_layers else _as_differences(diagnosis)


def _as_differences(diagnosis: Diagnosis) -> Diagnosis:
    """Under outputs that agree."""
    layers = [
        replace(each, verdict="warning") if each.verdict == "fail" else each
        for each in diagnosis.layers
    ]
    return replace(
        diagnosis, findings=[], layers=layers, differences=diagnosis.findings, reproducer=None
    )
