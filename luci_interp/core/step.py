"""One node's turn, as `Interpreter.steps` shows it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from luci_interp.core.binding import BoundKernel
from luci_interp.core.errors import InputError, UnsupportedError
from luci_interp.core.frame import Frame
from luci_interp.core.graph import Graph, Node
from luci_interp.core.kernel import Arity, Kernel
from luci_interp.core.tensor import Tensor
from luci_interp.core.tensor_type import Value


class _Nothing(Kernel[None]):
    takes = gives = Arity(0)

    def configure(self) -> None:
        """It has no operands."""

    def execute(self) -> None:
        """The skipped node's results are in place already."""


class _Skipped(BoundKernel):
    """Takes a kernel's place for one turn."""

    def __init__(self, frame: Frame, node: Node) -> None:
        super().__init__(_Nothing([], []))
        self._frame, self._node = frame, node

    def run(self) -> None:
        frame, node = self._frame, self._node
        del frame._kernels[node]
        # If the results are gone, the run that skipped it was abandoned.
        if not all(frame.tensor(index).is_written for index in node.writes):
            bound = frame.bind(node)
            bound.run()
            self.kernel, self.is_control_flow = bound.kernel, bound.is_control_flow


class Step:
    """A node with its operands and, once it has run, its results. They stay readable for good."""

    def __init__(self, frame: Frame, node: Node, depth: int, has_run: bool) -> None:
        self.node = node
        # How many subgraphs deep the node is.
        self.depth = depth
        self.has_run = has_run
        self._frame = frame
        self._take_snapshots()

    def _take_snapshots(self) -> None:
        self._read = {i: self._frame.tensor(i).snapshot() for i in self.node.reads}
        self.inputs = [
            self._frame.tensor(i) if i is None else self._read[i] for i in self.node.inputs
        ]
        self.outputs = [self._frame.tensor(i).snapshot() for i in self.node.outputs]

    @property
    def graph(self) -> Graph:
        return self._frame.graph

    def live_tensors(self) -> dict[int, Tensor]:
        """The graph's tensors that hold a value now, by their position in `graph.tensors`."""
        tensors = {i: self._frame.tensor(i) for i in range(len(self.graph.tensors))}
        return {i: tensor.snapshot() for i, tensor in tensors.items() if tensor.is_written}

    def overwrite(self, tensor: int, value: Value) -> None:
        """Give the tensor at this position another value for the rest of this run."""
        self._frame.overwrite(tensor, value)
        self._take_snapshots()

    def skip(self, results: Sequence[Value]) -> None:
        """Have the node give these results, one for each that is not omitted, and not run.

        That gets a run past a node which is unsupported or would fail. Call it last in a step.
        """
        frame, node = self._frame, self.node
        if self.has_run:
            raise InputError(f"{node} has run, so it cannot be skipped")
        if len(results) != len(node.writes):
            raise InputError(f"{node} gives {len(node.writes)} result(s), not {len(results)}")
        for index, value in zip(node.writes, results):
            self.overwrite(index, value)
        frame._kernels[node] = _Skipped(frame, node)

    def explain(self, position: Sequence[int]) -> list[tuple[str, str]]:
        """How one element of a convolution's or a fully connected layer's result comes about."""
        if not hasattr(self.node.kernel, "explain"):
            raise UnsupportedError(f"{self.node} is no convolution or fully connected layer")
        context = replace(self._frame.context, cache_budget=0)
        frame = Frame(self.graph, context, self._frame._in_float64)
        frame.tensors.update(self._read)
        bound = frame.bind(self.node)
        bound.run()
        kernel: Any = bound.kernel
        with np.errstate(all="ignore"):
            return list(kernel.explain(tuple(position)))

    def __repr__(self) -> str:
        return f"<Step {'after' if self.has_run else 'before'} {self.node}>"
