"""Search for an input of the whole model that shows a region's difference at an output."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from luci_interp.core import Array, LuciError, Value
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.region import Stretch
from luci_interp.golden.align.twin import Twin
from luci_interp.golden.numerics.values import as_float64, rms
from luci_interp.golden.probe.base import MOST_TENSOR_BYTES, Budget, Witness
from luci_interp.golden.probe.candidates import Candidate, Candidates
from luci_interp.golden.probe.choices import margins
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
        """Where the margins of a comparison differ, the sides part just where it flips."""
        rig, candidates = suspicion.rig, self._candidates
        start = self._margins(rig, candidates.sample)
        reals = candidates.of(Nature.REAL)
        if start is None or not reals or rms(start[0] - start[1]) <= 1e-5 * rms(start[1]):
            return
        for other in candidates.ordinary():
            target = [
                b if at in reals else a
                for at, (a, b) in enumerate(zip(candidates.sample, other.inputs))
            ]
            end = self._margins(rig, target)
            if end is None or end.shape != start.shape:
                continue
            gaps = np.abs(start[0] - start[1]) * (start.sum(0) * end.sum(0) < 0)
            if gaps.max() > 0:
                element = int(gaps.argmax())
                yield from self._root(
                    rig, target, element, start[:, element].sum(), end[:, element].sum()
                )
                return

    def _root(
        self, rig: Rig, target: list[Value], element: int, first: float, last: float
    ) -> Iterator[Candidate]:
        """On the way from the sample to the target, where the two margins cancel."""
        candidates, ends = self._candidates, [(0.0, first), (1.0, last)]
        for step in range(_ROOT_STEPS):
            (a, at_a), (b, at_b) = ends
            share = (a + b) / 2 if step % 3 == 2 else a + (b - a) * at_a / (at_a - at_b)
            inputs = list(candidates.sample)
            for at in candidates.of(Nature.REAL):
                span = candidates.spans[at]
                inputs[at] = span.stored(
                    (1 - share) * span.real(inputs[at]) + share * span.real(target[at])
                )
            found = self._margins(rig, inputs)
            if found is None:
                return
            subject, reference = found[:, element]
            if subject * reference < 0:
                yield Candidate("values at a threshold", inputs)
            ends[int((subject + reference) * at_a <= 0)] = share, subject + reference

    def _margins(self, rig: Rig, inputs: list[Value]) -> Array | None:
        """The subject's above the source's."""
        reached = self._reached(inputs, [rig])
        with suppress(LuciError, ValueError):
            if reached and (found := margins(rig, rig.storable({t: reached[t] for t in rig.free}))):
                return np.nan_to_num(np.concatenate(found, axis=1))
        return None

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
