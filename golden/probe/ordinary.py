"""Which values of each input are ordinary, so that a difference on them is a failure."""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from luci_interp.core import Array, DataType, TensorType, Value
from luci_interp.golden.analysis.reductions import input_grid
from luci_interp.golden.data.ports import by_position
from luci_interp.golden.data.uses import Use, use_of
from luci_interp.golden.numerics.values import as_float64, real_values
from luci_interp.golden.probe.base import Base

LARGEST_REAL, LARGEST_INTEGER = 255.0, 32767
# Past what float16 holds, and so past the clamps that guard it.
HUGE = 1e6
_MOST_SAMPLES_READ = 64


class Nature(Enum):
    REAL = auto()
    # A place in a table, or any other whole number.
    INDEX = auto()
    INTEGER = auto()
    MASK = auto()
    FLAG = auto()
    # Left as the samples have it: text, a sequence, a shape.
    FIXED = auto()


@dataclass(frozen=True)
class Span:
    """The ordinary values of one input, in real values where it is quantized."""

    nature: Nature
    type: TensorType
    low: float = 0.0
    high: float = 1.0
    # The user has said that nothing else arrives.
    is_given: bool = False

    def real(self, value: Value) -> Array:
        return as_float64(real_values(np.asarray(value), self.type))

    def stored(self, real: Array) -> Array:
        """The nearest ordinary values."""
        inside = np.clip(real, self.low, self.high)
        return self.type.nearest(inside if self.nature is Nature.REAL else np.rint(inside))


def ordinary_spans(base: Base) -> list[Span]:
    source, first = base.comparison.source, base.samples[0].values
    shapes = {t: v.shape for t, v in zip(source.graph.inputs, first) if isinstance(v, np.ndarray)}
    samples = [sample.values for sample in base.samples[:_MOST_SAMPLES_READ]]
    given, implied = (by_position(source, each.range) for each in (base.given, base.data))
    spans = []
    for at, tensor in enumerate(source.graph.inputs):
        value, declared = first[at], source.inputs[at].type
        arrays = [x for each in samples if isinstance(x := each[at], np.ndarray)]
        kind = (
            DataType.from_numpy(value.dtype) if isinstance(value, np.ndarray) else DataType.STRING
        )
        declared = declared or TensorType(kind, None)
        is_real = kind.is_float or declared.is_quantized
        use = use_of(source, tensor, not is_real, shapes)
        is_settled = use.exact or at in base.comparison.pairing.text.settled
        if kind is DataType.STRING or kind.is_complex or not arrays[0].size or is_settled:
            spans.append(Span(Nature.FIXED, declared))
            continue
        reals = [as_float64(real_values(each, declared)) for each in arrays]
        seen = _extremes(reals)
        nature = _nature(kind, is_real, use, reals)
        low, high = given.get(at) or (
            seen if base.is_real_data else _default(base, at, nature, use, seen, implied.get(at))
        )
        spans.append(Span(nature, declared, *_storable(low, high, declared), at in given))
    return spans


def _extremes(arrays: list[Array]) -> tuple[float, float]:
    finite = np.concatenate([array[np.isfinite(array)] for array in arrays])
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def _nature(kind: DataType, is_real: bool, use: Use, reals: list[Array]) -> Nature:
    if use.is_mask and all(np.isin(each, (0, 1)).all() for each in reals):
        return Nature.MASK
    if kind is DataType.BOOL:
        return Nature.FLAG
    return Nature.REAL if is_real else Nature.INDEX if use.is_index else Nature.INTEGER


def _default(
    base: Base,
    at: int,
    nature: Nature,
    use: Use,
    seen: tuple[float, float],
    implied: tuple[float, float] | None,
) -> tuple[float, float]:
    comparison = base.comparison
    if nature in (Nature.MASK, Nature.FLAG):
        return 0, 1
    if nature is not Nature.REAL:
        high = use.high if math.isfinite(use.high) else LARGEST_INTEGER
        return implied or (use.low if math.isfinite(use.low) else -LARGEST_INTEGER, high)
    if comparison.is_lossy:
        graph = comparison.converted.graph
        links = (link for link in comparison.pairing.inputs if link.source == at)
        grids = [input_grid(graph, graph.inputs[link.converted]) for link in links]
        return next((real_range(grid) for grid in grids if grid and grid.is_quantized), seen)
    # A lower bound alone only keeps the samples from a logarithm's pole, where guards matter.
    return implied or (
        (use.low, use.high) if math.isfinite(use.high) else (-LARGEST_REAL, LARGEST_REAL)
    )


def _storable(low: float, high: float, declared: TensorType) -> tuple[float, float]:
    least, most = real_range(declared)
    if declared.element_type.is_integer and not declared.is_quantized:
        low, high = math.ceil(low), math.floor(high)
    return float(np.clip(low, least, most)), float(np.clip(high, least, most))


def real_range(declared: TensorType) -> tuple[float, float]:
    """The least and the greatest value that a tensor of this type can stand for."""
    kind = declared.element_type
    low, high = (0, 1) if kind is DataType.BOOL else kind.finite_range
    if declared.quantization is None:
        return low, high
    scale, zero_point = map(
        np.array, (declared.quantization.scale, declared.quantization.zero_point)
    )
    return float((scale * (low - zero_point)).min()), float((scale * (high - zero_point)).max())
