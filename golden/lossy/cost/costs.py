"""The costs of a lossy model's layers, in the terms of a report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from luci_interp.core import Trait
from luci_interp.golden.align.surroundings import around_suspects
from luci_interp.golden.align.unrolled import original_of
from luci_interp.golden.analysis.bar import LEAST_DECIBELS, Bar
from luci_interp.golden.data import Samples
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.lossy.cost.advice import Adviser
from luci_interp.golden.lossy.cost.parts import LossyLayer
from luci_interp.golden.lossy.cost.ranking import Cost, rank_layers
from luci_interp.golden.lossy.cost.trials import Figures, Trials
from luci_interp.golden.lossy.weights import lost_to_weights
from luci_interp.golden.output.shares import percent
from luci_interp.golden.output.text import counted
from luci_interp.golden.report.lossy import Advice
from luci_interp.golden.report.records import Finding, Layer, Suspect

# Shares: of a layer's result, that its weights' rounding takes; of its weights or values.
_RUINOUS, _NOTABLE = 0.5, 0.01
_MOST_SUSPECTS = 4
# In decibels. Other samples, and errors that feed one another, make less of a difference.
_UNEXPLAINED = 15


class Zeroed(NamedTuple):
    """The weights that rounding has made zero, of all that the layer has."""

    lost: int
    total: int


class Costs:
    def __init__(self, alignment: Alignment, samples: Samples, has_choices: bool) -> None:
        """`has_choices`: the user takes the outputs for class scores, whatever they look like."""
        self._walk = alignment.walk
        self._trials = Trials(alignment, samples, has_choices)
        self.ranked = rank_layers(self._trials) if self._trials.can_measure else []

    @property
    def note(self) -> str | None:
        grouped = sum(each.among > 1 for each in self.ranked)
        if not self.ranked:
            return "The layers are not ranked, as their rounding is not what moves a float output."
        return (
            f"{counted(grouped, 'layer')} of low cost were ranked in groups." if grouped else None
        )

    def explain(self, sqnr_db: float | None) -> bool:
        """Whether they add up to a loss like the one that was measured."""
        noise = sum(each.noise for each in self.ranked)
        return sqnr_db is None or noise >= 10 ** (-(sqnr_db + _UNEXPLAINED) / 10)

    def as_stored(self) -> Figures:
        """The outputs, with all the rounding simulated."""
        trials = self._trials
        return trials.measure([trials.simulation.as_stored], trials.samples_for(0, 1))[0]

    def advice(self, bar: Bar) -> tuple[list[Advice], Figures]:
        """With the figures of the model as it is, on the same samples."""
        adviser = Adviser(self._trials, self.ranked, bar)
        return adviser.advice(), adviser.as_stored

    def put_in(self, layers: Sequence[Layer]) -> list[Layer]:
        """A layer's row names the operator that does its work, and tells of all its ranges."""
        rows = {(each.path, each.index, each.tensor): each for each in layers}
        for rank, cost in enumerate(self.ranked, 1):
            layer, zeroed = cost.layer, self._zeroed(cost.layer)
            own = self._row(layer.tensor)
            keys = [self._key(each.tensors[0]) for each in layer.ranges]
            ranges = [rows[key] for key in keys if key in rows]
            key = own.path, own.index, own.tensor
            rows[key] = replace(
                rows.get(key, own),
                index=original_of(layer.node).index,
                operator=layer.node.operator,
                source_nodes=tuple(layer.names),
                cost_rank=rank,
                cost_sqnr_db=cost.sqnr_db if cost.among == 1 else None,
                zeroed_weights=zeroed and zeroed.lost / zeroed.total,
                clipped=max((e.clipped for e in ranges if e.clipped is not None), default=None),
                collapsed_channels=max((e.collapsed_channels or 0 for e in ranges), default=None),
            )
        return list(rows.values())

    @property
    def is_ruined_by_weights(self) -> bool:
        """Whether one layer's weights are too coarse for any inputs, generated ones too."""
        return any(
            cost.sqnr_db < LEAST_DECIBELS
            and lost_to_weights(self._walk, part.region.subject.result) > _RUINOUS
            for cost in self.ranked[:1]
            for part in cost.layer.weighted
        )

    def with_source_nodes(self, finding: Finding) -> Finding:
        """A fault in a range gets the names of the layer that the range belongs to."""
        producers = self._walk.program.graph.producers
        for layer in () if finding.source_nodes else (each.layer for each in self.ranked):
            rounding = (producers.get(tensor) for each in layer.ranges for tensor in each.tensors)
            nodes = [Suspect.of(original_of(each)) for each in (layer.node, *rounding) if each]
            if finding.suspects and finding.suspects[0] in nodes:
                return replace(finding, source_nodes=layer.names)
        return finding

    def blame(self, layers: Sequence[Layer]) -> Finding:
        """The costliest layer. `layers` are those that `put_in` gave."""
        first, *rest = self.ranked
        rivals = [each for each in rest if each.noise > first.noise / 4][: _MOST_SUSPECTS - 1]
        row = next(each for each in layers if each.cost_rank == 1)
        description = self._described(first, row.clipped or 0)
        finding = Finding([Suspect.of(first.layer.node)], first.layer.names, None, description)
        suspects = [Suspect.of(original_of(each.layer.node)) for each in (first, *rivals)]
        return replace(around_suspects(self._walk, finding), suspects=suspects)

    def _described(self, cost: Cost, clipped: float) -> str:
        what = "its rounding alone" if cost.among == 1 else "the rounding in and near it"
        facts = [f"{what} leaves the output at {cost.sqnr_db:.1f} dB"]
        if not np.isfinite(cost.sqnr_db):
            facts = [f"{what} makes the output NaN or infinite"]
        zeroed = self._zeroed(cost.layer)
        if zeroed and zeroed.lost > _RUINOUS * zeroed.total:
            facts.append(f"{zeroed.lost:,} of its {zeroed.total:,} weights are rounded to zero")
        if clipped > _NOTABLE:
            facts.append(f"{percent(clipped)} of its values are clipped")
        return "; ".join(facts)

    def _zeroed(self, layer: LossyLayer) -> Zeroed | None:
        for part in layer.weighted[:1]:
            ours, theirs = (
                [
                    e.constants[1].array
                    for e in side.operations
                    if e.has(Trait.WEIGHS) and 1 in e.constants
                ]
                for side in (part.region.subject, part.original)
            )
            if len(ours) == len(theirs) == 1 and ours[0].size == theirs[0].size > 0:
                lost = int(np.count_nonzero(theirs[0]) - np.count_nonzero(ours[0]))
                return Zeroed(max(lost, 0), ours[0].size)
        return None

    def _key(self, tensor: int) -> tuple[str, int, str] | None:
        node = self._walk.program.graph.producers.get(tensor)
        if node is None:
            return None
        return (node.path, original_of(node).index, self._walk.program.name(tensor))

    def _row(self, tensor: int) -> Layer:
        program, anchor = self._walk.program, self._walk.anchors[tensor]
        node, golden = (
            program.graph.producers[tensor],
            self._walk.reference.program.name(anchor.source),
        )
        index = original_of(node).index
        return Layer(index, node.operator, program.name(tensor), golden, "pass", path=node.path)
