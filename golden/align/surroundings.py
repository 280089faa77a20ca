"""Give a finding the operators round it, from the tensors that have been paired so far."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from luci_interp.core import Node
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.region import Region
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.report.neighbourhood import Terrain, survey
from luci_interp.golden.report.records import Finding


def around_tensor(
    walk: Walk, finding: Finding, tensor: int, counterpart: Anchor | None, lost: Sequence[int] = ()
) -> Finding:
    """Call it before the repair, which makes more tensors agree. `lost` are source positions."""
    source, theirs = walk.reference.program, counterpart or walk.goals.get(tensor)
    anchors = {each: anchor for each, anchor in walk.anchors.items() if anchor.agrees}
    neighbourhood = survey(
        Terrain(source.graph, walk.reference.shapes, source.constants),
        _terrain(walk.program, anchors | ({tensor: counterpart} if counterpart else {})),
        _suspects(walk.program, finding),
        {each: anchor.source for each, anchor in anchors.items()},
        tensor,
        theirs.source if theirs else None,
        [source.operations[at].node for at in lost],
    )
    return replace(finding, neighbourhood=neighbourhood)


def around_suspects(walk: Walk, finding: Finding) -> Finding:
    """For a fault that the walk did not meet, as one of rounding: it shows after the last."""
    suspects = set(_suspects(walk.program, finding))
    results = [
        node.writes[0]
        for node, _ in walk.program.graph.schedule
        if node in suspects and node.writes
    ]
    if not results:
        return finding
    return around_tensor(walk, finding, results[-1], walk.anchors.get(results[-1]))


def around_region(region: Region, links: Mapping[int, Anchor], finding: Finding) -> Finding:
    """`links` are the counterparts of the subject's entries."""
    subject, source, result = (
        region.subject.program,
        region.reference.program,
        region.subject.result,
    )
    anchors = {**links, result: region.anchor}
    shapes = {anchor.source: anchor.arrangement.origin for anchor in anchors.values()}
    neighbourhood = survey(
        Terrain(source.graph, shapes, source.constants),
        _terrain(subject, anchors),
        _suspects(subject, finding),
        {each: anchor.source for each, anchor in links.items()},
        result,
        region.anchor.source,
    )
    return replace(finding, neighbourhood=neighbourhood)


def _terrain(program: Program, anchors: Mapping[int, Anchor]) -> Terrain:
    shapes = {tensor: anchor.arrangement.target for tensor, anchor in anchors.items()}
    return Terrain(program.graph, shapes, program.constants)


def _suspects(program: Program, finding: Finding) -> list[Node]:
    return [program.graph.nodes[each.index] for each in finding.suspects]
