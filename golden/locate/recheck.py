"""Check repairs on samples that did not suggest them, and at another size where an axis is open."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from luci_interp.core import Array, LuciError, Value
from luci_interp.golden.align import lanes as lanes_of
from luci_interp.golden.align.lanes import SAMPLES, Lanes
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.data.held_out import HeldOut, Pair
from luci_interp.golden.numerics.arrangement import Arrangement, ranked
from luci_interp.golden.numerics.values import is_float, relative_error

Anchors = Mapping[int, Anchor]

# What is allowed is itself an estimate, and a fitted repair carries its own samples' noise.
_MOST_EXCESS = 3
# Mending one of several faults may raise the error a little by chance.
_CLEARLY_WORSE = 1.5


class Rerun:
    """Both models on other samples, where the anchors that were found are taken as known."""

    def __init__(self, walk: Walk) -> None:
        """The walk has not advanced: it only holds the inputs and the source's run."""
        self._walk, self._program, self._reference = walk, walk.program, walk.reference

    def run(
        self,
        operations: Sequence[Operation],
        wanted: Iterable[int],
        put_in: Anchors,
        count: int | None = None,
    ) -> dict[int, Lanes]:
        """The wanted tensors, with the source's value in place of those that are put in."""
        wanted, program = set(wanted), self._program
        values, positions = self._plan(operations, wanted, put_in)
        settled = set(values)
        last_reader = {tensor: at for at in positions for tensor in operations[at].reads}
        for at in positions:
            operation = operations[at]
            operands = {
                t: values[t] if t in settled else program.activated(t, values[t])
                for t in operation.reads
            }
            results = lanes_of.evaluate(
                operation, program.executor, operands, count or self._walk.matcher.lane_count
            )
            for tensor, lanes in results.items():
                arrays = lanes_of.numbers(lanes) if tensor in put_in else None
                if arrays and (anchor := self._here(put_in[tensor], arrays[0])):
                    lanes = self._golden(anchor, arrays[0].dtype)
                    settled.add(tensor)
                values[tensor] = lanes
            for tensor in operation.reads:
                if last_reader[tensor] == at and tensor not in wanted:
                    del values[tensor]
        return {tensor: values[tensor] for tensor in wanted}

    def judged(
        self, operations: Sequence[Operation], wanted: Anchors, put_in: Anchors
    ) -> list[Anchor | None] | None:
        """None for a tensor that cannot be compared, and for all if the operations cannot run."""
        try:
            values = self.run(operations, wanted, put_in)
        # A repair's own reshapes fail as NumPy's errors, not as a kernel's.
        except (LuciError, ValueError):
            return None
        found: list[Anchor | None] = []
        for tensor, anchor in wanted.items():
            if anchor.source in self._reference.shapes:
                arrays = lanes_of.numbers(values[tensor])
                here = self._here(anchor, arrays[0]) if arrays else None
                found.append(
                    self._walk.matcher.judge(tensor, arrays, here) if arrays and here else None
                )
        return found

    def _plan(
        self, operations: Sequence[Operation], wanted: set[int], put_in: Anchors
    ) -> tuple[dict[int, Lanes], list[int]]:
        """The values to start from, and the operations to run. A mended one may read others."""
        values: dict[int, Lanes] = {}
        positions: set[int] = set()
        pending = list(wanted)
        while pending:
            tensor = pending.pop()
            at, anchor = self._program.producer.get(tensor), put_in.get(tensor)
            if at is None:
                values[tensor] = self._walk.lanes(tensor)
            elif anchor and self._reference.shapes.get(anchor.source) == anchor.arrangement.origin:
                values[tensor] = self._golden(anchor, self._walk.dtypes[tensor])
            elif at not in positions:
                positions.add(at)
                pending += operations[at].reads
        return values, sorted(positions)

    def _golden(self, anchor: Anchor, dtype: np.dtype[np.generic]) -> Lanes:
        return [each.astype(dtype, copy=False) for each in self._walk.matcher.golden(anchor)]

    def _here(self, anchor: Anchor, array: Array) -> Anchor | None:
        """The anchor for the sizes of this run."""
        shape, old = self._reference.shapes.get(anchor.source), anchor.arrangement
        if shape is None or np.prod(shape) != array.size:
            return None
        if (shape, array.shape) == (old.origin, old.target):
            return anchor
        order = old.axis_order
        if order is not None and len(order) == len(shape):
            moved = Arrangement.transposing(shape, order)
            if moved.target == array.shape:
                return Anchor(anchor.source, moved)
        return Anchor(anchor.source, ranked(self._reference.array(anchor.source), array)[0][1])


class Recheck:
    def __init__(
        self, walk: Walk, held_out: HeldOut, start: Callable[[Sequence[Sequence[Value]]], Walk]
    ) -> None:
        """`start` sets up a walk like this one on other samples."""
        self._walk, self._held_out, self._start = walk, held_out, start

    def mends(self, at: int, tensor: int, anchor: Anchor, operation: Operation) -> bool:
        """Whether the tensor agrees with that operation in, all before it being the source's."""
        walk = self._walk
        operations = [*walk.operations[:at], operation, *walk.operations[at + 1 :]]
        reached = {tensor, *operation.writes}
        for later in operations[at + 1 :]:
            if not reached.isdisjoint(later.reads):
                reached.update(later.writes)
        untouched = {t: each for t, each in walk.anchors.items() if t not in reached}
        return self.agrees(operations, {tensor: anchor}, untouched | walk.pins)

    def agrees(self, operations: Sequence[Operation], wanted: Anchors, put_in: Anchors) -> bool:
        """Whether the tensors agree on all the samples that can tell, and some can."""
        is_shown = False
        for rerun in self._reruns():
            found = rerun.judged(operations, wanted, put_in)
            # A size that the model does not take as it is says nothing about a repair.
            if (
                found is None
                and rerun.judged(self._walk.program.operations, wanted, put_in) is None
            ):
                continue
            if found is None or not all(each and each.excess <= _MOST_EXCESS for each in found):
                return False
            is_shown |= bool(found)
        return is_shown

    def restores_outputs(self, scores: Collection[int] = (), skipped: Collection[int] = ()) -> bool:
        """With all repairs in, and the source's values after unexplained or `skipped` faults."""
        walk = self._walk
        put_in = walk.pins | {t: walk.anchors[t] for t in skipped if t in walk.anchors}
        ends = {
            tensor: walk.anchors[tensor]
            for tensor in (*walk.goals, *scores)
            if tensor in walk.anchors and tensor not in put_in
            # The rounding of a lossy model's weights may rightly change a choice.
            if walk.matcher.lane_count == SAMPLES or is_float(np.empty(0, walk.dtypes[tensor]))
        }
        # The source's values would hide the harm of a repair that lies before them.
        is_hidden = put_in or not walk.goals.keys() <= ends.keys()
        if walk.mended and is_hidden and self._worsens_outputs():
            return False
        return not ends or self.agrees(walk.operations, ends, put_in)

    def effect(self, operations: Sequence[Operation], tensor: int, samples: int) -> float:
        """How far the tensor moves, as a share of its norm, with these in place of the walk's."""
        if self._fresh is None:
            return 0
        with suppress(LuciError):
            before, after = (
                self._fresh.run(each, [tensor], self._walk.pins, SAMPLES)[tensor][:samples]
                for each in (self._walk.operations, operations)
            )
            return max(relative_error(np.asarray(a), np.asarray(b)) for a, b in zip(after, before))
        return 0

    def _worsens_outputs(self) -> bool:
        walk, operations = self._walk, self._walk.operations
        goals = {t: walk.goal(t, np.asarray(walk.lanes(t)[0]).shape) for t in walk.goals}
        wanted = {tensor: goal for tensor, goal in goals.items() if goal}
        for rerun in self._reruns():
            before, after = (
                rerun.judged(each, wanted, {})
                for each in (self._walk.program.operations, operations)
            )
            for old, new in zip(before or (), after or ()):
                if old and new and not new.agrees and new.error > _CLEARLY_WORSE * old.error:
                    return True
        return False

    def open_axes(self, tensor: int) -> list[int]:
        """The tensor's axes whose sizes follow the inputs'."""
        if self._resized is None:
            return []
        here = np.shape(np.asarray(self._walk.lanes(tensor)[0]))
        with suppress(LuciError, ValueError):
            lanes = self._resized.run(self._walk.operations, [tensor], {}, SAMPLES)[tensor]
            there = np.shape(np.asarray(lanes[0]))
            return [axis for axis, (a, b) in enumerate(zip(here, there)) if a != b]
        return []

    def _reruns(self) -> Iterable[Rerun]:
        if self._fresh:
            yield self._fresh
        if self._resized:
            yield self._resized

    @cached_property
    def _fresh(self) -> Rerun | None:
        return self._first_accepted(self._held_out.at_same_size())

    @cached_property
    def _resized(self) -> Rerun | None:
        return self._first_accepted(self._held_out.at_other_sizes())

    def _first_accepted(self, pairs: Iterable[Pair]) -> Rerun | None:
        for pair in pairs:
            with suppress(LuciError):
                walk = self._start(pair)
                walk.dtypes = self._walk.dtypes
                return Rerun(walk)
        return None
