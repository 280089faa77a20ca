"""Operators that add to a tensor's borders, or take from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Shape, Trait, check
from luci_interp.core.domains import Within
from luci_interp.kernels.common.operands import (
    check_element,
    read_int_pairs,
    read_ints,
    read_shape,
    resize_as_copy,
    resolve_axes,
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
    traits = Trait.PADS
    domains = {1: Within(0, 1)}

    def configure(self) -> None:
        x, pads, constant, _ = self.inputs
        is_matrix = pads.rank == 2
        self._pads = read_int_pairs(pads, x.rank, "the pads") if is_matrix else self._read_vector()
        for size, (before, after) in zip(x.shape, self._pads):
            what = f"pads ({before}, {after}) on an axis of size {size}"
            check(before + size + after >= 0, f"{what} crop more than there is")
            if self.params.mode != PadMode.CONSTANT and max(before, after) > 0:
                kept = size + min(before, 0) + min(after, 0)
                check(kept > 0, f"{what} leave nothing to repeat")
                # Circle mirrors an axis only once.
                most = size - (self.params.mode == PadMode.REFLECT)
                check(not is_matrix or max(before, after) <= most, f"{what} exceed {most}")
        resize_as_copy(self, x, padded_shape(x.shape, self._pads))
        if self.params.mode == PadMode.CONSTANT and not constant.is_omitted:
            check_element(self, constant, "the constant")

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


@dataclass(frozen=True)
class CenterCropPadParams:
    axes: tuple[int, ...] | None = None


class CenterCropPad(Kernel[CenterCropPadParams]):
    """Crop or pad with zeros about the centre. An odd element goes from, or to, the far end."""

    takes = Arity(2)

    def configure(self) -> None:
        x, shape = self.inputs
        sizes, chosen = read_shape(shape), self.params.axes
        axes = resolve_axes(range(x.rank) if chosen is None else chosen, x.rank)
        check(len(sizes) == len(axes), f"{len(sizes)} sizes do not pair with {len(axes)} axes")
        self._pads = [(0, 0)] * x.rank
        for axis, size in zip(axes, sizes):
            change = size - x.shape[axis]
            before = change // 2 if change > 0 else -(-change // 2)
            self._pads[axis] = before, change - before
        resize_as_copy(self, x, padded_shape(x.shape, self._pads))

    def execute(self) -> None:
        self.output.write(pad_with(self.inputs[0].data, self._pads, zero_of(self.output)))


class Dilate(Kernel[None]):
    """Spread the elements out and pad between them: 1 2 3, dilated by 2, gives 1 0 2 0 3."""

    takes = Arity(3)

    def configure(self) -> None:
        x, dilations, constant = self.inputs
        self._steps = steps = read_ints(dilations, "the dilations")
        check(len(steps) == x.rank, f"{len(steps)} dilations do not suit rank {x.rank}")
        check(min(steps, default=1) > 0, f"the dilations {list(steps)} must be positive")
        sizes = (max((size - 1) * step + 1, 0) for size, step in zip(x.shape, steps))
        resize_as_copy(self, x, sizes)
        check_element(self, constant, "the constant")

    def execute(self) -> None:
        x, _, constant = self.inputs
        y = np.full(self.output.shape, constant.data.reshape(()))
        y[tuple(slice(None, None, step) for step in self._steps)] = x.data
        self.output.write(y)
