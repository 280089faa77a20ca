"""Tell when two lists of operators are the same computation, so that no value can part them."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from luci_interp.core import Graph, Model, TensorType
from luci_interp.golden.align.operation import Constant
from luci_interp.golden.align.region import Stretch
from luci_interp.golden.analysis.pairing import Pairing, is_identity
from luci_interp.kernels.control.control_flow import Body


class _Step(NamedTuple):
    # The kernel, its params and the types of its results.
    what: tuple[Any, ...]
    # A tensor's position, or else something to compare.
    operands: Sequence[Any]
    writes: Sequence[int]


class Sameness:
    def __init__(self, subject: Model, reference: Model) -> None:
        self._models = subject, reference
        self._open: set[tuple[int, int]] = set()

    def of_models(self, pairing: Pairing) -> bool:
        links = [*pairing.inputs, *pairing.outputs]
        is_plain = all(link.source == link.converted and not link.moves_channels for link in links)
        is_plain &= all(is_identity(pairing.input_order(link)) for link in pairing.inputs)
        return is_plain and self._of_graphs(*(model.entry for model in self._models))

    def of_stretches(self, a: Stretch, b: Stretch, entries: Iterable[tuple[int, int]]) -> bool:
        """`entries` are the pairs of tensors that hold the same values."""
        return self._of_steps(_steps_of(a), _steps_of(b), entries, [(a.result, b.result)])

    def _of_graphs(self, *positions: int) -> bool:
        a, b = (model.graphs[at] for model, at in zip(self._models, positions))
        if positions in self._open or (len(a.inputs), len(a.outputs)) != (
            len(b.inputs),
            len(b.outputs),
        ):
            return False
        self._open.add((positions[0], positions[1]))
        first, second = ([*_graph_steps(graph), _ending(graph)] for graph in (a, b))
        types = [[_holding(graph.tensors[t].type) for t in graph.inputs] for graph in (a, b)]
        is_same = types[0] == types[1] and self._of_steps(
            first, second, zip(a.inputs, b.inputs), []
        )
        self._open.remove((positions[0], positions[1]))
        return is_same

    def _of_steps(
        self,
        first: list[_Step],
        second: list[_Step],
        given: Iterable[tuple[int, int]],
        results: list[tuple[int, int]],
    ) -> bool:
        pairs = set(given)
        for a, b in zip(first, second):
            if not (
                len(a.operands) == len(b.operands)
                and len(a.writes) == len(b.writes)
                and self._equal(a.what, b.what)
                and all(
                    (isinstance(y, int) and (x, y) in pairs)
                    if isinstance(x, int)
                    else self._equal(x, y)
                    for x, y in zip(a.operands, b.operands)
                )
            ):
                return False
            pairs.update(zip(a.writes, b.writes))
        return len(first) == len(second) and pairs.issuperset(results)

    def _equal(self, a: Any, b: Any) -> bool:
        if type(a) is not type(b):
            return False
        if isinstance(a, Body):
            return a.captures == b.captures and self._of_graphs(a.graph, b.graph)
        if isinstance(a, np.ndarray):
            return a.dtype == b.dtype and np.array_equal(a, b, equal_nan=a.dtype.kind == "f")
        if is_dataclass(a) and not isinstance(a, type):
            return all(self._equal(getattr(a, f.name), getattr(b, f.name)) for f in fields(a))
        if isinstance(a, tuple | list):
            return len(a) == len(b) and all(map(self._equal, a, b))
        if isinstance(a, dict):
            return a.keys() == b.keys() and all(self._equal(a[key], b[key]) for key in a)
        return bool(a == b)


def _holding(declared: TensorType | None) -> object:
    return declared and (declared.element_type, declared.quantization)


def _trimmed(operands: list[Any]) -> list[Any]:
    while operands and operands[-1] is None:
        operands.pop()
    return operands


def _steps_of(stretch: Stretch) -> list[_Step]:
    program = stretch.program
    return [
        _Step(
            (
                each.kernel,
                each.params,
                each.after is None,
                [_holding(program.grids.get(t) or program.declared.get(t)) for t in each.writes],
            ),
            _trimmed(
                [(o.array, o.quantization) if isinstance(o, Constant) else o for o in each.operands]
            ),
            each.writes,
        )
        for each in stretch.operations
    ]


def _operand(graph: Graph, tensor: int | None) -> object:
    info = None if tensor is None else graph.tensors[tensor]
    if info is None or (info.constant is None and not info.is_variable):
        return tensor
    return info.constant, info.is_variable, _holding(info.type)


def _graph_steps(graph: Graph) -> list[_Step]:
    return [
        _Step(
            (
                node.kernel or object(),
                node.params,
                [_holding(graph.tensors[t].type) for t in node.writes],
            ),
            _trimmed([_operand(graph, tensor) for tensor in node.operands]),
            node.writes,
        )
        for node, _ in graph.schedule
    ]


def _ending(graph: Graph) -> _Step:
    return _Step((), [_operand(graph, tensor) for tensor in graph.outputs], ())
