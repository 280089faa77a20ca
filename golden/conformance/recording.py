"""One run of a user's model, or of a subgraph in it, with every tensor kept."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from luci_interp.core import DataType, Model, Node, TensorType, Value
from luci_interp.core.frame import Frame
from luci_interp.golden.data import DataOptions, Inputs, Samples, open_samples
from luci_interp.golden.numerics.trace import Trace
from luci_interp.golden.runtimes.base import Settings
from luci_interp.golden.runtimes.interpreter import InterpreterSession
from luci_interp.golden.runtimes.pieces import Pieces
from luci_interp.kernels.control.control_flow import bodies_of
from luci_interp.loaders import load
from luci_interp.loaders.lift import Lifted, stored_value


@dataclass(frozen=True)
class Feed:
    """How a model gets its inputs. Without a number of samples, it takes one."""

    inputs: Inputs = None
    options: DataOptions = field(default_factory=DataOptions)
    signature: str | None = None
    # The words of a command line that say all this.
    flags: Sequence[str] = ()

    def open(self, path: Path) -> tuple[Model, Samples]:
        model = load(path, signature=self.signature, limits=self.options.limits)
        return model, open_samples(model, self.inputs, self.options)[: self.options.samples or 1]


@dataclass(frozen=True)
class Source:
    """Names a recording. Each process makes that for itself, so that a case stays small."""

    path: Path = field(compare=False)
    feed: Feed = field(compare=False)
    sample: int = field(compare=False)
    # From the main graph down: each calling node's index, and which of its subgraphs.
    route: tuple[tuple[int, int], ...] = ()
    # A worker that outlives a command must not take an older file's run for this one.
    key: uuid.UUID = field(default_factory=uuid.uuid4)


class Recording:
    def __init__(self, model: Model, inputs: Sequence[Value]) -> None:
        self.model, self.pieces, self.trace = model, Pieces(model), Trace()
        # For the first run of each subgraph: which inputs are constants of this graph.
        self.calls: dict[tuple[int, int], list[bool]] = {}
        session = InterpreterSession(model, (), Settings(model.arithmetic))
        for frame, node, depth, has_run in session.events(inputs):
            if depth == 0 and has_run:
                self._keep(frame, node)
            elif depth == 0 and node:
                outer, caller = frame, node
            elif depth == 1 and node is None:
                self._keep_call(outer, caller, frame)

    def _keep(self, frame: Frame, node: Node | None) -> None:
        for tensor in node.writes if node else frame.graph.inputs:
            # Decoded weights may be many times the model's size, and each piece makes its own.
            if node not in self.pieces.fixed or tensor in frame.graph.outputs:
                self.trace[tensor] = frame.tensor(tensor).value

    def _keep_call(self, outer: Frame, caller: Node, inner: Frame) -> None:
        graphs = [self.model.graphs[body.graph] for body in bodies_of(caller)]
        if inner.graph not in graphs or inner.graph.is_inlined:
            return
        call = caller.index, graphs.index(inner.graph)
        if call not in self.calls:
            constants = (t for t in caller.reads if stored_value(outer.graph, t) is not None)
            stored = [outer.tensor(tensor).data for tensor in constants]
            values = [inner.tensor(tensor).value for tensor in inner.graph.inputs]
            self.calls[call] = [
                isinstance(value, np.ndarray) and any(np.may_share_memory(value, s) for s in stored)
                for value in values
            ]
            for tensor, value in zip(inner.graph.inputs, values):
                self.trace[call, tensor] = value

    def entered(self, call: tuple[int, int]) -> Recording:
        """Of the subgraph as a model of its own."""
        caller = self.model.nodes[call[0]]
        position = bodies_of(caller)[call[1]].graph
        values = {t: self.trace[call, t] for t in self.model.graphs[position].inputs}
        constants = {
            t: np.asarray(values[t]) for t, is_stored in zip(values, self.calls[call]) if is_stored
        }
        types = {
            tensor: TensorType(DataType.from_numpy(value.dtype), None)
            for tensor, value in values.items()
            if isinstance(value, np.ndarray)
        }
        lifted = Lifted.main(self.model).enter(caller, position, constants, types)
        return Recording(lifted.model, [values[tensor] for tensor in lifted.inputs])


@lru_cache(maxsize=2)
def recording_of(source: Source) -> Recording:
    """The cache holds a subgraph's recording and its caller's."""
    if source.route:
        return recording_of(replace(source, route=source.route[:-1])).entered(source.route[-1])
    model, samples = source.feed.open(source.path)
    return Recording(model, samples[source.sample].values)
