"""Run the float twin with any of the model's roundings put back, or done in another way."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, TensorType, Trait, Value
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.region import Stretch
from luci_interp.golden.align.steps import UnroundedSteps
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.lossy.cost.parts import Parts, Range, Weighted
from luci_interp.golden.numerics.values import real_values
from luci_interp.loaders.detect import format_of

Values = Mapping[int, Value]


class Recipe(NamedTuple):
    # A range that is not here is not rounded.
    grids: Mapping[Range, TensorType]
    # What runs in place of these regions. The others run as they are stored.
    stand_ins: Mapping[Weighted, Stretch]


class Feed(NamedTuple):
    """One sample, in real values, by the tensors of each model."""

    converted: Values
    source: Values


class _Step(NamedTuple):
    # Two steps with one key give the same results for the same operands.
    key: Hashable
    reads: Sequence[int]
    writes: Sequence[int]
    compute: Callable[[Values, Feed], Sequence[Value]]
    grids: Sequence[TensorType | None]


class Run(NamedTuple):
    keys: set[Hashable]
    values: dict[int, Value]


class Simulation:
    def __init__(self, walk: Walk, wanted: Sequence[int]) -> None:
        self._walk, self._program, self._wanted = walk, walk.program, wanted
        self.parts = parts = Parts(walk)
        self.as_stored = Recipe({each: each.grid for each in parts.ranges}, {})
        self.in_float = Recipe({}, {each: each.original for each in parts.weighted})
        self._operations = [self._as_stored(each) for each in walk.program.operations]
        anchors = [each.region.anchor for each in parts.weighted]
        anchors += [anchor for each in parts.weighted for _, anchor in each.entries.values()]
        self.takes_any_size = all(each.arrangement.axis_order is not None for each in anchors)

    def plan(self, recipe: Recipe) -> list[_Step]:
        """The steps that the wanted tensors need."""
        needed, kept = set(self._wanted), []
        for step in reversed(list(self._steps(recipe))):
            if not needed.isdisjoint(step.writes):
                needed.update(step.reads)
                kept.append(step)
        return kept[::-1]

    def run(self, plan: Sequence[_Step], feed: Feed, like: Run | None = None) -> Run:
        """What another run of this feed has computed in the same way is taken from it."""
        values: dict[int, Value] = {}
        changed: set[int] = set()
        for step in plan:
            if like and step.key in like.keys and changed.isdisjoint(step.reads):
                values.update((tensor, like.values[tensor]) for tensor in step.writes)
                continue
            changed.update(step.writes)
            for tensor, value, grid in zip(step.writes, step.compute(values, feed), step.grids):
                values[tensor] = self._finished(tensor, value, grid)
        return Run({step.key for step in plan}, values)

    def _finished(self, tensor: int, value: Value, grid: TensorType | None) -> Value:
        rounded = self.parts.range_of.get(tensor)
        if rounded is None or not isinstance(value, np.ndarray):
            return value
        if rounded.activation and tensor == rounded.tensors[0]:
            value = rounded.activation(value)
        return value if grid is None else on_grid(np.asarray(value), grid)

    def _steps(self, recipe: Recipe) -> Iterator[_Step]:
        results = {each.region.subject.result: each for each in recipe.stand_ins}

        def step(
            key: Hashable,
            reads: Sequence[int],
            writes: Sequence[int],
            compute: Callable[[Values, Feed], Sequence[Value]],
        ) -> _Step:
            grids = []
            for tensor in writes:
                rounded = self.parts.range_of.get(tensor)
                is_new = rounded and (tensor == rounded.tensors[0] or tensor in results)
                grids.append(recipe.grids.get(rounded) if rounded and is_new else None)
            return _Step((key, *writes, *grids), reads, writes, compute, grids)

        for tensor in self._program.graph.inputs:
            yield step(None, (), [tensor], partial(_given, tensor))
        for operation in self._operations:
            own = [tensor for tensor in operation.writes if tensor not in results]
            yield step(operation, operation.reads, own, partial(self._compute, operation, own))
            for part in (results[tensor] for tensor in operation.writes if tensor in results):
                stretch, reads = recipe.stand_ins[part], [t for t, _ in part.entries.values()]
                result = part.region.subject.result
                yield step(stretch, reads, [result], partial(self._stand_in, part, stretch))

    def _as_stored(self, operation: Operation) -> Operation:
        """With the rounding of its input that happens inside it, which the twin leaves out."""
        if operation.kernel is UnroundedSteps:
            return replace(operation, after=np.rint)
        if not is_hybrid(self._walk, operation):
            return operation
        tensors, node = self._program.graph.tensors, operation.node
        for at, constant in operation.constants.items():
            tensor = node.operands[at]
            codes = None if tensor is None else tensors[tensor].constant
            if constant.grid and codes is not None:
                stored = replace(constant, array=codes, quantization=constant.grid.quantization)
                operation = operation.with_operand(at, stored)
        return operation

    def _compute(
        self, operation: Operation, wanted: Sequence[int], values: Values, _: Feed
    ) -> list[Value]:
        results = dict(zip(operation.writes, operation.evaluate(self._program.executor, values)))
        return [results[tensor] for tensor in wanted]

    def _stand_in(
        self, part: Weighted, stretch: Stretch, values: Values, feed: Feed
    ) -> list[Value]:
        entries, reference = dict(feed.source), self._walk.reference
        for entry, (tensor, anchor) in part.entries.items():
            held = anchor.arrangement.undo_at_any_size(np.asarray(values[tensor]))
            entries[entry] = held.astype(reference.dtypes[entry], copy=False)
        result = np.asarray(stretch.run(entries)[stretch.result])
        arranged = part.region.anchor.arrangement.apply_at_any_size(result)
        return [arranged.astype(self._walk.dtypes[part.region.subject.result], copy=False)]


def is_hybrid(walk: Walk, operation: Operation) -> bool:
    """Whether it takes floats, and rounds them itself to meet its quantized weights."""
    program = walk.program
    return (
        format_of(program.model).declared_types_bind
        and operation.rounds
        and operation.has(Trait.WEIGHS)
        and program.grids.keys().isdisjoint((*operation.reads, *operation.writes))
    )


def on_grid(values: Array, grid: TensorType) -> Array:
    """The nearest real values that the grid holds, in the type of the given ones."""
    if grid.quantization is None or not grid.element_type.is_integer:
        return np.asarray(real_values(grid.nearest(values), grid)).astype(values.dtype)
    scale, zero_point = grid.quantization.broadcast(values.ndim)
    low, high = ((end - zero_point).astype(values.dtype) for end in grid.element_type.integer_range)
    return np.asarray(np.clip(np.rint(values / scale), low, high) * scale)


def _given(tensor: int, _: Values, feed: Feed) -> list[Value]:
    return [feed.converted[tensor]]
