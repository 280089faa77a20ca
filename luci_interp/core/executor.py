"""Runs graphs node by node. `Interpreter` is its public face."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

import numpy as np

from luci_interp.core.context import Context
from luci_interp.core.errors import CheckError, LimitError, LuciError, ModelError, check
from luci_interp.core.frame import Frame
from luci_interp.core.graph import Graph, Node
from luci_interp.core.kernel import ControlFlow
from luci_interp.core.model import Model
from luci_interp.core.tensor import Tensor
from luci_interp.core.tensor_type import Value

Result = TypeVar("Result")


class Event(NamedTuple):
    """A node is about to run or has run. With no node, the graph has just got its inputs."""

    frame: Frame
    node: Node | None
    depth: int
    has_run: bool


Events = Generator[Event, None, Result]


def finish(events: Events[Result]) -> Result:
    """Run to the end with nobody watching."""
    try:
        while True:
            next(events)
    except StopIteration as stop:
        result: Result = stop.value
        return result


class Executor:
    def __init__(self, model: Model, context: Context, in_float64: bool = False) -> None:
        self.model = model
        self.context = context
        self._in_float64 = in_float64
        self._frames: dict[int, Frame] = {}

    def run_model(self, inputs: Sequence[Value]) -> Events[list[Value]]:
        """One step, on the state that the last one left."""
        if self.context.arithmetic.stateless:
            self._clear_variables()
        return self.run_graph(self.model.entry, inputs)

    def run_graph(
        self, position: int, inputs: Sequence[Value], depth: int = 0
    ) -> Events[list[Value]]:
        frame = self._frame(position)
        graph = frame.graph
        self.context.limits.check_nesting(depth)
        check(not frame.is_running, f"subgraph {position} calls itself")
        check(
            len(inputs) == len(graph.inputs),
            f"subgraph {position} takes {len(graph.inputs)} inputs, not {len(inputs)}",
        )
        frame.is_running = True
        try:
            for index, value in zip(graph.inputs, inputs):
                frame.tensor(index).assign(value)
            inputs = value = ()  # type: ignore[assignment]  # or they would outlive their readers
            yield Event(frame, None, depth, True)
            for node, frees in graph.schedule:
                yield Event(frame, node, depth, False)
                if control_flow := self._start_node(frame, node):
                    yield from self._run_control_flow(control_flow, frame, node, depth)
                yield Event(frame, node, depth, True)
                for index in frees:
                    frame.tensors[index].release()
            return [frame.tensor(index).value for index in graph.outputs]
        finally:
            frame.is_running = False
            frame.restore()

    def evaluate(
        self, node: Node, values: Mapping[int, Value], graph: Graph | None = None
    ) -> list[Tensor]:
        """Run one node alone. `values` gives what it reads, and may replace constants."""
        return self.evaluate_in(self.frame_apart(graph or self.model.graph), node, values)

    def frame_apart(self, graph: Graph) -> Frame:
        """One that keeps no prepared weights."""
        return Frame(graph, replace(self.context, cache_budget=0), self._in_float64)

    def evaluate_in(self, frame: Frame, node: Node, values: Mapping[int, Value]) -> list[Tensor]:
        """A frame that has run the node before need not configure it again."""
        frame.context.limits = self.context.limits
        for index in node.reads:
            if index in values:
                frame.overwrite(index, values[index])
        if control_flow := self._start_node(frame, node):
            finish(self._run_control_flow(control_flow, frame, node, 0))
        return [frame.tensor(index) for index in node.outputs]

    def reset(self) -> None:
        """Forget all state: recurrent, of resources, and of the random operators."""
        self.context.reset()
        self._clear_variables()

    def _clear_variables(self) -> None:
        for frame in self._frames.values():
            frame.clear_variables()

    def _frame(self, position: int) -> Frame:
        if position not in self._frames:
            graphs = self.model.graphs
            check(0 <= position < len(graphs), f"there is no subgraph {position}")
            self._frames[position] = Frame(graphs[position], self.context, self._in_float64)
        return self._frames[position]

    def _start_node(self, frame: Frame, node: Node) -> ControlFlow[Any] | None:
        """Run the node, unless it has subgraphs to run: then give its configured kernel."""
        # Inside a function's body, the user knows only the node that called it.
        if not frame.graph.is_inlined:
            frame.context.node = node
        try:
            bound = frame.bind(node)
            bound.run()
            if bound.is_control_flow:
                return cast("ControlFlow[Any]", bound.kernel)
            frame.accept_results(node, bound.gives_constants)
        except Exception as error:
            self._fail(error, frame, node)
        return None

    def _run_control_flow(
        self, kernel: ControlFlow[Any], frame: Frame, node: Node, depth: int
    ) -> Events[None]:
        try:
            yield from self._run_calls(kernel, depth)
            frame.accept_results(node, are_constant=False)
        except Exception as error:
            self._fail(error, frame, node)

    def _run_calls(self, kernel: ControlFlow[Any], depth: int) -> Events[None]:
        caller = kernel.context.node
        calls = kernel.calls()
        results: Any = None
        while True:
            try:
                with np.errstate(all="ignore"):
                    call = calls.send(results)
            except StopIteration:
                return
            results = yield from self.run_graph(call.graph, call.inputs, depth + 1)
            kernel.context.node = caller

    def _fail(self, error: Exception, frame: Frame, node: Node) -> NoReturn:
        if isinstance(error, LuciError):
            raise self._locate(error, frame, node)
        if isinstance(error, MemoryError):
            held = sum(each.live_bytes for each in self._frames.values()) / 1e6
            cause = (
                f"ran out of memory, with {held:,.0f} MB of earlier results held for later "
                "operators: try a smaller batch, or smaller sizes with --shape"
            )
            raise self._locate(LimitError(cause), frame, node) from error
        cause = f"could not be computed: {type(error).__name__}: {error}"
        raise self._locate(ModelError(cause), frame, node) from error

    def _locate(self, error: LuciError, frame: Frame, node: Node) -> LuciError:
        error.file = self.model.name
        if isinstance(error, CheckError) and not error.operands:
            known = frame.tensors
            error.operands = tuple(
                "omitted" if i is None else known[i].describe() if i in known else "unread"
                for i in node.inputs
            )
        if error.node is None and frame.graph.is_inlined:
            error.args = (f"{node.operator} in its body: {error.cause}",)
        elif error.node is None:
            error.node = node
        return error
