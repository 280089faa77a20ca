"""Judge a lossy conversion layer by layer, in three parts.

The float twin must match the source (`Alignment`). Each stored operator must match its twin. And
each tensor's range must be able to hold the values that come to it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from luci_interp.core import Array, DataType, Node, TensorType, UnsupportedError, Value
from luci_interp.golden import roles
from luci_interp.golden.comparison import Comparison
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.locate.describe import describe_error
from luci_interp.golden.locate.diagnosis import Diagnosis
from luci_interp.golden.locate.layers import counterparts, tabulate_layers
from luci_interp.golden.locate.operation import Operation
from luci_interp.golden.locate.passing import masked_faults
from luci_interp.golden.locate.ranges import RangeUse
from luci_interp.golden.locate.rounding import step_of
from luci_interp.golden.locate.scales import contradictions
from luci_interp.golden.locate.twin import Twin
from luci_interp.golden.locate.weights import withdraw_excuses
from luci_interp.golden.oracles.ours import Ours, Written
from luci_interp.golden.reductions import HALVES
from luci_interp.golden.report import Evidence, Finding, Layer, Suspect
from luci_interp.golden.values import (
    difference,
    is_float,
    real_values,
    relative_error,
    rms,
    stored_values,
)

# How far a stored operator may be from its twin, beyond one step, as a share of its result.
_PLAIN_SHARE = 0.01
# Hybrid operators quantize their input inside, and recurrent ones at every step.
_HYBRID_SHARE, _RECURRENT_SHARE = 0.1, 0.3
_SHOWN = 3
_PASSES_ON = roles.MOVES | {"DequantizeLinear", "Dequantize"}


@dataclass
class _Observations:
    own_errors: dict[int, float] = field(default_factory=dict)
    ranges: dict[int, RangeUse] = field(default_factory=dict)
    # Of each operand of a concatenation, on the result's range.
    parts: dict[tuple[int, int], RangeUse] = field(default_factory=dict)
    findings: dict[Node, Finding] = field(default_factory=dict)


def diagnose_lossy(
    comparison: Comparison, samples: Sequence[Sequence[Value]], trusts_ours: bool
) -> Diagnosis:
    alignment = Alignment(comparison, samples, trusts_ours)
    if (start := withdraw_excuses(alignment.walk)) is not None:
        alignment.walk.advance(start)
    # No verdict on the outputs says which scores are wrong, so all must have a counterpart.
    alignment.find_faults(comparison.score_targets, masked_faults(alignment.walk))
    twin = alignment.walk.program
    if not isinstance(twin, Twin):
        raise UnsupportedError("a lossy model needs its float twin")
    observer = _Observer(alignment, twin)
    for lane, feed in enumerate(alignment.feeds):
        for written in Ours(twin.model, comparison.settings).writes(feed):
            observer.see(written, lane)
    seen = observer.seen
    findings = [fault.finding for fault in alignment.faults]
    stored = [*contradictions(twin.graph), *seen.findings.values(), *_range_findings(twin, seen)]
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
    return Diagnosis(
        findings, layers, _warnings(twin, seen.ranges), alignment.reproducer if is_first else None
    )


class _Observer:
    """Watches the stored model run, and feeds each of its layers the source's values."""

    def __init__(self, alignment: Alignment, twin: Twin) -> None:
        self._twin, self._matcher = twin, alignment.walk.matcher
        self._anchors = counterparts(alignment)
        self.seen = _Observations()

    def see(self, written: Written, lane: int) -> None:
        tensor, stored, twin = written.tensor, written.array, self._twin
        if stored is None or not stored.size or tensor in twin.opaque or stored.dtype == object:
            return
        kind = DataType.from_numpy(stored.dtype)
        grid = twin.grids.get(tensor) or (TensorType(kind, None) if kind in HALVES else None)
        actual = real_values(stored, grid)
        if not is_float(actual):
            return
        ideal = self._by_twin(written)
        if ideal is not None and written.node is not None:
            self._check_operator(written.node, tensor, grid, actual, ideal)
            self._note_parts(written)
        anchor = self._anchors.get(tensor)
        if anchor is not None and anchor.arrangement.target == stored.shape:
            ideal = self._matcher.golden(anchor)[lane]
            error = relative_error(actual, ideal)
            self.seen.own_errors[tensor] = max(error, self.seen.own_errors.get(tensor, 0))
            fed = ideal if grid is None else stored_values(ideal, grid)
            fed = real_values(fed, grid) if is_float(stored) else fed
            written.replace(stored_values(fed, TensorType(kind, None)))
        if (
            grid is not None
            and ideal is not None
            and (grid.quantization is None) == is_float(stored)
        ):
            self.seen.ranges.setdefault(tensor, RangeUse(grid)).add(
                ideal, self._channel_axis(ideal)
            )

    def _channel_axis(self, array: Array) -> int:
        return 1 if self._twin.model.format == "onnx" and array.ndim >= 4 else -1

    def _by_twin(self, written: Written) -> Array | None:
        """What the operator's twin gives for the very operands that the operator had."""
        twin = self._twin
        if written.tensor not in twin.producer:
            return None
        operation = twin.operations[twin.producer[written.tensor]]
        if twin.opaque.intersection(operation.reads) or (
            operation.kernel and operation.kernel.is_random
        ):
            return None
        values = {t: twin.real(t, written.frame.tensor(t).value) for t in operation.reads}
        results = dict(zip(operation.writes, operation.evaluate(twin.executor, values)))
        return np.asarray(results[written.tensor])

    def _note_parts(self, written: Written) -> None:
        twin = self._twin
        operation = twin.operations[twin.producer[written.tensor]]
        if not operation.has_role(roles.JOINS):
            return
        # In a QDQ graph, it is the next node that rounds.
        readers = [twin.operations[at] for at in twin.readers[written.tensor]]
        later = [each.writes[0] for each in readers if each.node.operator == "QuantizeLinear"]
        grid = twin.grids.get(written.tensor) or (twin.grids.get(later[0]) if later else None)
        if grid is not None and grid.quantization and not grid.quantization.is_per_channel:
            for part in operation.reads:
                values = np.asarray(twin.real(part, written.frame.tensor(part).value))
                if values.size:
                    self.seen.parts.setdefault((written.tensor, part), RangeUse(grid)).add(
                        values.ravel(), 0
                    )

    def _check_operator(
        self, node: Node, tensor: int, grid: TensorType | None, actual: Array, ideal: Array
    ) -> None:
        twin = self._twin
        operation = twin.operations[twin.producer[tensor]]
        declared = grid or TensorType(DataType.from_numpy(actual.dtype), None)
        expected = real_values(stored_values(ideal, declared), declared)
        error = difference(actual, expected)
        share = _PLAIN_SHARE
        if any(twin.graph.tensors[t].is_variable for t in node.reads):
            share = _RECURRENT_SHARE
        elif operation.rounds and grid is None:
            share = _HYBRID_SHARE
        if np.isfinite(error).all() and rms(error) <= step_of(grid, ideal) + share * rms(expected):
            return
        effect = describe_error(twin.name(tensor), actual, expected)
        self.seen.findings.setdefault(
            node,
            Finding(
                _with_producers(twin, operation),
                self._source_names(tensor),
                "the scale or zero point of an operand or of its result does not suit it: "
                "on real values the operator agrees"
                if grid and grid.is_quantized
                else None,
                effect,
                evidence=Evidence(twin.name(tensor), expected, actual),
            ),
        )

    def _source_names(self, tensor: int) -> list[str]:
        anchor, graph = self._anchors.get(tensor), self._matcher.reference.program.graph
        node = graph.producers.get(anchor.source) if anchor else None
        return [node.name or f"{node.index} {node.operator}"] if node else []


def _with_producers(twin: Twin, operation: Operation) -> list[Suspect]:
    producers = [twin.graph.producers.get(tensor) for tensor in operation.reads]
    return [Suspect.of(node) for node in (operation.node, *producers) if node is not None]


def _unrounded(twin: Twin, operation: Operation, description: str) -> Finding:
    """The twin is the trial: it is this model without the tensor's rounding, and it agrees."""
    cause = "the range of its result is wrong: without that scale and zero point the layer agrees"
    return Finding(_with_producers(twin, operation), [], cause, description)


def _range_findings(twin: Twin, seen: _Observations) -> Iterator[Finding]:
    # Values that are only moved on would count their producer's loss again.
    own = {t: use for t, use in seen.ranges.items() if t in twin.producer}
    losses = sorted(
        (
            use.clipping_loss
            for t, use in own.items()
            if use.is_telling and not roles.has_role(twin.graph.producers[t].kernel, _PASSES_ON)
        ),
        reverse=True,
    )
    for tensor, use in own.items():
        operation = twin.operations[twin.producer[tensor]]
        usual = next((loss for loss in losses if loss != use.clipping_loss), 0.0)
        # The formats fix these operators' output ranges.
        if not operation.has_role(roles.SQUASHES) and (fault := use.fault(usual)):
            yield _unrounded(twin, operation, f"'{twin.name(tensor)}' {fault}")
    for (tensor, part), use in seen.parts.items():
        if use.has_collapsed:
            description = (
                f"'{twin.name(part)}' collapses towards zero in '{twin.name(tensor)}', where it "
                f"shares the {use.grid.quantization} with far larger values"
            )
            yield _unrounded(twin, twin.operations[twin.producer[tensor]], description)


def _lossy_layers(
    alignment: Alignment, seen: _Observations, findings: list[Finding]
) -> list[Layer]:
    walk, layers = alignment.walk, tabulate_layers(alignment, "fail")
    failing = {finding.suspects[0].index for finding in findings if finding.suspects}
    # A layer is all the operators since the last counterparts.
    stretches = {
        tensor: [
            walk.operations[at]
            for at in walk.program.upstream([tensor], lambda t: not walk.is_settled(t))
        ]
        for tensor in layers
    }
    # One that only moves elements shows its input's rounding, not any of its own.
    rounding = [
        t
        for t in layers
        if not all(roles.has_role(each.node.kernel, _PASSES_ON) for each in stretches[t])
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
    uses = [(node, use) for node, use in uses if not roles.has_role(node.kernel, _PASSES_ON)]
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
        f"{what} {_some(places)}"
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
    if not operation.has_role(roles.WEIGHS) or weights is None:
        return 0
    if weights.step is None or weights.step.size != 1:
        return 0
    is_last = operation.has_role(frozenset({"DepthwiseConv2D", "MatMul"}))
    filters = np.moveaxis(weights.array, -1 if is_last else 0, 0)
    return int((~filters.reshape(len(filters), -1).any(1)).sum())


def _some(items: list[str]) -> str:
    more = f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else ""
    return ", ".join(items[:_SHOWN]) + more
