"""The source's weights as a quantizer would round them with a scale for each output channel."""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from luci_interp.core import Array, TensorType, Trait
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.region import Stretch
from luci_interp.golden.align.steps import UnroundedSteps
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.lossy.cost.parts import Weighted
from luci_interp.golden.lossy.cost.simulation import is_hybrid


class _Scheme(NamedTuple):
    """How a quantizer lays its codes over the values."""

    # From zero to the greatest magnitude if it is symmetric, else from the least to the greatest.
    steps: float
    is_symmetric: bool
    most: float = math.inf

    @classmethod
    def of(cls, grid: TensorType, stored: Array, original: Array) -> Self:
        assert grid.quantization is not None
        low, high = grid.element_type.integer_range
        scale, zero_point = grid.quantization.scale[0], grid.quantization.zero_point[0]
        is_symmetric = zero_point == (low + high + 1) // 2
        used, meant = (_extent(x, None, is_symmetric).item() / scale for x in (stored, original))
        # onnxruntime spans 7.5 steps in int4. The original may also have had a factor folded in.
        steps = meant if abs(meant - used) < 1 else round(used)
        return cls(steps, is_symmetric, high - zero_point if is_symmetric else math.inf)

    def rounded(self, values: Array, axis: int | None = None) -> Array:
        """With a scale for each place along the axis."""
        others = tuple(each for each in range(values.ndim) if each != axis)
        scale = _extent(values, others, self.is_symmetric) / self.steps
        scale = np.where(scale > 0, scale, 1)
        return np.asarray(np.minimum(np.rint(values / scale), self.most) * scale, values.dtype)


_OF_INPUTS = _Scheme(255, is_symmetric=False)


def with_channel_scales(walk: Walk, part: Weighted) -> Stretch | None:
    """None unless the region has one set of weights, with one scale for all of them."""
    operations = part.region.subject.operations
    stored = [each.constants[1] for each in operations if _has_weights(each)]
    originals = {at: each for at, each in part.original.by_position.items() if _has_weights(each)}
    grid = stored[0].grid if len(stored) == 1 else None
    if not (originals and grid and grid.quantization and grid.element_type.is_integer):
        return None
    if grid.quantization.is_per_channel or not stored[0].array.any():
        return None
    is_dynamic = any(each.kernel is UnroundedSteps for each in operations)
    # onnxruntime gives a dynamically quantized convolution one scale, whatever it is asked for.
    if is_dynamic and any(hasattr(each.params, "filter_layout") for each in originals.values()):
        return None
    rounds_input = is_dynamic or any(is_hybrid(walk, each) for each in operations)
    changed = dict(part.original.by_position)
    for at, operation in originals.items():
        weights = operation.constants[1].array
        scheme = _Scheme.of(grid, stored[0].array, weights)
        changed[at] = operation.with_array(1, scheme.rounded(weights, _filter_axis(operation)))
        if rounds_input:
            changed[at] = replace(changed[at], before=(0, _OF_INPUTS.rounded))
    return replace(part.original, by_position=changed)


def _has_weights(operation: Operation) -> bool:
    weights = operation.constants.get(1)
    return operation.has(Trait.WEIGHS) and weights is not None and weights.array.ndim > 1


def _filter_axis(operation: Operation) -> int:
    params, rank = operation.params, operation.constants[1].array.ndim
    if hasattr(params, "filter_layout"):
        return int(params.filter_layout.axes(rank)[0])
    if hasattr(params, "transpose_b"):
        return rank - (2 if params.transpose_b else 1)
    return int(getattr(operation.kernel, "filter_axis", 0)) % rank


def _extent(values: Array, axes: tuple[int, ...] | None, is_symmetric: bool) -> Array:
    low, high = (pick(values, axes, keepdims=True, initial=0) for pick in (np.min, np.max))
    return np.asarray(np.maximum(high, -low) if is_symmetric else high - low)
