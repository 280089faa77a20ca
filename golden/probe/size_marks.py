"""The integers past which a model may behave otherwise: those it compares, slices or pads with."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from luci_interp.core import Graph, LuciError, Node, Trait, Value
from luci_interp.golden.analysis.reductions import HALVES
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.data.tracing import constant_at
from luci_interp.golden.runtimes.interpreter import Written
from luci_interp.golden.runtimes.side import Side

_LARGEST = 4096
_FEW = 8
_BOUNDED = Trait.APPROXIMATED | Trait.DECIDES | Trait.SATURATES


def size_marks(comparison: Comparison, inputs: Sequence[Value]) -> list[int]:
    """Largest first."""
    feed = comparison.pairing.converted_inputs(inputs)
    marks = {*_marks(comparison.reference, inputs), *_marks(comparison.subject, feed)}
    return sorted((mark for mark in marks if 2 <= mark <= _LARGEST), reverse=True)


def _marks(side: Side, inputs: Sequence[Value]) -> Iterator[int]:
    slices: dict[Node, list[int]] = {}
    for graph in side.model.graphs:
        sizes: set[int] = set()
        # Those of them that grow with an axis, as positions do.
        counts: set[int] = set()
        for node, _ in graph.schedule:
            varying = [
                t
                for at, t in enumerate(node.operands)
                if t is not None and constant_at(graph, node, at) is None
            ]
            is_of_sizes = bool(varying) and sizes.issuperset(varying)
            if node.has(Trait.MEASURES) or is_of_sizes:
                sizes.update(node.writes)
            keeps_growing = node.has(Trait.CONVERTS) or not node.has(_BOUNDED)
            if node.has(Trait.MEASURES) or (is_of_sizes and keeps_growing and counts & {*varying}):
                counts.update(node.writes)
                if getattr(node.params, "to", None) in HALVES:
                    # 16 bits hold no fractions of such positions.
                    yield _LARGEST
            yield from _windows(node)
            if node.has(Trait.SLICES) and not is_of_sizes:
                slices[node] = [*_figures(graph, node), *_table_sizes(graph, node)]
            # These only put shapes together.
            elif (
                not sizes.isdisjoint(varying) and not node.has(Trait.JOINS | Trait.MOVES)
            ) or node.has(Trait.PADS | Trait.COMPARES):
                yield from (*_figures(graph, node), *_table_sizes(graph, node))
    if any(slices.values()):
        # One that cuts the sample already, as into attention's three parts, has been passed.
        with suppress(LuciError):
            for written in side.interpret().writes(inputs):
                if written.node in slices and _cuts(written):
                    del slices[written.node]
    yield from (mark for marks in slices.values() for mark in marks)


def _cuts(written: Written) -> bool:
    operand = written.frame.tensor(written.node.operands[0] if written.node else None)
    return not operand.is_constant and operand.shape != written.frame.tensor(written.tensor).shape


def _windows(node: Node) -> Iterator[int]:
    options = getattr(node.params, "__dict__", {})
    return (value for name, value in options.items() if "window" in name and isinstance(value, int))


def _figures(graph: Graph, node: Node) -> Iterator[int]:
    for position in range(len(node.operands)):
        array = constant_at(graph, node, position)
        if array is not None and array.size <= _FEW and array.dtype.kind in "if":
            values = np.abs(array.astype(np.float64).ravel())
            yield from map(int, values[(values == np.rint(values)) & (values <= _LARGEST)])


def _table_sizes(graph: Graph, node: Node) -> tuple[int, ...]:
    """Of a constant from which the node takes a part, such as a table of positions."""
    table = constant_at(graph, node, 0) if node.has(Trait.COPIES) else None
    return () if table is None else table.shape
