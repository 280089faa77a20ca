"""Judge a lossy conversion layer by layer, in three parts.

The float twin must match the source (`Alignment`). Each stored operator must match its twin. And
each tensor's range must be able to hold the values that come to it.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from luci_interp.core import Trait, UnsupportedError, Value
from luci_interp.golden.align import lanes as lanes_of
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.surroundings import around_suspects
from luci_interp.golden.align.twin import Twin
from luci_interp.golden.align.unrolled import original_of
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.analysis.reductions import is_reduced
from luci_interp.golden.analysis.scores import Scores
from luci_interp.golden.compare.comparison import Comparison, Target
from luci_interp.golden.compare.diagnosis import Diagnosis
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.locate.layers import tabulate_layers
from luci_interp.golden.locate.passing import masked_faults
from luci_interp.golden.lossy.inherited import Inheritance
from luci_interp.golden.lossy.range_causes import RangeCauses
from luci_interp.golden.lossy.range_review import RangeReview
from luci_interp.golden.lossy.ranges import RangeUse
from luci_interp.golden.lossy.scales import contradictions, rescaled_outputs
from luci_interp.golden.lossy.stored_run import Observations, Observer
from luci_interp.golden.lossy.weights import (
    allow_for_rounded_source,
    unexplained_weights,
    withdraw_excuses,
)
from luci_interp.golden.numerics.arrangement import ranked
from luci_interp.golden.numerics.values import are_equal
from luci_interp.golden.output.text import listed
from luci_interp.golden.report.records import Finding, Layer

_SHOWN = 3


def diagnose_lossy(
    alignment: Alignment, others: Iterable[Sequence[Value]] = (), is_real_data: bool = False
) -> Diagnosis:
    """`others` are more samples for the source, on which the stored model alone is watched."""
    comparison = alignment.comparison
    inherited = Inheritance(alignment)
    if (start := allow_for_rounded_source(alignment.walk)) is not None:
        alignment.walk.advance(start)
    if (start := withdraw_excuses(alignment.walk)) is not None:
        alignment.walk.advance(start)
    _find_faults(alignment, inherited)
    inherited.follow_anchors()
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
    review = RangeReview(alignment.walk, twin, seen, inherited.ranges, is_real_data)
    stored = [
        *unexplained_weights(alignment.walk, inherited.nodes),
        *contradictions(twin.graph, inherited),
        *rescaled_outputs(comparison, twin, inherited),
        *(finding for node, finding in seen.findings.items() if node not in inherited.nodes),
        *review.findings(RangeCauses(alignment, is_real_data)),
    ]
    # The twin is the repair behind these causes: it is this model without its rounding.
    if any(each.cause for each in stored) and not alignment.recheck.restores_outputs():
        stored = [replace(each, cause=None, repair=None) for each in stored]
    # A repair mends all the visits of an operator, and the stored model has its fault on each.
    nodes = [original_of(node) for node in twin.graph.nodes]
    for finding in stored:
        blamed = {
            nodes[each.index]
            for earlier in findings
            for each in earlier.suspects[: 2 if earlier.cause else None]
        }
        if blamed.isdisjoint(nodes[suspect.index] for suspect in finding.suspects[:2]):
            findings.append(around_suspects(alignment.walk, finding))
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


def _find_faults(alignment: Alignment, inherited: Inheritance) -> None:
    """Samples that are constant or not finite pair tensors badly, so trust the graphs first."""
    walk = alignment.walk
    for output in inherited.outputs:
        del walk.goals[output]
    if walk.goals or not inherited.outputs:
        # No verdict on the outputs says which scores are wrong, so all must have a counterpart.
        scores = _unsettled_scores(alignment)
        wanted = [each for each in scores if each.converted.output not in inherited.outputs]
        alignment.find_faults(wanted, masked_faults(walk))


def _unsettled_scores(alignment: Alignment) -> list[Target]:
    """Scores that hardly move between the samples find no counterpart, though they may agree."""
    walk = alignment.walk

    def agree(ours: Scores | None, theirs: Scores | None) -> bool:
        if not (ours and theirs) or ours.tensor in walk.anchors:
            return False
        arrays = lanes_of.numbers(walk.lanes(ours.tensor))
        if (
            not arrays
            or math.prod(walk.reference.shapes.get(theirs.tensor, (0,))) != arrays[0].size
        ):
            return False
        arrangement = ranked(walk.reference.array(theirs.tensor), arrays[0])[0][1]
        golden = np.stack(walk.matcher.golden(Anchor(theirs.tensor, arrangement)))
        return (
            walk.reference.tolerance(theirs.tensor).excess(
                np.stack(arrays[: lanes_of.SAMPLES]), golden
            )
            <= 1
        )

    targets = alignment.comparison.score_targets
    return [each for each in targets if not agree(each.converted.scores, each.source.scores)]


def _lossy_layers(alignment: Alignment, seen: Observations, findings: list[Finding]) -> list[Layer]:
    walk, layers = alignment.walk, tabulate_layers(alignment, "fail")
    failing = {finding.suspects[0].index for finding in findings if finding.suspects}
    # A layer is all the operators since the last counterparts.
    stretches = {tensor: [walk.operations[at] for at in walk.stretch(tensor)] for tensor in layers}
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
