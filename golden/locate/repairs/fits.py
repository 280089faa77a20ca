"""Repairs that need a figure for each channel, found by least squares.

Converters fold constants into one another, so the source often has none to compare with.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from luci_interp.core import Array, Trait
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.locate.repairs.base import Repair
from luci_interp.golden.locate.repairs.constants import constant_name, describe_difference
from luci_interp.golden.numerics.values import as_float64, is_float, rms

# Gives the differing tensor, both samples stacked, with an operation replaced.
Probe = Callable[[Operation], Array | None]

_ROUNDS = 6


def fit_order(operation: Operation) -> int:
    """A scale or bias can be mended in several places alike. These are the likelier ones."""
    if operation.has(Trait.ADDS):
        return 0 if any(not each.array.any() for each in operation.constants.values()) else 2
    return 1 if operation.has(Trait.WEIGHS) else 3


class LeastSquares:
    def __init__(self, golden: Array, probe: Probe) -> None:
        self._golden, self._probe = as_float64(golden), probe

    def factors(self, operation: Operation) -> Iterator[Repair]:
        """A scale for each channel of the weights, or another vector in an elementwise operator."""
        for position, constant in operation.constants.items():
            old = constant.array
            is_bias = operation.has(Trait.WEIGHS) and position == 2
            if is_float(old) and old.size and not is_bias:
                axes: list[int | None] = [axis for axis, size in enumerate(old.shape) if size > 1]
                for axis in axes or [None]:
                    yield from self._fit_constant(operation, position, old, axis, len(axes) > 1)

    def biases(self, operation: Operation) -> Iterator[Repair]:
        bias = operation.constants.get(2)
        if operation.has(Trait.WEIGHS) and bias and is_float(bias.array) and bias.array.ndim:
            yield from self._fit_constant(operation, 2, bias.array, bias.array.ndim - 1, False)

    def shifts(self, operation: Operation) -> Iterator[Repair]:
        """An offset for each channel of the weights."""
        weights = operation.constants.get(1)
        if operation.has(Trait.WEIGHS) and weights and weights.step is not None:
            for axis in {0, weights.array.ndim - 1}:
                yield from self._fit_constant(operation, 1, weights.array, axis, False)

    def results(self, operation: Operation) -> Iterator[Repair]:
        """A scale, a bias or both for each channel of the differing tensor itself."""
        actual = self._probe(operation)
        if actual is None or actual.shape != self._golden.shape or not np.isfinite(actual).all():
            return
        for axis in range(1, actual.ndim):
            others = tuple(other for other in range(actual.ndim) if other != axis)
            if actual.shape[axis] == 1 or actual.size < 8 * actual.shape[axis]:
                continue
            mean, golden_mean = (x.mean(others, keepdims=True) for x in (actual, self._golden))
            spread = np.square(actual - mean).sum(others, keepdims=True)
            together = ((actual - mean) * self._golden).sum(others, keepdims=True)
            scale = np.divide(together, spread, out=np.ones_like(spread), where=spread > 0)
            for what, factor in (("bias", np.ones_like(scale)), ("scale and bias", scale)):
                after = partial(_affine, factor[0], (golden_mean - factor * mean)[0])
                cause = f"a {what} per channel (axis {axis - 1}) of its result restores agreement"
                yield Repair(replace(operation, after=after), partial(str, cause))

    def _fit_constant(
        self, operation: Operation, position: int, old: Array, axis: int | None, scales: bool
    ) -> Iterator[Repair]:
        shape = [size if at == axis else 1 for at, size in enumerate(old.shape)]
        count = int(np.prod(shape))

        def values(change: Array) -> Array:
            change = change.reshape(shape)
            return np.asarray(old * (1 + change) if scales else old + change)

        def outcome(change: Array) -> Array | None:
            return self._probe(operation.with_array(position, values(change)))

        nudge = 0.02 if scales else 0.02 * (rms(old) or rms(self._golden) or 1)
        channel_axes = [at for at, size in enumerate(self._golden.shape) if at and size == count]
        for channel_axis in channel_axes[:3] if count > 1 else [None]:
            change = self._solve(outcome, count, channel_axis, nudge)
            if change is not None:
                name, constant = constant_name(operation, position), operation.constants[position]
                cause = partial(describe_difference, name, constant, values(change))
                yield Repair(operation.with_array(position, values(change)), cause)

    def _solve(
        self, outcome: Callable[[Array], Array | None], count: int, axis: int | None, nudge: float
    ) -> Array | None:
        """Newton's method, each figure taken to move only its own channel."""
        others = tuple(other for other in range(self._golden.ndim) if other != axis)
        change, last_error = np.zeros(count), np.inf
        for turn in range(_ROUNDS):
            here, nudged = outcome(change), outcome(change + nudge)
            if here is None or nudged is None or here.shape != self._golden.shape:
                return None
            error = np.nan_to_num(self._golden - here, posinf=0, neginf=0)
            if rms(error) > 0.7 * last_error:
                return change if turn > 1 else None
            last_error = rms(error)
            slope = np.nan_to_num((nudged - here) / nudge, posinf=0, neginf=0)
            weight = np.square(slope).sum(others).reshape(count)
            pull = (slope * error).sum(others).reshape(count)
            change = change + np.divide(pull, weight, out=np.zeros(count), where=weight > 0)
        return change


def _affine(factor: Array, offset: Array, x: Array) -> Array:
    return np.asarray(x * factor + offset).astype(x.dtype)
