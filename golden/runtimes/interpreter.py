"""Our own interpreter, seen as an oracle: any tensor can be read, or replaced on the way."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from luci_interp.core import Array, Graph, Model, Node, Value
from luci_interp.core.arithmetic import profile_named
from luci_interp.core.context import Context
from luci_interp.core.executor import Executor
from luci_interp.core.frame import Frame
from luci_interp.core.interpreter import check_supported
from luci_interp.golden.runtimes.base import Oracle
from luci_interp.golden.runtimes.settings import Settings


class Written(NamedTuple):
    """A tensor of the entry graph that has just got its value. An input has no node."""

    node: Node | None
    tensor: int
    frame: Frame

    @property
    def value(self) -> Value:
        return self.frame.tensor(self.tensor).value

    @property
    def array(self) -> Array | None:
        tensor = self.frame.tensor(self.tensor)
        return tensor.data if tensor.holds_array else None

    def replace(self, value: Value) -> None:
        self.frame.overwrite(self.tensor, value)


Meddler: TypeAlias = Callable[[Written], None]


class Ours(Oracle):
    name = "luci-interp"

    def __init__(
        self,
        model: Model,
        settings: Settings,
        wanted: Sequence[int] | None = None,
        in_float64: bool = False,
    ) -> None:
        super().__init__(model, wanted)
        check_supported(model)
        self._context = Context(profile_named(settings.arithmetic), settings.seed, settings.limits)
        self._executor = Executor(model, self._context, in_float64)
        self._entered: set[Graph] = set()

    @property
    def warnings(self) -> list[str]:
        return [*self.model.warnings, *self._context.warnings]

    @property
    def graphs_run(self) -> frozenset[int]:
        positions = enumerate(self.model.graphs)
        return frozenset(at for at, graph in positions if graph in self._entered)

    def run(self, inputs: Sequence[Value], meddle: Meddler | None = None) -> list[Value]:
        tensors = self.model.graph.tensors
        values: dict[int, Value] = {index: tensors[index].constant for index in self.wanted}
        for written in self.writes(inputs):
            if meddle:
                meddle(written)
            if written.tensor in values:
                values[written.tensor] = written.value
        return [values[index] for index in self.wanted]

    def writes(self, inputs: Sequence[Value]) -> Iterator[Written]:
        """Run lazily, from fresh state."""
        self._context.reset()
        self._executor.clear_variables()
        for frame, node, depth, has_run in self._executor.run_graph(self.model.entry, inputs):
            if node is None:
                self._entered.add(frame.graph)
            if has_run and depth == 0:
                for tensor in frame.graph.inputs if node is None else node.writes:
                    yield Written(node, tensor, frame)
