"""Name the operator that keeps a converted model from running where its source runs."""

from collections.abc import Sequence
from contextlib import suppress

from luci_interp.core import CheckError, LuciError, Node, Value
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.report.records import MOST_SUSPECTS, Finding, Suspect


def breakdown_finding(
    comparison: Comparison, inputs: Sequence[Value], error: CheckError
) -> Finding:
    """First the nodes before the failing one whose results have a size that the source lacks."""
    sizes = {w.array.size for w in comparison.sessions.source.writes(inputs) if w.array is not None}
    odd: dict[int, list[tuple[Node, str]]] = {}
    with suppress(LuciError):
        for written in comparison.sessions.subject.writes(
            comparison.pairing.converted_inputs(inputs)
        ):
            node, array = written.node, written.array
            # Shapes themselves are small, and each converter computes them in its own way.
            if (
                node
                and array is not None
                and array.size not in sizes
                and array.size > array.ndim + 4
            ):
                earlier = [each for tensor in node.reads for each in odd.get(tensor, ())]
                odd[written.tensor] = [*earlier[:1], (node, format_shape(array.shape))]
    failing = [error.node] if isinstance(error.node, Node) else []
    before = [
        each for node in failing if not node.path for t in node.reads for each in odd.get(t, ())
    ]
    description = f"the source runs on this input, but {error.node} cannot: {error.cause}"
    if before:
        node, shape = before[0]
        description += f"; operator {node.index} gives {shape}, a size that the source lacks"
    nodes = dict.fromkeys([*(node for node, _ in before), *failing])
    return Finding(list(map(Suspect.of, nodes))[:MOST_SUSPECTS], [], None, description)
