"""Apply the repairs behind a report's causes, and compare the result with the source's runtime.

This shares nothing with the check that `verify` makes itself: it has other samples, runs the whole
model with no value of the source put in, and takes its bound from the model before the fault.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from luci_interp import LuciError
from luci_interp.core import Array, Value
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.route import Route, can_unroll, route_of
from luci_interp.golden.align.twin import Twin
from luci_interp.golden.align.unrolling import unroll
from luci_interp.golden.analysis.pairing import find_layout, in_source_layout
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.numerics.values import is_float, real_values, relative_error
from luci_interp.golden.report.records import Finding, Mend
from luci_interp.golden.verify.options import Question
from luci_interp.golden.verify.preparation import prepare

from .cases import Case, Fault
from .inside.terms import FLAG

Sample = Sequence[Value]

_SEED_OFFSET, _SAMPLES = 1000, 3
# A mended model may be this many times as far from the source as the clean one, plus a share of
# the output's norm that is a fifth of the least fault that is scored.
_MULTIPLE, _FLOOR = 3, 2e-5


def has_false_cause(case: Case, findings: Sequence[Finding]) -> bool:
    if not case.faults:
        return False
    repairs = [finding.repair for finding in findings if finding.repair]
    can_apply = len(repairs) >= len(case.faults)
    if can_apply and not restores_agreement(case, repairs):
        return True
    rest = [each for each in findings if each.cause and not (can_apply and each.repair)]
    return not all(any(_describes(each, fault) for fault in case.faults) for each in rest)


def _describes(finding: Finding, fault: Fault) -> bool:
    is_named = not fault.faulty.isdisjoint(suspect.index for suspect in finding.suspects)
    return is_named and bool(re.search(fault.cause, finding.cause, re.IGNORECASE))


def restores_agreement(case: Case, repairs: Sequence[Mend]) -> bool:
    question = Question(seed=case.seed + _SEED_OFFSET, samples=_SAMPLES)
    right = prepare(case.source, case.clean, question)
    mended = prepare(case.source, case.converted, question).comparison
    # A range can only be judged beside the model's other ranges.
    rounds = any(repair.unrounded for repair in repairs)
    flags = {at for at, info in enumerate(mended.source.inputs) if case.shell and info.name == FLAG}
    entering = [
        [np.array([True]) if at in flags else value for at, value in enumerate(sample.values)]
        for sample in right.samples
    ]
    fresh = _sample_sets(right.comparison, entering)
    shown = case.witness.steps[-1:] if case.witness else entering
    for each in (*fresh, *([shown] if case.witness else ())):
        # A repair lies in the branch that shows its fault.
        samples = [x for x in each if _route(mended, x) == _route(mended, shown[0])]
        if not samples:
            continue
        usual = _error(right.comparison, samples, (), rounds)
        try:
            error = _error(mended, samples, repairs, rounds)
        except (LuciError, ValueError):
            return False
        if error > _MULTIPLE * usual + _FLOOR:
            return False
    return True


def _sample_sets(clean: Comparison, samples: list[Sample]) -> Iterator[list[Sample]]:
    """The samples, then the same with each open axis three times as long, if the models take it."""
    yield samples
    shapes = [info.type.shape for info in clean.source.inputs]
    repeats = [[1 if isinstance(size, int) else 3 for size in shape or ()] for shape in shapes]
    if any(3 in each for each in repeats):
        longer = [[np.tile(x, each) for x, each in zip(sample, repeats)] for sample in samples]
        with suppress(LuciError):
            if _error(clean, longer, (), False) < 1:
                yield longer


def _route(comparison: Comparison, sample: Sample) -> Route:
    if not can_unroll(comparison.converted):
        return ()
    events = comparison.subject.interpret().events(comparison.pairing.converted_inputs(sample))
    return route_of(comparison.converted, events)


def _error(
    comparison: Comparison, samples: list[Sample], repairs: Sequence[Mend], rounds: bool
) -> float:
    """Of the worst output, as a share of its norm over all the samples."""
    feeds = [comparison.pairing.converted_inputs(sample) for sample in samples]
    model = comparison.converted
    if can_unroll(model):
        model = unroll(model, _route(comparison, samples[0]))
    program = (Twin if comparison.is_lossy else Program)(model, comparison.settings)
    runs = [_run(program, feed, repairs, rounds) for feed in feeds]
    goldens = [comparison.sessions.reference.sample(sample) for sample in samples]
    errors = []
    for target in (each for each in comparison.targets if not each.is_scores):
        golden = [target.source.view(values) for values in goldens]
        ours = [target.converted.view(values) for values in runs]
        order = find_layout(golden[0].shape, ours[0].shape, target.link.reading)
        if order is None:
            return np.inf
        a, b = (
            np.concatenate([np.ravel(each) for each in side]).astype(np.float64)
            for side in ([in_source_layout(each, order) for each in ours], golden)
        )
        errors.append(relative_error(a, b))
    return max(errors)


def _run(program: Program, feed: Sample, repairs: Sequence[Mend], rounds: bool) -> dict[int, Value]:
    operations = dict(enumerate(program.operations))
    for repair in repairs:
        operations |= repair.operations
    # Operators that only move a tensor on share its range.
    lifted = [program.grids.get(tensor) for repair in repairs for tensor in repair.unrounded]
    lifted = [replace(grid, shape=None) for grid in lifted if grid]
    feed = program.real_inputs(feed) if isinstance(program, Twin) else feed
    values = {tensor: each.array for tensor, each in program.constants.items()}
    values |= zip(program.graph.inputs, feed)

    def stored(tensor: int, value: Array) -> Array:
        grid = program.grids.get(tensor)
        if grid and rounds and is_float(value) and replace(grid, shape=None) not in lifted:
            return real_values(grid.nearest(value), grid).astype(value.dtype)
        return program.activated(tensor, [value])[0]

    with np.errstate(all="ignore"):
        for operation in operations.values():
            results = operation.evaluate(program.executor, values)
            values |= {t: stored(t, value) for t, value in zip(operation.writes, results)}
    return values
