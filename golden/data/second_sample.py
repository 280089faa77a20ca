"""A second sample beside a given one, to see how far tensors move."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from luci_interp.core import Array, Model, Shape, Value
from luci_interp.golden.data import DataOptions, Samples, open_samples

_MOST_TRIED = _MOST_IN_A_SHAPE = 8


def second_sample(
    model: Model, first: Sequence[Value], samples: Samples, data: DataOptions, stays_in_range: bool
) -> list[Value]:
    """The same shapes with other values: one of the samples if there is such, else a new one.

    A lossy model's ranges are judged on it too, so there it must resemble the first.
    """
    for sample in samples[:_MOST_TRIED]:
        pairs = [
            (a, b)
            for a, b in zip(first, sample.values)
            if isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
        ]
        is_alike = all(a.shape == b.shape for a, b in pairs)
        if is_alike and any(a.tobytes() != b.tobytes() for a, b in pairs):
            return sample.values
    shapes: dict[str | int, Shape] = {
        at: value.shape for at, value in enumerate(first) if isinstance(value, np.ndarray)
    }
    options = replace(
        data, shape=shapes, samples=_MOST_TRIED, seed=data.seed + 1, mean=None, std=None
    )
    generated = _unlike(first, open_samples(model, None, options))
    return [_stirred(a, b) for a, b in zip(first, generated)] if stays_in_range else generated


def _unlike(first: Sequence[Value], draws: Samples) -> list[Value]:
    """A draw may repeat an input: a flag by chance, or any array if the user had our seed."""
    values = list(first)
    repeated = list(range(len(first)))
    for draw in draws:
        for at in repeated:
            values[at] = draw.values[at]
        repeated = [at for at in repeated if _repeats(first[at], values[at])]
        if not repeated:
            break
    return values


def _repeats(given: Value, drawn: Value) -> bool:
    return isinstance(given, np.ndarray) and np.array_equal(given, np.asarray(drawn))


def _stirred(given: Value, generated: Value) -> Value:
    """Rolled along its longest axis. Floats are also drawn a little towards their greatest."""
    if not isinstance(given, np.ndarray) or not (given.dtype.kind == "f" or _are_tokens(given)):
        return generated
    finite = np.unique(given[np.isfinite(given)])
    if finite.size < 3:
        return generated
    rolled = np.roll(given, max(given.shape) // 3 + 1, int(np.argmax(given.shape)))
    if given.dtype.kind != "f":
        return generated if np.array_equal(rolled, given) else rolled
    return np.asarray(0.97 * rolled + 0.03 * finite[-1]).astype(given.dtype)


def _are_tokens(values: Array) -> bool:
    """Whole numbers that are too many for a shape, and not in order as positions or offsets are."""
    is_whole = values.dtype.kind in "iu" and values.size > _MOST_IN_A_SHAPE
    return is_whole and bool(np.any(values[..., 1:] < values[..., :-1]))
