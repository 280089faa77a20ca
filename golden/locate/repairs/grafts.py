"""Put back a step of the source that needs more than one value: a mask, a guard, a shortcut."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Array, Trait, Value
from luci_interp.core.executor import Executor
from luci_interp.golden.align.operation import Constant, Operation
from luci_interp.golden.locate.repairs.base import RESTORES, Repair, Repairs, saying, shown
from luci_interp.golden.locate.repairs.borrowed import Borrowed
from luci_interp.golden.locate.repairs.composite import Composite
from luci_interp.golden.numerics.arrangement import Arrangement
from luci_interp.kernels.elementwise.binary import Maximum, Minimum

_MOST_STEPS = 16


@dataclass(frozen=True)
class _Graft:
    """An operation with a stretch of the source around one of its operands, or after it."""

    operation: Operation
    # None for the result.
    operand: int | None
    borrowed: Borrowed
    # The source's tensor that passes through, and its layout here.
    through: int
    layout: Arrangement | None

    def __call__(self, executor: Executor, values: Mapping[int, Value], draw: int) -> list[Value]:
        if self.operand is not None:
            values = {**values, self.operand: self._passed(values[self.operand], values)}
        results = self.operation.evaluate(executor, values, draw)
        if self.operand is None:
            results[0] = self._passed(results[0], values)
        return results

    def _passed(self, value: Value, values: Mapping[int, Value]) -> Array:
        x, layout = np.asarray(value), self.layout
        given = {self.through: layout.undo_at_any_size(x) if layout else x}
        result = self.borrowed.run(values, given)
        return (layout.apply_at_any_size(result) if layout else result).astype(x.dtype)


@dataclass(frozen=True)
class _Computed:
    """An operation that takes a stretch of the source's result for one of its constants."""

    operation: Operation
    position: int
    borrowed: Borrowed

    def __call__(self, executor: Executor, values: Mapping[int, Value], draw: int) -> list[Value]:
        baked = self.operation.constants[self.position].array
        value = Constant(self.borrowed.run(values, {}).reshape(baked.shape).astype(baked.dtype))
        return self.operation.with_operand(self.position, value).evaluate(executor, values, draw)


class GraftRepairs(Repairs):
    def baked_values(self, at: int) -> Iterator[Repair]:
        """A trace keeps what `.item()` gave on its example."""
        operation, reference = self.walk.operations[at], self.walk.reference
        alike = (each for each in self.lost if each.kernel is operation.kernel)
        for position, tensor in (pair for each in alike for pair in enumerate(each.operands)):
            baked = operation.constants.get(position)
            if not (baked and isinstance(tensor, int) and tensor in reference.varying):
                continue
            is_one_value = baked.array.size == reference.array(tensor).size == 1
            if is_one_value and (borrowed := Borrowed.of(self.walk, at, tensor)):
                cause = (
                    f"{shown(baked.array.item())} is baked in as a constant, where the value that "
                    f"the source computes from its input {RESTORES}"
                )
                operands = (*operation.operands, *borrowed.needs)
                computed = _Computed(operation, position, borrowed)
                yield saying(cause, Composite.of(operation, operands, computed))

    def masks_and_guards(self, at: int) -> Iterator[Repair]:
        return (repair for is_likely, repair in self._grafts(at) if is_likely)

    def other_steps(self, at: int) -> Iterator[Repair]:
        return (repair for is_likely, repair in self._grafts(at) if not is_likely)

    def _grafts(self, at: int) -> Iterator[tuple[bool, Repair]]:
        operation, near = self.walk.operations[at], (*self.breach.inside, *self.breach.before)
        places: list[int | None] = list(operation.reads) if at in near else []
        places += [None] * (self.breach.tensor in operation.writes[:1])
        # A second copy of a step that is there may hide the fault in the first.
        missing = Counter(each.kernel for each in self.lost)
        missing -= Counter(self.walk.operations[each].kernel for each in near)
        steps = [each for each in self.lost if each.has(Trait.ELEMENTWISE | Trait.RECTIFIES)]
        for operand in places:
            for theirs in steps[-_MOST_STEPS:]:
                for through in theirs.reads:
                    what = self._kind(operation, operand, theirs, through)
                    graft = what and self._graft(at, operand, theirs, through)
                    if what and graft:
                        side = "after" if operand is None else "before"
                        cause = (
                            f"a {what} is missing: adding the source's {theirs.node.operator} "
                            f"{side} it {RESTORES}"
                        )
                        operands = (*operation.operands, *graft.borrowed.needs)
                        is_likely = what == "guard" or (what == "mask" and theirs.kernel in missing)
                        yield is_likely, saying(cause, Composite.of(operation, operands, graft))

    def _kind(
        self, operation: Operation, operand: int | None, theirs: Operation, through: int
    ) -> str | None:
        """None for a step that needs nothing else and guards nothing: other repairs try those."""
        reference = self.walk.reference
        sides = [tensor for tensor in theirs.reads if tensor != through]
        domains = getattr(operation.kernel, "domains", {})
        is_restricted = operand is not None and (
            operation.operands.index(operand) in domains
            or np.asarray(self.walk.lanes(operand)[0]).dtype.kind == "i"
        )
        if not sides:
            bounds = theirs.has(Trait.RECTIFIES) or theirs.kernel in (Maximum, Minimum)
            scalars = [each.array for each in theirs.constants.values()]
            is_epsilon = theirs.has(Trait.ADDS) and all(
                np.abs(each).max() < 0.01 for each in scalars
            )
            return "guard" if is_restricted and (bounds or is_epsilon) else None
        if not all(tensor in reference.shapes for tensor in sides):
            return None
        if all(np.unique(reference.array(tensor)).size > 2 for tensor in sides):
            return "step"
        source, start = reference.program, reference.position(through)
        behind = source.upstream(sides, lambda t: reference.position(t) > start)
        tests_itself = any(through in source.operations[at].reads for at in behind)
        return "guard" if tests_itself and (is_restricted or operand is None) else "mask"

    def _graft(
        self, at: int, operand: int | None, theirs: Operation, through: int
    ) -> _Graft | None:
        walk, reference = self.walk, self.walk.reference
        operation, result = walk.operations[at], theirs.writes[0]
        tensor = operation.writes[0] if operand is None else operand
        anchor, x = walk.anchors.get(tensor), np.asarray(walk.lanes(tensor)[0])
        shape = reference.shapes.get(through)
        if shape is None or result not in reference.shapes:
            return None
        # Only masks are combined by broadcasting both.
        if shape != reference.shapes[result] and x.dtype != bool:
            return None
        if reference.array(result).dtype.kind != x.dtype.kind:
            return None
        if operand is None:
            anchor = self.breach.counterpart
        elif anchor and anchor.source != through:
            return None
        if shape != (anchor.arrangement.origin if anchor else x.shape):
            return None
        borrowed = Borrowed.of(walk, at, result, through)
        layout = anchor.arrangement if anchor else None
        return _Graft(operation, operand, borrowed, through, layout) if borrowed else None
