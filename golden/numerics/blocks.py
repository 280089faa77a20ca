"""Go through large arrays in blocks, so that many passes cost one trip to memory and no copy."""

import itertools
from collections.abc import Iterator
from types import EllipsisType
from typing import TypeAlias

from luci_interp.core import Shape

Block: TypeAlias = tuple[slice, ...] | EllipsisType

# A few float64 arrays of this size stay in the processor's cache.
_ELEMENTS = 1 << 15


def blocks_of(shape: Shape) -> Iterator[Block]:
    """Indices that keep every axis, and cover the shape in row-major order."""
    inner = 1
    for axis in reversed(range(len(shape)) if all(shape) else ()):
        if inner * shape[axis] > _ELEMENTS:
            step = _ELEMENTS // inner
            outer = ([slice(at, at + 1) for at in range(size)] for size in shape[:axis])
            along = [slice(at, at + step) for at in range(0, shape[axis], step)]
            return itertools.product(*outer, along)
        inner *= shape[axis]
    return iter([...])
