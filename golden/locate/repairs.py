"""Explanations of a fault, each as a change to one operation that can be tried."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from luci_interp.core import Array, Kernel, Shape
from luci_interp.core.kernel import ControlFlow
from luci_interp.golden import roles
from luci_interp.golden.locate import variants
from luci_interp.golden.locate.arrangement import Arrangement, arrangements
from luci_interp.golden.locate.constants import (
    axes_name,
    constant_name,
    describe_difference,
    disarrangements,
    subject_is,
)
from luci_interp.golden.locate.frontier import Breach
from luci_interp.golden.locate.operation import Constant, Operation
from luci_interp.golden.locate.walk import Walk
from luci_interp.golden.values import is_float
from luci_interp.kernels.identity import Identity
from luci_interp.kernels.pad import Pad, PadMode
from luci_interp.kernels.transpose import Transpose

_RESTORES = "restores agreement"
_SMALL_OPERAND = 12
_MOST_REWIRINGS = 8


class Repair(NamedTuple):
    operation: Operation
    # Says what was wrong. Lazy, since most repairs fail.
    cause: Callable[[], str]


def _saying(cause: str, operation: Operation) -> Repair:
    return Repair(operation, lambda: cause)


def _shown(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_shown, value))})"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _instead(subject: str, wrong: Any, right: Any) -> str:
    return f"{subject} is {_shown(wrong)}, where {_shown(right)} {_RESTORES}"


def _transposing(what: str, option: Arrangement) -> str:
    return f"a transposition is missing: {what} in the axis order {option.order} {_RESTORES}"


class Repairs:
    """Each method proposes one kind of repair for the operation at a position."""

    def __init__(self, walk: Walk, breach: Breach) -> None:
        self._walk, self._breach = walk, breach
        source = walk.reference.program
        self._lost = [source.operations[at] for at in breach.lost]
        # A fault may also lie in what the last anchors' operations should have done.
        reads = (tensor for operation in self._lost for tensor in operation.reads)
        earlier = {source.producer[tensor] for tensor in reads if tensor in source.producer}
        self._nearby = self._lost + [
            source.operations[at] for at in sorted(earlier - {*breach.lost})
        ]

    def kinds(self) -> list[Callable[[int], Iterator[Repair]]]:
        """The most specific first, since a general repair can mimic a specific one."""
        return [
            self.paddings,
            self.options,
            self.axis_orders,
            self.small_operands,
            self.operand_orders,
            self.other_operators,
            self.disarranged_constants,
            self.source_constants,
            self.missing_steps,
            self.extra_steps,
            self.missing_transpositions,
            self.other_operands,
        ]

    def options(self, at: int) -> Iterator[Repair]:
        operation = self._walk.operations[at]
        if operation.kernel is None or issubclass(operation.kernel, ControlFlow):
            return
        for change in variants.changed_params(
            operation.params, [each.params for each in self._nearby]
        ):
            cause = _instead(change.option, change.old, change.new)
            if change.option.startswith("transpose_"):
                cause = f"an operand is transposed: {cause}"
            yield _saying(cause, replace(operation, params=change.params))

    def axis_orders(self, at: int) -> Iterator[Repair]:
        operation = self._walk.operations[at]
        if operation.kernel is Transpose and (order := operation.constants.get(1)):
            for new in variants.other_orders(order.array):
                cause = _instead("the axis order", order.array.tolist(), new)
                if new == tuple(range(len(new))):
                    cause = f"the source has no such transposition: leaving it out {_RESTORES}"
                yield _saying(cause, operation.with_array(1, np.array(new)))
        elif operation.has_role(roles.RESHAPES) and operation.reads:
            x, y = (
                np.asarray(self._walk.lanes(t)[0])
                for t in (operation.reads[0], operation.writes[0])
            )
            for option in arrangements(x.shape, y.shape) if x.size and x.size == y.size else ():
                if option.keeps_axes:
                    cause = _transposing("its operand", option)
                    yield _saying(
                        cause,
                        replace(
                            operation,
                            kernel=Identity,
                            params=None,
                            operands=operation.reads[:1],
                            after=option.apply,
                        ),
                    )

    def paddings(self, at: int) -> Iterator[Repair]:
        operation = self._walk.operations[at]
        if operation.kernel is not Pad or 1 not in operation.constants:
            return
        stored = operation.constants[1].array
        is_matrix = stored.ndim == 2
        old = tuple((a, b) for a, b in (stored if is_matrix else stored.reshape(2, -1).T).tolist())
        for new in variants.other_pads(old):
            array = np.array(new) if is_matrix else np.array(new).T.ravel()
            axes = [axis for axis, pair in enumerate(new) if pair != old[axis]]
            before, after = (" and ".join(str(pads[axis]) for axis in axes) for pads in (old, new))
            cause = _instead(f"the padding of {axes_name(axes)}", before, after)
            yield _saying(cause, operation.with_array(1, array))
        x = self._operand(operation, 0)
        if operation.params.mode is PadMode.CONSTANT and is_float(x):
            given = operation.constants.get(2)
            fill = given.array.item() if given else operation.params.value
            for value in (0, -np.inf, np.inf, *self._source_scalars()):
                cause = _instead("the pad value", fill, value)
                yield _saying(cause, operation.with_operand(2, Constant(np.array(value, x.dtype))))

    def small_operands(self, at: int) -> Iterator[Repair]:
        """Axes, bounds and sizes."""
        operation = self._walk.operations[at]
        if operation.kernel in (Transpose, Pad) or operation.has_role(roles.WEIGHS):
            return
        for position, constant in operation.constants.items():
            old = constant.array
            if old.dtype not in (np.int32, np.int64) or not 0 < old.size <= _SMALL_OPERAND:
                continue
            theirs = [
                each.array for each in self._source_constants() if each.array.dtype.kind == "i"
            ]
            options = [tuple(each.ravel().tolist()) for each in theirs if each.size == old.size]
            if operation.has_role(roles.RESHAPES):
                options += itertools.islice(itertools.permutations(old.ravel().tolist()), 24)
            else:
                options += variants.other_axes(old)
            for new in dict.fromkeys(options):
                if list(new) != old.ravel().tolist():
                    subject = (
                        "the axis" if operation.has_role(roles.SUMS) else f"operand {position}"
                    )
                    cause = _instead(subject, old.ravel().tolist(), new)
                    yield _saying(cause, operation.with_array(position, np.reshape(new, old.shape)))

    def operand_orders(self, at: int) -> Iterator[Repair]:
        operation = self._walk.operations[at]
        given = [position for position, each in enumerate(operation.operands) if each is not None]
        for a, b in itertools.combinations(given[:6], 2):
            first, second = operation.operands[a], operation.operands[b]
            if (
                first != second
                and self._operand(operation, a).dtype == self._operand(operation, b).dtype
            ):
                cause = f"the operand order is wrong: swapping {a} and {b} {_RESTORES}"
                yield _saying(cause, operation.with_operand(a, second).with_operand(b, first))

    def other_operators(self, at: int) -> Iterator[Repair]:
        operation = self._walk.operations[at]
        for theirs in self._lost:
            if theirs.kernel in (None, operation.kernel) or not _are_kin(
                theirs.kernel, operation.kernel
            ):
                continue
            cause = f"it is the wrong operator: the source's {theirs.node.operator} {_RESTORES}"
            swapped = replace(
                operation, kernel=theirs.kernel, params=_merged(theirs.params, operation.params)
            )
            yield _saying(cause, swapped)
            if len(theirs.reads) == 1 and len(theirs.operands) != len(operation.operands):
                yield _saying(
                    cause, replace(swapped, operands=(operation.operands[0], *theirs.operands[1:]))
                )

    def disarranged_constants(self, at: int) -> Iterator[Repair]:
        operation = self._walk.operations[at]
        for position, constant in operation.constants.items():
            if is_float(constant.array) or constant.quantization:
                name = constant_name(operation, position)
                for how, array in disarrangements(constant.array):
                    cause = f"{subject_is(name)} {how}; undoing that {_RESTORES}"
                    yield _saying(cause, operation.with_array(position, array))

    def source_constants(self, at: int) -> Iterator[Repair]:
        operation = self._walk.operations[at]
        theirs = [each.array for each in self._source_constants() if each.array.size]
        for position, constant in operation.constants.items():
            old, name = constant.array, constant_name(operation, position)
            if not is_float(old) and not constant.quantization:
                continue
            for array in (a for a in theirs if a.size == old.size and is_float(a) == is_float(old)):
                for option in [o for o in arrangements(array.shape, old.shape) if o.keeps_axes][:8]:
                    new = option.apply(array)
                    cause = partial(describe_difference, name, old, new, constant.step)
                    yield Repair(operation.with_array(position, new), cause)
        if operation.has_role(roles.WEIGHS) and not any(operation.operands[2:3]):
            for array in (each for each in theirs if is_float(each) and each.size in each.shape):
                cause_text = f"the bias is missing; adding the source's {_RESTORES}"
                yield _saying(cause_text, operation.with_array(2, array.ravel()))

    def missing_steps(self, at: int) -> Iterator[Repair]:
        operation = self._walk.operations[at]
        if operation.has_role(roles.MOVES) and operation.reads[0] in self._walk.program.producer:
            return
        anchor = self._walk.anchors.get(operation.writes[0])
        for theirs in self._lost:
            if (
                len(theirs.reads) == 1
                and theirs.kernel
                and not theirs.has_role(roles.MOVES | roles.WEIGHS)
            ):
                kind = (
                    "bias"
                    if theirs.has_role(frozenset({"Add"}))
                    else "activation"
                    if theirs.has_role(roles.ACTIVATES)
                    else "step"
                )
                cause = f"the {kind} after it is missing: adding {theirs.node.operator} {_RESTORES}"
                step = partial(self._in_source, theirs, anchor.arrangement if anchor else None)
                yield _saying(cause, replace(operation, after=step))

    def extra_steps(self, at: int) -> Iterator[Repair]:
        operation = self._walk.operations[at]
        if len(operation.writes) == 1:
            kind = "activation" if operation.has_role(roles.ACTIVATES) else "step"
            for tensor in operation.reads[:2]:
                bypass = replace(operation, kernel=Identity, params=None, operands=(tensor,))
                yield _saying(f"the source has no such {kind}: leaving it out {_RESTORES}", bypass)
                # A batch normalization is two operators.
                before = self._walk.program.producer.get(tensor)
                if (
                    before is not None
                    and operation.constants
                    and (earlier := self._walk.operations[before]).constants
                ):
                    cause = (
                        f"a scale and bias are extra: leaving out it and the one before {_RESTORES}"
                    )
                    yield _saying(cause, replace(bypass, operands=earlier.reads[:1]))

    def missing_transpositions(self, at: int) -> Iterator[Repair]:
        operation = self._walk.operations[at]
        inside = at in self._breach.inside
        for position, tensor in enumerate(operation.operands):
            if inside and isinstance(tensor, int) and self._walk.is_settled(tensor):
                is_input = tensor in self._walk.program.graph.inputs
                name = self._walk.program.name(tensor)
                for option in _reorderings(self._operand(operation, position).shape):
                    cause = _transposing(f"'{name}'", option)
                    if is_input and option.order[-1] == 1:
                        cause += f" (if that input is channels-last, pass --channels-last {name})"
                    yield _saying(cause, replace(operation, before=(position, option.apply)))
        if self._breach.tensor in operation.writes[:1]:
            for option in _reorderings(np.asarray(self._walk.lanes(self._breach.tensor)[0]).shape):
                cause = _transposing("its result", option)
                yield _saying(cause, replace(operation, after=option.apply))

    def other_operands(self, at: int) -> Iterator[Repair]:
        walk, operation = self._walk, self._walk.operations[at]
        if at not in self._breach.inside:
            return
        wanted = {walk.reference.family.get(t) for theirs in self._lost for t in theirs.reads}
        for position, tensor in enumerate(operation.operands):
            if not isinstance(tensor, int) or tensor not in walk.anchors:
                continue
            shape = walk.anchors[tensor].arrangement.target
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
                cause = "it reads the wrong operand, '{}', where '{}' ".format(*names) + _RESTORES
                yield _saying(cause, operation.with_operand(position, other))

    def _operand(self, operation: Operation, position: int) -> Array:
        operand = operation.operands[position]
        if isinstance(operand, Constant):
            return operand.array
        value = None if operand is None else self._walk.lanes(operand)[0]
        return value if isinstance(value, np.ndarray) else np.empty(0, object)

    def _source_constants(self) -> list[Constant]:
        return [constant for each in self._nearby for constant in each.constants.values()]

    def _source_scalars(self) -> list[float]:
        arrays = (constant.array for constant in self._source_constants())
        return [float(array.item()) for array in arrays if array.size == 1 and is_float(array)]

    def _in_source(self, theirs: Operation, layout: Arrangement | None, x: Array) -> Array:
        operand = layout.undo(x) if layout else x
        executor = self._walk.reference.program.executor
        result = np.asarray(theirs.evaluate(executor, {theirs.reads[0]: operand})[0])
        return (layout.apply(result) if layout else result).astype(x.dtype)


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
