"""Cut a model into pieces that a runtime can run, each fed the values of a run of the whole."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from luci_interp.core import DataType, Model, Node, TensorType, Trait, Value
from luci_interp.loaders.detect import format_of
from luci_interp.loaders.extract import Piece, extract

# Nodes that a piece takes whole or not at all: one, or one with the nodes that round its result.
Unit: TypeAlias = tuple[Node, ...]

_VARYING = Trait.RANDOM | Trait.READS_STATE | Trait.WRITES_STATE | Trait.CALLS


class Pieces:
    def __init__(self, model: Model) -> None:
        self.model, self._graph = model, model.graph
        self._turns = {node: at for at, (node, _) in enumerate(model.graph.schedule)}

    @cached_property
    def fixed(self) -> set[Node]:
        """The nodes that work on constants alone."""
        graph, found = self._graph, set[Node]()
        for node in self._turns:
            if not node.has(_VARYING) and all(
                graph.tensors[each].constant is not None or graph.producers.get(each) in found
                for each in node.reads
            ):
                found.add(node)
        return found

    @cached_property
    def _carried(self) -> set[Node]:
        """Those that go with each reader. Runtimes fuse a DequantizeLinear into its readers."""
        decoding = (n for n in self._turns if n.has(Trait.DECODES) and n.has(Trait.CODED))
        outputs = set(self._graph.outputs)
        return {n for n in (*self.fixed, *decoding) if n.writes and outputs.isdisjoint(n.writes)}

    @cached_property
    def units(self) -> list[Unit]:
        """The model's layers, in an order in which they can run."""
        graph, joined = self._graph, dict[Node, list[Node]]()
        for node in reversed(self._turns):
            if node in self._carried:
                continue
            readers = [each for tensor in node.writes for each in graph.readers[tensor]]
            is_inner = len(readers) == len(node.writes) == 1 and node.writes[0] not in graph.outputs
            if is_inner and readers[0].reads[0] == node.writes[0]:
                unit = joined.get(readers[0], [])
                if _only_rounds(unit):
                    joined[node] = [node, *joined.pop(readers[0])]
            joined.setdefault(node, [node])
        return sorted(map(tuple, joined.values()), key=lambda unit: self._turns[unit[-1]])

    def completed(self, nodes: Iterable[Node]) -> list[Node]:
        """With the nodes that make their constants, or decode their operands."""
        found = list(nodes)
        known = set(found)
        for node in found:
            for producer in map(self._graph.producers.get, node.reads):
                if producer and producer in self._carried and producer not in known:
                    known.add(producer)
                    found.append(producer)
        return sorted(known, key=self._turns.__getitem__)

    def operands(self, nodes: Iterable[Node]) -> set[int]:
        """All that a piece of these nodes reads, its own results included."""
        return {tensor for node in self.completed(nodes) for tensor in node.reads}

    def leaving(self, nodes: Collection[Node]) -> list[int]:
        """Their results that the rest of the model needs."""
        graph, inside = self._graph, set(nodes)

        def is_needed(tensor: int) -> bool:
            return tensor in graph.outputs or any(
                any(map(is_needed, each.writes)) if each in self._carried else each not in inside
                for each in graph.readers[tensor]
            )

        return [tensor for node in nodes for tensor in node.writes if is_needed(tensor)]

    def before(self, units: Sequence[Unit], tensors: Iterable[int]) -> list[Unit]:
        """Those of the units that the tensors come from, by way of no other unit."""
        needed, found = set(tensors), []
        needed |= self.operands(self._carried.intersection(map(self._graph.producers.get, needed)))
        for unit in reversed(units):
            if any(not needed.isdisjoint(node.writes) for node in unit):
                needed |= self.operands(unit)
                found.append(unit)
        return found[::-1]

    def cut(
        self, nodes: Iterable[Node], outputs: Sequence[int], values: Mapping[int, Value]
    ) -> Piece:
        """`values` has those of the piece's inputs and outputs, and gives them their types."""
        chosen = self.completed(nodes)
        inner = {tensor for node in chosen for tensor in node.writes}
        ports = {tensor for node in chosen for tensor in node.reads if tensor not in inner}
        types = seen_types(self.model, {t: values[t] for t in (*ports, *outputs) if t in values})
        return extract(self.model, [node.index for node in chosen], outputs=outputs, types=types)


def seen_types(model: Model, values: Mapping[int, Value]) -> dict[int, TensorType]:
    """Empty where kernels go by the declared ones."""
    return {
        tensor: TensorType(DataType.from_numpy(value.dtype), value.shape)
        for tensor, value in values.items()
        if isinstance(value, np.ndarray) and not format_of(model).declared_types_bind
    }


def _only_rounds(unit: Sequence[Node]) -> bool:
    """A QuantizeLinear, perhaps after a Relu, which runtimes fuse into the node before."""
    is_coding = bool(unit) and unit[-1].has(Trait.ENCODES) and unit[-1].has(Trait.CODED)
    return is_coding and all(node.has(Trait.RECTIFIES) for node in unit[:-1])
