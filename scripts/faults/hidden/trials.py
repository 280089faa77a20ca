"""The inputs on which a planted fault is tried, to prove that it is one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from luci_interp.core import Shape

from ..edits import Rng

# What an input holds. A network's integer inputs have these names.
FLOATS, IDS, MASK, COUNTS = "floats", "ids", "mask", "counts"
LARGEST_ORDINARY = 255

# Ids are then wrapped into their table.
Fill = Callable[[Rng, Shape], ArrayLike]

USUAL_SIZES = {"batch": 2, "length": 7, "height": 64, "width": 96}
USUAL_FILLS: dict[str, Fill] = {
    FLOATS: lambda rng, shape: rng.standard_normal(shape),
    IDS: lambda rng, shape: rng.integers(0, 1 << 30, shape),
    MASK: lambda rng, shape: 1,
    COUNTS: lambda rng, shape: rng.integers(0, 10, shape),
}


@dataclass(frozen=True)
class Trial:
    """How an input departs from a usual sample. The description seeds its values."""

    description: str
    fills: Mapping[str, Fill] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    steps: int = 1
    is_ordinary: bool = True


def samples(count: int) -> list[Trial]:
    return [Trial(f"random sample {at}") for at in range(count)]


def among(role: str, values: ArrayLike, description: str) -> Trial:
    return Trial(description, {role: lambda rng, shape: rng.choice(values, shape)})


def _floats(description: str, fill: Fill) -> Trial:
    return Trial(description, {FLOATS: fill})


def _normal(mean: float, spread: float) -> Trial:
    description = f"floats around {mean:g} with a spread of {spread:g}"
    return _floats(description, lambda rng, shape: rng.normal(mean, spread, shape))


def _level_per_channel(spread: float, draw: int) -> Trial:
    def fill(rng: Rng, shape: Shape) -> ArrayLike:
        is_channels_first = len(shape) == 4 and shape[1] < shape[3]
        return rng.normal(0, spread, (shape[1], 1, 1) if is_channels_first else shape[-1:])

    return _floats(f"one level per channel, with a spread of {spread:g} (draw {draw})", fill)


def _padded_with(token: int) -> Trial:
    def is_word(rng: Rng, shape: Shape) -> ArrayLike:
        return np.arange(shape[-1]) < shape[-1] // 2

    def ids(rng: Rng, shape: Shape) -> ArrayLike:
        return np.where(is_word(rng, shape), USUAL_FILLS[IDS](rng, shape), token)

    return Trial(f"ids padded on the right with {token}", {IDS: ids, MASK: is_word})


ORDINARY = [
    *(_normal(0, spread) for spread in (3, 12, 80, 1e-2, 1e-4, 0)),
    *(_normal(mean, 1) for mean in (-3, 3, -60, 60)),
    _normal(1, 1e-3),
    *(_level_per_channel(spread, draw) for spread in (2, 100) for draw in range(2)),
    among(FLOATS, np.arange(256), "pixels from 0 to 255"),
    among(FLOATS, [-255, 255], "floats of -255 and 255"),
    among(FLOATS, np.arange(-20, 21) / 8, "multiples of an eighth"),
    *map(_padded_with, (0, 1)),
    among(IDS, [0], "nothing but padding"),
    among(COUNTS, np.arange(1 << 15), "counts up to 32,767"),
    *(Trial(f"a batch of {size}", sizes={"batch": size}) for size in (1, 3)),
    *(
        Trial(f"a length of {size}", sizes={"length": size})
        for size in (1, 12, 60, 180, 400, 512, 700)
    ),
    *(
        Trial(f"an image of {height} by {width}", sizes={"height": height, "width": width})
        for height, width in ((33, 35), (34, 38), (36, 44))
    ),
]
UNUSUAL = [
    Trial(
        "floats near 1e6", {FLOATS: lambda rng, shape: rng.normal(0, 1e6, shape)}, is_ordinary=False
    ),
    Trial("negative ids", {IDS: lambda rng, shape: rng.integers(-50, 0, shape)}, is_ordinary=False),
    Trial(
        "counts past 32 bits",
        {COUNTS: lambda rng, shape: rng.integers(1 << 32, 1 << 40, shape)},
        is_ordinary=False,
    ),
    Trial(
        "negative counts",
        {COUNTS: lambda rng, shape: rng.integers(-999, 0, shape)},
        is_ordinary=False,
    ),
]
