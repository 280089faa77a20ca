"""What an edit is, and the helpers that edits share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from .graph import Graph, Op

if TYPE_CHECKING:
    from .hidden.trials import Trial

Item = TypeVar("Item")
Rng = np.random.Generator

CONVOLUTIONS = "CONV_2D DEPTHWISE_CONV_2D Conv QLinearConv"
PRODUCTS = "FULLY_CONNECTED BATCH_MATMUL Gemm MatMul QLinearMatMul"
WEIGHTED = f"{CONVOLUTIONS} {PRODUCTS} TRANSPOSE_CONV ConvTranspose"
# The right cause for any operator that was inserted.
EXTRA = "no such step|extra"


class NotApplicableError(Exception):
    """This edit makes no sense at this operator."""


class Planted(NamedTuple):
    description: str
    # Naming any of these is naming the fault.
    faulty: list[Op]
    # Of a hidden fault: the inputs that its author expects to show it, and the part of the output.
    trials: Sequence[Trial] = ()
    watched: Any = ...


@dataclass(frozen=True)
class Edit:
    name: str
    # The row of the table that it counts in.
    kind: str
    # A pattern that a cause of the right kind matches. None for a rewrite that changes nothing.
    cause: str | None
    operators: list[str]
    apply: Callable[[Graph, Op, Rng], Planted | None]
    needs_quantization: bool = False


EDITS: dict[str, Edit] = {}


def fault(
    kind: str,
    cause: str | None,
    operators: str,
    *,
    quantized: bool = False,
    among: dict[str, Edit] = EDITS,
) -> Any:
    """Register a function that edits a graph at one operator of these kinds."""

    def register(apply: Any) -> Any:
        name = apply.__name__
        among[name] = Edit(name, kind, cause, operators.split(), apply, quantized)
        return apply

    return register


def rewrite(kind: str, operators: str) -> Any:
    return fault(kind, None, operators)


def require(condition: object) -> None:
    if not condition:
        raise NotApplicableError


def pick(rng: Rng, choices: Sequence[Item]) -> Item:
    require(choices)
    return choices[rng.integers(len(choices))]


def swapped(rank: int, first: int, second: int) -> list[int]:
    order = list(range(rank))
    order[first], order[second] = order[second], order[first]
    return order


def shape_of(graph: Graph, tensor: object) -> tuple[int, ...]:
    require(tensor in graph.shapes)
    return graph.shapes[tensor]


def equal_axes(shape: Sequence[int]) -> list[tuple[int, int]]:
    """Pairs of axes that can change places unseen."""
    axes = range(len(shape))
    return [(a, b) for a in axes for b in axes[a + 1 :] if shape[a] == shape[b] > 1]


class Stored(NamedTuple):
    """A layer's constant, and the operator that reads it: in QDQ, a DequantizeLinear."""

    graph: Graph
    layer: Op
    holder: Op
    slot: int

    @property
    def value(self) -> Any:
        return self.graph.operand(self.holder, self.slot)

    @property
    def is_quantized(self) -> bool:
        return self.graph.is_quantized(self.holder.inputs[self.slot])

    def changed(self, description: str, value: Any = None) -> Planted:
        if value is not None:
            self.graph.set_operand(self.holder, self.slot, value)
        return Planted(description, [self.layer, self.holder])


def stored(graph: Graph, op: Op, slot: int) -> Stored:
    require(slot < len(op.inputs))
    writer = graph.writer(op.inputs[slot])
    is_behind = writer is not None and writer.kind == "DequantizeLinear"
    found = Stored(graph, op, writer, 0) if is_behind else Stored(graph, op, op, slot)
    require(found.value is not None)
    return found


def weights(graph: Graph, op: Op) -> Stored:
    return stored(graph, op, 3 if op.kind.startswith("QLinear") else 1)


def bias(graph: Graph, op: Op) -> Stored:
    slots = {"QLinearConv": 8, "QLinearMatMul": 8, "TRANSPOSE_CONV": 3}
    found = stored(graph, op, slots.get(op.kind, 2))
    require(found.value.any())
    return found


def constant_slot(graph: Graph, op: Op) -> int:
    """Which operand of a binary operator is its constant."""
    slots = [slot for slot in (0, 1) if graph.operand(op, slot) is not None]
    require(len(slots) == 1)
    return slots[0]


def writer_behind(graph: Graph, tensor: object, skipped: tuple[str, ...]) -> Op:
    while (writer := graph.writer(tensor)) and writer.kind in skipped:
        tensor = writer.inputs[0]
    require(writer)
    return writer
