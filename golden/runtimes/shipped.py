"""A runtime under test, which is never asked for inner tensors: that changes what it fuses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from luci_interp.core import DataType, LuciError, Model, Value
from luci_interp.golden.runtimes.base import RunError, Runtime, Session, Settings, located
from luci_interp.golden.runtimes.command import RawOutput
from luci_interp.golden.runtimes.interpreter import InterpreterSession
from luci_interp.golden.runtimes.pieces import Pieces
from luci_interp.loaders import load


class CutError(LuciError):
    """It cannot run a piece that we have cut, which says nothing of the model as it ships."""


@dataclass
class Shipped(Runtime):
    """Outputs come from the untouched file, and inner tensors from a copy that ends at them."""

    runtime: Runtime
    shows_inner: bool = True

    def __post_init__(self) -> None:
        inner = self.runtime
        self.name, self.formats, self.arithmetic = inner.name, inner.formats, inner.arithmetic
        self.keeps_state, self.resizes = inner.keeps_state, inner.resizes
        self._precision = inner.precision()

    @property
    def title(self) -> str:
        is_single = self._precision is DataType.FLOAT32
        return self.runtime.title + ("" if is_single else f" in {self._precision}")

    def version(self) -> str:
        return self.runtime.version()

    def precision(self) -> DataType:
        return self._precision

    def shows(self, model: Model, tensor: int) -> bool:
        graph = model.graph
        return tensor in graph.outputs or (self.shows_inner and tensor in graph.producers)

    def open(self, model: Model, wanted: Sequence[int], settings: Settings) -> Session:
        return ShippedSession(self.runtime, model, wanted, settings)

    def close(self) -> None:
        self.runtime.close()


class ShippedSession(Session):
    def __init__(self, runtime: Runtime, model: Model, wanted: Sequence[int], settings: Settings):
        super().__init__(model, wanted, settings)
        self._runtime = runtime
        self._inner = [tensor for tensor in self.wanted if tensor not in model.graph.outputs]
        outputs = [tensor for tensor in self.wanted if tensor not in self._inner]
        self._whole = runtime.open(model, outputs, settings) if outputs else None
        self.latest: dict[int, Value] = {}

    def run(self, inputs: Sequence[Value]) -> list[Value]:
        values = dict(zip(self._whole.wanted, self._whole.run(inputs))) if self._whole else {}
        values = self._typed(values, inputs)
        try:
            values |= self._typed(self._run_cut(inputs), inputs) if self._inner else {}
        except LuciError as error:
            name = self.model.graph.tensors[self._inner[0]].name
            cause = f"the model cannot be run as far as '{name}': {error.cause}"
            raise located(CutError(cause), self.model) from error
        self.latest = values
        return [values[tensor] for tensor in self.wanted]

    def reset(self) -> None:
        if self._whole:
            self._whole.reset()
        if "_cut" in vars(self):
            self._cut[0].reset()

    def _run_cut(self, inputs: Sequence[Value]) -> dict[int, Any]:
        (session, ports), given = self._cut, dict(zip(self.model.graph.inputs, inputs))
        return dict(zip(self._inner, session.run([given[tensor] for tensor in ports])))

    @cached_property
    def _cut(self) -> tuple[Session, tuple[int, ...]]:
        pieces, producers = Pieces(self.model), self.model.graph.producers
        nodes = [node for unit in pieces.before(pieces.units, self._inner) for node in unit]
        piece = pieces.cut([*nodes, *(producers[each] for each in self._inner)], self._inner, {})
        model = load(piece.content, limits=self.settings.limits)
        return self._runtime.open(model, model.graph.outputs, self.settings), piece.inputs

    def _typed(self, values: dict[int, Any], inputs: Sequence[Value]) -> dict[int, Value]:
        """A program's bytes get the types and shapes of our own results."""
        if not any(isinstance(value, RawOutput) for value in values.values()):
            return values
        ours, tensors = self._ours.sample(inputs), self.model.graph.tensors
        try:
            return {
                tensor: raw.like(ours[tensor], tensors[tensor]) for tensor, raw in values.items()
            }
        except RunError as error:
            raise located(error, self.model) from None

    @cached_property
    def _ours(self) -> InterpreterSession:
        return InterpreterSession(self.model, self.wanted, self.settings)
