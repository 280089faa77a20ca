"""A model's state as more inputs and outputs, so that it can be given, saved and compared."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from luci_interp.core import Model, Node, TensorInfo, Trait, Value
from luci_interp.golden.runtimes.side import Side
from luci_interp.kernels.movement.identity import Identity


def stateful_nodes(model: Model) -> list[Node]:
    """Those of the entry graph that read what an earlier run may have left."""
    graph = model.graph
    return [
        node
        for node in graph.nodes
        if node.has(Trait.READS_STATE) or any(graph.tensors[t].is_variable for t in node.reads)
    ]


def keeps_state(model: Model) -> bool:
    writes = any(node.has(Trait.WRITES_STATE) for node in model.all_nodes())
    return writes or any(info.is_variable for graph in model.graphs for info in graph.tensors)


class Exposed(NamedTuple):
    # With the state as its last inputs, and what it stores in variables as its last outputs.
    model: Model
    # For each of those inputs, the tensor that holds its value in the model as it was.
    holders: list[int]

    @classmethod
    def of(cls, model: Model) -> "Exposed":
        graph = model.graph
        tensors, nodes = list(graph.tensors), list(graph.nodes)
        inputs, holders = list(graph.inputs), list[int]()
        current: dict[Hashable, int] = {}
        stored: dict[Hashable, int] = {}

        def added(like: int, name: str) -> int:
            tensors.append(
                TensorInfo(name, tensors[like].type, stored_shape=tensors[like].stored_shape)
            )
            return len(tensors) - 1

        for node, _ in graph.schedule:
            if not node.has(Trait.READS_STATE | Trait.WRITES_STATE):
                continue
            handle = graph.producers.get(node.reads[0])
            variable = handle.params if handle else node.reads[0]
            if node.has(Trait.WRITES_STATE):
                current[variable] = node.reads[-1]
                stored[variable] = added(
                    node.reads[-1], f"stored state {list(current).index(variable)}"
                )
                results: tuple[int, ...] = (stored[variable],)
            else:
                results = node.writes
                if variable not in current:
                    current[variable] = added(results[0], f"state {len(holders)}")
                    inputs.append(current[variable])
                    holders.append(results[0])
            operands = (current[variable],)
            nodes[node.index] = replace(
                node,
                kernel=Identity,
                params=None,
                inputs=operands,
                operands=operands,
                outputs=results,
            )
        for tensor in dict.fromkeys(
            t for node in graph.nodes for t in node.reads if graph.tensors[t].is_variable
        ):
            tensors[tensor] = replace(
                tensors[tensor], name=f"state {len(holders)}", constant=None, is_variable=False
            )
            inputs.append(tensor)
            holders.append(tensor)
        graphs = list(model.graphs)
        graphs[model.entry] = replace(
            graph,
            tensors=tuple(tensors),
            nodes=tuple(nodes),
            inputs=tuple(inputs),
            outputs=(*graph.outputs, *stored.values()),
        )
        return cls(replace(model, graphs=tuple(graphs)), holders)

    def inputs_at(self, side: Side, inputs: Sequence[Value]) -> list[Value]:
        """The inputs, and the state that they meet after the side's history."""
        state: dict[int, Value] = {}
        variables = [
            tensor for tensor in self.holders if side.model.graph.tensors[tensor].is_variable
        ]
        for written in side.interpret().writes(inputs):
            for tensor in variables if written.node is None else ():
                state[tensor] = written.frame.tensor(tensor).value
            if written.tensor in self.holders:
                state.setdefault(written.tensor, written.value)
        return [*inputs, *(state.get(tensor) for tensor in self.holders)]
