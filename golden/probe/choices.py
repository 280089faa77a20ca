"""The scores behind a choice or a squashing function, wherever in a region it stands.

Such an operator can give the same result on every sample, and on every probe, from wrong scores.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from luci_interp.core import Array, LuciError, Trait, Value
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.region import Stretch
from luci_interp.golden.analysis.scores import InnerScores
from luci_interp.golden.compare.comparison import Comparison, Outlet, Target
from luci_interp.golden.numerics.arrangement import ranked
from luci_interp.golden.numerics.values import are_equal, as_float64, is_float, largest, rms
from luci_interp.golden.probe.rig import Probe, Rig
from luci_interp.kernels.movement.identity import Identity
from luci_interp.kernels.normalization.softmax import LogSoftmax

# Shares of the scores' size.
_SLACK = 1e-4
_MASKED = 500.0
# What converters drop before a ranking, since it keeps the order.
_KEEP_ORDER: tuple[Callable[[Array], Array], ...] = (
    np.positive,
    np.log,
    lambda x: np.log(x / (1 - x)),
    np.tanh,
    np.square,
    lambda x: np.exp(x - x.max(-1, keepdims=True)),
    lambda x: 1 / (1 + np.exp(-x)),
)
_PASSES_ON = Trait.COPIES | Trait.JOINS | Trait.CONVERTS


Pair: TypeAlias = tuple[Operation, Operation]
Arranging: TypeAlias = Sequence[Callable[[Array], Array]]


class ChoosingRig(Rig):
    """Its sides differ too where their scores do, by more than their reader ignores."""

    def difference_on(self, probe: Probe) -> str | None:
        wrong = (
            f"the scores before {pair[1].node.operator} differ"
            for pair, _ in self._wrong_scores(probe)
        )
        return self.result_difference_on(probe) or next(wrong, None)

    def inner_targets(self, probe: Probe, comparison: Comparison) -> list[Target]:
        return [_target(comparison, self, *each) for each in self._wrong_scores(probe)]

    def _wrong_scores(self, probe: Probe) -> Iterator[tuple[Pair, Arranging]]:
        with suppress(LuciError):
            values = self._values(probe) if self._rankings else []
            for pair in self._rankings:
                scores, arranging = _ranked_scores(pair, values)
                # A function that was dropped may saturate, and then no longer keeps the order.
                is_judged = pair in self._plain_rankings or not probe
                if scores and is_judged and not (_follows(*scores) or _follows(*scores[::-1])):
                    yield pair, arranging
            if self._squashes and _differ_unsquashed(self, self._squashes, probe):
                values = self._values(probe)
                for pair in self._squashes:
                    subject, reference = (_scores(each, run) for each, run in zip(pair, values))
                    if subject.size == reference.size:
                        yield pair, [ranked(reference, subject)[0][1].undo, np.asarray]

    def _values(self, probe: Probe) -> list[dict[int, Value]]:
        stretches = self.region.subject, self.region.reference
        return [stretch.run(entries) for stretch, entries in zip(stretches, self.entries(probe))]

    @cached_property
    def _rankings(self) -> list[Pair]:
        return _pairs(self, lambda operation: operation.has(Trait.RANKS))

    @cached_property
    def _plain_rankings(self) -> list[Pair]:
        """Those whose scores on the sample differ by a shift and a factor at most, or are wrong."""
        found = ((pair, _ranked_scores(pair, self._values({}))[0]) for pair in self._rankings)
        return [
            pair
            for pair, scores in found
            if scores
            and (
                _follows(*scores, _KEEP_ORDER[:1])
                or not (_follows(*scores) or _follows(*scores[::-1]))
            )
        ]

    @cached_property
    def _squashes(self) -> list[Pair]:
        return _final_squashes(self)


def _ranked_scores(
    pair: Pair, values: Sequence[Mapping[int, Value]]
) -> tuple[tuple[Array, Array] | None, Arranging]:
    """Both sides' scores in rows, if equal choices show that the rows are in one order."""
    arranging = [partial(_rows, getattr(each.params, "axis", -1)) for each in pair]
    subject, reference = (
        how(_scores(each, run)) for how, each, run in zip(arranging, pair, values)
    )
    chosen = [np.asarray(run[each.writes[-1]]) for each, run in zip(pair, values)]
    if not pair[0].has(Trait.PICKS):
        chosen = [how(each) for how, each in zip(arranging, chosen)]
    is_paired = subject.shape == reference.shape and are_equal(*([x.ravel()] for x in chosen))
    return (subject, reference) if is_paired else None, arranging


def margins(rig: Rig, probe: Probe) -> list[tuple[Array, Array]]:
    """For each comparison: how far the subject's and the source's first operand is ahead."""
    pairs = _pairs(rig, lambda operation: operation.has(Trait.COMPARES))
    stretches = rig.region.subject, rig.region.reference
    values = [s.run(entries) for s, entries in zip(stretches, rig.entries(probe))] if pairs else []
    found = []
    for pair in pairs:
        subject, reference = (_scores(e, run) - _scores(e, run, 1) for e, run in zip(pair, values))
        if subject.size == reference.size:
            found.append((np.asarray(subject), np.asarray(reference)))
    return found


def _pairs(rig: Rig, is_wanted: Callable[[Operation], bool]) -> list[Pair]:
    subject, reference = (
        list(filter(is_wanted, s.operations)) for s in (rig.region.subject, rig.region.reference)
    )
    return list(zip(subject, reference)) if len(subject) == len(reference) else []


def _scores(operation: Operation, values: Mapping[int, Value], position: int = 0) -> Array:
    operand = operation.operands[position]
    return as_float64(
        np.asarray(values[operand] if isinstance(operand, int) else getattr(operand, "array", 0))
    )


def _rows(axis: int, scores: Array) -> Array:
    moved = np.moveaxis(scores, axis, -1)
    return moved.reshape(-1, moved.shape[-1])


def _follows(a: Array, b: Array, functions: Arranging = _KEEP_ORDER) -> bool:
    """Whether each row of `b` is `a`'s through a function that keeps the order, and a factor."""
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        return True
    centred = b - b.mean(-1, keepdims=True)
    for function in functions:
        if not np.isfinite(x := function(a)).all():
            continue
        x = x - x.mean(-1, keepdims=True)
        energy = np.square(x).sum(-1, keepdims=True)
        slope = (x * centred).sum(-1, keepdims=True) / np.where(energy, energy, 1)
        if largest(centred - slope * x) <= _SLACK * rms(centred) + 1e-6 * largest(b):
            return True
    return False


def _final_squashes(rig: Rig) -> list[Pair]:
    """Those whose results are only copied into an output."""
    reference = rig.region.reference
    if not any(each.has(Trait.SQUASHES) for each in reference.operations):
        return []
    outputs, program = set(reference.program.graph.outputs), reference.program
    reached = [reference.result]
    for tensor in reached:
        readers = (program.operations[at] for at in program.readers[tensor])
        reached += [
            t for each in readers if each.has(_PASSES_ON) for t in each.writes if t not in reached
        ]
    last = {each for stretch in (rig.region.subject, reference) for each in _last_squashes(stretch)}
    pairs = [] if outputs.isdisjoint(reached) else _pairs(rig, last.__contains__)
    return pairs if all(a.kernel is b.kernel for a, b in pairs) else []


def _last_squashes(stretch: Stretch) -> Iterator[Operation]:
    wanted = {stretch.result}
    for operation in reversed(stretch.operations):
        if wanted.isdisjoint(operation.writes):
            continue
        if operation.has(_PASSES_ON):
            wanted.update(operation.reads)
        elif operation.has(Trait.SQUASHES) and not operation.has(Trait.PICKS):
            yield operation


def _differ_unsquashed(rig: Rig, pairs: list[Pair], probe: Probe) -> bool:
    """With the scores themselves carried to the region's end, which pairs them up."""
    squashes = {each for pair in pairs for each in pair}

    def bypassed(stretch: Stretch) -> Stretch:
        operations = dict(stretch.by_position)
        for at, each in stretch.by_position.items():
            if each in squashes:
                kernel, params = (
                    (LogSoftmax, each.params) if each.has(Trait.NORMALIZES) else (Identity, None)
                )
                operations[at] = replace(
                    each,
                    kernel=kernel,
                    params=params,
                    after=lambda x: np.clip(x, -_MASKED, _MASKED),
                )
        return replace(stretch, by_position=operations)

    region = rig.region
    if (
        not all(is_float(value) for value in rig.sample.values())
        and region.subject.program.declared
    ):
        return False
    plain = replace(region, subject=bypassed(region.subject), reference=bypassed(region.reference))
    return replace(rig, region=plain).result_difference_on(probe) is not None


def _target(
    comparison: Comparison,
    rig: Rig,
    pair: Pair,
    arrange: Arranging,
) -> Target:
    output = comparison.targets[0]
    subject, reference = (
        Outlet(
            outlet.model,
            outlet.output,
            InnerScores(outlet.model.graph, each.reads[0], each.node, (), how),
        )
        for outlet, each, how in zip((output.converted, output.source), pair, arrange)
    )
    name = rig.region.reference.program.name(pair[1].reads[0])
    return Target(f"{name} before {pair[1].node.operator}", output.link, reference, subject)
