"""Operators that add to a tensor's borders, or take from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Shape, check
from luci_interp.kernels.operands import (
    check_same_type,
    check_shape,
    read_ints,
    resize_as_copy,
    resolve_axes,
    warn_if_rescaled,
    zero_of,
)

# For each axis, how much to add before it and after it. Less than nothing crops.
Pads = Sequence[tuple[int, int]]


def padded_shape(shape: Shape, pads: Pads) -> Shape:
    return tuple(before + size + after for size, (before, after) in zip(shape, pads))


def crop(x: Array, pads: Pads) -> Array:
    """Apply only the negative pads."""
    box = (slice(max(-before, 0), after if after < 0 else None) for before, after in pads)
    return x[(*box, ...)]


def pad_with(x: Array, pads: Pads, fill: Array) -> Array:
    y = np.full(padded_shape(x.shape, pads), fill, x.dtype)
    crop(y, [(-before, -after) for before, after in pads])[...] = crop(x, pads)
    return y


class PadMode(StrEnum):
    """What continues 1 2 3 to the right."""

    CONSTANT = "constant"  # 0 0
    REFLECT = "reflect"  # 2 1
    SYMMETRIC = "symmetric"  # 3 2
    EDGE = "edge"  # 3 3
    WRAP = "wrap"  # 1 2


@dataclass(frozen=True)
class PadParams:
    mode: PadMode = PadMode.CONSTANT
    # The constant, where no operand gives it.
    value: float = 0.0


class Pad(Kernel[PadParams]):
    """Pad each axis at both ends. The operands are the input, the pads, a constant and axes.

    The pads are circle's matrix with a row (before, after) for each axis, or ONNX's vector of all
    befores and then all afters, where negative ones crop first.
    """

    takes = Arity(2, optional=2)

    def configure(self) -> None:
        x, pads, constant, _ = self.inputs
        self._pads = self._read_matrix() if pads.rank == 2 else self._read_vector()
        for size, (before, after) in zip(x.shape, self._pads):
            what = f"pads ({before}, {after}) on an axis of size {size}"
            check(before + size + after >= 0, f"{what} crop more than there is")
            if self.params.mode != PadMode.CONSTANT and max(before, after) > 0:
                kept = size + min(before, 0) + min(after, 0)
                check(kept > 0, f"{what} leave nothing to repeat")
        resize_as_copy(self, x, padded_shape(x.shape, self._pads))
        if self.params.mode == PadMode.CONSTANT and not constant.is_omitted:
            check_same_type(x, constant)
            check(constant.size == 1, f"the constant must be one value, not {constant.type}")
            warn_if_rescaled(self, constant, self.output)

    def _read_matrix(self) -> Pads:
        x, pads = self.inputs[:2]
        check(pads.element_type.is_integer, f"the pads must be integers, not {pads.element_type}")
        check_shape(pads, (x.rank, 2), "the pads")
        check((pads.data >= 0).all(), f"the pads {pads.data.tolist()} must not be negative")
        return [(before, after) for before, after in pads.data.tolist()]

    def _read_vector(self) -> Pads:
        x, pads, _, axes = self.inputs
        chosen = range(x.rank) if axes.is_omitted else read_ints(axes, "the axes")
        amounts = read_ints(pads, "the pads")
        count = len(chosen)
        check(len(amounts) == 2 * count, f"{count} axes need {2 * count} pads, not {len(amounts)}")
        by_axis = dict(zip(resolve_axes(chosen, x.rank), zip(amounts, amounts[count:])))
        return [by_axis.get(axis, (0, 0)) for axis in range(x.rank)]

    def execute(self) -> None:
        x, mode = self.inputs[0].data, self.params.mode
        if mode == PadMode.CONSTANT:
            self.output.write(pad_with(x, self._pads, self._constant()))
            return
        y = crop(x, self._pads)
        for axis, (before, after) in enumerate(self._pads):
            if before > 0 or after > 0:
                positions = np.arange(-max(before, 0), y.shape[axis] + max(after, 0))
                y = y.take(_sources(positions, y.shape[axis], mode), axis)
        self.output.write(y)

    def _constant(self) -> Array:
        constant = self.inputs[2]
        if not constant.is_omitted:
            return constant.data.reshape(())
        if self.params.value:
            return np.array(self.params.value).astype(self.output.dtype)
        return zero_of(self.output)


def _sources(positions: Array, size: int, mode: PadMode) -> Array:
    """The element that each position, inside the axis or beyond it, repeats."""
    if mode == PadMode.EDGE:
        return positions.clip(0, size - 1)
    if mode == PadMode.WRAP:
        return positions % size
    repeats_border = mode == PadMode.SYMMETRIC
    period = max(2 * (size - 1 + repeats_border), 1)
    phase = positions % period
    return np.where(phase < size, phase, period - phase - repeats_border)
