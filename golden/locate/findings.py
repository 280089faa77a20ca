"""Put a breach, and its repair if it has one, into a finding."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from luci_interp.core import Array, Trait
from luci_interp.core.graph import Origin
from luci_interp.golden.align import lanes as lanes_of
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.unrolled import original_of
from luci_interp.golden.align.visits import on_later_visits
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.locate.frontier import Breach
from luci_interp.golden.locate.trials import Success, ranked_suspects, repeaters
from luci_interp.golden.numerics.describe import describe_error, locate_error, unit_of
from luci_interp.golden.numerics.values import difference, real_values, rms
from luci_interp.golden.report.records import (
    MOST_SUSPECTS,
    Evidence,
    Finding,
    Mend,
    Suspect,
    guess_among,
)
from luci_interp.loaders.detect import format_of


def unexplained_finding(walk: Walk, breach: Breach) -> Finding:
    order = ranked_suspects(walk, breach)
    lost = [walk.reference.program.operations[at].node for at in breach.lost][:MOST_SUSPECTS]
    names = list(dict.fromkeys(node.name or f"{node.index} {node.operator}" for node in lost))
    # No tensor between these has a counterpart, so nothing tells them apart.
    equals = [] if repeaters(walk, breach) else [at for at in order[1:] if at in breach.inside]
    finding = Finding(
        _suspects(walk, order),
        names,
        None,
        "no later tensor has a counterpart in the source",
        caveat=_guess(walk, equals),
    )
    return _with_effect(walk, breach, finding)


def explained_finding(
    walk: Walk, breach: Breach, unexplained: Finding, success: Success, equals: Sequence[int]
) -> Finding:
    at, repair = success.position, success.repair
    first = [at if repair.blamed is None else repair.blamed]
    if repair.blamed is None and walk.operations[at].has(Trait.MOVES):
        first = walk.program.upstream(walk.operations[at].writes[:1], walk.is_only_moved)[::-1]
    if repair.is_removal and (origin := _origin_of_operand(walk, repair.operation)):
        unexplained = unexplained.coming_from(origin)
    return replace(
        unexplained,
        suspects=_suspects(walk, [*first, *equals, *ranked_suspects(walk, breach)]),
        cause=repair.cause(),
        caveat=_guess(walk, equals),
        repair=Mend(
            {at: repair.operation} | dict(on_later_visits(walk.operations, at, repair.operation))
        ),
    )


def _origin_of_operand(walk: Walk, operation: Operation) -> Origin | None:
    """An extra step has no line of its own, so it goes with the one whose result it spoils."""
    source = walk.reference.program
    anchors = (walk.anchors[tensor] for tensor in operation.reads if tensor in walk.anchors)
    makers = (source.producer[each.source] for each in anchors if each.source in source.producer)
    return next((original_of(source.operations[at].node).origin for at in makers), None)


def _guess(walk: Walk, equals: Sequence[int]) -> str | None:
    return guess_among([Suspect.of(original_of(walk.operations[at].node)) for at in equals])


def _suspects(walk: Walk, order: Sequence[int]) -> list[Suspect]:
    operations = [walk.operations[at] for at in order]
    makers = [
        node for each in operations for held in each.constants.values() for node in held.makers
    ]
    nodes = dict.fromkeys([*(each.node for each in operations), *makers])
    return [Suspect.of(node) for node in nodes][:MOST_SUSPECTS]


def _with_effect(walk: Walk, breach: Breach, finding: Finding) -> Finding:
    source, tensor, anchor = walk.reference.program, breach.tensor, breach.counterpart
    arrays, goal = lanes_of.numbers(walk.lanes(tensor)), walk.goals.get(tensor)
    if arrays is None:
        return finding
    if anchor is None:
        if goal is None:
            return finding
        golden = walk.reference.array(goal.source)
        return replace(
            finding, description=describe_error(source.name(goal.source), arrays[0], golden)
        )
    actual, golden = _worse_sample(walk, tensor, arrays, anchor)
    name = source.name(anchor.source)
    error = np.abs(difference(actual, golden))
    wrong = error > min(max(4 * anchor.allowed * rms(golden), 1e-3 * error.max()), error.max() / 2)
    unit = unit_of(walk.program.graph, tensor, actual, walk.program.grids.get(tensor))
    return replace(
        finding,
        description=describe_error(name, actual, golden, unit),
        location=locate_error(wrong | np.isinf(error), format_of(source.model).channels_first),
        evidence=Evidence(name, golden, actual),
    )


def _worse_sample(
    walk: Walk, tensor: int, arrays: list[Array], anchor: Anchor
) -> tuple[Array, Array]:
    """Both sides as real values in the source's layout."""
    program, reference = walk.program, walk.reference
    pairs = [
        (
            anchor.arrangement.undo(real_values(arrays[lane], program.declared.get(tensor))),
            real_values(
                reference.array(anchor.source, lane), reference.program.declared.get(anchor.source)
            ),
        )
        for lane in range(lanes_of.SAMPLES)
    ]
    return max(pairs, key=lambda pair: float(np.abs(difference(*pair)).max()))
