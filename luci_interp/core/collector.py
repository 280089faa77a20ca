"""Python's garbage collector walks every live object again and again while many are made."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS = 100_000


@contextmanager
def collecting_seldom() -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], _ALLOCATIONS))
    try:
        yield
    finally:
        gc.set_threshold(*usual)
