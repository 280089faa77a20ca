"""A repair that is more than another kernel or other operands."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from luci_interp.core import Value
from luci_interp.core.executor import Executor
from luci_interp.golden.align.operation import Operand, Operation

# Takes what `Operation.evaluate` takes.
Computation: TypeAlias = Callable[[Executor, Mapping[int, Value], int], list[Value]]


@dataclass(frozen=True, eq=False)
class Composite(Operation):
    computation: Computation = field(kw_only=True)

    @classmethod
    def of(cls, old: Operation, operands: Iterable[Operand], computation: Computation) -> Composite:
        """It stands in for `old`, and may read any of `operands`."""
        return cls(
            old.node, old.kernel, old.params, tuple(operands), old.declared, computation=computation
        )

    def evaluate_all(
        self, executor: Executor, samples: Sequence[Mapping[int, Value]], draw: int = 0
    ) -> list[list[Value]]:
        return [self.computation(executor, values, draw) for values in samples]
