"""Try the remedies that a quantizer offers, and say what each would bring."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from luci_interp.golden.align.region import Stretch
from luci_interp.golden.analysis.bar import Bar, is_poor
from luci_interp.golden.lossy.cost.calibration import Calibration, calibrate
from luci_interp.golden.lossy.cost.parts import LossyLayer, Weighted, names_of
from luci_interp.golden.lossy.cost.per_channel import with_channel_scales
from luci_interp.golden.lossy.cost.ranking import Cost
from luci_interp.golden.lossy.cost.simulation import Recipe
from luci_interp.golden.lossy.cost.trials import Figures, Trials
from luci_interp.golden.output.text import counted
from luci_interp.golden.report.lossy import Advice

# For one recipe: in the search, and for the figure that is reported.
_SEARCH_WORK, _SEARCH_ROWS, _FINAL_WORK, _FINAL_ROWS = 2e7, 32, 2.5e8, 256
# In decibels: a gain that is worth a change, and one that is lost in the noise of the samples.
_WORTHWHILE, _SLIGHT = 1.0, 0.5
_CANDIDATES, _MOST_ROUNDS, _ROUNDS_BESIDE_A_REMEDY = 4, 8, 3


class _Remedy(NamedTuple):
    advice: Advice
    figures: Figures


class Adviser:
    def __init__(self, trials: Trials, costs: Sequence[Cost], bar: Bar) -> None:
        self._trials, self._simulation = trials, trials.simulation
        self._layers = [each.layer for each in costs]
        if bar.max_accuracy_drop is not None:
            # Accuracy can fall by no more than the share of choices that change.
            bar = replace(bar, min_top1=max(bar.min_top1 or 0, 1 - bar.max_accuracy_drop / 100))
        self._bar = bar
        self._few = trials.samples_for(_SEARCH_WORK, _SEARCH_ROWS)
        self._start = self._roughly(self._simulation.as_stored)
        self._many = trials.samples_for(_FINAL_WORK, _FINAL_ROWS)
        self.as_stored = self._figures(self._simulation.as_stored)

    def advice(self) -> list[Advice]:
        """Best first."""
        remedies = [*self._recalibrated(), *self._per_channel()]
        has_remedy = any(self._is_enough(each.figures) and self._gains(each) for each in remedies)
        remedies += self._kept_in_float(_ROUNDS_BESIDE_A_REMEDY if has_remedy else _MOST_ROUNDS)
        return sorted(
            (each.advice for each in remedies if self._gains(each)), key=lambda each: -each.sqnr_db
        )

    def _gains(self, remedy: _Remedy) -> bool:
        mends = self._is_enough(remedy.figures) and not self._is_enough(self.as_stored)
        return mends or remedy.figures.sqnr_db >= self.as_stored.sqnr_db + _WORTHWHILE

    def _is_enough(self, figures: Figures) -> bool:
        return not any(map(self._bar.missed if self._bar.is_given else is_poor, figures.outputs))

    def _figures(self, recipe: Recipe) -> Figures:
        return self._trials.measure([recipe], self._many)[0]

    def _roughly(self, recipe: Recipe) -> Figures:
        return self._trials.measure([recipe], self._few)[0]

    def _is_promising(self, rough: Figures) -> bool:
        return rough.sqnr_db > self._start.sqnr_db + _SLIGHT

    def _recalibrated(self) -> Iterator[_Remedy]:
        def recipe(calibration: Calibration) -> Recipe:
            return Recipe({**self._simulation.as_stored.grids, **calibration.grids}, {})

        first = calibrate(self._trials, self._few)
        # What a calibration mends may be the clipping of a few samples alone.
        is_unlike = self.as_stored.sqnr_db < self._start.sqnr_db - _WORTHWHILE
        if first.grids and (is_unlike or self._is_promising(self._roughly(recipe(first)))):
            calibration = calibrate(self._trials, self._many)
            figures = self._figures(recipe(calibration))
            unsuited = set(calibration.unsuited) or calibration.grids.keys()
            nodes = names_of(each for each in self._layers if not unsuited.isdisjoint(each.ranges))
            told = f"calibrate on inputs like these: {calibration}"
            yield _Remedy(
                Advice("recalibrate", nodes, figures.sqnr_db, figures.agreement, told), figures
            )

    def _per_channel(self) -> Iterator[_Remedy]:
        """Quantizers take it for all layers at once. It names those that gain nearly as much."""
        stand_ins: dict[Weighted, Stretch] = {}
        for part in self._simulation.parts.weighted:
            if stretch := with_channel_scales(self._trials.walk, part):
                stand_ins[part] = stretch
        layers = [each for each in self._layers if not stand_ins.keys().isdisjoint(each.weighted)]
        if not layers:
            return

        def recipe(count: int) -> Recipe:
            parts = (part for layer in layers[:count] for part in layer.weighted)
            chosen = {part: stand_ins[part] for part in parts if part in stand_ins}
            return Recipe(self._simulation.as_stored.grids, chosen)

        rough, count = self._roughly(recipe(len(layers))), 1
        if not self._is_promising(rough):
            return
        goal, figures = rough.sqnr_db - _WORTHWHILE, self._figures(recipe(len(layers)))
        while count < len(layers) and self._roughly(recipe(count)).sqnr_db < goal:
            count += max(1, count // 2)
        told = "give the weights a scale for each channel"
        advice = Advice(
            "per_channel", names_of(layers[:count]), figures.sqnr_db, figures.agreement, told
        )
        yield _Remedy(advice, figures)

    def _kept_in_float(self, rounds: int) -> Iterator[_Remedy]:
        """Add what gains most for each layer, until the model is close enough."""
        kept: list[LossyLayer] = []
        best: tuple[list[LossyLayer], Figures] | None = None
        for _ in range(rounds):
            moves, near = self._moves(kept), self._keeping(kept)
            if not moves:
                break
            recipes = [near, *(self._keeping([*kept, *move]) for move in moves)]
            now, *tried = self._trials.measure(recipes, self._few, near)
            gains = [(each.sqnr_db - now.sqnr_db) / len(move) for each, move in zip(tried, moves)]
            kept = [*kept, *moves[gains.index(max(gains))]]
            figures = self._figures(self._keeping(kept))
            is_enough = self._is_enough(figures)
            if best is None or is_enough or figures.sqnr_db > best[1].sqnr_db + _SLIGHT:
                best = kept, figures
            if is_enough:
                best = self._without_the_needless(kept, figures)
                break
        if best and (nodes := names_of(best[0])):
            told = f"keep {counted(len(nodes), 'node')} in float"
            if not self._is_enough(best[1]):
                told += ", which alone is not enough"
            yield _Remedy(
                Advice("keep_float", nodes, best[1].sqnr_db, best[1].agreement, told), best[1]
            )

    def _without_the_needless(
        self, kept: list[LossyLayer], figures: Figures
    ) -> tuple[list[LossyLayer], Figures]:
        """A later choice may do without an earlier one."""
        for layer in kept[:-1] if not self._is_enough(self.as_stored) else ():
            rest = [each for each in kept if each is not layer]
            if self._is_enough(tried := self._figures(self._keeping(rest))):
                kept, figures = rest, tried
        return kept, figures

    def _moves(self, kept: Collection[LossyLayer]) -> list[tuple[LossyLayer, ...]]:
        """For the costliest layers: their weights, and each range with all who keep it rounded."""
        moves: dict[frozenset[LossyLayer], tuple[LossyLayer, ...]] = {}
        layers = 0
        for layer in self._layers:
            groups = [[layer]] if layer.weighted else []
            groups += [each.users for each in layer.ranges]
            new = [move for g in groups if (move := tuple(e for e in g if e not in kept))]
            moves |= {frozenset(move): move for move in new if frozenset(move) not in moves}
            layers += bool(new)
            if layers == _CANDIDATES:
                break
        # With nothing left to round, it is no quantization.
        most = max(1, len(self._layers) // 2)
        return [move for move in moves.values() if len(kept) + len(move) <= max(most, 2)]

    def _keeping(self, layers: Collection[LossyLayer]) -> Recipe:
        ranges = self._simulation.parts.ranges
        return Recipe(
            {each: each.grid for each in ranges if not each.users or set(each.users) - {*layers}},
            {part: part.original for layer in layers for part in layer.weighted},
        )
