"""Cut regions so that both sides start from the same tensors, and so can take the same probes."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from luci_interp.core import Trait, Value
from luci_interp.golden.align.lanes import SAMPLES
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.region import Region, Stretch
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.numerics.arrangement import Arrangement
from luci_interp.golden.numerics.values import is_float
from luci_interp.golden.probe.choices import ChoosingRig
from luci_interp.golden.probe.rig import Rig
from luci_interp.kernels.common.fused import Activation, fused_activation

_MOST_PASSED = 6


class Cutter:
    def __init__(self, alignment: Alignment) -> None:
        self.walk, self._comparison = alignment.walk, alignment.comparison
        self.subject, self.source = self.walk.program, self.walk.reference.program
        # Sizes, and all that follows from sizes and constants. Other sizes test those.
        ours, theirs = self._comparison.pairing.implied_inputs()
        self.static, self._source_static = _static(self.subject, theirs), _static(self.source, ours)
        links = {t: self._best_anchor(t, anchor) for t, anchor in self.walk.anchors.items()}
        links |= self._ports()
        self._links = {t: anchor for t, anchor in links.items() if t not in self.static}
        self._anchored = {anchor.source for anchor in self._links.values()}

    @cached_property
    def results(self) -> list[int]:
        """The subject's tensors at which regions end, in the order of the run."""
        producer = self.subject.producer
        return sorted(filter(producer.__contains__, self._links), key=producer.__getitem__)

    def rig(self, result: int, merged: Collection[int] = ()) -> Rig:
        """The region that ends at a tensor. It reaches back past the `merged` ones."""
        anchor, passed, passed_in_source = self._links[result], set(merged), set[int]()
        while True:
            subject = _stretch(
                self.subject,
                result,
                self._links.keys() - passed if passed else self._links,
                self.static,
            )
            links = {t: self._links[t] for t in subject.entries if t in self._links}
            wanted = {link.source for link in links.values()}
            stops = self._anchored - passed_in_source if passed_in_source else self._anchored
            reference = _stretch(self.source, anchor.source, stops, self._source_static, wanted)
            free = set(reference.entries) - self._source_static
            # An entry that only one side has depends on the others, so that side must reach back.
            lone = [t for t in free ^ wanted if t in self.source.producer]
            if not lone:
                break
            latest = max(lone, key=self.source.producer.__getitem__)
            passed_in_source.add(latest)
            passed.update(t for t, link in links.items() if link.source == latest)
        run, comparison = self.walk.reference, self._comparison
        # A lossy model's scores have no tolerance, and the user's is for the outputs alone.
        kind = Rig if comparison.is_lossy or comparison.given else ChoosingRig
        return kind(
            Region(subject, reference, anchor),
            links,
            {t: self.walk.lanes(t)[0] for t in subject.entries},
            {t: run.values(t)[0] for t in (*reference.entries, *wanted)},
            sorted(t for t in free | wanted if t in run.shapes),
        )

    def reaching_back(self, result: int, merged: Collection[int], doubted: Collection[int]) -> Rig:
        """Also past the `doubted` entries, and those that follow an input which one side lacks."""
        passed = set(merged)
        for _ in range(_MOST_PASSED):
            rig = self.rig(result, passed)
            read = {link.source for link in rig.links.values()}
            lone = set(rig.free) - read.intersection(rig.region.reference.entries)
            more = {
                tensor
                for tensor, link in rig.links.items()
                if tensor in doubted
                or (tensor in self.subject.producer and self._follows(link.source, lone))
            }
            if not more:
                break
            passed |= more
        return rig

    def _follows(self, tensor: int, inputs: set[int]) -> bool:
        behind = self.source.upstream([tensor], lambda _: True) if inputs else ()
        return any(not inputs.isdisjoint(self.source.operations[at].reads) for at in behind)

    def following(self, tensors: Collection[int]) -> list[int]:
        """The ends of the regions that read any of these."""
        found, pending = set[int](), list(tensors)
        for tensor in pending:
            for at in self.subject.readers[tensor]:
                for result in set(self.subject.operations[at].writes) - found - self.static:
                    found.add(result)
                    pending += [] if result in self._links else [result]
        return [tensor for tensor in self.results if tensor in found and tensor not in tensors]

    def _best_anchor(self, tensor: int, anchor: Anchor) -> Anchor:
        """An idle clamp or mask leaves several of the source's tensors equal on the samples.

        Of those, the counterpart is the one that the most alike operator gives.
        """
        if tensor not in self.subject.producer or tensor in self.walk.goals:
            return anchor
        own, run = self.subject.operations[self.subject.producer[tensor]], self.walk.reference
        is_fused = fused_activation(own.params) is not Activation.NONE
        equal = [anchor.source]
        for source in islice(equal, _MOST_PASSED):
            writer = (
                self.source.operations[run.position(source)] if run.position(source) >= 0 else None
            )
            if writer and (
                writer.has(Trait.RECTIFIES) if is_fused else writer.kernel is own.kernel
            ):
                return replace(anchor, source=source)
            for at in self.source.readers[source]:
                equal += [
                    t
                    for t in self.source.operations[at].writes[:1]
                    if self._are_equal(anchor.source, t)
                ]
        return anchor

    def _are_equal(self, first: int, second: int) -> bool:
        run = self.walk.reference
        if second not in run.varying or run.shapes[first] != run.shapes[second]:
            return False
        a, b = (
            np.stack([run.array(each, lane) for lane in range(SAMPLES)]) for each in (first, second)
        )
        return is_float(a) == is_float(b) and run.tolerance(first).excess(b, a) <= 1

    def _ports(self) -> dict[int, Anchor]:
        """Inputs and outputs are as pairing has them, whatever their values."""
        pairing, run = self._comparison.pairing, self.walk.reference
        links = {}
        for link in pairing.inputs:
            source = self.source.graph.inputs[link.source]
            links[self.subject.graph.inputs[link.converted]] = _transposed(
                source, run.values(source)[0], pairing.input_order(link)
            )
        for target in self._comparison.targets:
            tensor, source = target.converted.output, target.source.output
            if tensor in self.subject.producer and tensor not in self.walk.anchors:
                shape = getattr(self.walk.lanes(tensor)[0], "shape", ())
                goal = self.walk.goal(tensor, shape) if tensor in self.walk.goals else None
                links[tensor] = goal or _transposed(source, run.values(source)[0], None)
        return links


def _transposed(source: int, value: Value, order: tuple[int, ...] | None) -> Anchor:
    shape = value.shape if isinstance(value, np.ndarray) else ()
    return Anchor(source, Arrangement.transposing(shape, order or tuple(range(len(shape)))))


def _stretch(
    program: Program,
    result: int,
    stops: Collection[int] | Mapping[int, object],
    static: set[int],
    given: Collection[int] = (),
) -> Stretch:
    def goes_on(tensor: int) -> bool:
        return not (tensor in stops or tensor in static or tensor in given)

    is_empty = result in given or result in static
    return Stretch.of(program, [] if is_empty else program.upstream([result], goes_on), result)


def _static(program: Program, inputs: Collection[int]) -> set[int]:
    """`inputs` are the positions of those that follow from sizes too."""
    found = {*program.constants, *(program.graph.inputs[at] for at in inputs)}
    for each in program.operations:
        follows = found.issuperset(each.reads) and not each.rounds
        if each.has(Trait.MEASURES) or (follows and not each.has(Trait.RANDOM | Trait.READS_STATE)):
            found.update(each.writes)
    return found
