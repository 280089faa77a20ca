"""Error by layer on a logarithmic axis. Coordinates are percentages from the top left corner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from luci_interp.golden.report.records import Layer

_MOST_TICKS = 8
# The height left for zero below the decades, and for infinity above them.
_BAND = 10


class Tick(NamedTuple):
    at: float
    label: str


class Mark(NamedTuple):
    """A layer that does not pass. `y` is None if it has no figure."""

    x: float
    y: float | None
    row: int
    layer: Layer


@dataclass(frozen=True)
class Plot:
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    # SVG paths, so that a series is one element however many layers it has.
    own: str
    allowed: str
    inherited: str
    marks: list[Mark]


class _LogAxis:
    """Whole decades, and a line each for zero and for what is not finite, where those occur."""

    def __init__(self, errors: Sequence[float]) -> None:
        powers = [math.log10(error) for error in errors if 0 < error < math.inf]
        self._ends: list[Tick] = []
        self._top, self._bottom = 0, 100
        if 0 in errors:
            self._ends.append(Tick(100, "0"))
            self._bottom -= _BAND
        if not all(map(math.isfinite, errors)):
            self._ends.append(Tick(0, "∞"))
            self._top += _BAND
        self._decades = range(0)
        if powers:
            low = math.floor(min(powers))
            count = max(math.ceil(max(powers)) - low, 1)
            step = math.ceil(count / _MOST_TICKS)
            self._decades = range(low, low + count + step, step)

    def ticks(self) -> list[Tick]:
        return [Tick(self._at(power), f"1e{power}") for power in self._decades] + self._ends

    def place(self, error: float | None) -> float | None:
        if error is None:
            return None
        if not math.isfinite(error):
            return 0
        return self._at(math.log10(error)) if error else 100

    def _at(self, power: float) -> float:
        share = (power - self._decades[0]) / (self._decades[-1] - self._decades[0])
        return round(self._bottom + share * (self._top - self._bottom), 1)


def plot_layers(layers: Sequence[Layer]) -> Plot | None:
    """None if no layer has a figure."""
    series = [
        [layer.own_error for layer in layers],
        [layer.allowed_error for layer in layers],
        [layer.inherited_error for layer in layers],
    ]
    known = [error for errors in series for error in errors if error is not None]
    if not known:
        return None
    axis = _LogAxis(known)
    own, allowed, inherited = ([axis.place(error) for error in errors] for errors in series)
    edges = [round(100 * row / len(layers), 3) for row in range(len(layers) + 1)]
    centres = [round(100 * (row + 0.5) / len(layers), 3) for row in range(len(layers))]
    labelled = range(0, len(layers), _round_step(len(layers) / _MOST_TICKS))
    return Plot(
        x_ticks=[Tick(centres[row], str(layers[row].index)) for row in labelled],
        y_ticks=axis.ticks(),
        own="".join(f"M{x:g} {y:g}h.001" for x, y in zip(centres, own) if y is not None),
        allowed=steps(edges, allowed),
        inherited=steps(edges, inherited),
        marks=[
            Mark(centres[row], own[row], row, layer)
            for row, layer in enumerate(layers)
            if layer.verdict != "pass"
        ],
    )


def steps(edges: Sequence[float], levels: Sequence[float | None]) -> str:
    """An SVG path that is level from each edge to the next, with a gap where the level is None."""
    parts = []
    for left, right, level, before in zip(edges, edges[1:], levels, [None, *levels]):
        if level is not None:
            start = f"M{left:g} " if before is None else "V"
            parts.append(f"{start}{level:g}H{right:g}")
    return "".join(parts)


def _round_step(least: float) -> int:
    """The first of 1, 2, 5, 10, 20, ... that is large enough."""
    decade: int = 10 ** max(math.floor(math.log10(least)), 0)
    return next(step * decade for step in (1, 2, 5, 10) if step * decade >= least)
