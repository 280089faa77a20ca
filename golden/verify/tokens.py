"""What the steps of a decode loop add to the verdict on the logits."""

import math
from dataclasses import replace

import numpy as np

from luci_interp.golden.analysis.bar import MOST_DIVERGENCE, is_in_float16
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.decoding.survey import Decoded
from luci_interp.golden.output.shares import percent
from luci_interp.golden.report.records import OutputResult
from luci_interp.golden.verify.options import Question
from luci_interp.golden.verify.outputs import Judgement


def for_the_samples(gates: Question, comparison: Comparison, decoded: Decoded) -> Question:
    """A decoder's top choices are those of its steps, and its divergence stands in for an SQNR."""
    is_by_divergence = _is_held(comparison, gates) and not is_in_float16(
        comparison.source, comparison.converted
    )
    if not (decoded.steps and (gates.min_top1 is not None or is_by_divergence)):
        return gates
    least = -math.inf if gates.min_sqnr is None else gates.min_sqnr
    return replace(gates, min_top1=None, min_sqnr=least)


def add_steps(
    judgement: Judgement, comparison: Comparison, decoded: Decoded, gates: Question
) -> None:
    """`comparison` is the one that ran the steps."""
    source = comparison.source
    logits = comparison.pairing.text.source.roles.logits
    name = None if logits is None else source.outputs[logits].name or f"output {logits}"
    place = next((at for at, each in enumerate(judgement.outputs) if each.name == name), None)
    if place is not None and decoded.steps:
        result = replace(
            judgement.outputs[place],
            kl_divergence=float(np.mean([each.kl_divergence for each in decoded.steps])),
            same_top_token=float(np.mean([each.same_top_token for each in decoded.steps])),
        )
        is_sound = result.verdict == "pass" and not (decoded.witness or decoded.unlocated)
        if is_sound and (missed := _shortfall(result, comparison, gates)):
            result, judgement.falls_short = replace(result, verdict="fail", note=missed), True
        judgement.outputs[place] = result
    if decoded.unlocated and judgement.outputs:
        at = place or 0
        judgement.outputs[at] = replace(judgement.outputs[at], verdict="fail")


def _is_held(comparison: Comparison, gates: Question) -> bool:
    return comparison.is_lossy and gates.has_real_inputs and not gates.bar.is_given


def _shortfall(logits: OutputResult, comparison: Comparison, gates: Question) -> str | None:
    divergence, share = logits.kl_divergence or 0, logits.same_top_token or 0
    if gates.min_top1 is not None and share < gates.min_top1:
        return (
            f"has the source's top token at {percent(share)} of the steps, "
            f"under the {100 * gates.min_top1:g}% asked for"
        )
    if _is_held(comparison, gates) and divergence > MOST_DIVERGENCE:
        return f"has a KL divergence of {divergence:.2g}, over the {MOST_DIVERGENCE:g} allowed"
    return None
