"""Probe each region alone, and follow up those whose sides differ."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from itertools import chain

import numpy as np

from luci_interp.core import LuciError, Node, Trait
from luci_interp.golden.align.operation import Constant, Operation
from luci_interp.golden.align.region import Stretch
from luci_interp.golden.align.surroundings import around_region
from luci_interp.golden.align.twin import Twin
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.numerics.values import are_equal, flatten
from luci_interp.golden.probe.base import MOST_TENSOR_BYTES, Base, Budget, Latent, Witness
from luci_interp.golden.probe.bounds import Box, Reach
from luci_interp.golden.probe.candidates import Candidate, Candidates
from luci_interp.golden.probe.choices import ChoosingRig
from luci_interp.golden.probe.constants import matched_weights, weights_of
from luci_interp.golden.probe.crossings import parting_probes
from luci_interp.golden.probe.cutting import Cutter
from luci_interp.golden.probe.ordinary import Nature, ordinary_spans
from luci_interp.golden.probe.referee import Referee
from luci_interp.golden.probe.rig import Probe, Rig
from luci_interp.golden.probe.sameness import Sameness
from luci_interp.golden.probe.search import Search, Suspicion
from luci_interp.golden.probe.stimuli import Stimulus, stimuli
from luci_interp.golden.report.records import MOST_SUSPECTS, Finding, Suspect
from luci_interp.kernels.control.control_flow import If

# Regions overlap where they must reach back. Each operator may be probed this often on average.
_MOST_OVERLAP = 8
_MOST_MERGED = 4
_MOST_LATENT = 8
_FIRST_SAMPLE = "the scores inside, which only probing compares"


class Status(IntEnum):
    SAME = 0
    PROBED = 1
    UNCHECKED = 2


class RegionSurvey:
    def __init__(self, base: Base, alignment: Alignment, referee: Referee, budget: Budget) -> None:
        self._base, self._referee, self._budget = base, referee, budget
        self._cutter, self._sample = Cutter(alignment), list(alignment.samples[0])
        self._sameness = Sameness(base.comparison.converted, base.comparison.source)
        self._spans = ordinary_spans(base)
        # Of the subject's nodes that some region holds.
        self.statuses: dict[Node, Status] = {}
        self.weights: set[Constant] = set()
        self.matched: set[Constant] = set()
        self.latent: list[Latent] = []
        self._unusual_kinds: set[str] = set()

    def run(self) -> Witness | None:
        cutter, suspicions = self._cutter, []
        self.weights.update(
            weights_of(Stretch.of(cutter.subject, range(len(cutter.subject.operations)), -1))
        )
        allowance = Budget(_MOST_OVERLAP * max(len(cutter.subject.operations), 100))
        for result in cutter.results:
            rig = cutter.rig(result)
            status = Status.SAME if self._is_same(rig) else Status.UNCHECKED
            if status is Status.UNCHECKED and allowance.spend(len(rig.region.subject.operations)):
                with (
                    suppress(LuciError),
                    cutter.subject.bounded(MOST_TENSOR_BYTES),
                    cutter.source.bounded(MOST_TENSOR_BYTES),
                ):
                    if _can_probe(rig):
                        suspicions += self._probe(rig)
                        status = Status.UNCHECKED if _has_inner_branches(rig) else Status.PROBED
            is_same = status is Status.SAME
            self.matched.update(
                weights_of(rig.region.subject) if is_same else matched_weights(rig.region)
            )
            for operation in rig.region.subject.operations:
                self.statuses[operation.node] = max(
                    status, self.statuses.get(operation.node, status)
                )
        # Sizes do not depend on the values, so the runs at each size have checked them in full.
        sizes = (
            each
            for each in cutter.subject.operations
            if cutter.static.issuperset(each.writes) and each.writes
        )
        self.statuses |= {each.node: Status.PROBED for each in sizes if each.reads}
        witness = self._follow_up(suspicions)
        self._budget.ran_out |= allowance.ran_out
        return witness

    def _is_same(self, rig: Rig) -> bool:
        region = rig.region
        anchors = [region.anchor, *rig.links.values()]
        if not all(each.arrangement.is_identity for each in anchors):
            return False
        linked = [(tensor, link.source) for tensor, link in rig.links.items()]
        static = [
            (tensor, other)
            for tensor in rig.subject_sample.keys() - rig.links.keys()
            for other in rig.reference_sample.keys() - rig.free
            if are_equal([rig.subject_sample[tensor]], [rig.reference_sample[other]])
        ]
        alike = [
            (a, b)
            for a, b in (*linked, *static)
            if flatten(rig.subject_sample[a])[1].dtype == flatten(rig.reference_sample[b])[1].dtype
        ]
        return self._sameness.of_stretches(region.subject, region.reference, alike)

    def _probe(self, rig: Rig) -> list[Suspicion]:
        if effect := rig.difference_on({}):
            return [Suspicion(rig, {}, f"on the samples, {effect}")]
        if broken := self._broken(rig):
            return [broken]
        for forced in _with_each_branch(rig):
            if broken := self._broken(forced):
                return [Suspicion(rig, None, f"in a branch that no sample took, {broken.effect}")]
        if not any(each.has(Trait.COMPARES) for each in rig.operations):
            return []
        return [self._broken_at_threshold(rig) or Suspicion(rig)]

    def _broken_at_threshold(self, rig: Rig) -> Suspicion | None:
        """A lossy model's rounding rightly moves its thresholds."""
        if not isinstance(rig, ChoosingRig):
            return None
        probes = parting_probes(rig, (probe for _, probe in self._within_bounds(rig)))
        return _first_to_break(rig, (("values at a threshold", probe) for probe in probes))

    def _broken(self, rig: Rig) -> Suspicion | None:
        """Bounds are worked out only once some probe has shown a difference."""
        for name, probe, _ in stimuli(rig, self._cutter.walk.reference.shapes):
            if effect := rig.difference_on(rig.storable(probe)):
                return self._broken_within_bounds(rig) or Suspicion(
                    rig, probe, f"on {name}, {effect}", False
                )
        return None

    def _broken_within_bounds(self, rig: Rig, *first: Stimulus) -> Suspicion | None:
        return _first_to_break(rig, self._within_bounds(rig, *first))

    def _within_bounds(self, rig: Rig, *first: Stimulus) -> Iterator[tuple[str, Probe]]:
        boxes = {tensor: box for tensor in rig.free if (box := self._reach.of(tensor))}
        every = stimuli(rig, self._cutter.walk.reference.shapes, is_thorough=True)
        for name, values, _ in (each for each in chain(first, every) if not each.is_unusual):
            clipped = {t: boxes[t].clip(values[t]) if t in boxes else values[t] for t in rig.free}
            yield name, rig.storable(clipped)

    @cached_property
    def _reach(self) -> Reach:
        source, boxes = self._cutter.source, {}
        for tensor, span, value in zip(source.graph.inputs, self._spans, self._sample):
            if span.nature is not Nature.FIXED:
                ends = [
                    span.stored(np.full(span.real(value).shape, end))
                    for end in (span.low, span.high)
                ]
                boxes[tensor] = Box(
                    *(
                        np.asarray(source.real(tensor, end) if isinstance(source, Twin) else end)
                        for end in ends
                    )
                )
        return Reach(self._cutter.walk.reference, boxes)

    def _follow_up(self, suspicions: list[Suspicion]) -> Witness | None:
        doubted = {each.result for each in suspicions if each.effect}
        suspicions = [
            each
            for each in suspicions
            if each.probe is None or not (each.is_reachable and self._heals(each, doubted))
        ]
        candidates = Candidates(self._spans, self._sample, self._base.comparison.settings.seed)
        search = Search(self._cutter.source, candidates, self._referee, self._budget)
        reachable = [each for each in suspicions if each.effect and each.is_reachable]
        aimed = (
            c
            for each in reachable
            if each.probe
            for c in candidates.aimed(each.rig.sample, each.probe)
        )
        found = search.among(
            chain([Candidate(_FIRST_SAMPLE, self._sample)], candidates.ordinary(), aimed), reachable
        )
        for each in (each for each in suspicions if each.is_reachable):
            found = found or search.among(
                chain(search.at_boundaries(each), search.climbing(each)), [each]
            )
        if found:
            _, broken, witness = found
            return replace(witness, findings=witness.findings or [_finding(broken, broken.effect)])
        # The ordinary inputs must not take the few runs that tell what kind of input it needs.
        search = Search(self._cutter.source, candidates, self._referee, Budget(self._budget.total))
        for each in (
            each for each in suspicions if each.effect and len(self.latent) < _MOST_LATENT
        ):
            if failing := self._by_unusual(search, candidates, each):
                return failing
        return None

    def _by_unusual(
        self, search: Search, candidates: Candidates, suspicion: Suspicion
    ) -> Witness | None:
        found = search.among(chain(candidates.unusual(), candidates.huge()), [suspicion])
        if found is None:
            if suspicion.is_reachable:
                effect = f"{suspicion.effect}; no input was found that shows it at an output"
                self.latent.append(Latent(_finding(suspicion, effect)))
            return None
        candidate, _, witness = found
        # A refusal is no silent fault, and TFLite's own operators refuse negative indices.
        if error := witness.result.breakdown:
            self._referee.warnings[
                f"{error.node} refuses {candidate.description}, which the source takes"
            ] = None
            return None
        if candidate.must_stay_finite and any(each.counts[2] for each in witness.result.measures):
            return replace(
                witness, findings=witness.findings or [_finding(suspicion, suspicion.effect)]
            )
        effect = f"{suspicion.effect}; only unusual inputs show it: {candidate.description}"
        # One input breaks every region after the first that it reaches.
        if candidate.description not in self._unusual_kinds:
            self._unusual_kinds.add(candidate.description)
            self.latent.append(Latent(_finding(suspicion, effect), witness.steps))
        return None

    def _heals(self, suspicion: Suspicion, doubted: set[int]) -> bool:
        """Whether the regions around undo it: tensors can agree on the samples by chance.

        `doubted` are the ends of all the regions that differ.
        """
        cutter, pending = self._cutter, [suspicion.result]
        merged: set[int] = set()
        with suppress(LuciError):
            for _ in range(_MOST_MERGED):
                rigs = [cutter.reaching_back(tensor, merged, doubted) for tensor in pending]
                broken = {
                    rig.region.subject.result for rig in rigs if self._stays_broken(rig, suspicion)
                }
                if not broken:
                    return bool(rigs)
                if not broken.isdisjoint(cutter.subject.graph.outputs):
                    break
                merged |= broken
                pending = cutter.following(merged)
        return False

    def _stays_broken(self, rig: Rig, suspicion: Suspicion) -> bool:
        again = Stimulus("the same values", {**rig.sample, **(suspicion.probe or {})})
        return not _can_probe(rig) or self._broken_within_bounds(rig, again) is not None


def _first_to_break(rig: Rig, probes: Iterable[tuple[str, Probe]]) -> Suspicion | None:
    for name, probe in probes:
        if effect := rig.difference_on(probe):
            return Suspicion(rig, probe, f"on {name}, {effect}")
    return None


def _can_probe(rig: Rig) -> bool:
    """Not if its results are left to chance or to state, or differ on the sample already."""
    is_free = not any(each.has(Trait.RANDOM | Trait.READS_STATE) for each in rig.operations)
    return is_free and bool(rig.free) and rig.result_difference_on({}) is None


def _has_inner_branches(rig: Rig) -> bool:
    """Whether an If stands inside a subgraph, where no probe can choose its branch."""
    subject = rig.region.subject
    inner = (graph for graph in subject.program.model.graphs if graph is not subject.program.graph)
    calls = any(each.has(Trait.CALLS) for each in subject.operations)
    return calls and any(node.kernel is If for graph in inner for node in graph.nodes)


def _with_each_branch(rig: Rig) -> Iterator[Rig]:
    """With both sides sent down the same branch, whatever their conditions say."""
    region = rig.region
    subject, reference = (
        [at for at, each in s.by_position.items() if each.kernel is If]
        for s in (region.subject, region.reference)
    )

    def forced(stretch: Stretch, at: int, way: bool) -> Stretch:
        operation = stretch.by_position[at].with_operand(0, Constant(np.array([way])))
        return replace(stretch, by_position={**stretch.by_position, at: operation})

    for a, b in zip(subject, reference) if len(subject) == len(reference) else ():
        for way in (True, False):
            yield replace(
                rig,
                region=replace(
                    region,
                    subject=forced(region.subject, a, way),
                    reference=forced(region.reference, b, way),
                ),
            )


def _finding(suspicion: Suspicion, effect: str) -> Finding:
    """The operators that the source has nothing like come first."""
    region = suspicion.rig.region
    kernels = {each.kernel for each in region.reference.operations}

    def rank(operation: Operation) -> tuple[bool, bool]:
        return operation.has(Trait.MOVES), operation.kernel in kernels

    suspects = [Suspect.of(each.node) for each in sorted(region.subject.operations, key=rank)]
    names = [
        each.node.name or f"{each.node.index} {each.node.operator}"
        for each in region.reference.operations
    ]
    finding = Finding(
        suspects[:MOST_SUSPECTS], names[:MOST_SUSPECTS], None, effect or "its scores differ"
    )
    return around_region(region, suspicion.rig.links, finding)
