"""The ranges that a quantizer would choose on these inputs: from their least to their most."""

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from luci_interp.core import AffineQuantization, TensorType, Trait
from luci_interp.golden.lossy.cost.parts import Range
from luci_interp.golden.lossy.cost.trials import Trials
from luci_interp.golden.numerics.values import largest
from luci_interp.golden.output.text import counted

# Two calibrations on like data differ by less than this factor.
_NOTABLE = 1.25


class Calibration(NamedTuple):
    grids: dict[Range, TensorType]
    # How many times too narrow each old range is. Under 1, it is too wide.
    shortfalls: dict[Range, float]

    @property
    def unsuited(self) -> list[Range]:
        return [each for each, by in self.shortfalls.items() if not 1 / _NOTABLE < by < _NOTABLE]

    def __str__(self) -> str:
        factors = [self.shortfalls[each] for each in self.unsuited]
        groups = {
            "narrow": [each for each in factors if each > 1],
            "wide": [1 / each for each in factors if each < 1],
        }
        told = [
            f"{len(found)} of {counted(len(self.shortfalls), 'range')} "
            f"{'are' if found[1:] else 'is'} too {word} for these inputs, {_by(found)}"
            for word, found in sorted(groups.items(), key=lambda group: -len(group[1]))
            if found
        ]
        return "; ".join(told) or f"no range is off by a factor of {_NOTABLE} or more"


def _by(factors: Sequence[float]) -> str:
    usual, most = f"{statistics.median(factors):,.1f}", f"{max(factors):,.1f}"
    return f"by a factor of {usual}" + (f" (at worst {most})" if most != usual else "")


def calibrate(trials: Trials, samples: Sequence[int]) -> Calibration:
    ranges = [each for each in trials.simulation.parts.ranges if _is_calibrated(trials, each)]
    # Tensors with one range, such as those of a concatenation, keep one between them.
    spans: dict[AffineQuantization | None, tuple[float, float]] = {}
    for at in samples if ranges else ():
        values = trials.run(trials.simulation.in_float, at).values
        for each in (each for each in ranges if each.tensors[0] in values):
            array, key = np.asarray(values[each.tensors[0]]), each.grid.quantization
            low, high = spans.get(key, (0, 0))
            spans[key] = min(low, -largest(array.clip(None, 0))), max(high, largest(array.clip(0)))
    is_symmetric = all(_is_centred(each.grid) for each in ranges)
    seen = {each: span for each in ranges if any(span := spans.get(each.grid.quantization, ()))}
    grids = {
        each: _spanning(each.grid, min(span), max(span), is_symmetric)
        for each, span in seen.items()
    }
    return Calibration(grids, _shortfalls(grids))


def _is_calibrated(trials: Trials, rounded: Range) -> bool:
    """The formats fix the range of a softmax and its like."""
    quantization, program = rounded.grid.quantization, trials.walk.program
    if quantization is None or quantization.is_per_channel:
        return False
    at = program.producer.get(rounded.tensors[0])
    is_fixed = at is not None and program.operations[at].has(Trait.SQUASHES)
    return rounded.grid.element_type.is_integer and not is_fixed


def _is_centred(grid: TensorType) -> bool:
    low, high = _ends(grid)
    return 0.75 * high < -low < 1.25 * high and abs(low + high) <= 1.5 * _step(grid)


def _step(grid: TensorType) -> float:
    assert grid.quantization is not None
    return grid.quantization.scale[0]


def _ends(grid: TensorType) -> tuple[float, float]:
    assert grid.quantization is not None
    low, high = grid.quantization.dequantize(np.array(grid.element_type.integer_range))
    return float(low), float(high)


def _spanning(grid: TensorType, low: float, high: float, is_symmetric: bool) -> TensorType:
    assert grid.quantization is not None
    least, most = grid.element_type.integer_range
    if is_symmetric:
        zero_point = grid.quantization.zero_point[0]
        scale = max(high, -low) / (most - zero_point)
    else:
        scale = (high - low) / (most - least)
        zero_point = round(least - low / scale)
    return grid.with_quantization(AffineQuantization(scale, zero_point))


def _shortfalls(grids: Mapping[Range, TensorType]) -> dict[Range, float]:
    return {each: _step(new) / _step(each.grid) for each, new in grids.items()}
