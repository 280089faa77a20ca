"""Values chosen to break a region."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, DataType, TensorType, Trait
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.data.uses import Use, use_of
from luci_interp.golden.numerics.values import as_float64, is_float, rms
from luci_interp.golden.probe.constants import odd_rows
from luci_interp.golden.probe.ordinary import HUGE, LARGEST_INTEGER, real_range
from luci_interp.golden.probe.rig import Probe, Rig
from luci_interp.kernels.elementwise.binary import Maximum, Minimum
from luci_interp.kernels.elementwise.logic import Equal, NotEqual

# Ordinary inputs are some hundred times the samples' size, and layers may amplify them.
_WIDE = 1000
_MOST_INDEX_PROBES = 8
_FEW = 8
# Operators that keep polynomials polynomial, in a lossy model's float twin too.
_ALGEBRAIC = Trait.ALGEBRAIC | Trait.CODED | Trait.ENCODES | Trait.DECODES


class Stimulus(NamedTuple):
    # What the values are, as in "on {name}".
    name: str
    probe: Probe
    # Ordinary inputs lead to no such values.
    is_unusual: bool = False


def stimuli(
    rig: Rig, shapes: dict[int, tuple[int, ...]], is_thorough: bool = False
) -> Iterator[Stimulus]:
    """Each changes some entries, and leaves the others as the first sample has them."""
    sample = rig.sample
    random = np.random.default_rng(rig.region.subject.result)
    reals = [tensor for tensor, value in sample.items() if is_float(value)]
    if reals:
        is_simple = not is_thorough and all(map(_is_algebraic, rig.operations))
        yield from _reals(rig, reals, random, is_simple)
    for tensor in sample.keys() - reals:
        for name, values, is_unusual in _whole(rig, tensor, shapes, random):
            probe = sample | {tensor: np.asarray(values).astype(sample[tensor].dtype)}
            yield Stimulus(name, probe, is_unusual)
            if reals and np.unique(values).size == 1:
                # Nothing but padding also leaves nothing in a sum over the rest.
                zeros = {each: np.zeros_like(sample[each]) for each in reals}
                yield Stimulus(name, probe | zeros, is_unusual)


def _is_algebraic(operation: Operation) -> bool:
    to = getattr(operation.params, "to", None)
    return operation.node.has(_ALGEBRAIC) or bool(to and to.is_float)


def thresholds(rig: Rig) -> Array:
    """The figures that the region's own operators compare with, and their nearest neighbours."""
    arrays = (each.array for operation in rig.operations for each in operation.constants.values())
    small = [
        as_float64(array).ravel()
        for array in arrays
        if array.size <= _FEW and array.dtype != object
    ]
    options = (getattr(operation.params, "__dict__", {}).values() for operation in rig.operations)
    figures = [value for values in options for value in values if isinstance(value, float)]
    found = np.unique(np.concatenate([[0.0], figures, *small]))
    return np.asarray(found[np.abs(found) < 1e8])


def _compared_with(rig: Rig) -> list[float]:
    comparing = (
        each
        for each in rig.operations
        if each.has(Trait.COMPARES) or each.kernel in (Equal, NotEqual)
    )
    arrays = (constant.array for each in comparing for constant in each.constants.values())
    found = {float(as_float64(a).item()) for a in arrays if a.size == 1 and a.dtype.kind in "fiu"}
    return sorted(each for each in found if abs(each) < 1e8)[:_FEW]


def _half_at(mark: float, draws: Array, size: float) -> Array:
    """The first element and about half of the others."""
    return np.where((draws > 0) == (draws.flat[:1] > 0).all(), mark, draws * size)


def _reals(
    rig: Rig, tensors: list[int], random: np.random.Generator, is_simple: bool
) -> Iterator[Stimulus]:
    sample = rig.sample
    normal = {
        tensor: random.standard_normal(sample[tensor].shape, np.float32) for tensor in tensors
    }
    # A mask's huge values say nothing of the size of the rest.
    sizes = {tensor: min(rms(sample[tensor]), 1e4) or 1.0 for tensor in tensors}

    def made(
        name: str, form: Callable[[Array, float], Array], chosen: list[int] = tensors
    ) -> Stimulus:
        """`form` takes normal draws, and the size of the entry's values on the sample."""
        probe = dict(sample)
        for tensor in chosen:
            like = sample[tensor]
            probe[tensor] = np.asarray(form(normal[tensor], sizes[tensor]), like.dtype)
        return Stimulus(name, probe)

    def wide(draws: Array, size: float) -> Array:
        return draws * max(size, 1) * _WIDE

    def zero(draws: Array, size: float) -> Array:
        return np.zeros_like(draws)

    def tiny(draws: Array, size: float) -> Array:
        return draws * min(size, 1) * 1e-3

    yield made("large values", wide)
    if is_simple and all(each.has(Trait.MOVES) for each in rig.operations):
        return
    yield made("values of both signs", lambda draws, size: draws * size)
    yield made("negative values", lambda draws, size: -np.abs(draws) * max(size, 1) * 4)
    yield made("zeros", zero)
    if any(
        each.has(Trait.RECTIFIES) or each.kernel in (Maximum, Minimum) for each in rig.operations
    ):
        yield made("huge values", lambda draws, size: draws * HUGE)._replace(is_unusual=True)
    if is_simple:
        return
    marks = thresholds(rig)
    near = np.concatenate([marks, marks, marks * 1.001 + 1e-6, marks * 0.999 - 1e-6, -marks])
    yield made("large values", lambda draws, size: draws * max(size, 1) * 20)
    yield made("large positive values", lambda draws, size: np.abs(wide(draws, size)))
    yield made(
        "large negative values", lambda draws, size: -(np.abs(draws) + 1) * max(size, 1) * 200
    )
    yield made("tiny values", tiny)
    yield made("tiny positive values", lambda draws, size: np.abs(tiny(draws, size)) ** 2)
    yield made("equal values", lambda draws, size: np.full_like(draws, math.ceil(size)))
    yield made("tied values", lambda draws, size: np.rint(2 * draws) / 2)
    yield made("its own thresholds", lambda draws, size: random.choice(near, draws.shape))
    # A small tensor may miss one by chance.
    for mark in _compared_with(rig):
        yield made("its own thresholds", partial(_half_at, mark))
    for tensor in tensors if len(tensors) > 1 else ():
        for name, form in (("zeros", zero), ("tiny values", tiny), ("large values", wide)):
            yield made(name, form, [tensor])


def _whole(
    rig: Rig, tensor: int, shapes: dict[int, tuple[int, ...]], random: np.random.Generator
) -> Iterator[tuple[str, Array, bool]]:
    like, program = rig.sample[tensor], rig.region.reference.program
    shape, kind = like.shape, DataType.from_numpy(like.dtype)
    least, most = real_range(TensorType(kind, None))
    declared = program.declared.get(tensor)
    use = (
        Use() if declared and declared.is_quantized else use_of(program.model, tensor, True, shapes)
    )
    low = int(max(use.low, least, -LARGEST_INTEGER))
    high = max(int(min(use.high if math.isfinite(use.high) else LARGEST_INTEGER, most)), low)
    noun = "flags" if kind is DataType.BOOL else "indices" if use.is_index else "whole numbers"
    if use.is_index:
        every = np.linspace(low, high, min(high - low + 1, like.size * _MOST_INDEX_PROBES)).round()
        odd = np.array(odd_rows(rig.region))
        # The worst comes alone first: two rows that have changed places cancel in a sum.
        for row in odd[:1]:
            every_other = np.arange(like.size).reshape(shape) % 2
            yield "some indices", np.where(every_other, like, row), False
        for rows in (odd, every):
            for start in range(0, min(rows.size, like.size * _MOST_INDEX_PROBES), like.size):
                yield "some indices", np.resize(rows[start : start + like.size], shape), False
        yield (
            "negative indices",
            random.integers(max(int(least), -high - 1), 0, shape) if least else like,
            True,
        )
    elif most > 2**32:
        yield "numbers beyond 32 bits", random.integers(2**31, 2**40, shape), True
    marks = thresholds(rig).round()
    near = np.clip(np.concatenate([marks, marks + 1, marks - 1]), low, high)
    yield f"other {noun}", random.integers(low, high, shape, endpoint=True), False
    yield f"small {noun}", np.clip(random.integers(-9, 10, shape), low, high), False
    yield f"{noun} at its own thresholds", random.choice(near, shape), False
    yield (
        f"{noun} at its own thresholds",
        np.where(random.random(shape) < 0.5, like, np.resize(np.clip(marks, low, high), shape)),
        False,
    )
    for end in dict.fromkeys((low, high, *(int(m) for m in _compared_with(rig) if low < m < high))):
        yield (
            f"{noun} that are all {bool(end) if kind is DataType.BOOL else end}",
            np.full(shape, end),
            False,
        )
