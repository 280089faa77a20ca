"""Shrink a window that fails to the smallest one that still does."""

from bisect import bisect_left
from collections.abc import Sequence

from luci_interp.golden.runtimes.pieces import Unit
from luci_interp.golden.shipped.bench import Bench, Trial

# Past this many layers, trying without each of them costs more than it tells.
_MOST_PRUNED = 12


class Narrowing:
    """It only keeps a window that it has seen fail."""

    def __init__(self, bench: Bench, start: Trial) -> None:
        self._bench, self._best = bench, start
        # A crash may hide wrong values. But where values are wrong, a crash is the cut's doing.
        self._takes_breakdowns = start.breakdown is not None
        self._passed: set[tuple[Unit, ...]] = set()

    def run(self) -> Trial:
        size = None
        # Rounding in a long window can hide a fault that a shorter one shows earlier.
        while size != len(self._best.units):
            size = len(self._best.units)
            self._keep_what_leads_to_it()
            self._drop_the_end()
            self._keep_what_leads_to_it()
            self._drop_the_start()
        for unit in self._best.units[1:-1] if size <= _MOST_PRUNED else ():
            self._fails([each for each in self._best.units if each != unit])
        self._keep_one_result()
        return self._best

    def _fails(self, units: Sequence[Unit], outputs: Sequence[int] = ()) -> bool:
        if tuple(units) in self._passed:
            return False
        trial = self._bench.run(units, outputs)
        if fails := bool(trial.wrong or (trial.breakdown and self._takes_breakdowns)):
            self._best = trial
        elif not outputs:
            self._passed.add(tuple(units))
        return fails

    def _keep_what_leads_to_it(self) -> None:
        units = self._best.units
        leading = self._bench.pieces.before(units, list(self._best.wrong)[:1])
        if 0 < len(leading) < len(units):
            self._fails(leading)

    def _drop_the_end(self) -> None:
        units = self._best.units
        bisect_left(range(1, len(units)), True, key=lambda end: self._fails(units[:end]))

    def _drop_the_start(self) -> None:
        """The fault is near the end by now, so short windows come first."""
        units, length = self._best.units, 1
        while length < len(units) and not self._fails(units[-length:]):
            length *= 2
        lengths = range(length // 2 + 1, min(length, len(units)))
        bisect_left(lengths, True, key=lambda kept: self._fails(units[-kept:]))

    def _keep_one_result(self) -> None:
        if len(self._best.measures) > 1:
            self._fails(self._best.units, list(self._best.wrong)[:1])
