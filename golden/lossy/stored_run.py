"""Watch a lossy model run: each operator against its twin, each range against its values."""

from dataclasses import dataclass, field, replace

import numpy as np

from luci_interp.core import Array, DataType, Node, TensorInfo, TensorType, Trait
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.rounding import step_of
from luci_interp.golden.align.twin import Twin
from luci_interp.golden.analysis.reductions import NARROW_FLOATS
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.locate.layers import counterparts
from luci_interp.golden.lossy.ranges import RangeUse
from luci_interp.golden.numerics.describe import describe_error, unit_of
from luci_interp.golden.numerics.values import (
    difference,
    is_float,
    real_values,
    relative_error,
    rms,
)
from luci_interp.golden.report.records import Evidence, Finding, Mend, Suspect
from luci_interp.golden.runtimes.interpreter import Written
from luci_interp.loaders.detect import format_of

# How far a stored operator may be from its twin, beyond one step, as a share of its result.
_PLAIN_SHARE = 0.01
# Hybrid operators quantize their input inside, and recurrent ones at every step.
_HYBRID_SHARE, _RECURRENT_SHARE = 0.1, 0.3


@dataclass
class Observations:
    own_errors: dict[int, float] = field(default_factory=dict)
    # The part of those that the result's own range does not explain.
    inner_losses: dict[int, float] = field(default_factory=dict)
    ranges: dict[int, RangeUse] = field(default_factory=dict)
    # Of each operand of a concatenation, on the result's range.
    parts: dict[tuple[int, int], RangeUse] = field(default_factory=dict)
    # The tensor that has that range: the result, or in a QDQ graph the next.
    rounded_in: dict[int, int] = field(default_factory=dict)
    findings: dict[Node, Finding] = field(default_factory=dict)


class Observer:
    """Watches the stored model run, and feeds each of its layers the source's values."""

    def __init__(self, alignment: Alignment, twin: Twin) -> None:
        self._twin, self._matcher = twin, alignment.walk.matcher
        self._anchors = counterparts(alignment)
        self.seen = Observations()
        self._uses: dict[TensorInfo, RangeUse] = {}

    def see(self, written: Written, lane: int | None, given: Array | None = None) -> None:
        """With no `lane`, the source has not run. `given` is an input before its rounding."""
        tensor, stored, twin = written.tensor, written.array, self._twin
        if stored is None or not stored.size or tensor in twin.opaque or stored.dtype == object:
            return
        kind = DataType.from_numpy(stored.dtype)
        grid = twin.grids.get(tensor) or (TensorType(kind, None) if kind in NARROW_FLOATS else None)
        actual = real_values(stored, grid)
        if not is_float(actual):
            return
        holds_codes = grid is not None and (grid.element_type is kind or not kind.is_float)
        ideal = self._by_twin(written) if given is None else given
        if ideal is not None and written.node is not None:
            self._check_operator(written.node, tensor, grid, actual, ideal)
            self._note_parts(written)
        anchor = self._anchors.get(tensor)
        if lane is None or anchor is None or given is not None:
            # Unless the source says otherwise, a range from zero stands for a Relu.
            if (
                ideal is not None
                and given is None
                and (anchor is None or self._is_never_negative(anchor))
            ):
                ideal = np.asarray(twin.activated(tensor, [ideal])[0])
        elif anchor.arrangement.target == stored.shape:
            ideal = self._matcher.golden(anchor)[lane]
            error = relative_error(actual, ideal)
            self.seen.own_errors[tensor] = max(error, self.seen.own_errors.get(tensor, 0))
            fed = ideal if grid is None else grid.nearest(ideal)
            beyond = rms(difference(actual, real_values(fed, grid))) - step_of(grid, ideal) / 2
            self.seen.inner_losses[tensor] = max(
                beyond / (rms(ideal) or 1), self.seen.inner_losses.get(tensor, 0)
            )
            fed = fed if holds_codes else real_values(fed, grid)
            written.replace(TensorType(kind, None).nearest(fed))
        if grid is not None and ideal is not None and holds_codes:
            # One range serves all the trips of a loop, so it is judged on them together.
            use = self._uses.setdefault(twin.graph.tensors[tensor], RangeUse(grid))
            self.seen.ranges.setdefault(tensor, use).add(ideal, self._channel_axis(ideal))

    def _is_never_negative(self, anchor: Anchor) -> bool:
        return all(golden.min() >= 0 for golden in self._matcher.golden(anchor))

    def _channel_axis(self, array: Array) -> int:
        return 1 if format_of(self._twin.model).channels_first and array.ndim >= 4 else -1

    def _by_twin(self, written: Written) -> Array | None:
        """What the operator's twin gives for the very operands that the operator had."""
        twin = self._twin
        if written.tensor not in twin.producer:
            return None
        operation = twin.operations[twin.producer[written.tensor]]
        if twin.opaque.intersection(operation.reads) or (operation.has(Trait.RANDOM)):
            return None
        values = {t: twin.real(t, written.frame.tensor(t).value) for t in operation.reads}
        results = dict(zip(operation.writes, operation.evaluate(twin.executor, values)))
        return np.asarray(results[written.tensor])

    def _note_parts(self, written: Written) -> None:
        twin = self._twin
        operation = twin.operations[twin.producer[written.tensor]]
        if not operation.has(Trait.JOINS):
            return
        # In a QDQ graph, it is the next node that rounds.
        readers = [twin.operations[at] for at in twin.readers[written.tensor]]
        later = [
            each.writes[0]
            for each in readers
            if each.node.has(Trait.GIVES_CODES) and each.node.has(Trait.ENCODES)
        ]
        rounded = later[0] if later and written.tensor not in twin.grids else written.tensor
        grid, self.seen.rounded_in[written.tensor] = twin.grids.get(rounded), rounded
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
        expected = real_values(declared.nearest(ideal), declared)
        error = difference(actual, expected)
        share = _PLAIN_SHARE
        if any(twin.graph.tensors[t].is_variable for t in node.reads):
            share = _RECURRENT_SHARE
        elif operation.rounds and grid is None:
            share = _HYBRID_SHARE
        if np.isfinite(error).all() and rms(error) <= step_of(grid, ideal) + share * rms(expected):
            return
        name, unit = twin.name(tensor), unit_of(twin.graph, tensor, actual, grid)
        finding = Finding(
            with_producers(twin, operation),
            self._source_names(tensor),
            None,
            describe_error(name, actual, expected, unit),
            evidence=Evidence(name, expected, actual),
        )
        cause = None
        if grid and grid.is_quantized:
            cause = (
                "the scale or zero point of an operand or of its result does not suit it: "
                "on real values the operator agrees"
            )
        elif grid and np.isinf(actual[np.isfinite(expected)]).any():
            cause = (
                f"an overflow of {grid.element_type} inside it: in more bits the operator agrees"
            )
        repair = Mend(unrounded=(tensor, *operation.reads)) if cause else None
        self.seen.findings.setdefault(node, replace(finding, cause=cause, repair=repair))

    def _source_names(self, tensor: int) -> list[str]:
        anchor, graph = self._anchors.get(tensor), self._matcher.reference.program.graph
        node = graph.producers.get(anchor.source) if anchor else None
        return [node.name or f"{node.index} {node.operator}"] if node else []


def with_producers(twin: Twin, operation: Operation) -> list[Suspect]:
    producers = [twin.graph.producers.get(tensor) for tensor in operation.reads]
    return [Suspect.of(node) for node in (operation.node, *producers) if node is not None]
