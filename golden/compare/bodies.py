"""Carry out a calling node with the reference's results for each run of its subgraphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, cast

import numpy as np

from luci_interp.core import DataType, Node, Tensor, TensorType, UnsupportedError, Value
from luci_interp.core.frame import Frame
from luci_interp.core.kernel import Call, ControlFlow
from luci_interp.golden.runtimes.side import Side
from luci_interp.loaders.lift import Lifted, stored_value

_MOST_CALLS = 2000


@dataclass(frozen=True)
class GraphPair:
    """One graph of a model: in our interpreter, and as a file that the reference can run."""

    subject: Side
    reference: Side
    lifted: Lifted

    def shows(self, tensor: int) -> bool:
        return tensor in self.lifted.tensors and self.reference.shows(self.lifted.tensors[tensor])

    def golden(self, wanted: Sequence[int], inputs: Sequence[Value]) -> list[Value]:
        given = dict(zip(self.subject.model.graph.inputs, inputs))
        session = self.reference.open(self.lifted.tensors[tensor] for tensor in wanted)
        return session.run([given[tensor] for tensor in self.lifted.inputs])


RunBody: TypeAlias = Callable[[GraphPair, Sequence[Value]], list[Value]]


def carry_out(pair: GraphPair, node: Node, frame: Frame, run_body: RunBody) -> dict[int, Value]:
    """The node's results for the operands that the frame holds."""
    outputs = [
        None if at is None else Tensor(frame.graph.tensors[at].name, frame.graph.tensors[at].type)
        for at in node.outputs
    ]
    operands = [frame.tensor(at).snapshot() for at in node.operands]
    kernel = cast("type[ControlFlow[Any]]", node.kernel)(operands, outputs, node.params)
    kernel.configure()
    # Runtimes pack constant weights, and then round otherwise.
    stored = [
        frame.tensor(at).value
        for at in node.reads
        if stored_value(pair.lifted.model.graph, pair.lifted.tensors[at]) is not None
    ]
    entered: dict[object, GraphPair] = {}
    calls, results = kernel.calls(), cast("list[Value]", None)
    for _ in range(_MOST_CALLS):
        try:
            call = calls.send(results)
        except StopIteration:
            return {at: y.value for at, y in zip(node.outputs, outputs) if at is not None and y}
        fixed = tuple(any(value is each for each in stored) for value in call.inputs)
        if (call.graph, fixed) not in entered:
            entered[call.graph, fixed] = _enter(pair, node, call, fixed)
        results = run_body(entered[call.graph, fixed], call.inputs)
    raise UnsupportedError(f"it runs its subgraphs over {_MOST_CALLS:,} times")


def _enter(pair: GraphPair, node: Node, call: Call, fixed: Sequence[bool]) -> GraphPair:
    model, settings = replace(pair.subject.model, entry=call.graph), pair.subject.settings
    given = list(zip(model.graph.inputs, call.inputs, fixed))
    constants = {tensor: np.asarray(value) for tensor, value, is_fixed in given if is_fixed}
    types = {
        tensor: TensorType(DataType.from_numpy(value.dtype), None)
        for tensor, value, _ in given
        if isinstance(value, np.ndarray)
    }
    lifted = pair.lifted.enter(node, call.graph, constants, types)
    reference = Side(lifted.model, settings, pair.reference.runtime)
    return GraphPair(Side(model, settings), reference, lifted)
