"""Tell a wrong range from inputs that are unlike the calibration data, by the other ranges."""

import statistics
from collections.abc import Iterator, Set

from luci_interp.core import Trait
from luci_interp.golden.align.twin import Twin
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.lossy.range_causes import Harm, RangeCauses
from luci_interp.golden.lossy.stored_run import Observations, with_producers
from luci_interp.golden.lossy.weights import lost_to_weights
from luci_interp.golden.report.records import MOST_SUSPECTS, Finding

# Shares of a tensor's norm.
_NEARLY_ALL, _MOST_INNER_LOSS, _SLIGHT = 0.9, 0.5, 0.05
# Shares of a range. Right public models use half or more of each range of their own.
_WELL_USED, _HARDLY_USED = 0.5, 0.15


class RangeReview:
    def __init__(
        self, walk: Walk, twin: Twin, seen: Observations, inherited: Set[int], is_real_data: bool
    ) -> None:
        """The `inherited` tensors' ranges are the source's own, and so no fault."""
        self._inherited = inherited
        self._walk, self._twin, self._seen, self._is_real_data = walk, twin, seen, is_real_data
        self._results = {t: use for t, use in seen.ranges.items() if t in twin.producer}
        # Inputs that miss their own range say nothing about the ranges after it.
        self.input_warnings = [
            f"input '{twin.name(tensor)}', {use.least:.3g} to {use.most:.3g}, does not suit its "
            f"{use.grid.quantization}, so the other ranges are not judged"
            for tensor, use in seen.ranges.items()
            if tensor in twin.graph.inputs and use.grid.is_quantized
            if use.clipping_loss > 4 * _SLIGHT or use.usage < _WELL_USED
        ]

    def findings(self, causes: RangeCauses) -> Iterator[Finding]:
        if not self.input_warnings:
            yield from causes.of(
                [*self._wrong_ranges(), *self._collapsed_parts(), *self._drowned_layers()]
            )

    def doubt(self) -> str | None:
        for tensor, use in self._results.items():
            if use.is_doubtful and not (self.input_warnings or tensor in self._inherited):
                return (
                    f"clipping takes {use.clipping_loss:.0%} of '{self._twin.name(tensor)}'; real "
                    "data, with --inputs, would tell whether its range is wrong"
                )
        return None

    def _finding(self, tensor: int, description: str) -> Finding:
        twin = self._twin
        suspects = with_producers(twin, twin.operations[twin.producer[tensor]])
        return Finding(suspects, [], None, description)

    def _wrong_ranges(self) -> Iterator[Harm]:
        # Values that are only moved on would count their producer's loss again.
        telling = {
            tensor: use
            for tensor, use in self._results.items()
            if use.is_telling
            and not self._twin.graph.producers[tensor].has(Trait.MOVES | Trait.DECODES)
        }
        losses = sorted((use.clipping_loss for use in telling.values()), reverse=True)
        usual_usage = statistics.median([use.usage for use in telling.values()] or [0])
        for tensor, use in self._results.items():
            # The formats fix these operators' output ranges.
            is_fixed = self._twin.operations[self._twin.producer[tensor]].has(Trait.SQUASHES)
            if is_fixed or tensor in self._inherited:
                continue
            usual_loss = next((loss for loss in losses if loss != use.clipping_loss), 0.0)
            fault = use.fault(usual_loss, self._is_real_data)
            if (
                not fault
                and tensor in telling
                and usual_usage > 1.5 * _WELL_USED
                and self._is_idle(tensor)
            ):
                fault = f"uses {use.usage:.0%} of the range of its {use.grid.quantization}"
            if fault:
                finding = self._finding(tensor, f"'{self._twin.name(tensor)}' {fault}")
                yield finding, {tensor: use}, tensor

    def _is_idle(self, tensor: int) -> bool:
        """Whether a layer with weights hardly uses its range, though its operand fills its own."""
        twin, ranges = self._twin, self._seen.ranges
        operation = twin.operations[twin.producer[tensor]]
        is_fed_well = all(t in ranges and ranges[t].usage > _WELL_USED for t in operation.reads)
        is_hardly_used = (
            ranges[tensor].grid.element_type.is_integer and ranges[tensor].usage < _HARDLY_USED
        )
        shares_range = any(twin.operations[at].has(Trait.JOINS) for at in twin.readers[tensor])
        return operation.has(Trait.WEIGHS) and is_fed_well and is_hardly_used and not shares_range

    def _collapsed_parts(self) -> Iterator[Harm]:
        name = self._twin.name
        for (tensor, part), use in self._seen.parts.items():
            if use.has_collapsed and self._seen.rounded_in[tensor] not in self._inherited:
                finding = self._finding(
                    tensor,
                    f"'{name(part)}' collapses towards zero in '{name(tensor)}', where it shares "
                    f"the {use.grid.quantization} with far larger values",
                )
                yield finding, {part: use, tensor: use}, part

    def _drowned_layers(self) -> Iterator[Harm]:
        """Layers whose signal is a small part of an operand, such as scores beside a mask."""
        walk, twin, ranges = self._walk, self._twin, self._seen.ranges
        for tensor, loss in self._seen.inner_losses.items():
            # What rounded weights take is a cost, which is judged at the outputs.
            if loss <= _MOST_INNER_LOSS or loss - lost_to_weights(walk, tensor) <= _MOST_INNER_LOSS:
                continue
            positions = walk.stretch(tensor)
            # The stored model still has a fault that was found there.
            if any(map(walk.is_patched, positions)):
                continue
            stretch = [twin.operations[at] for at in positions]
            # In a QDQ graph, an operand was rounded one node earlier.
            reads = [t for each in stretch for t in each.reads]
            reads += [
                t
                for each in reads
                if each in twin.producer and each not in ranges
                for t in twin.operations[twin.producer[each]].reads
            ]
            rounded = [ranges[t] for t in reads if t in ranges]
            is_inherited = bool(self._inherited) and all(
                t in self._inherited for t in (tensor, *reads) if t in ranges
            )
            # So is what fitting ranges take of the user's own values, unless that is nearly all.
            is_a_cost = (
                self._is_real_data
                and loss < _NEARLY_ALL
                and all(use.usage > _WELL_USED for use in rounded)
            )
            if not (is_inherited or is_a_cost) and all(
                use.clipping_loss < _SLIGHT for use in rounded
            ):
                suspects = [
                    each for operation in stretch for each in with_producers(twin, operation)[::-1]
                ]
                description = f"'{twin.name(tensor)}' loses {loss:.0%} to its operands' rounding"
                suspects = list(dict.fromkeys(suspects))[:MOST_SUSPECTS]
                uses = {t: ranges[t] for t in reads if t in ranges}
                yield Finding(suspects, [], None, description), uses, tensor
