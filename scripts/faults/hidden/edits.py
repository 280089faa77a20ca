"""How a hidden edit is registered, and what such edits ask about a graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from luci_interp.core import Array

from ..edits import Edit, constant_slot, fault, require, writer_behind
from ..graph import Graph, Handle, Op

HIDDEN_EDITS: dict[str, Edit] = {}

LAYERS = "CONV_2D FULLY_CONNECTED Conv Gemm MatMul"
SELECTS = "SELECT SELECT_V2 Where"
LOOKUPS = "GATHER GATHER_ND EMBEDDING_LOOKUP Gather"
ORDERINGS = "GREATER GREATER_EQUAL LESS LESS_EQUAL Greater GreaterOrEqual Less LessOrEqual"
# These change a value's shape or type, and nothing else.
CARRYING = "RESHAPE CAST Reshape Unsqueeze Cast Identity QuantizeLinear DequantizeLinear"


def hidden(kind: str, operators: str) -> Any:
    """The cause is not marked, so any will do."""
    return fault(kind, "", operators, among=HIDDEN_EDITS)


def tempting(kind: str, operators: str) -> Any:
    """A right rewrite that differs from its source on values that cannot arrive, or seems to."""
    return fault(f"tempting: {kind}", None, operators, among=HIDDEN_EDITS)


def seen(graph: Graph, tensor: Handle) -> Array:
    """What a computed tensor held on the samples, along a new first axis."""
    require(tensor in graph.values)
    return np.stack(graph.values[tensor])


def scalar_operand(graph: Graph, op: Op) -> tuple[int, float]:
    """The slot and the value of a binary operator's one constant."""
    slot = constant_slot(graph, op)
    value = graph.operand(op, slot)
    require(value.size == 1 and not graph.is_quantized(op.output))
    return slot, value.item()


def fill_operand(graph: Graph, op: Op, slot: int, value: float) -> None:
    graph.set_operand(op, slot, np.full(graph.operand(op, slot).shape, value))


def origin(graph: Graph, tensor: Handle, skipped: str = CARRYING) -> Op:
    """The nearest operator upstream that is of none of the skipped kinds."""
    return writer_behind(graph, tensor, tuple(skipped.split()))


def downstream(graph: Graph, op: Op) -> Iterator[tuple[Op, int]]:
    """Each later operator and the slot in which the result reaches it, until the path forks."""
    while len(readers := graph.readers(op.output)) == 1 and readers[0].outputs:
        yield readers[0], readers[0].inputs.index(op.output)
        op = readers[0]
