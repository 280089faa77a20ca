"""The table of layers: each one's own error, beside the error that it inherits in a plain run."""

from collections.abc import Mapping

from luci_interp.core import Graph, Node
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.numerics.values import real_values, relative_error
from luci_interp.golden.report.records import Layer


def counterparts(alignment: Alignment) -> dict[int, Anchor]:
    """For a mended tensor, its anchor from before the repair."""
    faulty = {fault.tensor: fault.counterpart for fault in alignment.faults if fault.counterpart}
    return alignment.walk.anchors | faulty


def source_name(graph: Graph, node: Node) -> str:
    """As quantizers take it. Where nodes have no names, they go by their results'."""
    results = (graph.tensors[tensor].name for tensor in node.writes)
    return node.name or next(results, "") or f"{node.index} {node.operator}"


def tabulate_layers(alignment: Alignment, failing: str) -> dict[int, Layer]:
    """By tensor, in the order of the run. `failing` is the verdict for a layer that differs."""
    walk, anchors = alignment.walk, counterparts(alignment)
    faulty = {fault.tensor for fault in alignment.faults}
    errors: dict[int, float] = {}
    layers, source = {}, walk.reference.program.graph
    for written in alignment.comparison.sessions.subject.writes(alignment.feeds[0]):
        node, tensor, array = written.node, written.tensor, written.array
        inherited = _inherited(errors, node.reads if node else ())
        errors[tensor] = inherited
        anchor = anchors.get(tensor)
        if anchor is None or array is None or array.shape != anchor.arrangement.target:
            continue
        actual = real_values(array, walk.program.grids.get(tensor))
        errors[tensor] = relative_error(actual, walk.matcher.golden(anchor)[0])
        if node is not None:
            maker = source.producers.get(anchor.source)
            layers[tensor] = Layer(
                node.index,
                node.operator,
                walk.program.name(tensor),
                walk.reference.program.name(anchor.source),
                failing if tensor in faulty else "pass",
                anchor.error,
                anchor.allowed,
                inherited,
                errors[tensor],
                source_nodes=(source_name(source, maker),) if maker else (),
            )
    return layers


def _inherited(errors: Mapping[int, float], reads: tuple[int, ...]) -> float:
    return max((errors.get(tensor, 0.0) for tensor in reads), default=0.0)
