"""Run the samples, and add up what they show."""

import copy
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from luci_interp.core import LuciError
from luci_interp.core.context import Caution
from luci_interp.golden.compare.comparison import Comparison, Precedent, SampleResult, Target
from luci_interp.golden.compare.flips import check_sample
from luci_interp.golden.data import Samples, has_open_axes
from luci_interp.golden.numerics.measure import Sketch, Total
from luci_interp.golden.output.memory import holding
from luci_interp.golden.output.text import progress
from luci_interp.golden.verify.preparation import Prepared
from luci_interp.golden.workers.parallel import ordered_map


class SampleTotals:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self.totals = [Total() for _ in comparison.targets]
        self.cautions: dict[Caution, None] = {}
        self.warnings = dict.fromkeys(comparison.pairing.warnings)
        # The first sample to run each of the converted model's graphs.
        self.graphs_run: dict[int, int] = {}
        # The first sample on which our run of the source disputes the golden.
        self.disputed: int | None = None
        # Why one sample that agrees is not enough, if it is not.
        self.doubt: str | None = None
        # The first sample that the subject could not run, and why.
        self.breakdown: tuple[int, LuciError] | None = None

    def afresh(self, comparison: Comparison) -> "SampleTotals":
        """For other targets, with what has been seen besides them."""
        other = copy.copy(self)
        other.totals, other._comparison = [], comparison
        return other

    def widen(self, comparison: Comparison) -> None:
        """Go on with a comparison that has more targets."""
        self.totals += [Total() for _ in comparison.targets[len(self.totals) :]]
        self._comparison = comparison

    def add(self, position: int, name: str, result: SampleResult) -> None:
        for total, found in zip(self.totals, result.measures):
            total.add(position, name, found)
        self.cautions |= dict.fromkeys(result.cautions)
        self.warnings |= dict.fromkeys([*(each.text for each in result.cautions), *result.warnings])
        self.graphs_run = dict.fromkeys(result.graphs_run, position) | self.graphs_run
        if result.disputes_golden and self.disputed is None:
            self.disputed = position
        if result.breakdown and self.breakdown is None:
            self.breakdown = position, result.breakdown

    @property
    def idle_graphs(self) -> list[str]:
        """The subgraphs of the converted model that no sample has run."""
        model = self._comparison.converted
        graphs = () if self.breakdown or model.signatures[1:] else enumerate(model.graphs)
        return [
            each.path for at, each in graphs if at not in self.graphs_run and not each.is_inlined
        ]

    @property
    def furthest_row(self) -> int:
        """Of the first output's worst sample."""
        return self.totals[0].furthest_row if self.totals else 0

    def worst_positions(self, failed: Collection[Target]) -> list[int]:
        """The samples to look at, worst first. A lossy model's fault may show on few."""
        if self._comparison.is_lossy:
            answers = zip(self._comparison.targets, self.totals)
            furthest = (
                total.furthest_position for each, total in answers if not each.link.is_cache
            )
            return list(dict.fromkeys(furthest)) or [0]
        failing = [t for each, t in zip(self._comparison.targets, self.totals) if each in failed]
        return [next((total.worst_position for total in failing or self.totals), 0)]


@holding("both sides' outputs for one sample", "a smaller batch or --shape, or fewer --outputs")
def run_samples(prepared: Prepared, jobs: int, scheduler: str | None) -> SampleTotals:
    comparison, samples = prepared.comparison, prepared.samples
    sampled, count = SampleTotals(comparison), len(samples)
    results = ordered_map(
        _Work.check, _Work(comparison, samples), range(count), jobs=jobs, scheduler=scheduler
    )
    for position, (name, result) in enumerate(progress(results, count, "sample")):
        sampled.add(position, name, result)
        # A hang would cost as much again on each further sample.
        if comparison.backend and result.breakdown:
            break
    if comparison.is_coarse or not comparison.reference.runtime.can_run_again:
        for total in sampled.totals:
            total.varies = True
    elif count == 1 and not sampled.breakdown:
        with suppress(LuciError), np.errstate(all="ignore"):
            _try_another(prepared, sampled)
    return sampled


@dataclass
class _Work:
    comparison: Comparison
    samples: Samples
    # Those of the first sample. Each worker finds them itself, so all come to the same.
    precedents: Mapping[int, Precedent] | None = None

    def check(self, position: int) -> tuple[str, SampleResult]:
        comparison, sample = self.comparison, self.samples[position]
        with np.errstate(all="ignore"):
            result = check_sample(comparison, sample.values, self._first if position else None)
        # At an axis that it declares open, not running is a fault of the conversion.
        if result.breakdown and not (comparison.backend or has_open_axes(comparison.converted)):
            raise result.breakdown
        if position == 0:
            self.precedents = result.precedents
        result.warnings += self.samples.warnings
        return sample.name, result

    def _first(self) -> Mapping[int, Precedent]:
        if self.precedents is None:
            self.check(0)
        return self.precedents or {}


def _try_another(prepared: Prepared, sampled: SampleTotals) -> None:
    """One sample cannot show that the outputs follow the inputs."""
    comparison = prepared.comparison
    first, second = prepared.beside_another(prepared.samples[0].values)
    is_blank = all(np.unique(each).size == 1 for each in first if isinstance(each, np.ndarray))
    if is_blank and not comparison.is_lossy and check_sample(comparison, second).clearly_fails:
        sampled.doubt = "the only sample is uniform, and the models differ on generated inputs"
    values = comparison.sessions.reference.sample(second)
    for target, total in zip(comparison.targets, sampled.totals):
        if total.worst is not None:
            total.see(Sketch.of(target.source.view(values), total.worst.tolerance))
