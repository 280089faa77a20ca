"""Where a lossy model rounds: its weights and its tensors, grouped into the source's layers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from luci_interp.core import Array, DataType, Node, TensorType, Trait
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.operation import Operation, Transform
from luci_interp.golden.align.region import Region, Stretch
from luci_interp.golden.align.rounding import folded_activation
from luci_interp.golden.align.steps import UnroundedSteps
from luci_interp.golden.align.unrolled import original_of
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.analysis.precision import held_in
from luci_interp.golden.analysis.reductions import HALVES, are_same_grid
from luci_interp.golden.locate.layers import source_name
from luci_interp.kernels.movement.identity import Identity
from luci_interp.kernels.reduction.pooling import MaxPool

_PASSES_ON = Trait.COPIES | Trait.CONVERTS | Trait.PADS | Trait.RECTIFIES


@dataclass(frozen=True, eq=False)
class Weighted:
    """A region that rounds inside, and the source's operators that can stand in for it."""

    region: Region
    original: Stretch
    # For each entry of those, the converted tensor that holds it. The others are the inputs.
    entries: Mapping[int, tuple[int, Anchor]]


@dataclass(eq=False)
class Range:
    """A tensor that is rounded, with those that its values are only handed on to."""

    tensors: list[int]
    grid: TensorType
    # The Relu or Clip that the range has made needless.
    activation: Transform | None
    # It stays rounded while any of these layers is: the one that writes it, or one that reads it.
    users: list["LossyLayer"] = field(default_factory=list)


@dataclass(eq=False)
class LossyLayer:
    """One of the source's layers. In a loop, it has parts for each trip."""

    # The result that stands for it in the table of layers.
    tensor: int
    # The operator that does its work, and the source's nodes, by the names that quantizers take.
    node: Node
    names: list[str]
    weighted: list[Weighted] = field(default_factory=list)
    ranges: list[Range] = field(default_factory=list)


class Parts:
    def __init__(self, walk: Walk) -> None:
        self._walk, self._program = walk, walk.program
        self._layers: dict[Node, LossyLayer] = {}
        regions = sorted(walk.regions(), key=lambda each: max(each.subject.by_position))
        # For each operation, the first region that has it.
        self._regions = {at: each for each in regions[::-1] for at in each.subject.by_position}
        self._holders: dict[int, list[int]] = {}
        for tensor in sorted(walk.anchors, key=self._position):
            self._holders.setdefault(walk.anchors[tensor].source, []).append(tensor)
        self.weighted = [
            self._with_original(each)
            for each in regions
            if any(map(rounds, each.subject.operations))
        ]
        for part in self.weighted:
            self._layer(part.region).weighted.append(part)
        self.range_of: dict[int, Range] = {}
        self.ranges = self._find_ranges()
        for each in self.ranges:
            each.users = self._users(each)
            for owner in each.users[:1]:
                owner.ranges.append(each)
        layers = (each for each in self._layers.values() if each.weighted or each.ranges)
        self.layers = sorted(layers, key=lambda layer: self._position(layer.tensor))

    def _position(self, tensor: int) -> int:
        return self._program.producer.get(tensor, -1)

    def _layer(self, region: Region) -> LossyLayer:
        key = original_of(region.subject.operations[-1].node)
        if key not in self._layers:
            source = self._walk.reference.program.graph
            names = [source_name(source, each.node) for each in _working(region.reference)]
            node = _working(region.subject)[-1].node
            self._layers[key] = LossyLayer(region.subject.result, node, [*dict.fromkeys(names)])
        return self._layers[key]

    def _with_original(self, region: Region) -> Weighted:
        source, end = self._walk.reference.program, self._position(region.subject.result)

        def holder(tensor: int) -> int | None:
            earlier = [t for t in self._holders.get(tensor, ()) if self._position(t) < end]
            return max(earlier[::-1], key=region.subject.entries.__contains__, default=None)

        result = region.anchor.source
        original = Stretch.of(
            source, source.upstream([result], lambda t: holder(t) is None), result
        )
        held = ((entry, holder(entry)) for entry in original.entries)
        entries = {entry: (t, self._walk.anchors[t]) for entry, t in held if t is not None}
        return Weighted(region, original, entries)

    def _find_ranges(self) -> list[Range]:
        program, found = self._program, []
        grids = {
            tensor: TensorType(kind, None)
            for kind in HALVES
            for tensor in held_in(program.graph, {kind})
        } | program.grids
        for tensor in (*program.graph.inputs, *program.producer):
            at, grid = program.producer.get(tensor), grids.get(tensor)
            operand = None if at is None else _passed_on(program.operations[at])
            before = None if operand is None else self.range_of.get(operand)
            dtype = self._walk.dtypes.get(tensor)
            if dtype is None or not DataType.from_numpy(dtype).is_float:
                continue
            if before and (grid is None or are_same_grid(grid, before.grid)):
                before.tensors.append(tensor)
                self.range_of[tensor] = before
            elif grid is not None:
                self.range_of[tensor] = Range([tensor], grid, self._activation(tensor, grid))
                found.append(self.range_of[tensor])
        return found

    def _activation(self, tensor: int, grid: TensorType) -> Transform | None:
        anchor, source = self._walk.anchors.get(tensor), self._walk.reference.program
        if anchor is None or anchor.source not in source.producer:
            return (
                None if anchor or tensor not in self._program.producer else folded_activation(grid)
            )
        operation = source.operations[source.producer[anchor.source]]
        is_fixed = all(each.array.size == 1 for each in operation.constants.values())
        if not (operation.has(Trait.RECTIFIES) and is_fixed and len(operation.reads) == 1):
            return None
        # Its bounds, since a leaky one must not be applied twice.
        far = np.array([-np.inf, np.inf], self._walk.reference.array(anchor.source).dtype)
        bounds = operation.evaluate(source.executor, {operation.reads[0]: far})[0]
        return partial(_clipped, *np.asarray(bounds).tolist())

    def _users(self, rounded: Range) -> list[LossyLayer]:
        """The writer comes first. An operator that was left in float asks for no rounding."""
        program, tensor = self._program, rounded.tensors[0]
        while tensor in program.producer:
            operand = _passed_on(program.operations[program.producer[tensor]])
            if operand is None:
                break
            tensor = operand
        readers = (at for each in rounded.tensors for at in program.readers[each])
        working = [at for at in readers if _passed_on(program.operations[at]) is None]
        regions = [
            self._regions[at] for at in (self._position(tensor), *working) if at in self._regions
        ]
        own = self._regions.get(self._position(rounded.tensors[0]))
        chosen = [*filter(self._is_lossy, regions)] or regions[:1] or [*filter(None, [own])]
        return list(dict.fromkeys(map(self._layer, chosen)))

    def _is_lossy(self, region: Region) -> bool:
        """Whether it has rounded weights, or takes and gives rounded tensors alone."""
        program, walk, subject = self._program, self._walk, region.subject
        if any(map(rounds, subject.operations)):
            return True
        results = [subject.result]
        for tensor in results:
            readers = (program.operations[at] for at in program.readers[tensor])
            results += [each.writes[0] for each in readers if _passed_on(each) == tensor]
        operands = (t for t in subject.entries if t in walk.varying and walk.dtypes[t].kind == "f")
        return not self.range_of.keys().isdisjoint(results) and all(
            t in self.range_of for t in operands
        )


def rounds(operation: Operation) -> bool:
    return operation.rounds or operation.kernel is UnroundedSteps


def names_of(layers: Iterable[LossyLayer]) -> list[str]:
    return list(dict.fromkeys(name for layer in layers for name in layer.names))


def _passed_on(operation: Operation) -> int | None:
    """The operand whose values it only picks, moves or clamps."""
    first = next(iter(operation.operands), None)
    passes = operation.kernel in (Identity, MaxPool) or operation.has(_PASSES_ON)
    return first if passes and isinstance(first, int) and not operation.rounds else None


def _working(stretch: Stretch) -> list[Operation]:
    """Its products if it has any, else its look-ups in tables, else its last that computes."""
    operations = stretch.operations
    products = [each for each in operations if each.has(Trait.CONTRACTS)]
    computing = [each for each in operations if _passed_on(each) is None]
    tables = [each for each in operations if _reads_table(each)]
    return products or tables or computing[-1:] or operations[-1:]


def _reads_table(operation: Operation) -> bool:
    """One of real numbers or of their codes, not one of indices."""
    table = operation.constants.get(0)
    if table is None or not operation.has(Trait.COPIES):
        return False
    return table.array.dtype not in (np.int32, np.int64)


def _clipped(low: float, high: float, values: Array) -> Array:
    return np.clip(values, low, high)
