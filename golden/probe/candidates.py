"""Inputs of the whole model that may lead a region to the values which break it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, Value
from luci_interp.golden.probe.ordinary import HUGE, LARGEST_REAL, Nature, Span, real_range
from luci_interp.golden.probe.rig import Probe

_FRESH_SCALES = (2, 8, 32, 128)
_SWEPT_BLOCKS = 32


class Candidate(NamedTuple):
    description: str
    inputs: list[Value]
    is_unusual: bool = False
    # Unusual, but so common that NaN or infinity on it is a failure.
    must_stay_finite: bool = False


# Takes an input's real values on the sample, and its span.
Form = Callable[[Array, Span], Array]


class Candidates:
    def __init__(self, spans: Sequence[Span], sample: list[Value], seed: int) -> None:
        self.spans, self.sample = spans, sample
        self.random = np.random.default_rng(seed)

    def of(self, *natures: Nature) -> list[int]:
        return [at for at, span in enumerate(self.spans) if span.nature in natures]

    def aimed(self, usual: Probe, breaking: Probe) -> Iterator[Candidate]:
        """Move each input as the region's entries must move, in case little lies between them."""
        for tensor, wanted in breaking.items():
            target = wanted.astype(np.float64).ravel()
            shift = target - usual[tensor].astype(np.float64).ravel()
            is_real = wanted.dtype.kind not in "iub"
            natures = (Nature.REAL,) if is_real else (Nature.INDEX, Nature.INTEGER, Nature.FLAG)
            for at in self.of(*natures) if shift.any() else ():
                span, real = self.spans[at], self.spans[at].real(self.sample[at])
                planted = [np.resize(target, real.shape)]
                planted += [real + shift.reshape(real.shape)] if shift.size == real.size else []
                for values in planted:
                    inputs = list(self.sample)
                    inputs[at] = span.stored(values)
                    yield Candidate("chosen values" if is_real else "chosen whole numbers", inputs)

    def ordinary(self) -> Iterator[Candidate]:
        """The mildest first, since a fault is easier to read off them."""
        random = self.random

        def spread(x: Array, span: Span) -> Array:
            return random.uniform(span.low, span.high, x.shape)

        def scaled(factor: float) -> Form:
            return lambda x, _: x * factor

        def in_steps(x: Array, span: Span) -> Array:
            """Some become ties when a model scales them by a power of two, and rounds."""
            steps = 2.0 ** random.integers(2, 9, x.shape)
            return np.asarray(np.rint(x * steps) / steps)

        real_forms: list[tuple[str, Form]] = [
            ("larger values", scaled(8)),
            ("values across their range", spread),
            ("zeros", scaled(0)),
            ("tiny values", scaled(1e-3)),
            ("tiny values", scaled(1e-5)),
            ("large positive values", lambda x, span: np.abs(spread(x, span))),
            ("large negative values", lambda x, span: -np.abs(spread(x, span))),
            ("negative values", lambda x, _: -np.abs(x)),
            ("values with zeros among them", lambda x, _: x * (random.random(x.shape) < 0.5)),
            ("whole numbers and halves", lambda x, _: np.rint(4 * x) / 2),
            ("halves, quarters and finer steps", in_steps),
            ("equal values", lambda x, _: np.ones_like(x)),
            ("nearly equal values", lambda x, _: 1 + 1e-3 * x),
            ("the greatest values", lambda x, span: np.full_like(x, span.high)),
            ("the least values", lambda x, span: np.full_like(x, span.low)),
            ("extreme values", lambda x, span: random.choice([span.low, span.high], x.shape)),
        ]
        whole_forms: list[tuple[str, Form]] = [
            ("whole numbers across their range", spread),
            ("whole numbers that end in zeros", lambda x, _: x * _padded(x, 0.5)),
            ("small whole numbers", lambda x, _: random.integers(-9, 10, x.shape)),
            ("the greatest whole numbers", lambda x, span: np.full_like(x, span.high)),
            ("the least whole numbers", lambda x, span: np.full_like(x, span.low)),
        ]
        mask_forms: list[tuple[str, Form]] = [
            ("a full mask", lambda x, _: np.ones_like(x)),
            ("a mask that is padded on the right", lambda x, _: _padded(x, 0.5)),
            ("a mask of one token", lambda x, _: _padded(x, 0)),
        ]
        yield from self._each(mask_forms, self.of(Nature.MASK))
        yield from self._each(whole_forms, self.of(Nature.INDEX, Nature.INTEGER, Nature.FLAG))
        yield from self._each(real_forms, self.of(Nature.REAL))
        for scale in 2 * _FRESH_SCALES:
            yield Candidate("other values", self._fresh(scale))

    def unusual(self) -> Iterator[Candidate]:
        random = self.random

        def changed(
            description: str, at: int, values: Array, must_stay_finite: bool = False
        ) -> Candidate:
            inputs, span = list(self.sample), self.spans[at]
            inputs[at] = span.type.nearest(np.clip(values, *real_range(span.type)))
            return Candidate(description, inputs, True, must_stay_finite)

        for at, span in enumerate(self.spans):
            if span.is_given or span.nature in (Nature.FIXED, Nature.FLAG):
                continue
            x = span.real(self.sample[at])
            if span.nature is Nature.MASK:
                yield changed(
                    "a mask that is padded on the left",
                    at,
                    np.flip(_padded(x, 0.5), -1) if x.ndim else x,
                    True,
                )
                yield changed("a mask with holes", at, random.random(x.shape) < 0.5)
                yield changed("an empty mask", at, np.zeros_like(x))
            elif span.nature is Nature.INDEX:
                yield changed("negative indices", at, -1 - x)
            elif span.nature is Nature.INTEGER:
                yield changed("negative numbers", at, -1 - np.abs(x))
                yield changed(
                    "numbers beyond 32 bits", at, x + random.integers(2**31, 2**40, x.shape)
                )
            elif -span.low < LARGEST_REAL or span.high < LARGEST_REAL:
                beyond = "values beyond the samples' range"
                yield changed(beyond, at, x * 8)
                yield changed(beyond, at, random.uniform(-LARGEST_REAL, LARGEST_REAL, x.shape))
                yield changed(beyond, at, x * 1e-3)

    def huge(self) -> Iterator[Candidate]:
        """Beyond any data, so only for a region that is known to differ."""
        reals = [
            at
            for at in self.of(Nature.REAL)
            if not (self.spans[at].is_given or self.spans[at].type.is_quantized)
        ]
        for factor in (HUGE / 100, HUGE, HUGE * 100) if reals else ():
            inputs = list(self.sample)
            for at in reals:
                inputs[at] = self.spans[at].type.nearest(self.spans[at].real(inputs[at]) * factor)
            yield Candidate(f"values far beyond {LARGEST_REAL:g}", inputs, True)

    def sweeps(self, positions: list[int]) -> Iterator[tuple[int, Form]]:
        """Changes that set each block of an input, in turn, to each end of its range."""
        for at in positions:
            span = self.spans[at]
            places = np.arange(span.real(self.sample[at]).size)
            count = min(places.size, max(_SWEPT_BLOCKS // len(positions), 1))
            for block in np.array_split(places, count):
                for end in (span.high, span.low):
                    yield at, partial(_set, block, end)

    def mutations(self, positions: list[int]) -> Iterator[tuple[int, Form]]:
        """Changes without end, each to a random box of an input."""
        random = self.random

        def mutated(x: Array, span: Span) -> Array:
            widths = [max(1, round(size * random.random())) for size in x.shape]
            starts = [random.integers(size - width + 1) for size, width in zip(x.shape, widths)]
            chosen = np.zeros(x.shape, bool)
            chosen[tuple(slice(a, a + width) for a, width in zip(starts, widths))] = True
            options = (
                span.low,
                span.high,
                0,
                x / 16,
                -x,
                random.uniform(span.low, span.high, x.shape),
            )
            return np.where(chosen, options[random.integers(len(options))], x)

        return ((at, mutated) for at in itertools.cycle(positions))

    def _each(self, forms: list[tuple[str, Form]], positions: list[int]) -> Iterator[Candidate]:
        """On all those inputs at once, then on each alone."""
        groups = [positions, *([at] for at in positions if len(positions) > 1)] if positions else []
        for group in groups:
            for description, form in forms:
                inputs = list(self.sample)
                for at in group:
                    span = self.spans[at]
                    inputs[at] = span.stored(form(span.real(inputs[at]), span))
                yield Candidate(description, inputs)

    def _fresh(self, scale: float) -> list[Value]:
        inputs, random = list(self.sample), self.random
        for at in self.of(Nature.REAL, Nature.INDEX, Nature.INTEGER, Nature.FLAG):
            span, shape = self.spans[at], np.shape(self.spans[at].real(inputs[at]))
            normal = scale * random.standard_normal(shape)
            is_real = span.nature is Nature.REAL and span.high - span.low > 4 * scale
            inputs[at] = span.stored(
                normal if is_real else random.uniform(span.low, span.high, shape)
            )
        return inputs


def _set(places: Array, value: float, x: Array, _: Span) -> Array:
    changed = x.copy()
    changed.flat[places] = value
    return changed


def _padded(like: Array, share: float) -> Array:
    """Ones, and then zeros, along the last axis. At least the first is a one."""
    length = like.shape[-1] if like.ndim else 1
    row = np.arange(length) < max(1, round(share * length))
    return np.resize(row, like.shape).astype(np.float64)
