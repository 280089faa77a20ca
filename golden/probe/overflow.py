"""Whether a 16-bit float model overflows on larger inputs than its samples."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from luci_interp.core import LuciError
from luci_interp.golden.analysis.reductions import HALVES, reductions_of
from luci_interp.golden.locate.non_finite import first_non_finite
from luci_interp.golden.probe.base import Base, Latent
from luci_interp.golden.probe.candidates import Candidates
from luci_interp.golden.probe.ordinary import Nature, ordinary_spans
from luci_interp.golden.report.records import Finding, Suspect


def overflow_beyond_samples(base: Base) -> list[Latent]:
    comparison = base.comparison
    halves = HALVES & (reductions_of(comparison.converted) - reductions_of(comparison.source))
    if not halves or any(total.sum.counts[1] < total.sum.counts[0] for total in base.totals):
        return []
    spans = [
        span if span.nature is Nature.REAL else replace(span, is_given=True)
        for span in ordinary_spans(base)
    ]
    for candidate in Candidates(spans, base.samples[0].values, comparison.settings.seed).unusual():
        with suppress(LuciError):
            origin = first_non_finite(
                comparison.sessions.subject, comparison.pairing.converted_inputs(candidate.inputs)
            )
            golden = comparison.sessions.reference.sample(candidate.inputs) if origin else {}
            if origin and all(
                np.isfinite(each.source.view(golden)).all() for each in comparison.targets
            ):
                effect = f"it overflows {min(map(str, halves))} on {candidate.description}"
                return [
                    Latent(Finding([Suspect.of(origin.node)], [], None, effect), [candidate.inputs])
                ]
    return []
