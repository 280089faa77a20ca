"""Run the converted model beside the source, putting the source's value in at each counterpart.

So each layer is judged alone, and any tensor can be computed again from the nearest anchors.
"""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Array, Shape, Trait
from luci_interp.golden.align import lanes as lanes_of
from luci_interp.golden.align.lanes import Lanes
from luci_interp.golden.align.matching import Anchor, Matcher
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.place import before_mild_steps, nearest_by_place
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.region import Region, Stretch
from luci_interp.golden.align.visits import on_later_visits
from luci_interp.golden.analysis.pairing import Reading, find_layout
from luci_interp.golden.numerics.arrangement import Arrangement
from luci_interp.golden.output.text import progress

_MOST_WEAKLY_VOUCHED = 2
_NEAR_MISS, _MORE_DRAWS = 4, 24


@dataclass(frozen=True)
class Goal:
    """What an output must be: that tensor of the source, in the layout that the shapes give."""

    source: int
    reading: Reading


class Walk:
    def __init__(
        self,
        program: Program,
        matcher: Matcher,
        inputs: Mapping[int, Lanes],
        goals: dict[int, Goal],
    ) -> None:
        self.program, self.matcher, self.goals = program, matcher, goals
        self.reference = matcher.reference
        # A copy, in which mended operations replace faulty ones.
        self.operations = list(program.operations)
        self.mended: set[int] = set()
        self.anchors: dict[int, Anchor] = {}
        # Anchors that do not agree, but are put in to get past a fault.
        self.pins: dict[int, Anchor] = {}
        self.varying: set[int] = set()
        # The position in the source of the latest counterpart at or before each tensor.
        self.near: dict[int, int] = {}
        # How many layers of rounded weights lie between each tensor and the last anchors.
        self._depths: dict[int, int] = {}
        self.largest_bytes = 0
        self._inputs = inputs
        self.dtypes: dict[int, np.dtype[np.generic]] = {}
        self._known: dict[int, Lanes] = {}
        for tensor, lanes in inputs.items():
            self._visit(tensor, lanes, -1)

    def advance(self, start: int = 0) -> None:
        """Walk from the operation at this position to the end."""
        self._known.clear()
        positions = range(start, len(self.operations))
        for at in progress(positions, len(positions), " operators", "comparing layers"):
            operation = self.operations[at]
            near = max((self.near.get(tensor, -1) for tensor in operation.reads), default=-1)
            depth = max((self._depths.get(tensor, 0) for tensor in operation.reads), default=0)
            for tensor, lanes in self.evaluate(operation, {}).items():
                self._depths[tensor] = depth + (operation.rounds and operation.has(Trait.WEIGHS))
                self._visit(tensor, lanes, near)
            for tensor in (*operation.reads, *operation.writes):
                if max(self.program.readers[tensor], default=at) == at:
                    self._known.pop(tensor, None)
        self._known.clear()

    def restart(self, operations: Iterable[Operation]) -> None:
        """Forget all repairs and pins, and walk again through these operations."""
        self.operations = list(operations)
        self.mended.clear()
        self.pins.clear()
        self.advance()

    def mend(self, at: int, operation: Operation) -> None:
        mended = {at: operation} | dict(on_later_visits(self.operations, at, operation))
        for position, each in mended.items():
            self.operations[position] = each
        self.mended.update(mended)

    def is_settled(self, tensor: int) -> bool:
        """Whether its value does not depend on how the operations before it compute."""
        return tensor in self.anchors or tensor in self._inputs

    def stretch(self, tensor: int) -> list[int]:
        """In order, the operations that compute the tensor from the last anchors and inputs."""
        return self.program.upstream([tensor], lambda t: not self.is_settled(t))

    def regions(self) -> list[Region]:
        """One for each computed tensor that has a counterpart, in the order of the run."""
        source = self.reference.program
        anchored = {anchor.source for anchor in self.anchors.values()}
        return [
            Region(
                Stretch.of(self.program, self.stretch(tensor), tensor, self.operations),
                Stretch.of(
                    source,
                    source.upstream([anchor.source], lambda t: t not in anchored),
                    anchor.source,
                ),
                anchor,
            )
            for tensor, anchor in self.anchors.items()
            if tensor in self.program.producer
        ]

    def is_only_moved(self, tensor: int) -> bool:
        at = self.program.producer.get(tensor)
        return at is not None and self.operations[at].has(Trait.MOVES)

    def is_choice(self, tensor: int) -> bool:
        """Whether it only holds decisions, even as floats. Wrong values may lead to the same."""
        while (at := self.program.producer.get(tensor)) is not None:
            operation = self.operations[at]
            if not (operation.reads and operation.has(Trait.MOVES | Trait.CONVERTS)):
                return operation.has(Trait.DECIDES)
            tensor = operation.reads[0]
        return False

    def is_patched(self, at: int) -> bool:
        return at in self.mended or not self.pins.keys().isdisjoint(self.operations[at].writes)

    def lanes(self, tensor: int) -> Lanes:
        """What the tensor's readers get."""
        if tensor in self._known:
            return self._known[tensor]
        if tensor in self._inputs:
            return self._inputs[tensor]
        if tensor in self.anchors:
            return self.as_converted(tensor, self.anchors[tensor])
        missing = self.program.upstream(
            [tensor], lambda t: not self.is_settled(t) and t not in self._known
        )
        for at in missing:
            results = self.evaluate(self.operations[at], {})
            self._known |= {t: lanes for t, lanes in results.items() if t not in self.anchors}
        return self._known[tensor]

    def computed(self, tensor: int) -> list[Array] | None:
        """What the tensor's operation gives, even if the source's value replaces that."""
        operation = self.operations[self.program.producer[tensor]]
        return lanes_of.numbers(self.evaluate(operation, {})[tensor])

    def as_converted(self, tensor: int, anchor: Anchor) -> Lanes:
        dtype = self.dtypes[tensor]
        return [golden.astype(dtype, copy=False) for golden in self.matcher.golden(anchor)]

    def evaluate(
        self, operation: Operation, changed: Mapping[int, Lanes], count: int | None = None
    ) -> dict[int, Lanes]:
        values = {t: changed[t] if t in changed else self.lanes(t) for t in operation.reads}
        for tensor in values:
            if tensor in changed or not self.is_settled(tensor):
                values[tensor] = self.program.activated(tensor, values[tensor])
        count = count or self.matcher.lane_count
        return lanes_of.evaluate(operation, self.program.executor, values, count)

    def forward(
        self, changed: dict[int, Lanes], positions: Iterable[int], count: int | None = None
    ) -> Iterator[tuple[int, Lanes]]:
        """Carry changed values through those of the operations that they reach, anchors or not."""
        values: MutableMapping[int, Lanes] = ChainMap({}, changed)
        for at in positions:
            if any(tensor in values for tensor in self.operations[at].reads):
                results = self.evaluate(self.operations[at], values, count)
                values.update(results)
                yield from results.items()

    def goal(self, tensor: int, shape: Shape) -> Anchor | None:
        """What an output of this shape must be. None if the shapes do not fit."""
        goal = self.goals[tensor]
        theirs = self.reference.shapes[goal.source]
        order = find_layout(theirs, shape, goal.reading)
        return (
            None if order is None else Anchor(goal.source, Arrangement.transposing(theirs, order))
        )

    def goal_anchor(self, tensor: int, arrays: list[Array]) -> Anchor | None:
        """An output against its goal, agreeing or not."""
        goal = self.goal(tensor, arrays[0].shape)
        return goal and self.matcher.judge(tensor, arrays, goal)

    def match(self, tensor: int, arrays: list[Array], near: int) -> Anchor | None:
        if tensor in self.goals:
            anchor = self.goal_anchor(tensor, arrays)
            return anchor if anchor and anchor.agrees else None
        return self.matcher.find(tensor, arrays, near) if lanes_of.varies(arrays) else None

    def _by_place(self, tensor: int, arrays: list[Array]) -> Anchor | None:
        if self._depths.get(tensor) != 1:
            return None
        if tensor in self.goals:
            best = self.goal_anchor(tensor, arrays)
        else:
            stretch = Stretch.of(self.program, self.stretch(tensor), tensor, self.operations)
            known = [self.anchors[each] for each in stretch.entries if each in self.anchors]
            best = nearest_by_place(self.matcher, tensor, arrays, known)
        if best and 1 < best.excess <= _NEAR_MISS:
            best = self._with_more_draws(tensor, best)
        if not (best and best.agrees):
            return None
        return best if tensor in self.goals else self.matcher.settle(tensor, best)

    def _with_more_draws(self, tensor: int, guess: Anchor) -> Anchor:
        """Among a large model's channels, a few draws understate the rounding of some by chance."""
        operation = self.operations[self.program.producer[tensor]]
        if not (operation.rounds and all(map(self.is_settled, operation.reads))):
            return guess
        lanes = self.evaluate(operation, {}, lanes_of.SAMPLES * (1 + _MORE_DRAWS))[tensor]
        return self.matcher.judge(tensor, list(map(np.asarray, lanes)), guess)

    def _visit(self, tensor: int, lanes: Lanes, near: int) -> None:
        self.anchors.pop(tensor, None)
        self._known[tensor], self.near[tensor] = lanes, near
        arrays = lanes_of.numbers(lanes)
        if arrays is None:
            return
        self.dtypes[tensor] = arrays[0].dtype
        self.largest_bytes = max(self.largest_bytes, arrays[0].nbytes)
        if lanes_of.varies(arrays):
            self.varying.add(tensor)
        anchor = self.match(tensor, arrays, near) or self._by_place(tensor, arrays)
        is_free = tensor not in self.goals and tensor not in self.program.grids
        if anchor and is_free and self._depths.get(tensor):
            anchor = before_mild_steps(self.program, self.matcher, tensor, arrays, anchor)
        # The noise of many layers, or a saturated function, could excuse any fault among them.
        if anchor and anchor.is_weak and self._depths.get(tensor, 0) > _MOST_WEAKLY_VOUCHED:
            anchor = None
        anchor = self.pins.get(tensor, anchor)
        if anchor is not None:
            self._depths[tensor] = 0
            self.anchors[tensor] = anchor
            self.near[tensor] = max(near, self.reference.position(anchor.source))
            if tensor not in self._inputs:
                self._known[tensor] = self.as_converted(tensor, anchor)
