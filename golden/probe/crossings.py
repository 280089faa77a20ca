"""Where the margins of a comparison differ, the two sides part just where it flips."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count, islice
from typing import TypeVar

import numpy as np

from luci_interp.core import Array, LuciError
from luci_interp.golden.numerics.arrangement import Arrangement, ranked
from luci_interp.golden.numerics.values import as_float64, is_float, rms
from luci_interp.golden.probe.choices import margins
from luci_interp.golden.probe.rig import Probe, Rig

Point = TypeVar("Point")

_MOST_WAYS = 4
# A region alone is cheap to run, and its probes reach far into where functions saturate.
_STEPS_FOR_A_REGION = 60
_ALIKE = 1e-5


class Margins:
    """The subject's margins in a row, above the source's."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        pairs = self._pairs(rig.sample)
        # Settled on the sample. Just where the sides part, the wrong sign would fit better.
        self._orientations = [_orientation(*pair) for pair in pairs]
        self.on_sample = self._in_rows(pairs)

    def __call__(self, probe: Probe) -> Array | None:
        return self._in_rows(self._pairs(probe))

    def _in_rows(self, pairs: list[tuple[Array, Array]]) -> Array | None:
        with suppress(ValueError):
            rows = [
                (sign * arrangement.undo(subject).ravel(), reference.ravel())
                for (subject, reference), (sign, arrangement) in zip(
                    pairs, self._orientations, strict=True
                )
            ]
            return np.nan_to_num(np.concatenate(rows, axis=1)) if rows else None
        return None

    def _pairs(self, probe: Probe) -> list[tuple[Array, Array]]:
        with suppress(LuciError, ValueError):
            return margins(self._rig, self._rig.storable({t: probe[t] for t in self._rig.free}))
        return []


def _orientation(subject: Array, reference: Array) -> tuple[int, Arrangement]:
    options = [(*ranked(reference, np.asarray(sign * subject))[0], sign) for sign in (1, -1)]
    _, arrangement, sign = min(options, key=lambda option: option[0])
    return sign, arrangement


def parting_points(
    start: Array | None,
    ways: Iterable[Callable[[float], Point]],
    margins_at: Callable[[Point], Array | None],
    steps: int,
) -> Iterator[Point]:
    """Each way leads from the sample, at 0, whose margins are `start`, to other values at 1."""
    if start is None or rms(start[0] - start[1]) <= _ALIKE * rms(start[1]):
        return
    ways_left = _MOST_WAYS
    for way in ways:
        end = margins_at(target := way(1))
        if end is None or end.shape != start.shape:
            continue
        if _do_part(end):
            yield target
        gaps = np.abs(start[0] - start[1]) * (start.sum(0) * end.sum(0) < 0)
        if gaps.max() > 0:
            path = islice(_closing_in(way, margins_at, int(gaps.argmax()), start, end), steps)
            yield from (point for point, found in path if _do_part(found))
            if not (ways_left := ways_left - 1):
                return


def parting_probes(rig: Rig, targets: Iterable[Probe]) -> Iterator[Probe]:
    """Between the region's values on the sample and each of the targets."""

    def between(target: Probe, share: float) -> Probe:
        return {
            t: np.asarray((1 - share) * as_float64(x) + share * as_float64(target[t]), x.dtype)
            if is_float(x)
            else x
            for t, x in rig.sample.items()
        }

    ways = (partial(between, each) for each in targets)
    margins_at = Margins(rig)
    return parting_points(margins_at.on_sample, ways, margins_at, _STEPS_FOR_A_REGION)


def _do_part(found: Array) -> bool:
    return bool((found[0] * found[1] < 0).any())


def _closing_in(
    way: Callable[[float], Point],
    margins_at: Callable[[Point], Array | None],
    element: int,
    start: Array,
    end: Array,
) -> Iterator[tuple[Point, Array]]:
    """Towards where the element's two margins cancel."""
    ends = [(0.0, start[:, element].sum()), (1.0, end[:, element].sum())]
    for step in count():
        (a, at_a), (b, at_b) = ends
        share = (a + b) / 2 if step % 3 == 2 else a + (b - a) * at_a / (at_a - at_b)
        found = margins_at(point := way(share))
        if found is None or found.shape != start.shape:
            return
        yield point, found
        total = found[:, element].sum()
        ends[int(total * at_a <= 0)] = share, total
