"""Samples on which to check a claim that other samples have suggested."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from luci_interp.core import Array, DataType, LuciError, Model, Shape, Value
from luci_interp.golden.data import DataOptions, open_samples
from luci_interp.golden.data.strides import total_stride

Pair = list[list[Value]]

# Keeps these draws apart from those of the samples themselves.
_SEED_OFFSET = 7919
_NUDGE, _KEPT = 0.1, 0.3
# Steps of a power of two keep a size as divisible as strides need it.
_LONGEST_STEP = 32


@dataclass(frozen=True)
class HeldOut:
    """Each pair is a disturbed copy of the failing sample, beside a new one.

    A fault that only the failing sample shows would pass any check on new samples alone.
    Pairs come best first: use the first that the models accept.
    """

    model: Model
    # The failing sample, then another of its shapes.
    used: Sequence[Sequence[Value]]
    data: DataOptions
    # By the input's position.
    open_axes: Mapping[int, Collection[int]]

    def at_same_size(self) -> Iterator[Pair]:
        return self._pairs(self._shapes)

    def at_other_sizes(self) -> Iterator[Pair]:
        if not any(self.open_axes.values()):
            return
        stride = total_stride(self.model)
        for resize in (_grown, _doubled, _shrunk):
            shapes = {
                at: tuple(
                    resize(size, stride if axis else 1)
                    if axis in self.open_axes.get(at, ())
                    else size
                    for axis, size in enumerate(shape)
                )
                for at, shape in self._shapes.items()
            }
            if shapes != self._shapes:
                yield from self._pairs(shapes)

    @property
    def _shapes(self) -> dict[int, Shape]:
        values = enumerate(self.used[0])
        return {at: value.shape for at, value in values if isinstance(value, np.ndarray)}

    def _pairs(self, shapes: Mapping[int, Shape]) -> Iterator[Pair]:
        seed = self.data.seed + _SEED_OFFSET
        random = np.random.default_rng(seed)
        # Positions and masks must go with the other inputs' sizes.
        implied = self.data.roles_in(self.model).followers.keys()
        first, second = (
            [
                _disturbed(value, shapes[at], random)
                if isinstance(value, np.ndarray) and at not in implied
                else value
                for at, value in enumerate(sample)
            ]
            for sample in self.used
        )
        given: dict[str | int, Shape] = {at: s for at, s in shapes.items() if at not in implied}
        options = replace(self.data, shape=given, samples=1, seed=seed, mean=None, std=None)
        with suppress(LuciError):
            generated = open_samples(self.model, None, options)[0].values
            for at in implied if shapes != self._shapes else ():
                first[at] = second[at] = generated[at]
            pairs = enumerate(zip(generated, first))
            yield [first, [b if at in implied else _ending_like(a, b) for at, (a, b) in pairs]]
        yield [first, second]


def _ending_like(generated: Value, failing: Value) -> Value:
    """Rare indices, such as a padding token, matter most beside ordinary ones."""
    if not (isinstance(generated, np.ndarray) and isinstance(failing, np.ndarray)):
        return generated
    if generated.dtype.kind != "i" or generated.shape != failing.shape or not generated.ndim:
        return generated
    length = generated.shape[-1]
    return np.where(np.arange(length) < length - length // 3, generated, failing)


def _step(size: int, stride: int) -> int:
    """Less than the stride could leave the last layers' sizes as they are."""
    step = max(math.gcd(size, _LONGEST_STEP), 2)
    return step * max(1, math.ceil(min(stride, size) / step))


def _grown(size: int, stride: int) -> int:
    return size + _step(size, stride)


def _doubled(size: int, stride: int) -> int:
    return 2 * size


def _shrunk(size: int, stride: int) -> int:
    return size - step if size > (step := _step(size, stride)) else size


def _disturbed(array: Array, shape: Shape, random: np.random.Generator) -> Array:
    """Other values of the same character: zeros stay, and so do signs, ties and indices."""
    if not array.size:
        return np.zeros(shape, array.dtype)
    for axis, size in enumerate(shape):
        array = array.take(range(size), axis, mode="wrap")
    if array.dtype == object or np.unique(array).size == 2:
        # A mask must keep its form.
        return array
    if not DataType.from_numpy(array.dtype).is_float:
        return np.roll(array, 1, -1) if array.ndim else array
    values, places = np.unique(array.astype(np.float64), return_inverse=True)
    # Some stay as they are, since a fault may lie at one exact threshold.
    nudges = random.uniform(-_NUDGE, _NUDGE, values.size) * (random.random(values.size) > _KEPT)
    nudged = np.clip(values * (1 + nudges), np.fmin.reduce(values), np.fmax.reduce(values))
    return np.reshape(nudged[places], shape).astype(array.dtype)
