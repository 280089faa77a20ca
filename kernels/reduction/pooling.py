"""Operators that summarize each position of a window, channel by channel."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import ClassVar, TypeVar

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Trait, check
from luci_interp.core.data_type import FLOATS, QUANTIZED, Types
from luci_interp.kernels.common.fused import Activation, activate, code_range
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.common.operands import warn_if_rescaled, widen
from luci_interp.kernels.common.window import (
    Slide,
    Window,
    output_sizes,
    pad_image,
    padded_shape,
    window_view,
)
from luci_interp.kernels.reduction.reduction import lowest


@dataclass(frozen=True)
class PoolParams:
    kernel_shape: tuple[int, ...]
    window: Window = field(default_factory=Window)
    layout: Layout = Layout.CHANNELS_LAST
    ceil_mode: bool = False
    activation: Activation | None = None


@dataclass(frozen=True)
class MaxPoolParams(PoolParams):
    # Whether the indices count the first spatial axis fastest.
    column_major: bool = False


@dataclass(frozen=True)
class AveragePoolParams(PoolParams):
    count_include_pad: bool = False


@dataclass(frozen=True)
class LpPoolParams(PoolParams):
    p: float = 2


Params = TypeVar("Params", bound=PoolParams)


def fold_windows(
    image: Array, slides: Sequence[Slide], first_axis: int, combine: np.ufunc, fill: float
) -> Array:
    """Combine the cells of each window into a fresh array.

    One axis at a time, so that a k x k window costs 2k passes, not k².
    """
    for axis, slide in enumerate(slides, first_axis):
        if slide.outputs == 1 and slide.span == slide.kernel == slide.size and not slide.before:
            image = combine.reduce(image, axis=axis, dtype=image.dtype, keepdims=True)
            continue
        taps = window_view(pad_image(image, [slide], axis, fill), [slide], axis)
        if slide.kernel == 1 or slide.kernel > slide.outputs:
            image = combine.reduce(taps, axis=-1, dtype=image.dtype)
        else:
            # NumPy is slow to reduce a short last axis.
            image = combine(taps[..., 0], taps[..., 1])
            for tap in range(2, slide.kernel):
                combine(image, taps[..., tap], out=image)
    return image


class Pool(Kernel[Params]):
    types = FLOATS
    # Where luci has a kernel, its range of codes applies under its profile.
    luci_types: ClassVar[Types] = frozenset()

    def configure(self) -> None:
        x, params = self.inputs[0], self.params
        self.check_type(x)
        check(x.rank >= 3, f"the input needs a batch, a channel and a spatial axis, not {x.type}")
        batch, channels, sizes = params.layout.split_shape(x.shape)
        self.slides = params.window.slide(sizes, params.kernel_shape, params.ceil_mode)
        self.first_axis = 2 if params.layout is Layout.CHANNELS_FIRST else 1
        padded = math.prod(padded_shape(x.shape, self.slides, self.first_axis))
        self.context.limits.check_bytes(padded * x.dtype.itemsize, "the padded image")
        shape = params.layout.join_shape(batch, channels, output_sizes(self.slides))
        self.output.resize(shape, like=x)
        warn_if_rescaled(self, x, self.output)
        self._divisors: dict[bool, Array] = {}

    def sums(self, image: Array) -> Array:
        return fold_windows(image, self.slides, self.first_axis, np.add, 0)

    def counts(self, with_pads: bool = False) -> Array:
        """The cells in each window, shaped to divide the sums. Those past the pads never count."""
        along_axes = []
        for slide in self.slides:
            before, after = (slide.before, slide.after) if with_pads else (0, 0)
            starts = np.arange(slide.outputs) * slide.stride - slide.before
            first = np.maximum(0, -((starts + before) // slide.dilation))
            end = np.minimum(slide.kernel, -((starts - slide.size - after) // slide.dilation))
            along_axes.append(np.maximum(end - first, 0))
        counts: Array = reduce(np.multiply.outer, along_axes)
        return counts.reshape(self.params.layout.join_shape(1, 1, counts.shape))

    def divisors(self, with_pads: bool = False) -> Array:
        """The counts, with 1 for a window that covers nothing."""
        if with_pads not in self._divisors:
            self._divisors[with_pads] = np.maximum(self.counts(with_pads), 1)
        return self._divisors[with_pads]

    def means(self, image: Array, with_pads: bool = False) -> Array:
        """Zero where a window covers nothing."""
        sums = self.sums(image)
        sums /= self.divisors(with_pads).astype(sums.dtype)
        return sums

    def write_activated(self, fresh: Array) -> None:
        y, activation = self.output, self.params.activation
        if y.is_quantized:
            arithmetic = self.context.arithmetic if y.element_type in self.luci_types else None
            y.write_rounded(fresh.clip(*code_range(activation, y, arithmetic)))
        else:
            y.write_rounded(activate(fresh, activation))


class MaxPool(Pool[MaxPoolParams]):
    """The greatest value in each window, pads aside, and where it is in the flattened input."""

    gives = Arity(1, optional=1)
    types = FLOATS | QUANTIZED
    luci_types = frozenset({DataType.UINT8, DataType.INT16})
    traits = Trait.MONOTONE

    def configure(self) -> None:
        super().configure()
        if not self.outputs[1].is_omitted:
            check(self.params.layout is Layout.CHANNELS_FIRST, "indices need channels first")
            self.outputs[1].resize(self.output.shape, DataType.INT64)

    def execute(self) -> None:
        x = widen(self.inputs[0].data)
        maxima = fold_windows(x, self.slides, self.first_axis, np.maximum, lowest(x.dtype))
        if not self.outputs[1].is_omitted:
            self.outputs[1].write(self._locate(x, maxima))
        self.write_activated(maxima)

    def _locate(self, x: Array, maxima: Array) -> Array:
        """Of equal values, the first in row-major order; -1 where a window covers nothing."""
        places = np.arange(x.size).reshape(x.shape)
        if self.params.column_major:
            places = places.reshape(x.shape[:2] + x.shape[:1:-1])
            places = places.transpose(0, 1, *range(x.ndim - 1, 1, -1))
        values, places = (
            window_view(pad_image(array, self.slides, 2, fill), self.slides, 2)
            for array, fill in ((x, 0), (places, -1))
        )
        found = np.full(maxima.shape, -1, np.int64)
        for tap in np.ndindex(*self.params.kernel_shape):
            value = values[..., *tap]
            is_maximum = (value == maxima) | np.isnan(value)
            np.copyto(found, places[..., *tap], where=is_maximum & (found < 0))
        return found


class AveragePool(Pool[AveragePoolParams]):
    """Quantized codes are averaged as they are, ties away from zero."""

    types = FLOATS | QUANTIZED
    luci_types = QUANTIZED
    traits = Trait.BLENDS | Trait.MONOTONE

    def execute(self) -> None:
        x, with_pads = widen(self.inputs[0].data), self.params.count_include_pad
        if x.dtype.kind == "f":
            self.write_activated(self.means(x, with_pads))
        else:
            sums, counts = self.sums(x.astype(np.int64)), self.divisors(with_pads)
            self.write_activated(np.sign(sums) * ((np.abs(sums) + counts // 2) // counts))


class LpPool(Pool[LpPoolParams]):
    """The p-norm of each window."""

    def configure(self) -> None:
        check(self.params.p > 0, f"the norm's order {self.params.p} is not positive")
        super().configure()

    def execute(self) -> None:
        x, p = widen(self.inputs[0].data), self.params.p
        self.write_activated(self.sums(np.abs(x) ** p) ** (1 / p))


class L2Pool2D(Pool[PoolParams]):
    """The root mean square of each window: unlike `LpPool`, it divides by the count."""

    def execute(self) -> None:
        self.write_activated(np.sqrt(self.means(np.square(widen(self.inputs[0].data)))))


class SumPool(Pool[PoolParams]):
    """The sum of each window."""

    traits = Trait.BLENDS | Trait.MONOTONE

    def execute(self) -> None:
        self.write_activated(self.sums(widen(self.inputs[0].data)))
