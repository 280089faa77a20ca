"""Layers that differ from the source's, though a later tensor agrees again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from luci_interp.golden import roles
from luci_interp.golden.align import lanes as lanes_of
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.numerics.arrangement import ranked
from luci_interp.golden.numerics.values import relative_error
from luci_interp.kernels.common.fused import Activation
from luci_interp.kernels.elementwise.binary import Add

# Converters add, fold and drop these freely.
_INCIDENTAL = roles.MOVES | roles.CONVERTS | roles.RECTIFIES | {"Pad"}
_LEAST_EFFECT = 1e-5


class Difference(NamedTuple):
    tensor: int
    source: int
    # The later tensor that agrees.
    end: int


def passing_differences(walk: Walk) -> Iterator[Difference]:
    """Where both sides have the same operators between two anchors, the first should agree."""
    source, seen = walk.reference.program, set()
    anchored = {anchor.source for anchor in walk.anchors.values()}
    for end, anchor in walk.anchors.items():
        behind = walk.program.upstream([end], lambda t: t not in walk.anchors and t in walk.varying)
        ours = _essential(walk.operations, behind)
        if len(ours) < 2 or not anchor.agrees or ours[0].writes[0] in seen:
            continue
        behind = source.upstream(
            [anchor.source], lambda t: t not in anchored and t in walk.reference.varying
        )
        theirs = _essential(source.operations, behind)
        if [_kind(each) for each in ours] == [_kind(each) for each in theirs]:
            seen.add(ours[0].writes[0])
            yield Difference(ours[0].writes[0], _like(ours[0], theirs[0], source), end)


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


def _essential(operations: list[Operation], positions: list[int]) -> list[Operation]:
    found = [operations[at] for at in positions if not operations[at].has_role(_INCIDENTAL)]
    # One side may have fused the last bias.
    is_bias = len(found) > 1 and found[-1].kernel is Add and found[-1].constants
    return found[:-1] if is_bias and found[-2].has_role(roles.WEIGHS) else found


def _like(ours: Operation, theirs: Operation, source: Program) -> int:
    """The source's result, after its activation if ours has one fused."""
    result = theirs.writes[0]
    readers = [source.operations[at] for at in source.readers[result]]
    is_fused = getattr(ours.params, "activation", None) not in (None, Activation.NONE)
    if is_fused and len(readers) == 1 and readers[0].has_role(roles.RECTIFIES):
        return readers[0].writes[0]
    return result


def _kind(operation: Operation) -> object:
    families = (role for role in (roles.WEIGHS, roles.ACTIVATES) if operation.has_role(role))
    return next(families, operation.kernel)
