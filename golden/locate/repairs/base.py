"""What all repairs share."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from luci_interp.core import Array
from luci_interp.golden.align.operation import Constant, Operation
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.locate.frontier import Breach

RESTORES = "restores agreement"


class Repair(NamedTuple):
    operation: Operation
    # Says what was wrong. Lazy, since most repairs fail.
    cause: Callable[[], str]
    # The position of the faulty operation, if that is not the one that is replaced.
    blamed: int | None = None
    # A simpler change that must fail on other samples, or else the cause claims too much.
    unless: Operation | None = None
    # It leaves out an operation that the source lacks.
    is_removal: bool = False


# Proposes repairs of one kind for the operation at a position.
Kind: TypeAlias = Callable[[int], Iterator[Repair]]


def saying(cause: str, operation: Operation) -> Repair:
    return Repair(operation, lambda: cause)


def shown(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"({', '.join(map(shown, value))})"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def instead(subject: str, wrong: Any, right: Any) -> str:
    return f"{subject} is {shown(wrong)}, where {shown(right)} {RESTORES}"


class Repairs:
    """Each public method of a subclass proposes one kind for the operation at a position."""

    def __init__(self, walk: Walk, breach: Breach) -> None:
        self.walk, self.breach = walk, breach
        source = walk.reference.program
        self.lost = [source.operations[at] for at in breach.lost]
        # A fault may also lie in what the last anchors' operations should have done.
        reads = (tensor for operation in self.lost for tensor in operation.reads)
        earlier = {source.producer[tensor] for tensor in reads if tensor in source.producer}
        self.nearby = self.lost + [source.operations[at] for at in sorted(earlier - {*breach.lost})]

    def operand(self, operation: Operation, position: int) -> Array:
        operand = operation.operands[position]
        if isinstance(operand, Constant):
            return operand.array
        value = None if operand is None else self.walk.lanes(operand)[0]
        return value if isinstance(value, np.ndarray) else np.empty(0, object)

    def source_constants(self) -> list[Constant]:
        return [constant for each in self.nearby for constant in each.constants.values()]
