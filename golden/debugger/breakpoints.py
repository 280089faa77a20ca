"""Where `continue` stops."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from luci_interp.core import Array, Graph, InputError, Model, Node, Tensor
from luci_interp.core.step import Step
from luci_interp.golden.analysis.addresses import address_of
from luci_interp.golden.numerics.values import as_float64, is_float
from luci_interp.golden.output.text import counted, printable

VALUE_TESTS: dict[str, Callable[[Array], Array]] = {"nan": np.isnan, "inf": np.isinf}
_LISTED = 6


@dataclass(frozen=True)
class Breakpoint:
    number: int
    words: str
    # Empty for one that looks at values.
    nodes: tuple[Node, ...]

    def __str__(self) -> str:
        if not self.nodes:
            return f"where {'a NaN' if self.words == 'nan' else 'an infinity'} arises"
        if len(self.nodes) == 1:
            return f"at {self.nodes[0]}"
        listed = ", ".join(map(address_of, self.nodes[:_LISTED]))
        more = ", ..." if len(self.nodes) > _LISTED else ""
        return f"at {counted(len(self.nodes), 'operator')} ({self.words}): {listed}{more}"


class Breakpoints:
    def __init__(self) -> None:
        self._by_number: dict[int, Breakpoint] = {}
        self._count = 0

    def __iter__(self) -> Iterator[Breakpoint]:
        return iter(self._by_number.values())

    def add(self, words: str, nodes: list[Node]) -> Breakpoint:
        self._count += 1
        added = self._by_number[self._count] = Breakpoint(self._count, words, tuple(nodes))
        return added

    def remove(self, number: int) -> Breakpoint:
        if number not in self._by_number:
            raise InputError(f"there is no breakpoint {number}; `break` lists them")
        return self._by_number.pop(number)

    def at(self, node: Node) -> Breakpoint | None:
        return next((each for each in self if node in each.nodes), None)

    def tripped_by(self, step: Step) -> Breakpoint | None:
        """One that watches for values which this node gave and no earlier node handed to it."""
        computed = [t for i, t in zip(step.node.inputs, step.inputs) if i in step.graph.producers]
        for each in self:
            test = None if each.nodes else VALUE_TESTS[each.words]
            if test and _any_holds(step.outputs, test) and not _any_holds(computed, test):
                return each
        return None


def _any_holds(tensors: list[Tensor], test: Callable[[Array], Array]) -> bool:
    arrays = (tensor.data for tensor in tensors if tensor.holds_array)
    return any(is_float(array) and test(as_float64(array)).any() for array in arrays)


def labels_of(model: Model) -> Iterator[tuple[str, Node]]:
    """All that `break` knows a node by: its operator, its name and its results' names."""
    for graph in model.graphs:
        for node in () if graph.is_inlined else graph.nodes:
            names = (node.operator, node.name, *(graph.tensors[i].name for i in node.writes))
            yield from ((printable(name), node) for name in names if name)


def find_nodes(model: Model, graph: Graph, words: str) -> list[Node]:
    """A bare index is one of `graph`, the graph that the user is looking at."""
    if words.isdecimal():
        found = [node for node in graph.nodes if str(node.index) == words.lstrip("0").zfill(1)]
        if not found:
            where = graph.path or "the model"
            raise InputError(
                f"there is no operator {words}; {where} has {len(graph.nodes)}, from 0 on"
            )
        return found
    text = words[1:-1] if len(words) > 1 and words[0] == words[-1] in "'\"" else words
    labels = list(labels_of(model))
    found = (
        [
            node
            for node in model.all_nodes()
            if text in (address_of(node), f"main:{address_of(node)}")
        ]
        or [node for label, node in labels if label == text]
        or [node for node in model.all_nodes() if node.operator.lower() == text.lower()]
        or [node for label, node in labels if fnmatchcase(label.lower(), text.lower())]
    )
    if not found:
        raise InputError(f"no operator, node or result matches '{text}'; a pattern has * or ?")
    return list(dict.fromkeys(found))
