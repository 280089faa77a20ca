"""The source's weights as a quantizer would round them with a scale for each output channel."""

from dataclasses import replace

import numpy as np

from luci_interp.core import Array, Trait
from luci_interp.golden.align.operation import Constant, Operation
from luci_interp.golden.align.region import Stretch
from luci_interp.golden.align.steps import UnroundedSteps
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.lossy.cost.parts import Weighted
from luci_interp.golden.lossy.cost.simulation import is_hybrid

_INPUT_STEPS = 255


def with_channel_scales(walk: Walk, part: Weighted) -> Stretch | None:
    """None unless the region has one set of weights, with one scale for all of them."""
    operations = part.region.subject.operations
    stored = [each.constants[1] for each in operations if _has_weights(each)]
    originals = {at: each for at, each in part.original.by_position.items() if _has_weights(each)}
    if len(stored) != 1 or not originals or not (rounding := _steps_and_symmetry(stored[0])):
        return None
    is_dynamic = any(each.kernel is UnroundedSteps for each in operations)
    # onnxruntime gives a dynamically quantized convolution one scale, whatever it is asked for.
    if is_dynamic and any(hasattr(each.params, "filter_layout") for each in originals.values()):
        return None
    rounds_input = is_dynamic or any(is_hybrid(walk, each) for each in operations)
    changed = dict(part.original.by_position)
    for at, operation in originals.items():
        weights = _rounded(operation.constants[1].array, _filter_axis(operation), *rounding)
        changed[at] = operation.with_array(1, weights)
        if rounds_input:
            changed[at] = replace(changed[at], before=(0, _rounded_input))
    return replace(part.original, by_position=changed)


def _has_weights(operation: Operation) -> bool:
    weights = operation.constants.get(1)
    return operation.has(Trait.WEIGHS) and weights is not None and weights.array.ndim > 1


def _steps_and_symmetry(weights: Constant) -> tuple[float, bool] | None:
    """How many steps the weights span: from zero if their range is symmetric, else in all."""
    quantization = weights.grid and weights.grid.quantization
    if not (weights.grid and quantization and weights.grid.element_type.is_integer):
        return None
    low, high = weights.grid.element_type.integer_range
    is_symmetric = quantization.zero_point[0] == (low + high + 1) // 2
    steps = _extent(weights.array, None, is_symmetric).item() / quantization.scale[0]
    return None if quantization.is_per_channel or not steps else (round(steps), is_symmetric)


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


def _rounded(values: Array, axis: int | None, steps: float, is_symmetric: bool) -> Array:
    others = tuple(each for each in range(values.ndim) if each != axis)
    scale = _extent(values, others, is_symmetric) / steps
    scale = np.where(scale > 0, scale, 1)
    return np.asarray(np.rint(values / scale) * scale, values.dtype)


def _rounded_input(values: Array) -> Array:
    return _rounded(values, None, _INPUT_STEPS, is_symmetric=False)
