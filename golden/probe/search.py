"""Search for an input of the whole model that shows a region's difference at an output."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import numpy as np

from luci_interp.core import Array, LuciError, Value
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.region import Stretch
from luci_interp.golden.align.twin import Twin
from luci_interp.golden.numerics.values import as_float64
from luci_interp.golden.probe.base import MOST_TENSOR_BYTES, Budget, Witness
from luci_interp.golden.probe.candidates import Candidate, Candidates
from luci_interp.golden.probe.crossings import Margins, parting_points
from luci_interp.golden.probe.ordinary import Nature
from luci_interp.golden.probe.referee import Referee
from luci_interp.golden.probe.rig import Probe, Rig

# What confirming an input costs, in runs.
_CONFIRMING = 8
_CLIMBING_STEPS, _ROOT_STEPS, _MOST_SHRINKINGS = 128, 12, 24


@dataclass(eq=False)
class Suspicion:
    """A region whose sides may differ."""

    rig: Rig
    # Values on which they do, what those are, and how they differ. None if only scores do.
    probe: Probe | None = None
    effect: str = ""
    # Whether ordinary inputs may lead to such values, as far as bounds can tell.
    is_reachable: bool = True

    @property
    def result(self) -> int:
        return self.rig.region.subject.result


class Search:
    def __init__(self, source: Program, candidates: Candidates, referee: Referee, budget: Budget):
        self._source, self._candidates = source, candidates
        self._referee, self._budget = referee, budget

    def among(
        self, candidates: Iterable[Candidate], suspicions: Sequence[Suspicion]
    ) -> tuple[Candidate, Suspicion, Witness] | None:
        """The first that breaks one of the regions, and shows at an output."""
        for candidate in candidates if suspicions else ():
            reached = self._reached(candidate.inputs, [each.rig for each in suspicions])
            if self._budget.ran_out:
                break
            is_sample = candidate.inputs is self._candidates.sample
            broken = next(
                (
                    each
                    for each in suspicions
                    if (each.probe == {} if is_sample else _breaks(each.rig, reached))
                ),
                None,
            )
            if broken is None or not self._budget.spend(_CONFIRMING):
                continue
            probe = {} if is_sample else {t: (reached or {})[t] for t in broken.rig.free}
            targets = broken.rig.inner_targets(probe, self._referee.comparison)
            if witness := self._referee.confirm(
                candidate.description, candidate.inputs, self._referee.widened(targets)
            ):
                return candidate, broken, witness
        return None

    def climbing(self, suspicion: Suspicion) -> Iterator[Candidate]:
        """Change parts of the inputs, and keep each change that nears the breaking values."""
        rig, candidates = suspicion.rig, self._candidates
        movable = candidates.of(Nature.REAL, Nature.INDEX, Nature.INTEGER)
        if not (suspicion.probe and movable):
            return
        goal = _shrunk(rig, suspicion.probe)
        best, nearest = candidates.sample, _distance(rig.sample, goal, rig.sample)
        for at, change in islice(
            chain(candidates.sweeps(movable), candidates.mutations(movable)), _CLIMBING_STEPS
        ):
            inputs, span = list(best), candidates.spans[at]
            inputs[at] = span.stored(change(span.real(inputs[at]), span))
            reached = self._reached(inputs, [rig])
            if reached and (distance := _distance(reached, goal, rig.sample)) < nearest:
                best, nearest = inputs, distance
                if _breaks(rig, reached):
                    yield Candidate("values found by search", inputs)

    def at_boundaries(self, suspicion: Suspicion) -> Iterator[Candidate]:
        """Between the sample and other inputs, where only one side's comparison has flipped."""
        rig, candidates = suspicion.rig, self._candidates
        reals = candidates.of(Nature.REAL)
        if not reals:
            return
        margins = Margins(rig)

        def between(target: list[Value], share: float) -> list[Value]:
            inputs = list(candidates.sample)
            for at in reals:
                span = candidates.spans[at]
                inputs[at] = span.stored(
                    (1 - share) * span.real(inputs[at]) + share * span.real(target[at])
                )
            return inputs

        def margins_at(inputs: list[Value]) -> Array | None:
            reached = self._reached(inputs, [rig])
            return margins(reached) if reached else None

        ways = (partial(between, each.inputs) for each in candidates.ordinary())
        for inputs in parting_points(margins_at(candidates.sample), ways, margins_at, _ROOT_STEPS):
            yield Candidate("values at a threshold", inputs)

    def _reached(self, inputs: list[Value], rigs: Sequence[Rig]) -> dict[int, Array] | None:
        """What these inputs bring to the regions' entries. None if the source refuses them."""
        if not self._budget.spend(1):
            return None
        source, wanted = self._source, {tensor for rig in rigs for tensor in rig.free}
        real = source.real_inputs(inputs) if isinstance(source, Twin) else inputs
        prefix = Stretch.of(source, source.upstream(wanted, lambda _: True), -1)
        with suppress(LuciError), source.bounded(MOST_TENSOR_BYTES):
            values = prefix.run(dict(zip(source.graph.inputs, real)))
            return {tensor: np.asarray(values[tensor]) for tensor in wanted}
        return None


def _breaks(rig: Rig, reached: Probe | None) -> bool:
    if reached is None or any(reached[t].shape != x.shape for t, x in rig.sample.items()):
        return False
    with suppress(LuciError):
        return rig.difference_on(rig.storable({t: reached[t] for t in rig.free})) is not None
    return False


def _shrunk(rig: Rig, probe: Probe) -> Probe:
    """With as many elements put back to the sample's as leave the region broken."""
    goal, sample = dict(probe), rig.sample
    for tensor in rig.free:
        for _ in range(_MOST_SHRINKINGS):
            changed = np.flatnonzero(goal[tensor] != sample[tensor])
            for part in (changed, *np.array_split(changed, 2)) if changed.size else ():
                values = goal[tensor].copy()
                values.flat[part] = sample[tensor].flat[part]
                if part.size and _breaks(rig, goal | {tensor: values}):
                    goal[tensor] = values
                    break
            else:
                break
    return goal


def _distance(reached: Probe, goal: Probe, sample: Probe) -> float:
    """Over the elements that had to change."""
    total = 0.0
    for tensor, wanted in goal.items():
        if reached[tensor].shape != wanted.shape:
            return np.inf
        gaps = (as_float64(reached[tensor]) - as_float64(wanted))[wanted != sample[tensor]]
        total += float(np.abs(gaps).sum())
    return total
