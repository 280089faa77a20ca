"""Measure simulated quantizations at the outputs, on as many samples as a budget allows."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, Value
from luci_interp.golden.align.twin import Twin
from luci_interp.golden.analysis.bar import Closeness
from luci_interp.golden.analysis.choice import choices_of
from luci_interp.golden.analysis.pairing import Link, find_layout, in_source_layout
from luci_interp.golden.compare.comparison import Target
from luci_interp.golden.data import Samples
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.lossy.cost.simulation import Feed, Recipe, Run, Simulation
from luci_interp.golden.numerics.measure import Total, measure
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.values import is_float

# Work is counted in computed elements, not in seconds, so that a result repeats.
_WORK_OF_AN_OPERATOR, _WEIGHTS_TO_AN_ELEMENT = 8000, 4
# Stands for an output that is exact, so that figures can be added and compared.
_CEILING = 150.0


class Figures(NamedTuple):
    outputs: list[Closeness]

    @property
    def sqnr_db(self) -> float:
        """Of the worst output."""
        known = (each.sqnr_db for each in self.outputs if each.sqnr_db is not None)
        return min((*known, _CEILING))

    @property
    def agreement(self) -> float | None:
        return min((each.choices.agreement for each in self.outputs if each.choices), default=None)


class _Watched(NamedTuple):
    """An output's tensor in each model. For a chosen class, those of the scores behind it."""

    target: Target
    source: int
    converted: int


class Trials:
    def __init__(self, alignment: Alignment, samples: Samples, has_choices: bool) -> None:
        self._alignment, self.walk, self._samples = alignment, alignment.walk, samples
        self._watched, self._has_choices = self._find_watched(), has_choices
        self.simulation = Simulation(self.walk, [each.converted for each in self._watched])
        self._feeds: dict[int, Feed | None] = {}
        self._goldens: dict[int, list[Array]] = {}
        self._latest: dict[int, tuple[Recipe, Run]] = {}

    @property
    def can_measure(self) -> bool:
        return bool(self._watched and self.simulation.parts.layers)

    @cached_property
    def work_of_a_run(self) -> int:
        source = self.walk.reference
        weights = sum(
            c.array.size for op in source.program.operations for c in op.constants.values()
        )
        return (
            sum(map(math.prod, source.shapes.values()))
            + weights // _WEIGHTS_TO_AN_ELEMENT
            + _WORK_OF_AN_OPERATOR * len(self.walk.operations)
        )

    def samples_for(self, work: float, most_rows: int) -> list[int]:
        """As many as one run each can take, evenly spread, since they may be sorted by class."""
        first = self.walk.reference.shapes.get(self._watched[0].source, ())
        rows = first[0] if len(first) > 1 else 1
        count = min(work // self.work_of_a_run, math.ceil(most_rows / rows), len(self._samples))
        spread = np.linspace(0, len(self._samples), max(1, int(count)), endpoint=False)
        return [at for at in map(int, spread) if self.feed(at)] or [-1]

    def feed(self, at: int) -> Feed | None:
        """None for a sample of sizes at which the layouts are unknown. -1 is the aligned one."""
        if at not in self._feeds:
            aligned = self._alignment.samples[0]
            sample = aligned if at < 0 else self._samples[at].values
            fits = self.simulation.takes_any_size or _shapes(sample) == _shapes(aligned)
            self._feeds[at] = self._feed(sample) if fits else None
        return self._feeds[at]

    def run(self, recipe: Recipe, at: int) -> Run:
        feed = self.feed(at)
        assert feed is not None
        return self.simulation.run(self.simulation.plan(recipe), feed)

    def measure(
        self, recipes: Sequence[Recipe], samples: Sequence[int], near: Recipe | None = None
    ) -> list[Figures]:
        """Against the source. What the recipes share with `near` is computed once, and kept."""
        plans = list(map(self.simulation.plan, recipes))
        totals = [[Total() for _ in self._watched] for _ in recipes]
        for at in samples:
            feed, like = self.feed(at), near and self._kept_run(near, at)
            assert feed is not None
            for plan, sums in zip(plans, totals):
                values = self.simulation.run(plan, feed, like).values
                for watched, golden, total in zip(self._watched, self._golden(at), sums):
                    actual = np.asarray(values[watched.converted])
                    order = find_layout(golden.shape, actual.shape, watched.target.link.reading)
                    if order is not None:
                        found = in_source_layout(actual, order).reshape(golden.shape)
                        total.add(at, "", measure(found, golden, Tolerance(), Tolerance()))
        return [Figures(list(map(self._closeness, self._watched, sums))) for sums in totals]

    def _closeness(self, watched: _Watched, total: Total) -> Closeness:
        graph = self._alignment.comparison.source.graph
        is_said_to_be = self._has_choices or watched.target.is_scores
        choices = choices_of(graph, watched.source, total.picks, is_said_to_be)
        is_broken = total.sum.counts[2] or not total.sum.counts[0]
        return Closeness(-math.inf if is_broken else total.sum.sqnr_db, total.sum.cosine, choices)

    def _kept_run(self, recipe: Recipe, at: int) -> Run:
        if at not in self._latest or self._latest[at][0] is not recipe:
            self._latest[at] = recipe, self.run(recipe, at)
        return self._latest[at][1]

    def _golden(self, at: int) -> list[Array]:
        if at not in self._goldens:
            feed, source = self.feed(at), self.walk.reference.program
            assert feed is not None
            values = dict(feed.source)
            for position, operation in enumerate(source.operations):
                values.update(zip(operation.writes, operation.evaluate(source.executor, values)))
                for tensor in operation.reads:
                    is_watched = any(tensor == each.source for each in self._watched)
                    if source.readers[tensor][-1] == position and not is_watched:
                        del values[tensor]
            self._goldens[at] = [np.asarray(values[each.source]) for each in self._watched]
        return self._goldens[at]

    def _feed(self, sample: Sequence[Value]) -> Feed:
        pairing = self._alignment.comparison.pairing
        twin, source = self.walk.program, self.walk.reference.program
        assert isinstance(twin, Twin)
        assert isinstance(source, Twin)
        stored = twin.real_inputs(pairing.converted_inputs(sample))
        converted = dict(zip(twin.graph.inputs, stored))
        for tensor, real in zip(twin.graph.inputs, pairing.unrounded_inputs(sample)):
            if tensor in self.simulation.parts.range_of and real is not None and is_float(real):
                converted[tensor] = real.astype(self.walk.dtypes[tensor])
        return Feed(converted, dict(zip(source.graph.inputs, source.real_inputs(sample))))

    def _find_watched(self) -> list[_Watched]:
        comparison, reference = self._alignment.comparison, self.walk.reference
        found: dict[Link, _Watched] = {}
        for target in (*comparison.targets, *comparison.score_targets):
            source, converted = (
                each.scores.tensor if each.scores else each.output
                for each in (target.source, target.converted)
            )
            is_computed = source in reference.program.producer and source in reference.shapes
            is_known = is_computed and converted in self.walk.dtypes and not target.link.is_cache
            if is_known and is_float(reference.array(source)):
                found.setdefault(target.link, _Watched(target, source, converted))
        return list(found.values())


def _shapes(sample: Sequence[Value]) -> list[object]:
    return [getattr(value, "shape", None) for value in sample]
