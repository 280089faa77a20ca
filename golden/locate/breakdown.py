"""Name the operator that keeps a converted model from running where its source runs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from luci_interp.core import Array, CheckError, LuciError, Node, Value
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.output.text import counted
from luci_interp.golden.report.records import MOST_SUSPECTS, Finding, Suspect


def breakdown_finding(
    comparison: Comparison, inputs: Sequence[Value], error: CheckError, usual: Sequence[Value]
) -> Finding:
    """First the nodes before the failing one whose results have an odd shape.

    Odd is a size that the source lacks, or another rank than on the `usual` inputs.
    """
    sizes = {w.array.size for w in comparison.sessions.source.writes(inputs) if w.array is not None}
    ranks = {(node, tensor): array.ndim for node, tensor, array in _results(comparison, usual)}
    odd: dict[int, list[tuple[Node, str]]] = {}
    for node, tensor, array in _results(comparison, inputs):
        if (rank := ranks.get((node, tensor), array.ndim)) != array.ndim:
            oddity = f"where the samples give it {counted(rank, 'dimension')}"
        # Shapes themselves are small, and each converter computes them in its own way.
        elif array.size not in sizes and array.size > array.ndim + 4:
            oddity = "a size that the source lacks"
        else:
            continue
        earlier = [each for read in node.reads for each in odd.get(read, ())]
        odd[tensor] = [*earlier[:1], (node, f"{format_shape(array.shape)}, {oddity}")]
    failing = [error.node] if isinstance(error.node, Node) else []
    before = [
        each for node in failing if not node.path for t in node.reads for each in odd.get(t, ())
    ]
    description = f"the source runs on this input, but {error.node} cannot: {error.cause}"
    if before:
        node, shape = before[0]
        description += f"; operator {node.index} gives {shape}"
    nodes = dict.fromkeys([*(node for node, _ in before), *failing])
    return Finding(list(map(Suspect.of, nodes))[:MOST_SUSPECTS], [], None, description)


def _results(comparison: Comparison, inputs: Sequence[Value]) -> Iterator[tuple[Node, int, Array]]:
    """The converted model's, as far as it runs."""
    with suppress(LuciError):
        feed = comparison.pairing.converted_inputs(inputs)
        for written in comparison.sessions.subject.writes(feed):
            if written.node and written.array is not None:
                yield written.node, written.tensor, written.array
