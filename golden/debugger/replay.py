"""One run of the model that can go to any place: forward by running, back by starting again."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from luci_interp.core import Graph, InputError, Node, Value
from luci_interp.core.interpreter import Interpreter
from luci_interp.core.step import Step


class Place(NamedTuple):
    """A node's turn. Each run of a graph visits all its nodes, so they share the count."""

    node: Node
    visit: int = 1


@dataclass(frozen=True, eq=False)
class Edit:
    """What a `set` does, each time that a run comes to its place."""

    place: Place
    tensor: int
    value: Value
    description: str
    # The node could not run when the edit was made.
    bypasses: bool = False


@dataclass
class Level:
    """A node that has begun and not ended: the current one, or one that calls its graph."""

    place: Place
    step: Step
    # The node before it under the same caller, else that caller.
    previous: Place | None
    # How often the caller has run this graph so far, this time included.
    trip: int
    latest_child: Place | None = None
    child_visits: Counter[Node] = field(default_factory=Counter)


def turn_of(graph: Graph, node: Node) -> int:
    return next(at for at, turn in enumerate(graph.schedule) if turn.node is node)


def is_bypassed(edits: Sequence[Edit], place: Place) -> bool:
    here = [edit for edit in edits if edit.place == place]
    are_results_set = {edit.tensor for edit in here}.issuperset(place.node.writes)
    return are_results_set and any(edit.bypasses for edit in here)


class Replay:
    """`edits` is read as the run goes. After changing it, call `invalidate`."""

    def __init__(
        self, new_interpreter: Callable[[], Interpreter], inputs: list[Value], edits: Sequence[Edit]
    ) -> None:
        self._new_interpreter, self._inputs, self._edits = new_interpreter, inputs, edits
        self.restart()

    def restart(self) -> None:
        self.interpreter = self._new_interpreter()
        self.stack: list[Level] = []
        self._steps = self.interpreter.steps(self._inputs, before=True)
        self._visits: Counter[Node] = Counter()
        self._step: Step | None = None
        self._latest_outermost: Place | None = None
        self._is_valid = True

    def invalidate(self) -> None:
        self._is_valid = False

    def advance(self) -> Step | None:
        """To the next start or end of a node. None at the end of the run."""
        # An error or an interruption leaves the run unusable.
        self._is_valid = False
        step = self._step = next(self._steps, None)
        if step is None:
            return None
        if step.has_run:
            self._edit_results(self.stack.pop().place, step)
        else:
            self._edit_operands(self._enter(step), step)
        self._is_valid = True
        return step

    def seek(self, place: Place, has_run: bool = False) -> Step:
        if not self._is_valid or self._has_passed(place, has_run):
            self.restart()
        step = self._step
        while step is None or (self._place_of(step), step.has_run) != (place, has_run):
            step = self.advance()
            if step is None:
                raise InputError(f"the run no longer comes to {place.node}")
        return step

    def _place_of(self, step: Step) -> Place:
        return Place(step.node, self._visits[step.node])

    def _has_passed(self, place: Place, has_run: bool) -> bool:
        step = self._step
        is_there = step is not None and (self._place_of(step), step.has_run) == (place, has_run)
        is_inside = has_run and any(level.place == place for level in self.stack)
        return self._visits[place.node] >= place.visit and not (is_there or is_inside)

    def _enter(self, step: Step) -> Place:
        self._visits[step.node] += 1
        place = self._place_of(step)
        if self.stack:
            caller = self.stack[-1]
            caller.child_visits[step.node] += 1
            previous: Place | None = caller.latest_child or caller.place
            caller.latest_child, trip = place, caller.child_visits[step.node]
        else:
            previous, trip = self._latest_outermost, 1
            self._latest_outermost = place
        self.stack.append(Level(place, step, previous, trip))
        return place

    def _edit_operands(self, place: Place, step: Step) -> None:
        values = {edit.tensor: edit.value for edit in self._edits if edit.place == place}
        for tensor in values.keys() - step.node.writes:
            step.overwrite(tensor, values[tensor])
        if is_bypassed(self._edits, place):
            step.skip([values[tensor] for tensor in step.node.writes])

    def _edit_results(self, place: Place, step: Step) -> None:
        for edit in self._edits:
            if edit.place == place and edit.tensor in step.node.writes:
                step.overwrite(edit.tensor, edit.value)
