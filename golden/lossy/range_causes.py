"""Blame a tensor's rounding only if it does its harm again on other samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from luci_interp.core import Array, TensorType
from luci_interp.golden.align.lanes import SAMPLES
from luci_interp.golden.align.operation import Transform
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.lossy.ranges import RangeUse
from luci_interp.golden.numerics.values import real_values
from luci_interp.golden.report.records import Finding, Mend

# As a share of the tensor's norm. A range that suits its values costs about 0.01 in 8 bits.
_LEAST_HARM = 0.02
_UNSUITED = (
    "several ranges clip at once, so the fault may instead be the range of an input, from which "
    "the samples were drawn; real data, with --inputs, would tell"
)

# A finding, the tensors whose rounding may be its cause, and the tensor that this spoils.
Harm = tuple[Finding, dict[int, RangeUse], int]


class RangeCauses:
    def __init__(self, alignment: Alignment, is_real_data: bool) -> None:
        self._walk, self._recheck = alignment.walk, alignment.recheck
        self._is_real_data, self._pairing = is_real_data, alignment.comparison.pairing

    def of(self, harms: Sequence[Harm]) -> list[Finding]:
        clipped = [
            any(use.clipping_loss > _LEAST_HARM for use in uses.values()) for _, uses, _ in harms
        ]
        is_unsure = sum(clipped) > 1 and not self._is_real_data and self._pairing.implied_ranges()
        return [
            replace(harm[0], caveat=_UNSUITED) if is_unsure and clips else self._explained(*harm)
            for harm, clips in zip(harms, clipped)
        ]

    def _explained(self, finding: Finding, uses: Mapping[int, RangeUse], harmed: int) -> Finding:
        """With a cause, if rounding these tensors, and no others, spoils the `harmed` one."""
        operations, producer = list(self._walk.operations), self._walk.program.producer
        for tensor, use in uses.items():
            at = producer.get(tensor)
            if at is not None and operations[at].writes[0] == tensor:
                rounding = partial(_rounded, use.grid, operations[at].after)
                operations[at] = replace(operations[at], after=rounding)
        # Generated inputs say nothing about ranges that were made for real ones.
        samples = 1 if self._is_real_data else SAMPLES
        if not uses or self._recheck.effect(operations, harmed, samples) < _LEAST_HARM:
            return finding
        cause = f"{_what(list(uses.values()))}: without that rounding the layer agrees"
        return replace(finding, cause=cause, repair=Mend(unrounded=tuple(uses)))


def _rounded(grid: TensorType, first: Transform | None, x: Array) -> Array:
    x = first(x) if first else x
    return np.asarray(real_values(grid.nearest(x), grid)).astype(x.dtype)


def _what(uses: list[RangeUse]) -> str:
    if any(use.grid.is_quantized for use in uses):
        return "a scale or zero point does not suit the values"
    for use in uses:
        most = float(np.max(use.bounds(0)[1]))
        if use.most > most:
            kind = use.grid.element_type
            return f"an overflow, as the values reach {use.most:.3g} and {kind} ends at {most:,g}"
    kind = uses[0].grid.element_type
    if any(use.has_collapsed for use in uses):
        return f"an underflow, as the values are too small for {kind}"
    return f"{kind} is too coarse for the differences between the values"
