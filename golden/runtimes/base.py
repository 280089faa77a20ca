"""What every oracle offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import ClassVar

from luci_interp.core import LuciError, Model, Value
from luci_interp.golden.workers.isolation import Child


class OracleError(LuciError):
    """The other runtime refuses the model, fails on it or is not installed."""


@cache
def shared_child(owner: int) -> Child:
    """Where runtimes run. One for each process: a forked one must not share its parent's pipes."""
    return Child("it")


class Oracle(ABC):
    """Runs one model and gives the `wanted` tensors of its entry graph, by default its outputs.

    Each run starts from fresh state.
    """

    name: ClassVar[str]

    def __init__(self, model: Model, wanted: Sequence[int] | None = None) -> None:
        self.model = model
        self.wanted = tuple(model.graph.outputs if wanted is None else wanted)

    @abstractmethod
    def run(self, inputs: Sequence[Value]) -> list[Value]:
        """Take the inputs in the graph's order, and give a value for each of `wanted`."""

    def refusal(self, cause: object) -> OracleError:
        error = OracleError(f"{self.name} cannot run it: {' '.join(str(cause).split())}")
        error.file = self.model.name
        return error
