"""The part of a verification that asks what a lossy model's layers cost, and what would mend it."""

import math
from contextlib import suppress
from dataclasses import replace

from luci_interp.core import LuciError
from luci_interp.golden.align.unrolled import Unrolled
from luci_interp.golden.analysis.bar import LEAST_DECIBELS_IN_FLOAT16, Bar, is_in_float16, is_poor
from luci_interp.golden.analysis.reductions import is_reduced
from luci_interp.golden.compare.diagnosis import Diagnosis
from luci_interp.golden.data import Sample, Samples
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.locate.routes import Router
from luci_interp.golden.lossy.cost.costs import Costs
from luci_interp.golden.report.lossy import Advice
from luci_interp.golden.verify.preparation import Prepared

_MOST_ROUTED = 32
# In decibels. Two draws of the samples differ by less.
_UNLIKE = 6


class Weighing:
    """It ranks the diagnosis's layers, if they are those of a lossy model."""

    def __init__(
        self,
        prepared: Prepared,
        diagnosis: Diagnosis,
        alignment: Alignment | None,
        sqnr_db: float | None = None,
    ) -> None:
        """`sqnr_db` is what the model itself gave on the samples, at its worst output."""
        self._prepared, self._diagnosis, self._sqnr_db = prepared, diagnosis, sqnr_db
        self.costs: Costs | None = None
        if alignment is None or not (
            prepared.comparison.is_lossy and is_reduced(alignment.comparison.converted)
        ):
            return
        question = prepared.question
        has_choices = question.labels is not None or question.min_top1 is not None
        try:
            costs = Costs(alignment, _on_its_routes(prepared, alignment), has_choices)
            if costs.ranked and not costs.explain(sqnr_db) and len(prepared.samples) > 1:
                # The loss may lie in a few samples. The aligned one is the worst.
                costs = Costs(alignment, _aligned_alone(alignment), has_choices)
        except LuciError as error:
            diagnosis.warnings.append(f"the layers could not be ranked: {error}")
            return
        diagnosis.layers = costs.put_in(diagnosis.layers)
        diagnosis.findings = list(map(costs.with_source_nodes, diagnosis.findings))
        diagnosis.notes += [costs.note] if costs.note and not diagnosis.findings else []
        self.costs = costs if costs.ranked else None

    @property
    def is_ruined_by_weights(self) -> bool:
        return self.costs is not None and self.costs.is_ruined_by_weights

    @property
    def is_too_costly(self) -> bool:
        """Whether the rounding takes the outputs under the defaults, on however few samples."""
        if self.costs is None:
            return False
        comparison, figures = self._prepared.comparison, self.costs.as_stored()
        is_halved = is_in_float16(comparison.source, comparison.converted)
        least = LEAST_DECIBELS_IN_FLOAT16 if is_halved else -math.inf
        return any(map(is_poor, figures.outputs)) or figures.sqnr_db < least

    def blame_the_costliest(self) -> None:
        """Unless a layer is at fault in some other way."""
        diagnosis = self._diagnosis
        if self.costs is None or diagnosis.findings:
            return
        if not self.costs.explain(self._sqnr_db):
            diagnosis.notes.append(
                "No layer is blamed, as their costs do not add up to the loss. Rounding may have "
                "changed a branch, or lie inside a recurrent layer."
            )
            return
        diagnosis.findings = [self.costs.blame(diagnosis.layers)]
        diagnosis.layers = [
            replace(each, verdict="fail") if each.cost_rank == 1 else each
            for each in diagnosis.layers
        ]

    def advice(self, bar: Bar) -> list[Advice]:
        """Where there is none, a note says why."""
        comparison, notes = self._prepared.comparison, self._diagnosis.notes
        if not comparison.is_lossy or is_reduced(comparison.source):
            notes.append(
                "There is no advice: it takes a quantized or float16 model and its float source."
            )
            return []
        with suppress(LuciError):
            if self.costs:
                advice, simulated = self.costs.advice(bar)
                notes += self._caveats(advice, simulated.sqnr_db)
                return advice
        notes.append(
            "There is no advice: the layers' rounding could not be tried, or is not the trouble."
        )
        return []

    def _caveats(self, advice: list[Advice], simulated: float) -> list[str]:
        source, real = self._prepared.comparison.source, self._sqnr_db
        named = {node.name for node in source.all_nodes()}
        kept = {node for each in advice if each.action == "keep_float" for node in each.nodes}
        caveats = {
            "There is no advice: no one change gains 1 dB.": not advice,
            "The advice suits generated inputs. For yours, give them with --inputs.": (
                bool(advice) and not self._prepared.question.has_real_inputs
            ),
            f"The advice is rough: its trials put the model as it is at {simulated:.1f} dB.": (
                bool(advice) and real is not None and abs(simulated - real) > _UNLIKE
            ),
            "Unnamed nodes go by their results here. Name them for the quantizer.": not kept
            <= named,
        }
        return [text for text, holds in caveats.items() if holds]


def _on_its_routes(prepared: Prepared, alignment: Alignment) -> Samples:
    """An unrolled model is right only for samples that take the same branches."""
    models = alignment.comparison.source, alignment.comparison.converted
    if not any(isinstance(model, Unrolled) for model in models):
        return prepared.samples
    router = Router(prepared.comparison)
    routes = router.routes(list(alignment.samples[0]))
    alike = [
        each for each in prepared.samples[:_MOST_ROUTED] if router.routes(each.values) == routes
    ]
    return Samples(len(alike), alike.__getitem__) if alike else _aligned_alone(alignment)


def _aligned_alone(alignment: Alignment) -> Samples:
    return Samples(1, lambda _: Sample("", list(alignment.samples[0])))
