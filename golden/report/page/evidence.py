"""A finding's two tensors and their difference, as heat maps and histograms."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.numerics.values import as_float64, difference
from luci_interp.golden.report.page.colours import DIVERGING, SEQUENTIAL, ColourScale, Span
from luci_interp.golden.report.page.planes import MOST_CELLS, Planes, View, channel_axis
from luci_interp.golden.report.page.plot import steps
from luci_interp.golden.report.records import Evidence

# Odd, so that zero is the middle of a bin.
_BINS = 61
# Width over height: cells are stretched where square ones would make a sliver.
_WIDEST = 6
_COMPLEX = " An added last axis holds the real and the imaginary part."


class HeatMap(NamedTuple):
    title: str
    image: str


@dataclass(frozen=True)
class MapGroup:
    """Heat maps that share a colour scale."""

    maps: list[HeatMap]
    scale: ColourScale


@dataclass(frozen=True)
class Chart:
    title: str
    # An SVG path in a square of 100, by the name of its series.
    outlines: dict[str, str]
    left: float
    right: float


class Element(NamedTuple):
    place: str
    golden: str
    converted: str


@dataclass(frozen=True)
class Pictures:
    shape: str
    caption: str
    aspect: float
    groups: list[MapGroup]
    charts: list[Chart]
    worst: Element
    # The worst element's cell, in percent from the left and from the top.
    ring: tuple[float, float]
    # How many NaNs and infinities the golden and the converted tensor hold.
    not_finite: tuple[int, int]


def illustrate(evidence: Evidence, channels_first: bool) -> Pictures | None:
    """None for tensors that hold no numbers."""
    if evidence.golden.size == 0 or evidence.golden.dtype.kind in "OSTU":
        return None
    golden, converted = as_float64(evidence.golden), as_float64(evidence.converted)
    error = difference(converted, golden)
    # Among elements that agree, a NaN is the one to show.
    weight = np.where((error == 0) & ~np.isfinite(golden), math.ulp(0), np.abs(error))
    planes = Planes(weight, channels_first)
    view = planes.worst()

    values = [("Golden", view, golden), ("Converted", view, converted)]
    errors = [("Converted - golden", view, error)]
    if planes.count > 1:
        overlaid = planes.overlaid()
        errors.append((overlaid.caption, overlaid, error))
    error_span = Span.of(error).around_zero()
    charts = [
        _histogram("Values", Span.of(golden, converted), golden=golden, converted=converted),
        _histogram("Differences", error_span, difference=error),
    ]
    axis = channel_axis(error.ndim, channels_first)
    if axis is not None and error.shape[axis] > 1:
        charts.append(_by_channel(error, axis))

    rows, columns = view.cells.shape
    row, column = np.unravel_index(view.of(weight).argmax(), (rows, columns))
    return Pictures(
        shape=format_shape(evidence.golden.shape),
        caption=view.caption + (_COMPLEX if golden.ndim > evidence.golden.ndim else ""),
        aspect=_WIDEST if rows == 1 else round(min(max(columns / rows, 1), _WIDEST), 3),
        groups=[
            _group(values, ColourScale(Span.of(view.of(golden), view.of(converted)), SEQUENTIAL)),
            _group(errors, ColourScale(error_span, DIVERGING)),
        ],
        charts=charts,
        worst=_element(golden, converted, view.cells[row, column]),
        ring=(100 * (float(column) + 0.5) / columns, 100 * (float(row) + 0.5) / rows),
        not_finite=(int(np.sum(~np.isfinite(golden))), int(np.sum(~np.isfinite(converted)))),
    )


def _group(maps: list[tuple[str, View, Array]], scale: ColourScale) -> MapGroup:
    painted = [
        HeatMap(title, scale.paint(view.of(tensor), view.cells >= 0))
        for title, view, tensor in maps
    ]
    return MapGroup(painted, scale)


def _element(golden: Array, converted: Array, flat_index: int) -> Element:
    place = tuple(map(int, np.unravel_index(flat_index, golden.shape)))
    return Element(format_shape(place), f"{golden[place]:.9g}", f"{converted[place]:.9g}")


def _histogram(title: str, span: Span, **series: Array) -> Chart:
    """Counts are drawn by their logarithm, so that a bin of one shows beside a bin of millions."""
    heights = {
        name: np.log1p(np.bincount(span.levels(array[np.isfinite(array)], _BINS), minlength=_BINS))
        for name, array in series.items()
    }
    return Chart(f"{title}, count on a log scale", _outlines(heights), span.low, span.high)


def _by_channel(error: Array, axis: int) -> Chart:
    others = tuple(each for each in range(error.ndim) if each != axis)
    worst = np.abs(error).max(axis=others)
    starts = np.arange(0, worst.size, math.ceil(worst.size / MOST_CELLS))
    # A NaN on one side only is an infinite difference, and gets the full height.
    heights = np.minimum(np.maximum.reduceat(worst, starts), Span.of(worst).high or 1)
    title = "Largest difference by channel"
    return Chart(title, _outlines({"difference": heights}), 0, worst.size - 1)


def _outlines(series: dict[str, Array]) -> dict[str, str]:
    tallest = max(heights.max() for heights in series.values()) or 1
    outlines = {}
    for name, heights in series.items():
        edges = np.linspace(0, 100, heights.size + 1).round(2).tolist()
        levels = (100 - 100 * (heights / tallest)).round(1).tolist()
        outlines[name] = steps(edges, levels) + "V100H0Z"
    return outlines
