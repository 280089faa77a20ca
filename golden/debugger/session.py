"""Where the debugger stands in a run, how it moves, and the tensors as seen from there."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from luci_interp.core import Graph, InputError, LuciError, Model, Node, Tensor, Value
from luci_interp.core.interpreter import Interpreter
from luci_interp.core.step import Step
from luci_interp.golden.debugger.breakpoints import Breakpoint, Breakpoints
from luci_interp.golden.debugger.replay import Edit, Place, Replay, turn_of


@dataclass(frozen=True)
class Scope:
    """One run of one graph, seen from just before `node`, or from its end if that is None."""

    graph: Graph
    node: Node | None
    visit: int = 1
    trip: int = 1
    live: dict[int, Tensor] = field(default_factory=dict)

    def has_run(self, node: Node) -> bool:
        return self.node is None or turn_of(self.graph, node) < turn_of(self.graph, self.node)


@dataclass(frozen=True)
class Stop:
    # Outermost first.
    scopes: list[Scope]
    previous: Place | None
    # Why the run stopped here, if not by stepping.
    breakpoint: Breakpoint | None = None
    failure: LuciError | None = None
    is_interrupted: bool = False
    is_start: bool = False

    @property
    def scope(self) -> Scope:
        return self.scopes[-1]

    @property
    def place(self) -> Place | None:
        return None if self.scope.node is None else Place(self.scope.node, self.scope.visit)


class Fetched(NamedTuple):
    tensor: Tensor
    # Its producer, if that has not run yet and was run on the side.
    ahead: Node | None = None


class DebugSession:
    """One replay stays at the stop. Another looks ahead and back, and so disturbs nothing."""

    def __init__(
        self, model: Model, new_interpreter: Callable[[], Interpreter], inputs: list[Value]
    ) -> None:
        self.model = model
        self.breakpoints = Breakpoints()
        self.edits: list[Edit] = []
        self._run, self._probe = (Replay(new_interpreter, inputs, self.edits) for _ in range(2))
        self.restart()

    @property
    def warnings(self) -> list[str]:
        return self._run.interpreter.warnings

    # Moving

    def restart(self) -> None:
        self._run.restart()
        self._run.advance()
        self.stop = replace(self._stop_here(), is_start=True)

    def forward(self, deepest: float) -> None:
        """To the next node that is at most so many subgraphs deep, or that has a breakpoint."""
        origin = self.stop.place
        if origin is None:
            raise InputError("the run has finished; `back` or `restart` goes on")
        # So that a breakpoint on the very first node is not missed.
        if self.stop.is_start and deepest < 0 and (first := self.breakpoints.at(origin.node)):
            self.stop = replace(self.stop, breakpoint=first, is_start=False)
            return
        latest = self._run.seek(origin)
        try:
            with _deferred_interrupts() as interrupts:
                self.stop = self._run_on(latest, deepest, interrupts)
        except LuciError as error:
            self.stop = replace(self._stop_at(self._run.stack[-1].place), failure=error)

    def back(self) -> None:
        if self.stop.previous is None:
            raise InputError("this is the first operator")
        self.stop = self._stop_at(self.stop.previous)

    def _run_on(self, latest: Step, deepest: float, interrupts: list[int]) -> Stop:
        run, origin = self._run, self.stop
        place = origin.place
        is_reported = origin.breakpoint is not None and not origin.breakpoint.nodes
        while step := run.advance():
            if not step.has_run:
                hit = self.breakpoints.at(step.node)
                if hit or interrupts or step.depth <= deepest:
                    stop = self._stop_here()
                    return replace(stop, breakpoint=hit, is_interrupted=bool(interrupts))
                place, is_reported = run.stack[-1].place, False
            # A caller only passes on what arose in its subgraph.
            elif latest.node is step.node and not is_reported:
                hit = self.breakpoints.tripped_by(step)
                if hit and place:
                    return replace(self._stop_at(place), breakpoint=hit)
            latest = step
        return self._stop_here()

    def _stop_at(self, place: Place) -> Stop:
        self._run.seek(place)
        return self._stop_here()

    def _stop_here(self) -> Stop:
        stack, graph = self._run.stack, self.model.graph
        if not stack:
            last = Place(graph.schedule[-1].node) if graph.nodes else None
            return Stop([Scope(graph, None, live=self._final_tensors())], last)
        scopes = [
            Scope(each.step.graph, *each.place, each.trip, each.step.live_tensors())
            for each in stack
        ]
        return Stop(scopes, stack[-1].previous)

    def _final_tensors(self) -> dict[int, Tensor]:
        graph, tensors = self.model.graph, {}
        for position, index in enumerate(graph.outputs):
            tensors[index] = Tensor(graph.tensors[index].name, graph.tensors[index].type)
            tensors[index].assign(self._run.interpreter.read_output(position))
        return tensors

    # Looking

    def fetch(self, scope: Scope, index: int) -> Fetched:
        """A tensor of one of the stop's graphs, be it live, freed, or not computed yet."""
        if index in scope.live:
            return Fetched(scope.live[index])
        graph = scope.graph
        producer = graph.producers.get(index)
        if producer is not None and not scope.has_run(producer):
            return Fetched(self.step_of(scope, producer).live_tensors()[index], producer)
        if not graph.nodes:
            raise InputError("the model has no operators, so only its outputs can be shown")
        users = graph.readers[index] or [producer or graph.schedule[0].node]
        last = max(users, key=lambda node: turn_of(graph, node))
        live = self.step_of(scope, last).live_tensors()
        if index not in live:
            raise InputError(f"nothing gives #{index} a value")
        return Fetched(live[index])

    def step_of(self, scope: Scope, node: Node) -> Step:
        """The node's step once it has run, whether that lies behind the stop or ahead."""
        return self._probe.seek(Place(node, scope.visit), has_run=True)

    # Changing

    def change_edits(self, edits: list[Edit]) -> None:
        """Replay to the same place under these edits, or as near to it as the run still gets."""
        place = self.stop.place
        self.edits[:] = edits
        self._probe.invalidate()
        self._run.restart()
        try:
            while step := self._run.advance():
                if not step.has_run and self._run.stack[-1].place == place:
                    break
            self.stop = replace(self._stop_here(), is_start=self.stop.is_start)
        except LuciError as error:
            self.stop = replace(self._stop_at(self._run.stack[-1].place), failure=error)


@contextmanager
def _deferred_interrupts() -> Iterator[list[int]]:
    """Note a first Ctrl-C, so that the run stops between nodes. A second one breaks in."""
    interrupts: list[int] = []

    def note(number: int, _: object) -> None:
        if interrupts:
            raise KeyboardInterrupt
        interrupts.append(number)

    usual = signal.signal(signal.SIGINT, note)
    try:
        yield interrupts
    finally:
        signal.signal(signal.SIGINT, usual)
