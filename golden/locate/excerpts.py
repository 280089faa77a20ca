"""Choose the nodes and the values that reproduce a fault."""

import numpy as np

from luci_interp.core import Array, LuciError, Trait, Value
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.region import Stretch
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.compare.diagnosis import Excerpt, Reproducer
from luci_interp.golden.locate.frontier import Breach
from luci_interp.golden.numerics.values import difference, is_float, largest, real_values


def reproducer_for(walk: Walk, breach: Breach, mended: int | None) -> Reproducer | None:
    """`mended` is the position of the operation whose repair worked, if one did."""
    result, anchor = breach.tensor, breach.counterpart
    wanted = {*breach.inside, *breach.before}
    if mended in breach.after:
        wanted.update(breach.after)
        result, anchor = breach.witness, breach.witness_anchor or _goal(walk, breach.witness)
    if mended in breach.far:
        wanted.update(
            walk.program.upstream([result], lambda t: walk.program.producer.get(t, -1) >= mended)
        )
    if anchor is None:
        return None
    stretch = Stretch.of(walk.program, _from_settled(walk, result, wanted), result)
    lane = _worse_lane(walk, result, anchor)
    values = {
        tensor: _stored(walk.program, tensor, walk.lanes(tensor)[lane])
        for tensor in stretch.entries
    }
    source, golden = _source_excerpt(walk, values, anchor, lane)
    expected = values[result] = _stored(walk.program, result, anchor.arrangement.apply(golden))
    converted = Excerpt(walk.program.model, stretch.nodes, values, result)
    if walk.matcher.lane_count == 2:
        tolerance = walk.reference.tolerance(anchor.source)
        return Reproducer(converted, source, tolerance.rtol, 2 * tolerance.atol)
    # What a lossy piece gives once mended is not known, so the line is drawn halfway to the fault.
    faulty = _stored(walk.program, result, walk.lanes(result)[lane])
    gap = largest(difference(np.asarray(faulty), np.asarray(expected)))
    return Reproducer(converted, source, 0, gap / 2)


def _goal(walk: Walk, tensor: int) -> Anchor | None:
    return walk.goal_anchor(tensor, [np.asarray(lane) for lane in walk.lanes(tensor)])


def _from_settled(walk: Walk, result: int, wanted: set[int]) -> list[int]:
    """The wanted operations, and whatever else lies between them and tensors that are known."""
    program = walk.program
    return program.upstream(
        [result], lambda t: program.producer.get(t) in wanted or not walk.is_settled(t)
    )


def _worse_lane(walk: Walk, result: int, anchor: Anchor) -> int:
    pairs = zip(walk.lanes(result), walk.matcher.golden(anchor))
    return int(np.argmax([np.abs(difference(np.asarray(a), b)).max() for a, b in pairs]))


def _stored(program: Program, tensor: int, value: Value) -> Value:
    """A twin's value as the model itself holds it."""
    declared = program.graph.tensors[tensor].type
    grid = program.grids.get(tensor)
    if not isinstance(value, np.ndarray) or not is_float(value):
        return value
    producer = program.graph.producers.get(tensor)
    if grid is not None and not (producer and producer.has(Trait.DECODES)):
        return grid.nearest(value)
    if grid is not None:
        value = real_values(grid.nearest(value), grid)
    return value.astype(declared.element_type.numpy if declared else np.float32)


def _source_excerpt(
    walk: Walk, values: dict[int, Value], anchor: Anchor, lane: int
) -> tuple[Excerpt | None, Array]:
    """The matching piece of the source, and what it gives for the very inputs of the reproducer."""
    reference, source = walk.reference, walk.reference.program
    given: dict[int, Value] = {}
    for tensor, value in values.items():
        if (start := walk.anchors.get(tensor)) and isinstance(value, np.ndarray):
            real = start.arrangement.undo(real_values(value, walk.program.grids.get(tensor)))
            given[start.source] = real.astype(reference.array(start.source).dtype)
    first = min((reference.position(tensor) for tensor in given), default=-1)
    positions = source.upstream(
        [anchor.source], lambda t: t not in given and reference.position(t) > first
    )
    golden = reference.array(anchor.source, lane)
    if not positions or anchor.source in given:
        return None, golden
    stretch = Stretch.of(source, positions, anchor.source)
    try:
        known = {t: given.get(t, reference.values(t)[lane]) for t in stretch.entries}
        computed = stretch.run(known)
    except (LuciError, KeyError):
        return None, golden
    known[anchor.source] = golden = np.asarray(computed[anchor.source])
    stored = {tensor: _stored(source, tensor, value) for tensor, value in known.items()}
    return Excerpt(source.model, stretch.nodes, stored, anchor.source), golden
