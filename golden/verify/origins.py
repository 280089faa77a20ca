"""Where in the user's PyTorch code a finding's operator came from."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from luci_interp.core import Model, Node, Trait
from luci_interp.core.graph import Origin
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.probe.state import keeps_state
from luci_interp.golden.report.records import Finding

_BAKED_IN = (
    "the converted model keeps to the length or the branch that the first sample met at this line, "
    "as a trace does"
)


class Departure(NamedTuple):
    """An input on which a module takes another path than on its example, and shows a fault."""

    # In words, unless it is one of the user's samples.
    witness: str | None
    # The line at which the paths part, if the converted model stays on the example's.
    baked_in: Origin | None


def with_origin(
    finding: Finding, comparison: Comparison, departure: Departure | None = None
) -> Finding:
    source, converted = comparison.source, comparison.converted
    if departure and departure.baked_in:
        baked = replace(finding, cause=_BAKED_IN, caveat=None, repair=None)
        return baked.coming_from(departure.baked_in)
    is_later_step = bool(comparison.reference.history)
    if is_later_step and not keeps_state(converted) and (writer := _writer(source)):
        cause = f"the source updates '{writer.name}' at each call, and the converted model does not"
        return replace(finding, cause=cause).coming_from(writer.origin)
    if source.native and not source.native.core and finding.source_nodes:
        (whole,) = source.nodes
        unlocated = Finding([], [], None, "the outputs differ", caveat=whole.unsupported)
        return unlocated.coming_from(whole.origin)
    if finding.module is not None or finding.source_line:
        return finding
    return finding.coming_from(next(filter(None, _origins(finding, source, converted)), None))


def _origins(finding: Finding, source: Model, converted: Model) -> Iterator[Origin | None]:
    """Likeliest first. The converted model may have the exporter's records too."""
    known = {node.name: node.origin for node in source.all_nodes()}
    yield from map(known.get, finding.source_nodes)
    yield from (each.node_in(converted).origin for each in finding.suspects[:1])


def _writer(model: Model) -> Node | None:
    return next((n for n in model.nodes if n.origin and n.has(Trait.WRITES_STATE)), None)
