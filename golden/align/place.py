"""Match a layer by its place in the graph, where rounded weights have left its values unlike any.

Its operands have counterparts, so its own is among the first results that the source makes of them.
"""

import math
from collections.abc import Iterator, Sequence

from luci_interp.core import Array, Trait
from luci_interp.golden.align.matching import Anchor, Matcher
from luci_interp.golden.numerics.arrangement import Arrangement, ranked
from luci_interp.golden.numerics.values import is_float, rms

_MOST_PASSED = 12
# Rounding can take all of a layer's result away, but adds no multiple of it.
_MOST_GROWTH = 3


def match_by_place(
    matcher: Matcher, tensor: int, arrays: Sequence[Array], entries: Sequence[Anchor]
) -> Anchor | None:
    """For a tensor that one layer with weights computes from tensors with these counterparts."""
    reference = matcher.reference
    judged = [
        matcher.judge(tensor, arrays, Anchor(source, arrangement))
        for source in _one_layer_on(matcher, entries)
        if math.prod(reference.shapes.get(source, (0,))) == arrays[0].size and is_float(arrays[0])
        if rms(arrays[0]) <= _MOST_GROWTH * rms(reference.array(source))
        for arrangement in _arrangements(reference.array(source), arrays[0], entries)
    ]
    best = min(judged, key=lambda anchor: anchor.error, default=None)
    return matcher.settle(tensor, best) if best and best.agrees else None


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
