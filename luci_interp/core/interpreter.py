"""Run a model, whole or step by step."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from typing import Any

from luci_interp.core.arithmetic import profile_named
from luci_interp.core.context import Context, Limits
from luci_interp.core.errors import InputError, UnsupportedError
from luci_interp.core.executor import Event, Events, Executor, finish
from luci_interp.core.feeds import (
    Feed,
    accept_input,
    copy_value,
    find_port,
    in_input_order,
    refusal,
)
from luci_interp.core.model import Model
from luci_interp.core.step import Step
from luci_interp.core.tensor_type import Value


def check_supported(model: Model) -> None:
    """Refuse at once what would stop a run halfway."""
    unsupported = [node for node in model.nodes if node.kernel is None]
    if unsupported:
        first, others = unsupported[0], len(unsupported) - 1
        more = f" (and {others} more: see `luci-interp inspect`)" if others else ""
        error = UnsupportedError(f"{first.unsupported}{more}")
        error.file, error.node = model.name, first
        raise error


class Interpreter:
    """Runs one model. It holds the run's state, so use one for each thread.

    `precision="float64"` runs every float tensor in double precision. `arithmetic` is "luci" or
    "tflite", by default that of the file's format. `seed` starts the random operators.
    """

    def __init__(
        self,
        model: Model,
        *,
        precision: str | None = None,
        arithmetic: str | None = None,
        seed: int = 0,
        limits: Limits | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise InputError("an Interpreter takes a Model: call luci_interp.load first")
        if precision not in (None, "float32", "float64"):
            raise InputError(f"precision must be float32 or float64, not {precision!r}")
        self.model = model
        self._in_float64 = precision == "float64"
        profile = profile_named(arithmetic or model.arithmetic)
        self._context = Context(profile, seed, limits or Limits())
        self._executor = Executor(model, self._context, self._in_float64)
        self._observers: list[Any] = []
        self._inputs: dict[int, Value] = {}
        self._outputs: list[Value] | None = None
        self._current_run: Events[list[Value]] | None = None

    @property
    def warnings(self) -> list[str]:
        """What is legal but suspect, from loading and from the runs so far."""
        return [*self.model.warnings, *(each.text for each in self._context.warnings)]

    def run(self, inputs: Feed) -> list[Any]:
        """Take inputs by name or in order, and give the outputs in order."""
        self._write_inputs(inputs)
        self.interpret()
        return [self.read_output(at) for at in range(len(self.model.graph.outputs))]

    def write_input(self, input: str | int, value: Any) -> None:
        position = find_port(self.model, input, "input")
        self._inputs[position] = accept_input(self.model, position, value, self._in_float64)

    def interpret(self) -> None:
        check_supported(self.model)
        finish(self._events())

    def read_output(self, output: str | int) -> Any:
        position = find_port(self.model, output, "output")
        if self._outputs is None:
            raise refusal(self.model, "there is no output before a run has finished")
        return copy_value(self._outputs[position])

    def steps(self, inputs: Feed | None = None, *, before: bool = False) -> Generator[Step]:
        """Run lazily, yielding each node once it has run: those of a subgraph, then their caller.

        With `before`, each node is also yielded when it is about to run.
        """
        if inputs is not None:
            self._write_inputs(inputs)
        with closing(self._events()) as events:
            for frame, node, depth, has_run in events:
                if node is not None and (has_run or before):
                    yield Step(frame, node, depth, has_run)

    def attach_observer(self, observer: object) -> None:
        """Have these methods of the observer called, those that it has:

        `pre_operator_execute(node)`, `post_operator_execute(node)` and
        `post_tensor_write(node, tensor)`, where the node is None for a graph's input.
        """
        if any(observer is attached for attached in self._observers):
            raise InputError("this observer is already attached")
        self._observers.append(observer)

    def reset_state(self) -> None:
        """Clear recurrent state and resource variables, and restart the random operators."""
        self._executor.reset()

    def _write_inputs(self, inputs: Feed) -> None:
        for position, value in enumerate(in_input_order(self.model, inputs)):
            self.write_input(position, value)

    def _events(self) -> Events[None]:
        for position, info in enumerate(self.model.inputs):
            if position not in self._inputs:
                raise refusal(self.model, f"input '{info.name}' has not been written")
        if self._current_run is not None:
            # Somebody may have left `steps` halfway.
            self._current_run.close()
        self._outputs = None
        inputs = [self._inputs[position] for position in sorted(self._inputs)]
        events = self._current_run = self._executor.run_model(inputs)
        try:
            while True:
                event = next(events)
                if event.frame.graph.is_inlined:
                    continue
                if self._observers:
                    self._notify(event)
                yield event
        except StopIteration as stop:
            if events is not self._current_run:
                raise InputError("these steps belong to a run that a later one replaced") from None
            self._outputs = stop.value
        finally:
            events.close()

    def _notify(self, event: Event) -> None:
        frame, node, _, has_run = event
        if node is not None:
            self._tell("post_operator_execute" if has_run else "pre_operator_execute", node)
        if has_run:
            for index in frame.graph.inputs if node is None else node.writes:
                self._tell("post_tensor_write", node, frame.tensor(index).snapshot())

    def _tell(self, method: str, *arguments: object) -> None:
        for observer in self._observers:
            if hasattr(observer, method):
                getattr(observer, method)(*arguments)
