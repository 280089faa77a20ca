"""The values that suit an operand. Operands are named by their positions in the kernel."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Within:
    """Between two bounds, which keep clear of where the result is undefined or huge."""

    low: float = -math.inf
    high: float = math.inf
    nonzero: bool = False


@dataclass(frozen=True)
class Index:
    """A place on an axis of another operand: by default the params' `axis`, else the first."""

    table: int
    axis: int | None = None


@dataclass(frozen=True)
class IndexTuple:
    """Along its last axis, a place on each of another operand's first axes."""

    table: int


@dataclass(frozen=True)
class Below:
    """From 0 up to the value of another operand."""

    limit: int


@dataclass(frozen=True)
class Count:
    """From 1 up to the size of another operand's axes: by default the params' `axis`."""

    of: int
    axes: tuple[int, ...] = ()
    most: float = math.inf


@dataclass(frozen=True)
class ResultShape:
    # The operand whose own shape would do, if there is one.
    like: int | None = None


Domain: TypeAlias = Within | Index | IndexTuple | Below | Count | ResultShape

POSITIVE = Within(low=0.05)
NONZERO = Within(nonzero=True)
FIRST_AXIS = Within(0, 0)
