"""What every runtime offers, whether it is a reference or under test."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

from luci_interp.core import DataType, LuciError, Model, UnsupportedError, Value
from luci_interp.core.arithmetic import profile_named
from luci_interp.core.context import Context, Limits
from luci_interp.core.executor import Executor


class RunError(LuciError):
    """Another runtime refuses the model, fails on it or is not installed."""


class DeclinedError(RunError, UnsupportedError):
    """It says that it lacks something, as against that it broke."""


class BreakdownError(RunError):
    """It crashed or hung."""


class CrashError(BreakdownError):
    """Its process died, perhaps of what an earlier model had done to it."""


@dataclass(frozen=True)
class Settings:
    """For our own interpreter. Other runtimes have their own arithmetic and their own chance."""

    arithmetic: str
    seed: int = 0
    limits: Limits = field(default_factory=Limits)

    def new_executor(self, model: Model, in_float64: bool = False) -> Executor:
        context = Context(profile_named(self.arithmetic), self.seed, self.limits)
        return Executor(model, context, in_float64)


class Session(ABC):
    """One model in one runtime. It owns the state that each run leaves to the next."""

    def __init__(self, model: Model, wanted: Sequence[int], settings: Settings) -> None:
        """`wanted` are the tensors of the entry graph that a run gives."""
        self.model, self.wanted, self.settings = model, tuple(wanted), settings
        self._history: Sequence[Sequence[Value]] = ()

    @abstractmethod
    def run(self, inputs: Sequence[Value]) -> list[Any]:
        """One step: take the inputs in the graph's order, and give a value for each of `wanted`."""

    def reset(self) -> None:  # noqa: B027
        """Go back to the state before the first run."""

    def close(self) -> None:  # noqa: B027
        """Free what it holds."""

    def sample(self, inputs: Sequence[Value]) -> dict[int, Value]:
        """One step from where samples start, by tensor."""
        self.rewind()
        return dict(zip(self.wanted, self.run(inputs)))

    def start_after(self, history: Sequence[Sequence[Value]]) -> Self:
        """Have samples start from the state that these steps leave, not from fresh state."""
        self._history = history
        self.rewind()
        return self

    def rewind(self) -> None:
        self.reset()
        for inputs in self._history:
            self.run(inputs)


class Runtime(Protocol):
    """Opens sessions. Unlike those, it can be sent to another process."""

    name: str
    formats: Collection[str]
    # The profile of ours that rounds as it does, if it has one of its own.
    arithmetic: str | None = None
    # False if it has one run's values, whatever the inputs are.
    can_run_again: bool = True
    # False if each run starts afresh, and if it may not heed the shapes of its inputs.
    keeps_state: bool = True
    resizes: bool = True
    # Its kernels are made for speed, so a quantized layer may be a step off.
    is_optimized: bool = False

    @property
    def title(self) -> str:
        """What really runs, for a headline."""
        return self.name

    def precision(self) -> DataType:
        """The type in which it computes what a model declares as float32."""
        return DataType.FLOAT32

    def version(self) -> str:
        """Refuses if it is not installed."""

    def open(self, model: Model, wanted: Sequence[int], settings: Settings) -> Session: ...

    def shows(self, model: Model, tensor: int) -> bool:
        """Whether a session can be asked for this tensor."""
        return tensor in model.graph.outputs

    def as_reference(self) -> Self:
        """With all that makes it a fair judge of a model, which users' own runs would not have."""
        return self

    def close(self) -> None:
        """Stop what it has started."""
        return


def check_format(runtime: Runtime, model: Model) -> None:
    if model.format not in runtime.formats:
        raise located(DeclinedError(f"{runtime.name} does not read {model.format} models"), model)


def located(error: LuciError, model: Model) -> LuciError:
    error.file = model.name
    return error


@contextmanager
def as_file(model: Model) -> Iterator[Path]:
    """Its own, or a temporary one if it was given as bytes."""
    if isinstance(model.origin, Path):
        yield model.origin.absolute()
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, f"model.{model.format}")
        path.write_bytes(model.origin)
        yield path
