"""Our own interpreter, as a runtime: any tensor can be read, or replaced on the way."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeAlias

from luci_interp.core import Array, Graph, Model, Node, Value
from luci_interp.core.context import Caution, Concern
from luci_interp.core.executor import Event
from luci_interp.core.frame import Frame
from luci_interp.core.interpreter import check_supported
from luci_interp.golden.runtimes.base import Session, Settings


class Written(NamedTuple):
    """A tensor that has just got its value. An input has no node."""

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


class InterpreterSession(Session):
    def __init__(
        self, model: Model, wanted: Sequence[int], settings: Settings, in_float64: bool = False
    ) -> None:
        super().__init__(model, wanted, settings)
        check_supported(model)
        self._executor = settings.new_executor(model, in_float64)
        self._entered: set[Graph] = set()

    @property
    def cautions(self) -> list[Caution]:
        loading = (Caution(text, Concern.SUSPECT, None) for text in self.model.warnings)
        return [*loading, *self._executor.context.warnings]

    @property
    def graphs_run(self) -> frozenset[int]:
        positions = enumerate(self.model.graphs)
        return frozenset(at for at, graph in positions if graph in self._entered)

    def bounded(self, tensor_bytes: int) -> AbstractContextManager[None]:
        return self._executor.context.bounded(tensor_bytes)

    def reset(self) -> None:
        self._executor.reset()

    def run(self, inputs: Sequence[Value]) -> list[Value]:
        values = self._collect(self._written(self._executor.run_model(inputs)), None)
        return [values[index] for index in self.wanted]

    def sample(
        self, inputs: Sequence[Value], meddle: Meddler | None = None, inside: Meddler | None = None
    ) -> dict[int, Value]:
        """`meddle` sees the tensors of the entry graph, and `inside` those of the others."""
        return self._collect(self._written(self.events(inputs), inside), meddle)

    def writes(self, inputs: Sequence[Value]) -> Iterator[Written]:
        """Run a sample lazily."""
        return self._written(self.events(inputs))

    def events(self, inputs: Sequence[Value]) -> Iterator[Event]:
        self.rewind()
        return self._executor.run_model(inputs)

    def _collect(self, writes: Iterator[Written], meddle: Meddler | None) -> dict[int, Value]:
        tensors = self.model.graph.tensors
        values: dict[int, Value] = {index: tensors[index].constant for index in self.wanted}
        for written in writes:
            if meddle:
                meddle(written)
            if written.tensor in values:
                values[written.tensor] = written.value
        return values

    def _written(self, events: Iterator[Event], inside: Meddler | None = None) -> Iterator[Written]:
        for frame, node, depth, has_run in events:
            if node is None:
                self._entered.add(frame.graph)
            if has_run and depth == 0:
                for tensor in frame.graph.inputs if node is None else node.writes:
                    yield Written(node, tensor, frame)
            elif has_run and inside and node:
                for tensor in node.writes:
                    inside(Written(node, tensor, frame))
