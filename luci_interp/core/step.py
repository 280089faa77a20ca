"""One node's turn, as `Interpreter.steps` shows it."""

from __future__ import annotations

from luci_interp.core.frame import Frame
from luci_interp.core.model import Graph, Node
from luci_interp.core.tensor import Tensor
from luci_interp.core.tensor_type import Value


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
        self.inputs = [self._frame.tensor(i).snapshot() for i in self.node.inputs]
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

    def __repr__(self) -> str:
        return f"<Step {'after' if self.has_run else 'before'} {self.node}>"
