"""One side of a comparison: a model, and the runtime that runs it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from luci_interp.core import Model, Value
from luci_interp.golden.runtimes.base import Runtime, Session, Settings
from luci_interp.golden.runtimes.interpreter import InterpreterSession
from luci_interp.golden.runtimes.registry import INTERPRETER


@dataclass(frozen=True)
class Side:
    """The reference gives the golden values, and the subject is judged by them."""

    model: Model
    settings: Settings
    runtime: Runtime = field(default_factory=lambda: INTERPRETER)
    # The steps that have run before each sample.
    history: Sequence[Sequence[Value]] = ()

    def shows(self, tensor: int) -> bool:
        return self.runtime.shows(self.model, tensor)

    def open(self, wanted: Iterable[int]) -> Session:
        if self.runtime == INTERPRETER:
            return self.interpret(wanted)
        tensors = list(dict.fromkeys(wanted))
        return self.runtime.open(self.model, tensors, self.settings).start_after(self.history)

    def interpret(self, wanted: Iterable[int] = (), in_float64: bool = False) -> InterpreterSession:
        """The model in our own interpreter, whichever runtime the side has."""
        tensors = list(dict.fromkeys(wanted))
        return InterpreterSession(self.model, tensors, self.settings, in_float64).start_after(
            self.history
        )
