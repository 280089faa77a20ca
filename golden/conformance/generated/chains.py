"""Make a recipe of stages: each applies one operator to the result of the one before."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from luci_interp.golden.conformance.generated.draws import Draw, Operand
from luci_interp.golden.conformance.generated.recipes import Call

Start: TypeAlias = Callable[[Draw], Operand]
Stage: TypeAlias = Callable[[Draw, Operand], Call]


def follow(d: Draw, x: Operand, stages: Mapping[str, Stage]) -> Call:
    """The operators that the case is named after, from `x` on."""
    *earlier, last = d.operator.split("-")
    for name in earlier:
        x = stages[name](d, x).giving(name)
    return stages[last](d, x)


def rows(d: Draw) -> Operand:
    return d.x((d.batch(), d.lanes(), d.lanes()))


def matrix(d: Draw) -> Operand:
    return d.x((d.lanes(), d.lanes()))


def vector(d: Draw) -> Operand:
    return d.x([d.lanes()])


def one_row(d: Draw) -> Operand:
    """Products have kernels of their own for it."""
    return d.x((1, d.lanes()))


def uneven_pads(d: Draw) -> list[list[int]]:
    """For height and width. No exchange of sides or of axes leaves them the same."""
    pads = [[0, 1], [2, 1]][:: d.pick(1, -1)]
    return [sides[:: d.pick(1, -1)] for sides in pads]


def last_axes_swapped(x: Operand) -> list[int]:
    return [*range(x.rank - 2), x.rank - 1, x.rank - 2]
