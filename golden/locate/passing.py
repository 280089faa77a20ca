"""Layers that differ from the source's, though a later tensor agrees again."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from luci_interp.core import Trait
from luci_interp.golden.align import lanes as lanes_of
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.region import Stretch
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.numerics.arrangement import ranked
from luci_interp.golden.numerics.values import relative_error
from luci_interp.kernels.common.fused import Activation, fused_activation
from luci_interp.kernels.elementwise.binary import Add

# Converters add, fold and drop these freely.
_INCIDENTAL = Trait.MOVES | Trait.CONVERTS | Trait.RECTIFIES | Trait.PADS
_LEAST_EFFECT = 1e-5


class Difference(NamedTuple):
    tensor: int
    source: int
    # The later tensor that agrees.
    end: int


def passing_differences(walk: Walk) -> Iterator[Difference]:
    """Where both sides have the same operators between two anchors, the first should agree."""
    source, seen = walk.reference.program, set()
    for region in walk.regions():
        subject = _essential(region.subject, walk.varying)
        if len(subject) < 2 or not region.anchor.agrees or subject[0].writes[0] in seen:
            continue
        reference = _essential(region.reference, walk.reference.varying)
        if list(map(_kind, subject)) == list(map(_kind, reference)):
            tensor = subject[0].writes[0]
            seen.add(tensor)
            yield Difference(tensor, _like(subject[0], reference[0], source), region.subject.result)


def masked_faults(walk: Walk) -> dict[int, int]:
    """Those that only the rounding of later layers hides, with their counterparts.

    A layer that a quantizer has rescaled against the next is not among them: with the source's
    value in its place, the next would disagree.
    """
    faults: dict[int, int] = {}
    for tensor, source, end in list(passing_differences(walk)):
        arrays, before = lanes_of.numbers(walk.lanes(tensor)), walk.computed(end)
        if not arrays or not before or source not in walk.reference.varying:
            continue
        golden = walk.reference.array(source)
        if golden.size != arrays[0].size:
            continue
        guess = Anchor(source, ranked(golden, arrays[0])[0][1])
        path = walk.stretch(end)
        after = lanes_of.numbers(
            dict(walk.forward({tensor: walk.as_converted(tensor, guess)}, path))[end]
        )
        if after and walk.matcher.judge(end, after, walk.anchors[end]).agrees:
            effect = relative_error(np.stack(after[:2]), np.stack(before[:2]))
            faults |= {tensor: source} if effect > _LEAST_EFFECT else {}
    return faults


def _essential(stretch: Stretch, varying: set[int]) -> list[Operation]:
    behind = stretch.program.upstream(
        [stretch.result], varying.difference(stretch.entries).__contains__
    )
    found = [each for at in behind if not (each := stretch.by_position[at]).has(_INCIDENTAL)]
    # One side may have fused the last bias.
    is_bias = len(found) > 1 and found[-1].kernel is Add and found[-1].constants
    return found[:-1] if is_bias and found[-2].has(Trait.WEIGHS) else found


def _like(ours: Operation, theirs: Operation, source: Program) -> int:
    """The source's result, after its activation if ours has one fused."""
    result = theirs.writes[0]
    readers = [source.operations[at] for at in source.readers[result]]
    is_fused = fused_activation(ours.params) is not Activation.NONE
    if is_fused and len(readers) == 1 and readers[0].has(Trait.RECTIFIES):
        return readers[0].writes[0]
    return result


def _kind(operation: Operation) -> object:
    families = filter(operation.has, (Trait.WEIGHS, Trait.ACTIVATES))
    return next(families, operation.kernel)
