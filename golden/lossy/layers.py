"""Judge a lossy conversion layer by layer, in three parts.

The float twin must match the source (`Alignment`). Each stored operator must match its twin. And
each tensor's range must be able to hold the values that come to it.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from luci_interp.core import Trait, UnsupportedError, Value
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.twin import Twin
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.analysis.reductions import is_reduced
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.compare.diagnosis import Diagnosis
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.locate.layers import tabulate_layers
from luci_interp.golden.locate.passing import masked_faults
from luci_interp.golden.lossy.range_review import RangeReview
from luci_interp.golden.lossy.ranges import RangeUse
from luci_interp.golden.lossy.scales import contradictions
from luci_interp.golden.lossy.stored_run import Observations, Observer
from luci_interp.golden.lossy.weights import unexplained_weights, withdraw_excuses
from luci_interp.golden.numerics.values import are_equal
from luci_interp.golden.output.text import listed
from luci_interp.golden.report.records import Finding, Layer

_SHOWN = 3


def diagnose_lossy(
    alignment: Alignment, others: Iterable[Sequence[Value]] = (), is_real_data: bool = False
) -> Diagnosis:
    """`others` are more samples for the source, on which the stored model alone is watched."""
    comparison = alignment.comparison
    if (start := withdraw_excuses(alignment.walk)) is not None:
        alignment.walk.advance(start)
    # No verdict on the outputs says which scores are wrong, so all must have a counterpart.
    alignment.find_faults(comparison.score_targets, masked_faults(alignment.walk))
    twin = alignment.walk.program
    if not isinstance(twin, Twin):
        raise UnsupportedError("a lossy model needs its float twin")
    observer = Observer(alignment, twin)
    session, pairing = comparison.subject.interpret(), comparison.pairing
    rest = (each for each in others if not any(are_equal(each, s) for s in alignment.samples))
    for lane, sample in itertools.chain(enumerate(alignment.samples), ((None, s) for s in rest)):
        given = dict(zip(twin.graph.inputs, pairing.unrounded_inputs(sample)))
        for written in session.writes(pairing.converted_inputs(sample)):
            observer.see(written, lane, given.get(written.tensor))
    seen = observer.seen
    findings = [fault.finding for fault in alignment.faults]
    review = RangeReview(alignment.walk, twin, seen, is_real_data)
    stored = [
        *unexplained_weights(alignment.walk),
        *contradictions(twin.graph),
        *seen.findings.values(),
        *review.findings(),
    ]
    for finding in stored:
        blamed = {
            each.index
            for earlier in findings
            for each in earlier.suspects[: 2 if earlier.cause else None]
        }
        if blamed.isdisjoint(suspect.index for suspect in finding.suspects[:2]):
            findings.append(finding)
    findings.sort(key=lambda finding: finding.suspects[0].index if finding.suspects else -1)
    layers = _lossy_layers(alignment, seen, findings)
    is_first = bool(alignment.faults) and findings[0] is alignment.faults[0].finding
    warnings = [*review.input_warnings, *_warnings(twin, seen.ranges)]
    reproducer = alignment.reproducer if is_first else None
    return Diagnosis(findings, layers, warnings, review.doubt(), reproducer=reproducer)


def is_rounding_of_converted(comparison: Comparison, samples: Sequence[Sequence[Value]]) -> bool:
    """Whether the source alone is lossy, and is a right quantization of the converted model."""
    source, converted = comparison.source, comparison.converted
    if is_reduced(converted):
        return False
    swapped = Comparison(Pairing(converted, source), comparison.subject)
    feeds = [comparison.pairing.converted_inputs(sample) for sample in samples]
    return not diagnose_lossy(Alignment(swapped, feeds, trusts_interpreter=True)).findings


def _lossy_layers(alignment: Alignment, seen: Observations, findings: list[Finding]) -> list[Layer]:
    walk, layers = alignment.walk, tabulate_layers(alignment, "fail")
    failing = {finding.suspects[0].index for finding in findings if finding.suspects}
    # A layer is all the operators since the last counterparts.
    stretches = {tensor: [walk.operations[at] for at in walk.stretch(tensor)] for tensor in layers}
    # One that only moves elements shows its input's rounding, not any of its own.
    rounding = [
        t
        for t in layers
        if not all(each.node.has(Trait.MOVES | Trait.DECODES) for each in stretches[t])
    ]
    by_cost = sorted(rounding, key=lambda tensor: -seen.own_errors.get(tensor, 0))
    ranks = {tensor: rank for rank, tensor in enumerate(by_cost, 1)}
    rows = []
    for tensor, layer in layers.items():
        uses = [
            seen.ranges[t] for each in stretches[tensor] for t in each.writes if t in seen.ranges
        ]
        rows.append(
            replace(
                layer,
                verdict="fail" if layer.index in failing else layer.verdict,
                own_error=seen.own_errors.get(tensor, layer.own_error),
                allowed_error=None,
                cost_rank=ranks.get(tensor),
                clipped=max((use.clipped_share for use in uses), default=None),
                collapsed_channels=max((use.collapsed_channels for use in uses), default=None),
            )
        )
    return rows


def _warnings(twin: Twin, ranges: dict[int, RangeUse]) -> list[str]:
    producers = twin.graph.producers
    uses = [(producers[t], use) for t, use in ranges.items() if t in producers]
    uses = [(node, use) for node, use in uses if not node.has(Trait.MOVES | Trait.DECODES)]
    uses.sort(key=lambda pair: -pair[1].clipped_share)
    clipping = [
        f"{node} ({use.clipped_share:.0%})" for node, use in uses if use.clipped_share > 0.01
    ]
    uses.sort(key=lambda pair: -pair[1].collapsed_channels)
    collapsing = [
        f"{node} ({use.collapsed_channels})" for node, use in uses if use.collapsed_channels
    ]
    zeroed = [
        f"{each.node} ({count})" for each in twin.operations if (count := _zeroed_filters(each))
    ]
    return [
        f"{what} {listed(places, _SHOWN)}"
        for what, places in (
            ("values are clipped to the range of", clipping),
            ("channels collapse to zero at", collapsing),
            ("whole channels of the weights are zero in", zeroed),
        )
        if places
    ]


def _zeroed_filters(operation: Operation) -> int:
    """One scale for all the weights can round small filters away."""
    weights = operation.constants.get(1)
    if not operation.has(Trait.WEIGHS) or weights is None:
        return 0
    if weights.step is None or weights.step.size != 1:
        return 0
    filters = np.moveaxis(weights.array, getattr(operation.kernel, "filter_axis", 0), 0)
    return int((~filters.reshape(len(filters), -1).any(1)).sum())
