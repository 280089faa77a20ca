"""Make a subgraph or a function's body a model of its own, which a runtime can show whole."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from luci_interp.core import Array, Graph, Model, Node, TensorType, Trait
from luci_interp.kernels.control.control_flow import bodies_of
from luci_interp.loaders.detect import cutter_of, load


class Lifted(NamedTuple):
    """One graph of `whole`, as the main graph of `model`, with its nodes in the same order."""

    whole: Model
    model: Model
    # The model's tensor for each of the graph's, and the graph's for each of the model's inputs.
    tensors: Mapping[int, int]
    inputs: tuple[int, ...]

    @classmethod
    def main(cls, model: Model) -> Lifted:
        tensors = {at: at for at in range(len(model.graph.tensors))}
        return cls(model, model, tensors, model.graph.inputs)

    def enter(
        self,
        caller: Node,
        position: int,
        constants: Mapping[int, Array],
        types: Mapping[int, TensorType],
    ) -> Lifted:
        """The graph at this position of `whole`, which one of the nodes here runs.

        By that graph's inputs: `constants` has those that the caller fixes, which a format may
        build in, and `types` what a run has shown of the others.
        """
        graph, own_caller = self.whole.graphs[position], self.model.nodes[caller.index]
        which = [body.graph for body in bodies_of(caller)].index(position)
        own = self.model.graphs[bodies_of(own_caller)[which].graph]
        ports = dict(zip(graph.inputs, own.inputs))
        cutter = cutter_of(self.model)
        content, fed = cutter.write_body(
            own_caller,
            own,
            {ports[tensor]: array for tensor, array in constants.items()},
            {ports[tensor]: seen for tensor, seen in types.items()},
        )
        model = load(content)
        inputs = tuple(tensor for tensor, port in ports.items() if port in fed)
        tensors = dict(zip(inputs, model.graph.inputs))
        for node, lifted in zip(graph.nodes, model.nodes):
            pairs = (*zip(node.operands, lifted.operands), *zip(node.outputs, lifted.outputs))
            tensors |= {a: b for a, b in pairs if a is not None and b is not None}
        return Lifted(self.whole, model, tensors, inputs)


def stored_value(graph: Graph, tensor: int) -> Array | None:
    """The value of a constant that the file holds, by itself or as a node's attribute."""
    producer = graph.producers.get(tensor)
    if producer is not None and producer.has(Trait.RESHAPES) and not producer.inputs:
        tensor = producer.reads[0]
    info = graph.tensors[tensor]
    return None if info.is_variable else info.constant
