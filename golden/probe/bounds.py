"""Bound each element of the source's tensors, to tell which values can never arrive."""

import itertools
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, DataType, LuciError, Trait
from luci_interp.core.domains import Index
from luci_interp.golden.align.operation import Constant, Operation
from luci_interp.golden.align.source_run import SourceRun
from luci_interp.golden.numerics.values import is_float
from luci_interp.kernels.common.fused import Activation, activate, fused_activation

# Beyond this, products of whole numbers may wrap around.
_SAFE_INTEGER = 2**30


class Box(NamedTuple):
    """Both have the tensor's shape and type."""

    low: Array
    high: Array

    @property
    def is_point(self) -> bool:
        return self.low is self.high or np.array_equal(self.low, self.high)

    def clip(self, values: Array) -> Array:
        return np.asarray(np.minimum(np.maximum(values, self.low), self.high))


class Reach:
    """Intervals ignore how elements depend on each other, so they are often far too wide."""

    def __init__(self, run: SourceRun, inputs: Mapping[int, Box]) -> None:
        self._run, self._program = run, run.program
        self._boxes: dict[int, Box | None] = dict(inputs)

    def of(self, tensor: int) -> Box | None:
        """None for what is not an array of numbers with one shape."""
        if tensor not in self._boxes:
            for at in self._program.upstream([tensor], lambda t: t not in self._boxes):
                operation = self._program.operations[at]
                found: list[Box] = []
                with suppress(LuciError, ValueError):
                    found = self._apply(operation)
                for result, box in itertools.zip_longest(operation.writes, found):
                    self._boxes[result] = self._fitted(result, box)
        return self._boxes.get(tensor)

    def _fitted(self, tensor: int, box: Box | None) -> Box | None:
        """With the type's own limits where nothing better is known."""
        if tensor not in self._run.shapes:
            return None
        like = self._run.array(tensor)
        kind = DataType.from_numpy(like.dtype)
        widest = (
            (-np.inf, np.inf)
            if kind.is_float
            else (0, 1)
            if kind is DataType.BOOL
            else kind.integer_range
        )
        ends = [np.full(like.shape, end, like.dtype) for end in widest]
        with suppress(ValueError):
            known = [np.broadcast_to(end, like.shape) for end in box or ()]
            ends = [np.where(a != a, b, a).astype(like.dtype) for a, b in zip(known, ends)] or ends
        return Box(*ends)

    def _apply(self, operation: Operation) -> list[Box]:
        kernel = operation.kernel
        if operation.has(Trait.MEASURES):
            return [Box(*[self._run.array(tensor)] * 2) for tensor in operation.writes]
        boxes = {t: box for t in operation.reads if (box := self._boxes.get(t))}
        opaque = Trait.RANDOM | Trait.READS_STATE | Trait.CALLS
        if kernel is None or len(boxes) < len(operation.reads) or operation.has(opaque):
            return []
        free = [
            at for at, t in enumerate(operation.operands) if t in boxes and not boxes[t].is_point
        ]
        if not free:
            return [Box(each, each) for each in self._evaluate(operation, boxes, "low")]
        if operation.has(Trait.MERGES):
            return [_hull([end for t in operation.operands[1:] for end in self._box(t)])]
        if operation.has(Trait.COPIES) and all(
            isinstance(kernel.domains.get(at), Index) for at in free
        ):
            table = self._box(operation.operands[0])
            return [Box(np.asarray(table.low.min()), np.asarray(table.high.max()))]
        if operation.has(Trait.MONOTONE) and (free == [0] or operation.has(Trait.JOINS)):
            ends = (self._evaluate(operation, boxes, end) for end in Box._fields)
            return list(map(Box, *ends))[
                : len(operation.writes) if operation.has(Trait.COPIES) else 1
            ]
        if operation.has(Trait.WEIGHS) and set(free) <= {0, 1}:
            return self._products(operation)
        if kernel.turning_points is not None and _cannot_wrap(operation, boxes):
            return [self._corners(operation, boxes, kernel.turning_points)]
        operands = [self._box(each).low for each in operation.operands if each is not None]
        bounds = kernel.result_bounds(operation.params, operands) if free == [0] else None
        is_real = not self._is_quantized(operation.writes[0])
        return [Box(*map(np.asarray, bounds))] if bounds and is_real else []

    def _box(self, operand: int | Constant | None) -> Box:
        box = self._boxes.get(operand) if isinstance(operand, int) else None
        return box or Box(*[np.asarray(getattr(operand, "array", 0))] * 2)

    def _is_quantized(self, tensor: int) -> bool:
        declared = self._program.declared.get(tensor)
        return declared is not None and declared.is_quantized

    def _evaluate(self, operation: Operation, boxes: Mapping[int, Box], end: str) -> list[Array]:
        values = {tensor: getattr(box, end) for tensor, box in boxes.items()}
        return list(map(np.asarray, operation.evaluate(self._program.executor, values)))

    def _corners(
        self, operation: Operation, boxes: Mapping[int, Box], turns: tuple[float, ...]
    ) -> Box:
        def choices(box: Box) -> list[Array]:
            # A pole at zero has two sides.
            points = (
                sign * point for point in turns for sign in ((1.0, -1.0) if not point else (1.0,))
            )
            inner = [
                np.where((box.low < p) & (p < box.high), p, box.low).astype(box.low.dtype)
                for p in points
            ]
            return [box.low] if box.is_point else [*box, *inner]

        executor = self._program.executor
        corners = itertools.product(*map(choices, boxes.values()))
        return _hull(
            [
                np.asarray(operation.evaluate(executor, dict(zip(boxes, each)))[0])
                for each in corners
            ]
        )

    def _products(self, operation: Operation) -> list[Box]:
        """The centre goes through the operator, and the radius through its weights' sizes."""
        x, w = (self._box(operand) for operand in operation.operands[:2])
        if not (is_float(x.low) and is_float(w.low)):
            return []
        activation = fused_activation(operation.params)
        params = (
            operation.params
            if activation is Activation.NONE
            else replace(operation.params, activation=None)
        )

        def product(a: Array, b: Array, has_bias: bool) -> Array:
            rest = [
                each if has_bias or at != 2 else None for at, each in enumerate(operation.operands)
            ]
            plain = replace(
                operation, params=params, operands=(Constant(a), Constant(b), *rest[2:]), after=None
            )
            values = {tensor: self._box(tensor).low for tensor in plain.reads}
            return np.asarray(plain.evaluate(self._program.executor, values)[0])

        (x_mid, x_radius), (w_mid, w_radius) = (
            (b.low / 2 + b.high / 2, b.high / 2 - b.low / 2) for b in (x, w)
        )
        radius = np.abs(product(x_radius, np.abs(w_mid) + w_radius, False))
        if not w.is_point:
            radius = radius + np.abs(product(np.abs(x_mid), w_radius, False))
        centre = product(x_mid, w_mid, True)
        ends = (
            np.nan_to_num(centre - radius, nan=-np.inf),
            np.nan_to_num(centre + radius, nan=np.inf),
        )
        return [Box(*(activate(end, activation) for end in ends))]


def _hull(arrays: list[Array]) -> Box:
    """NaN spreads, and so stands for no bound."""
    return Box(np.asarray(reduce(np.minimum, arrays)), np.asarray(reduce(np.maximum, arrays)))


def _cannot_wrap(operation: Operation, boxes: Mapping[int, Box]) -> bool:
    to = getattr(operation.params, "to", None)
    ends = [end for box in boxes.values() for end in box]
    if operation.has(Trait.CONVERTS) and not (to and to.is_float):
        most = min(to.integer_range[1], _SAFE_INTEGER) if to and to.is_integer else 1
        return all(((end >= (-most if most > 255 else 0)) & (end <= most)).all() for end in ends)
    whole = (end.astype(np.float64) for end in ends if end.dtype.kind in "iu")
    return operation.has(Trait.RECTIFIES) or all(
        np.abs(end).max() <= _SAFE_INTEGER for end in whole
    )
