"""The operators of both models that lie between the same agreeing tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from luci_interp.core import Node, Value
from luci_interp.core.executor import Executor
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.program import Program


@dataclass(frozen=True, eq=False)
class Stretch:
    """Some operations of one model, which can run on any values."""

    program: Program
    # By their positions in the program, in order. A mended one stands in for the program's own.
    by_position: Mapping[int, Operation]
    result: int

    @classmethod
    def of(
        cls,
        program: Program,
        positions: Sequence[int],
        result: int,
        mended: Sequence[Operation] = (),
    ) -> Stretch:
        return cls(program, {at: (mended or program.operations)[at] for at in positions}, result)

    @cached_property
    def operations(self) -> list[Operation]:
        return list(self.by_position.values())

    @cached_property
    def entries(self) -> list[int]:
        """The tensors that it reads and does not compute."""
        inner = {tensor for each in self.operations for tensor in each.writes}
        reads = (tensor for each in self.operations for tensor in each.reads)
        return [tensor for tensor in dict.fromkeys([*reads, self.result]) if tensor not in inner]

    @property
    def nodes(self) -> list[Node]:
        """With those that compute their constants."""
        program, nodes = self.program, [each.node for each in self.operations]
        for node in nodes:
            folded = (tensor for tensor in node.reads if tensor in program.constants)
            makers = {program.graph.producers.get(tensor) for tensor in folded}
            nodes += [maker for maker in makers if maker is not None and maker not in nodes]
        return sorted(nodes, key=lambda node: node.index)

    def run(
        self,
        entries: Mapping[int, Value],
        executor: Executor | None = None,
        draw: int = 0,
        after: Callable[[Operation, int, Value], Value] | None = None,
    ) -> dict[int, Value]:
        """The entries, and all that it computes from them. `after` may change each result."""
        values = dict(entries)
        for operation in self.operations:
            results = operation.evaluate(executor or self.program.executor, values, draw)
            for tensor, value in zip(operation.writes, results):
                values[tensor] = after(operation, tensor, value) if after else value
        return values


@dataclass(frozen=True, eq=False)
class Region:
    """How each model gets from the last tensors that agree to the next."""

    subject: Stretch
    reference: Stretch
    # The counterpart of the subject's result.
    anchor: Anchor
