"""What TFLite's recurrent operators share. Their state lives in inputs, which they overwrite."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from luci_interp.core import Array, DataType, Kernel, Shape, Tensor, check
from luci_interp.core.data_type import QUANTIZED_8, Types
from luci_interp.kernels.common.exact_sums import steps
from luci_interp.kernels.common.fixed_point import Multiplier, quantize_multiplier
from luci_interp.kernels.common.fused import Activation, activate
from luci_interp.kernels.common.hybrid import quantize_rows
from luci_interp.kernels.common.operands import check_same_type, check_shape

REAL: Types = frozenset({DataType.FLOAT32, DataType.FLOAT64})


@dataclass(frozen=True)
class SequenceParams:
    activation: Activation = Activation.TANH
    time_major: bool = True
    # With 8-bit weights and float input, each row of input is quantized with a zero point.
    asymmetric_inputs: bool = False
    # Both directions share one output, side by side.
    merges_outputs: bool = False


def check_weights(kernel: Kernel[Any], weights: Tensor, shape: Shape, role: str) -> None:
    """Weights for float input: floats too, or 8-bit codes."""
    check_shape(weights, shape, role)
    kernel.check_type(weights, REAL | QUANTIZED_8, role)
    if weights.element_type in QUANTIZED_8:
        check(
            weights.scale > 0 and weights.zero_point == 0, f"{role} must be quantized symmetrically"
        )


def check_floats(x: Tensor, tensor: Tensor, shape: Shape, role: str) -> None:
    check_shape(tensor, shape, role)
    check_same_type(x, tensor)


def check_state(state: Tensor, batch: int, units: int, role: str) -> None:
    check(
        state.size == batch * units, f"{role} must hold {batch}x{units} values, not be {state.type}"
    )


def check_codes(kernel: Kernel[Any], tensor: Tensor, kind: DataType, role: str) -> None:
    if not tensor.is_omitted:
        kernel.check_type(tensor, frozenset({kind}), role)


def real_values(weights: Tensor) -> Array:
    """Floats as they are, codes expanded. Old files label their int8 codes as uint8."""
    if weights.element_type not in QUANTIZED_8:
        return weights.data
    return weights.data.view(np.int8) * np.float32(weights.scale)


def weigh(rows: Array, weights: Tensor, asymmetric_inputs: bool) -> Array:
    """rows times the transposed weights. 8-bit weights have each row quantized to meet them."""
    flat = rows.reshape(math.prod(rows.shape[:-1]), rows.shape[-1])
    if weights.element_type in QUANTIZED_8:
        quantized = quantize_rows(flat, asymmetric_inputs)
        sums = _exact_product(quantized.steps, 0, weights.data.view(np.int8))
        product: Array = sums.astype(rows.dtype) * (quantized.scale * weights.scale)
    else:
        product = flat @ weights.data.T
    return product.reshape(*rows.shape[:-1], weights.shape[0])


def squash(x: Array, activation: Activation) -> Array:
    return np.tanh(x) if activation == Activation.TANH else activate(x.copy(), activation)


def store(state: Tensor, value: Array) -> None:
    """Keep the state for the next run, unless the file made it a constant."""
    if not state.is_constant:
        state.write_rounded(value.reshape(state.shape))


def sequence_shape(x: Tensor, time_major: bool) -> tuple[int, int, int]:
    """Steps, batch size and features. An input of rank 2 is a single step."""
    check(x.rank in (2, 3), f"the input must have rank 2 or 3, not {x.rank}")
    if x.rank == 2:
        return 1, x.shape[0], x.shape[1]
    return x.shape[0 if time_major else 1], x.shape[1 if time_major else 0], x.shape[2]


def by_step(x: Tensor, time_major: bool, backward: bool) -> Array:
    """The data as [step, batch, feature], in the order in which it is consumed."""
    rows = x.data[None] if x.rank == 2 else x.data if time_major else x.data.swapaxes(0, 1)
    return rows[::-1] if backward else rows


def route_inputs(x: Tensor, extra: Tensor, extra_weights: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The input and the auxiliary input of each direction.

    An auxiliary input that has no weights is what the backward direction of the layer before gave.
    """
    check_same_type(x, extra)
    check(
        extra.is_omitted or extra.shape[:-1] == x.shape[:-1],
        f"the auxiliary input must have the steps and batch of {x.type}, not be {extra.describe()}",
    )
    if extra.is_omitted or not extra_weights.is_omitted:
        return [(x, extra), (x, extra)]
    return [(x, Tensor.omitted()), (extra, Tensor.omitted())]


def resize_outputs(kernel: Kernel[Any], units: Sequence[int]) -> None:
    """From the number of outputs of each direction."""
    x = kernel.inputs[0]
    widths = [sum(units)] if kernel.params.merges_outputs else units
    count = sum(not output.is_omitted for output in kernel.outputs)
    check(count == len(widths), f"gives {len(widths)} outputs, not {count}")
    for output, width in zip(kernel.outputs, widths):
        output.resize((*x.shape[:-1], width), x.element_type)


def write_outputs(kernel: Kernel[Any], runs: Sequence[Array]) -> None:
    """From each direction's outputs, as `by_step` ordered its input."""
    runs = [run[::-1] if backward else run for backward, run in enumerate(runs)]
    if kernel.params.merges_outputs:
        runs = [np.concatenate(runs, axis=-1)]
    for output, run in zip(kernel.outputs, runs):
        arranged = run if kernel.params.time_major else run.swapaxes(0, 1)
        output.write_rounded(arranged.reshape(output.shape))


def weigh_codes(codes: Array, zero_point: int, weights: Tensor) -> Array:
    """The exact sums of (codes - zero point) times each row of symmetric weights."""
    return _exact_product(codes, zero_point, weights.data).astype(np.int64)


def _exact_product(codes: Array, zero_point: int, weights: Array) -> Array:
    """float64 holds every sum of products of 8-bit codes exactly."""
    return np.asarray(steps(codes, zero_point, np.float64) @ weights.astype(np.float64).T)


def rescaling(first: float, second: float, result: float) -> Multiplier:
    """From the product of two scales to a third, with each step in float32."""
    return quantize_multiplier(np.float32(first) * np.float32(second) / np.float32(result))
