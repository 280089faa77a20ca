"""Repairs to the graph: which operators there are, and what each reads."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from luci_interp.core import Array, Kernel, Shape, Trait
from luci_interp.core.executor import Executor
from luci_interp.golden.align.operation import Operand, Operation
from luci_interp.golden.locate.repairs.base import RESTORES, Repair, Repairs, saying
from luci_interp.golden.numerics.arrangement import Arrangement, arrangements
from luci_interp.kernels.elementwise.binary import Add, Div, Mul, Sub
from luci_interp.kernels.elementwise.unary import Reciprocal, Rsqrt, Sqrt, Square
from luci_interp.kernels.movement.identity import Identity
from luci_interp.kernels.reduction.reduction import ReduceMax, ReduceMean, ReduceSum

# Inside a decomposition, the source has no operator to copy.
_MISTAKEN: tuple[tuple[type[Kernel[Any]], ...], ...] = (
    (Add, Sub, Mul, Div),
    (Sqrt, Rsqrt, Reciprocal, Square),
    (ReduceMean, ReduceSum, ReduceMax),
)
_MOST_REWIRINGS = 8


class StructureRepairs(Repairs):
    def operand_orders(self, at: int) -> Iterator[Repair]:
        operation = self.walk.operations[at]
        given = [position for position, each in enumerate(operation.operands) if each is not None]
        for a, b in itertools.combinations(given[:6], 2):
            first, second = operation.operands[a], operation.operands[b]
            if (
                first != second
                and self.operand(operation, a).dtype == self.operand(operation, b).dtype
            ):
                cause = f"the operand order is wrong: swapping {a} and {b} {RESTORES}"
                yield saying(cause, operation.with_operand(a, second).with_operand(b, first))

    def other_operators(self, at: int) -> Iterator[Repair]:
        operation = self.walk.operations[at]
        for family in (each for each in _MISTAKEN if operation.kernel in each):
            for kernel in (each for each in family if each is not operation.kernel):
                cause = f"it is the wrong operator: {kernel.__name__} {RESTORES}"
                yield saying(cause, replace(operation, kernel=kernel))
        for theirs in self.lost:
            if theirs.kernel in (None, operation.kernel) or not _are_kin(
                theirs.kernel, operation.kernel
            ):
                continue
            cause = f"it is the wrong operator: the source's {theirs.node.operator} {RESTORES}"
            swapped = replace(
                operation, kernel=theirs.kernel, params=_merged(theirs.params, operation.params)
            )
            # An idle activation in an extra step's place only leaves that step out.
            unless = (
                _bypassed(operation, operation.operands[0]) if theirs.has(Trait.RECTIFIES) else None
            )
            yield saying(cause, swapped)._replace(unless=unless)
            reads_one = not any(isinstance(each, int) for each in theirs.operands[1:])
            if reads_one and len(theirs.operands) != len(operation.operands):
                refitted = replace(swapped, operands=(operation.operands[0], *theirs.operands[1:]))
                yield saying(cause, refitted)._replace(unless=unless)

    def missing_steps(self, at: int) -> Iterator[Repair]:
        operation = self.walk.operations[at]
        if operation.has(Trait.MOVES) and operation.reads[0] in self.walk.program.producer:
            return
        anchor = self.walk.anchors.get(operation.writes[0])
        for theirs in self.lost:
            if (
                len(theirs.reads) == 1
                and theirs.kernel
                and not theirs.has(Trait.MOVES | Trait.WEIGHS)
            ):
                kind = (
                    "bias"
                    if theirs.has(Trait.ADDS)
                    else "activation"
                    if theirs.has(Trait.ACTIVATES)
                    else "step"
                )
                cause = f"the {kind} after it is missing: adding {theirs.node.operator} {RESTORES}"
                layout = anchor.arrangement if anchor else None
                step = partial(_in_source, theirs, self.walk.reference.program.executor, layout)
                yield saying(cause, replace(operation, after=step))

    def extra_steps(self, at: int) -> Iterator[Repair]:
        operation = self.walk.operations[at]
        if len(operation.writes) == 1:
            kind = "activation" if operation.has(Trait.ACTIVATES) else "step"
            for tensor in operation.reads[:2]:
                bypass = _bypassed(operation, tensor)
                cause = f"the source has no such {kind}: leaving it out {RESTORES}"
                yield saying(cause, bypass)._replace(is_removal=True)
                # A batch normalization is two operators.
                before = self.walk.program.producer.get(tensor)
                if (
                    before is not None
                    and operation.constants
                    and (earlier := self.walk.operations[before]).constants
                ):
                    cause = (
                        f"a scale and bias are extra: leaving out it and the one before {RESTORES}"
                    )
                    yield saying(cause, replace(bypass, operands=earlier.reads[:1]))

    def mere_reshapes(self, at: int) -> Iterator[Repair]:
        operation = self.walk.operations[at]
        if operation.has(Trait.RESHAPES) and operation.reads:
            x, y = (
                np.asarray(self.walk.lanes(t)[0]) for t in (operation.reads[0], operation.writes[0])
            )
            for option in arrangements(x.shape, y.shape) if x.size and x.size == y.size else ():
                if option.keeps_axes:
                    cause = _transposing("its operand", option)
                    yield saying(
                        cause,
                        replace(
                            operation,
                            kernel=Identity,
                            params=None,
                            operands=operation.reads[:1],
                            after=option.apply_at_any_size,
                        ),
                    )

    def missing_transpositions(self, at: int) -> Iterator[Repair]:
        operation = self.walk.operations[at]
        inside = at in self.breach.inside
        for position, tensor in enumerate(operation.operands):
            if inside and isinstance(tensor, int) and self.walk.is_settled(tensor):
                is_input = tensor in self.walk.program.graph.inputs
                name = self.walk.program.name(tensor)
                for option in _reorderings(self.operand(operation, position).shape):
                    cause = _transposing(f"'{name}'", option)
                    if is_input and option.order[-1] == 1:
                        cause += f" (if that input is channels-last, pass --channels-last {name})"
                    yield saying(
                        cause, replace(operation, before=(position, partial(_reordered, option)))
                    )
        if self.breach.tensor in operation.writes[:1]:
            for option in _reorderings(np.asarray(self.walk.lanes(self.breach.tensor)[0]).shape):
                cause = _transposing("its result", option)
                yield saying(cause, replace(operation, after=partial(_reordered, option)))

    def other_operands(self, at: int) -> Iterator[Repair]:
        walk, operation = self.walk, self.walk.operations[at]
        if at not in self.breach.inside:
            return
        wanted = {walk.reference.family.get(t) for theirs in self.lost for t in theirs.reads}
        for position, tensor in enumerate(operation.operands):
            if not isinstance(tensor, int) or tensor not in walk.varying:
                continue
            shape = self.operand(operation, position).shape
            others = [
                other
                for other, anchor in walk.anchors.items()
                if other != tensor
                and anchor.arrangement.target == shape
                and walk.reference.family.get(anchor.source) in wanted
                and walk.program.producer.get(other, -1) < at
            ]
            for other in others[:_MOST_REWIRINGS]:
                names = walk.program.name(tensor), walk.program.name(other)
                cause = "it reads the wrong operand, '{}', where '{}' ".format(*names) + RESTORES
                yield saying(cause, operation.with_operand(position, other))


def _bypassed(operation: Operation, operand: Operand) -> Operation:
    return replace(operation, kernel=Identity, params=None, operands=(operand,))


def _in_source(
    theirs: Operation, executor: Executor, layout: Arrangement | None, x: Array
) -> Array:
    operand = layout.undo_at_any_size(x) if layout else x
    result = np.asarray(theirs.evaluate(executor, {theirs.reads[0]: operand})[0])
    return (layout.apply_at_any_size(result) if layout else result).astype(x.dtype)


def _reordered(option: Arrangement, x: Array) -> Array:
    """One of `_reorderings`, for an array of any size."""
    if option.split == option.origin:
        return x.transpose(option.order).reshape(x.shape)
    return x.reshape([x.shape[axis] for axis in np.argsort(option.order)]).transpose(option.order)


def _transposing(what: str, option: Arrangement) -> str:
    return f"a transposition is missing: {what} in the axis order {option.order} {RESTORES}"


def _are_kin(a: type[Kernel[Any]] | None, b: type[Kernel[Any]] | None) -> bool:
    """Whether two kernels belong to one family, such as the pools."""
    if a is None or b is None:
        return False
    return any(base in b.__mro__ and base not in Kernel.__mro__ for base in a.__mro__)


def _merged(theirs: Any, ours: Any) -> Any:
    """The source's params, but with ours where both have an option: layouts and axes differ."""
    if theirs is None or ours is None:
        return theirs
    return replace(
        theirs, **{name: value for name, value in vars(ours).items() if name in vars(theirs)}
    )


def _reorderings(shape: Shape) -> list[Arrangement]:
    """Other axis orders, read back into the same shape, or out of it."""
    if len(shape) > 5 or 0 in shape:
        return []
    found: dict[tuple[int, ...], Arrangement] = {}
    for order in itertools.permutations(range(len(shape))):
        moved = [axis for axis in order if shape[axis] != 1]
        if moved != sorted(moved):
            found.setdefault(tuple(moved), Arrangement(shape, shape, order, shape))
    options = sorted(found.values(), key=lambda option: not option.keeps_axes)
    inverses = [
        Arrangement(
            shape,
            tuple(shape[option.order.index(axis)] for axis in range(len(shape))),
            option.order,
            shape,
        )
        for option in options
        if not option.keeps_axes
    ]
    return (options + inverses)[:24]
