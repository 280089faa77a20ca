"""Match a layer by its place in the graph, where rounded weights have left its values unlike any.

Its operands have counterparts, so its own is among the first results that the source makes of them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from luci_interp.core import Array, Trait
from luci_interp.golden.align.matching import Anchor, Matcher
from luci_interp.golden.align.program import Program
from luci_interp.golden.numerics.arrangement import Arrangement, ranked
from luci_interp.golden.numerics.values import is_float, rms
from luci_interp.kernels.movement.identity import Identity

_MOST_PASSED = 12
# Rounding can take all of a layer's result away, but adds no multiple of it.
_MOST_GROWTH = 3


def nearest_by_place(
    matcher: Matcher, tensor: int, arrays: Sequence[Array], entries: Sequence[Anchor]
) -> Anchor | None:
    """For a tensor that one layer with weights computes from tensors with these counterparts.

    It need not agree.
    """
    reference = matcher.reference
    judged = [
        matcher.judge(tensor, arrays, Anchor(source, arrangement))
        for source in _one_layer_on(matcher, entries)
        if math.prod(reference.shapes.get(source, (0,))) == arrays[0].size and is_float(arrays[0])
        if rms(arrays[0]) <= _MOST_GROWTH * rms(reference.array(source))
        for arrangement in _arrangements(reference.array(source), arrays[0], entries)
    ]
    return min(judged, key=lambda anchor: anchor.error, default=None)


def before_mild_steps(
    program: Program, matcher: Matcher, tensor: int, arrays: Sequence[Array], found: Anchor
) -> Anchor:
    """A soft cap may change less than rounding does, so that tensors on both sides of it agree.

    The counterpart is the one that goes on to the same operators, or the cap would apply twice.
    """
    reference, source = matcher.reference, matcher.reference.program

    def readers(of: Program, read: int) -> set[object]:
        return {of.operations[at].kernel for at in of.readers[read]}

    wanted, earlier = readers(program, tensor), found.source
    for _ in range(0 if Identity in wanted else _MOST_PASSED):
        if readers(source, earlier) == wanted:
            break
        step = source.operations[at] if (at := reference.position(earlier)) >= 0 else None
        if not (step and step.has(Trait.ELEMENTWISE) and len(step.reads) == 1):
            return found
        earlier = step.reads[0]
    if earlier == found.source or reference.shapes.get(earlier) != reference.shapes[found.source]:
        return found
    other = matcher.judge(tensor, arrays, replace(found, source=earlier))
    return other if other.agrees else found


def _one_layer_on(matcher: Matcher, entries: Sequence[Anchor]) -> Iterator[int]:
    """The source's tensors that have one product between them and the entries, nearest first."""
    program = matcher.reference.program
    reached = [(anchor.source, 0, 0) for anchor in entries]
    seen = {anchor.source for anchor in entries}
    for tensor, products, passed in reached:
        for operation in (program.operations[at] for at in program.readers[tensor]):
            is_product = operation.has(Trait.CONTRACTS)
            # A product or a residual sum after the product is the next layer.
            if products and (is_product or len(operation.reads) > 1):
                continue
            for result in () if passed == _MOST_PASSED else set(operation.writes) - seen:
                seen.add(result)
                reached.append((result, products + is_product, passed + 1))
                if products or is_product:
                    yield result


def _arrangements(golden: Array, actual: Array, entries: Sequence[Anchor]) -> list[Arrangement]:
    """A layer keeps its operand's layout, which values that have drifted may not show."""
    for order in (anchor.arrangement.axis_order for anchor in entries):
        if order is not None and len(order) == golden.ndim:
            kept = Arrangement.transposing(golden.shape, order)
            if kept.target == actual.shape:
                return [kept]
    return [arrangement for _, arrangement in ranked(golden, actual)[:3]]
