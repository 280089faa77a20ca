"""What a lossy model has taken over from a lossy source. What both do alike is no difference."""

from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from hashlib import blake2b

import numpy as np

from luci_interp.core import LuciError, Node, TensorInfo, Trait, Value
from luci_interp.golden.align.program import Program
from luci_interp.golden.analysis.pairing import Pairing, Reading, is_identity
from luci_interp.golden.analysis.precision import held_in
from luci_interp.golden.analysis.reductions import HALVES, are_same_grid, is_reduced
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.numerics.values import flatten
from luci_interp.kernels.movement.identity import Identity


class Inheritance:
    """It starts from the graphs alone. Call `follow_anchors` once the walk is final."""

    def __init__(self, alignment: Alignment) -> None:
        walk, pairing = alignment.walk, alignment.comparison.pairing
        self._walk, self._ours, self._theirs = walk, walk.program, walk.reference.program
        self._our_halves = held_in(self._ours.graph, HALVES)
        self._their_halves = held_in(self._theirs.graph, HALVES)
        self._is_one_file = pairing.source.origin == pairing.converted.origin
        # The source has each in the same place, with the same options, constants and ranges.
        self.nodes: set[Node] = set()
        # Tensors that the source rounds too, to the same values.
        self.ranges: set[int] = set()
        # For each tensor, those of the source that stand for the same values.
        self._places: dict[int, set[int]] = defaultdict(set)
        self._is_rounded = is_reduced(pairing.source)
        if self._is_rounded:
            self._seed_places(pairing)
            self._follow_nodes()
        # Outputs that the very same operators compute from the inputs.
        alike = {
            tensor: goal.source
            for tensor, goal in walk.goals.items()
            if goal.source in self._places[tensor] and goal.reading is not Reading.FORCED
        }
        self.outputs = _equal_when_run(alignment, alike) if alike else set()

    def follow_anchors(self) -> None:
        """Go on past the places where the graphs differ."""
        if not self._is_rounded:
            return
        families = _families(self._theirs)
        for tensor, anchor in (self._walk.anchors | self._walk.pins).items():
            self._places[tensor] |= families[anchor.source]
        self._follow_nodes()
        self._compare_ranges()

    def _seed_places(self, pairing: Pairing) -> None:
        ours, theirs, places = self._ours.graph, self._theirs.graph, self._places
        constants = defaultdict(set)
        for tensor, info in enumerate(theirs.tensors):
            constants[_content(info)].add(tensor)
        for tensor, info in enumerate(ours.tensors):
            if (content := _content(info)) is not None:
                places[tensor] = constants[content]
        for link in pairing.inputs:
            if is_identity(pairing.input_order(link)):
                places[ours.inputs[link.converted]].add(theirs.inputs[link.source])

    def _follow_nodes(self) -> None:
        graph, places = self._theirs.graph, self._places
        for node, _ in self._ours.graph.schedule:
            fewest = min((places[tensor] for tensor in node.reads), key=len, default=None)
            near = graph.nodes if fewest is None else [n for t in fewest for n in graph.readers[t]]
            for other in [each for each in near if self._does_the_same(node, each)]:
                self.nodes.add(node)
                for ours, theirs in zip(node.writes, other.writes):
                    places[ours].add(theirs)

    def _does_the_same(self, node: Node, other: Node) -> bool:
        forms = [
            (n.kernel, [t is None for t in (*n.operands, *n.outputs)], len(n.operands))
            for n in (node, other)
        ]
        if forms[0] != forms[1] or (node.has(Trait.CALLS) and not self._is_one_file):
            return False
        operands, results = (
            [(a, b) for a, b in pairs if a is not None and b is not None]
            for pairs in (zip(node.operands, other.operands), zip(node.outputs, other.outputs))
        )
        return (
            all(b in self._places[a] for a, b in operands)
            and all(self._is_stored_alike(a, b) for a, b in (*operands, *results))
            and all(self._has_one_type(a, b) for a, b in (*operands, *results))
            and _are_equal(node.params, other.params)
        )

    def _has_one_type(self, ours: int, theirs: int) -> bool:
        """Where declared types bind, they are a part of what an operator does."""
        a, b = self._ours.declared.get(ours), self._theirs.declared.get(theirs)
        return a is None or b is None or a.element_type is b.element_type

    def _is_stored_alike(self, ours: int, theirs: int) -> bool:
        grids = self._ours.grids.get(ours), self._theirs.grids.get(theirs)
        is_as_wide = (ours in self._our_halves) == (theirs in self._their_halves)
        return are_same_grid(*grids) and (is_as_wide or grids[0] is not None)

    def _compare_ranges(self) -> None:
        our_families, their_families = _families(self._ours), _families(self._theirs)
        for tensor in self._ours.grids:
            places = {place for each in our_families[tensor] for place in self._places[each]}
            kin = {each for place in places for each in their_families[place]}
            if any(self._is_stored_alike(tensor, each) for each in kin):
                self.ranges.add(tensor)
        # ONNX leaves the types of inner tensors unsaid, but like nodes give like types.
        self.ranges.update(tensor for node in self.nodes for tensor in node.writes)


def _equal_when_run(alignment: Alignment, pairs: dict[int, int]) -> set[int]:
    """Like operators may still differ, by a variable that others write or an input's width."""
    comparison, equal = alignment.comparison, set(pairs)
    try:
        ours = comparison.subject.interpret(pairs)
        theirs = comparison.reference.interpret(pairs.values())
        for feed, sample in zip(alignment.feeds, alignment.samples):
            actual, golden = ours.sample(feed), theirs.sample(sample)
            equal = {t for t in equal if _bits(actual[t]) == _bits(golden[pairs[t]])}
    except LuciError:
        return set()
    return equal


def _bits(value: Value) -> Hashable:
    structure, array = flatten(value)
    return structure, _content(TensorInfo("", constant=array))


def _are_equal(first: object, second: object) -> bool:
    """Options may hold arrays."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return first.dtype == second.dtype and np.array_equal(first, second)
    if is_dataclass(first) and type(first) is type(second):
        names = (each.name for each in fields(first))
        return all(_are_equal(getattr(first, name), getattr(second, name)) for name in names)
    with suppress(ValueError):
        return bool(first == second)
    return False


def _content(info: TensorInfo) -> Hashable:
    """None for a tensor that is computed."""
    array = info.constant
    if array is None:
        return info.type if info.is_variable else None
    if array.dtype == object:
        return array.shape, tuple(array.flat)
    digest = blake2b(np.ascontiguousarray(array).ravel().view(np.uint8).data).digest()
    return array.dtype, array.shape, info.type and info.type.quantization, digest


def _families(program: Program) -> dict[int, set[int]]:
    """For each tensor, all that hold its values, however they are arranged or stored."""
    families = {tensor: {tensor} for tensor in range(len(program.graph.tensors))}
    for operation in program.operations:
        keeps_values = operation.kernel is Identity or operation.has(Trait.MOVES | Trait.CONVERTS)
        if keeps_values and operation.reads and operation.writes:
            family = families[operation.writes[0]] = families[operation.reads[0]]
            family.add(operation.writes[0])
    return families
