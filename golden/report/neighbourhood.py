"""The operators round a fault, in both graphs, cut loose from their models."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from luci_interp.core import Graph, Node, Shape
from luci_interp.core.tensor_type import format_shape

_MOST_SUSPECTS, _MOST_BEHIND, _MOST_NEIGHBOURS, _MOST_RESULTS = 4, 9, 3, 3

# "counterpart" is for the source's operators that do what the suspects should.
Role = Literal["first-suspect", "suspect", "counterpart", "neighbour", "input"]


class Step(NamedTuple):
    """A tensor, and the operator that gives it."""

    tensor: int
    tensor_name: str
    shape: str
    operator: str
    operator_name: str
    role: Role
    # Its operands, except for constants. Not all of them are steps.
    reads: tuple[int, ...]


@dataclass(frozen=True)
class Neighbourhood:
    # In the order of the run.
    reference: list[Step]
    subject: list[Step]
    # The reference's counterpart for each of the subject's tensors that agree.
    agreeing: dict[int, int]
    # The subject's first tensor that differs, and its counterpart if it has one.
    differing: int
    counterpart: int | None


@dataclass(frozen=True)
class Terrain:
    """One side's graph, with what a run has shown of it."""

    graph: Graph
    shapes: Mapping[int, Shape] = field(default_factory=dict)
    # Tensors that are computed from constants alone.
    folded: Collection[int] = ()

    def operands(self, node: Node) -> list[int]:
        tensors = self.graph.tensors
        return [t for t in node.reads if tensors[t].constant is None and t not in self.folded]

    def behind(self, tensors: Sequence[int], stops: Collection[int], most: int) -> list[Node]:
        """The operators that give these from the `stops`, nearest first."""
        found: dict[Node, None] = {}
        queue = list(tensors)
        for tensor in queue:
            node = self.graph.producers.get(tensor)
            if node and node not in found and len(found) < most:
                found[node] = None
                queue += [each for each in self.operands(node) if each not in stops]
        return list(found)

    def entries(self, nodes: Collection[Node]) -> list[int]:
        reads = dict.fromkeys(tensor for node in nodes for tensor in self.operands(node))
        return [tensor for tensor in reads if self.graph.producers.get(tensor) not in nodes]

    def givers(self, tensors: Sequence[int]) -> list[Node]:
        return [node for tensor in tensors if (node := self.graph.producers.get(tensor))]

    def after(self, tensor: int | None) -> list[Node]:
        return [] if tensor is None else self.graph.readers[tensor][:_MOST_NEIGHBOURS]

    def steps(
        self, nodes: Collection[Node], marked: Collection[int], role_of: Callable[[Node], Role]
    ) -> list[Step]:
        """An operator shows the results that are `marked` or read here, or else its first."""
        graph = self.graph
        wanted = {*marked, *(tensor for node in nodes for tensor in node.reads)}
        steps = [self._step(t, "input", "", "input", ()) for t in graph.inputs if t in wanted]
        for node in (node for node, _ in graph.schedule if node in nodes):
            results = [t for t in node.writes if t in wanted] or list(node.writes[:1])
            results.sort(key=lambda tensor: tensor not in marked)
            reads = [
                t for t in node.reads if t in self.operands(node) or graph.producers.get(t) in nodes
            ]
            for tensor in results[:_MOST_RESULTS]:
                steps.append(
                    self._step(tensor, _label(node), node.name, role_of(node), tuple(reads))
                )
        return steps

    def _step(
        self, tensor: int, operator: str, name: str, role: Role, reads: tuple[int, ...]
    ) -> Step:
        info = self.graph.tensors[tensor]
        shape = self.shapes.get(tensor, info.type.shape if info.type else None)
        text = "" if shape is None else format_shape(shape)
        # Circle and TFLite name an operator after its result.
        name = "" if name == info.name else name
        return Step(tensor, info.name or f"tensor {tensor}", text, operator, name, role, reads)


def survey(
    reference: Terrain,
    subject: Terrain,
    suspects: Sequence[Node],
    agreeing: Mapping[int, int],
    differing: int,
    counterpart: int | None,
    lost: Sequence[Node] = (),
) -> Neighbourhood:
    """`suspects` are the likeliest first. `lost` are the reference's operators in their place."""
    agreeing = {ours: theirs for ours, theirs in agreeing.items() if ours != differing}
    core = _core(subject, suspects, agreeing, differing)
    entries = subject.entries(core)[: 2 * _MOST_NEIGHBOURS]
    ours = {*core, *subject.givers(entries), *subject.after(differing)}
    shown = [*entries, *(tensor for node in core for tensor in node.writes)]
    pairs = {tensor: agreeing[tensor] for tensor in shown if tensor in agreeing}

    ends = [] if counterpart is None else [counterpart]
    places = reference.behind(ends, set(agreeing.values()), _MOST_BEHIND) or lost[:_MOST_BEHIND]
    inner = [theirs for tensor, theirs in pairs.items() if tensor not in entries]
    between = reference.behind(inner, set(agreeing.values()), _MOST_BEHIND)
    # The source may read what the converted model has dropped, such as a skip connection.
    needed = [*pairs.values(), *reference.entries(places)[: 2 * _MOST_NEIGHBOURS]]
    theirs = {*places, *between, *reference.givers(needed), *reference.after(counterpart)}

    def role_of(node: Node) -> Role:
        if node in suspects:
            return "first-suspect" if node is suspects[0] else "suspect"
        return "neighbour"

    left = reference.steps(
        theirs, {*needed, *ends}, lambda node: "counterpart" if node in places else "neighbour"
    )
    right = subject.steps(ours, {*pairs, differing}, role_of)
    drawn = {step.tensor for step in left}
    # What follows the fault has been fed the reference's value, so its agreeing says little.
    earlier = [step.tensor for step in right if differing not in step.reads]
    joined = {tensor: agreeing[tensor] for tensor in earlier if agreeing.get(tensor) in drawn}
    return Neighbourhood(
        left, right, joined, differing, counterpart if counterpart in drawn else None
    )


def survey_one_graph(
    graph: Graph, suspects: Sequence[Node], agreeing: Collection[int], differing: int
) -> Neighbourhood:
    """For one model in two runtimes."""
    terrain, pairs = Terrain(graph), {tensor: tensor for tensor in (*graph.inputs, *agreeing)}
    return survey(terrain, terrain, suspects, pairs, differing, differing)


def _core(
    subject: Terrain, suspects: Sequence[Node], agreeing: Collection[int], differing: int
) -> list[Node]:
    """The way from the last tensors that agree to the one that differs, and the suspects on it."""
    core = [*suspects[:1], *subject.behind([differing], agreeing, _MOST_BEHIND)]
    for node in suspects[1:_MOST_SUSPECTS]:
        if not set(node.writes).isdisjoint(tensor for each in core for tensor in each.reads):
            core.append(node)
    return list(dict.fromkeys(core))


def _label(node: Node) -> str:
    return str(node).removeprefix("operator ")
