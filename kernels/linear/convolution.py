"""Convolutions of any rank, with groups."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar

from luci_interp.core import Array, DataType, Shape, Trait, check
from luci_interp.core.tensor_type import format_shape
from luci_interp.kernels.common.fused import Activation
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.common.operands import check_rank
from luci_interp.kernels.common.window import Window, padded_shape
from luci_interp.kernels.linear.linear import Linear
from luci_interp.kernels.linear.patches import plan_convolution
from luci_interp.kernels.linear.recipes import Hybrid, Recipe, Scaling


class FilterLayout(StrEnum):
    """The order of a filter's axes: output and input channels, HW standing for all the taps."""

    OIHW = "OIHW"
    IOHW = "IOHW"
    OHWI = "OHWI"
    IHWO = "IHWO"
    HWIO = "HWIO"
    HWOI = "HWOI"

    def axes(self, rank: int) -> tuple[int, ...]:
        """The positions of the output channels, the input channels and the taps."""
        letters = self.replace("HW", "T" * (rank - 2))
        taps = (axis for axis, letter in enumerate(letters) if letter == "T")
        return letters.index("O"), letters.index("I"), *taps


@dataclass(frozen=True)
class ConvParams:
    window: Window = field(default_factory=Window)
    # None leaves it to the shapes of the input and the filter.
    groups: int | None = None
    layout: Layout = Layout.CHANNELS_LAST
    filter_layout: FilterLayout = FilterLayout.OHWI
    activation: Activation | None = None
    # What the node says that the filter's spatial sizes are, if it does.
    kernel_shape: tuple[int, ...] = ()
    # For int16 without a bias, whose type would otherwise tell.
    int32_accumulator: bool = False


Params = TypeVar("Params", bound=ConvParams)


class Filtering(Linear[Params]):
    """An operator on an image and a filter."""

    traits = Trait.CONVOLVES

    def check_filter(self) -> tuple[int, int, Shape]:
        """The filter's output channels, input channels and spatial sizes."""
        params, rank = self.params, self.x.rank
        check(
            rank >= 3, f"the input must have a batch, channels and a spatial axis, not rank {rank}"
        )
        check_rank(self.weights, rank, "the filter")
        check(params.groups is None or params.groups > 0, f"{params.groups} groups is not positive")
        self.filter_axes = params.filter_layout.axes(rank)
        self.channel_axis, self.weight_axis = params.layout.channel_axis, self.filter_axes[0]
        outputs, inputs, *kernel = (self.weights.shape[axis] for axis in self.filter_axes)
        check(
            params.kernel_shape in ((), tuple(kernel)),
            f"kernel_shape {format_shape(params.kernel_shape)} is not the filter's {kernel}",
        )
        return outputs, inputs, tuple(kernel)


class Convolving(Filtering[Params]):
    def check_shapes(self) -> Shape:
        layout = self.params.layout
        outputs, inputs, kernel = self.check_filter()
        batch, channels, sizes = layout.split_shape(self.x.shape)
        groups = self.params.groups or max(1, channels // max(1, inputs))
        check(
            channels == groups * inputs,
            f"the input has {channels} channels, but the filter takes {groups} x {inputs}",
        )
        check(outputs % groups == 0, f"{outputs} output channels do not split into {groups} groups")
        self.slides = self.params.window.slide(sizes, kernel)
        padded = padded_shape((batch, max(channels, outputs // max(1, inputs))), self.slides, 2)
        self.context.limits.check_bytes(4 * math.prod(padded), "the padded input")
        self.convolve = plan_convolution(layout, self.x.shape, outputs, groups, self.slides)
        return self.convolve.result_shape

    def sum_products(self, x: Array, weights: Array) -> Array:
        return self.convolve(x, weights.transpose(self.filter_axes))

    def scaling(self) -> Scaling:
        scaling = super().scaling()
        if self.x.element_type is DataType.UINT8:
            return scaling._replace(float32_product=self.has_channel_scales)
        if scaling.luci_has_kernel and self.context.arithmetic.luci_convolution_scales:
            return scaling._replace(float32_product=True)
        return scaling


class Conv(Convolving[ConvParams]):
    """Each output is the sum of a window of the input times a filter, plus that filter's bias."""

    traits = Trait.WEIGHS

    def hybrid_recipe(self, shape: Shape) -> Recipe:
        inputs = self.weights.shape[self.filter_axes[1]]
        asymmetric = self.has_channel_scales or inputs != self.x.shape[self.channel_axis]
        return Hybrid.where_defined(self, shape, asymmetric, self.x.rank - 1)


class DepthwiseConv2D(Convolving[ConvParams]):
    """A convolution in which input channel c alone feeds outputs c * m to c * m + m - 1."""

    traits = Trait.WEIGHS
    filter_axis = -1

    def check_shapes(self) -> Shape:
        check_rank(self.x, 4)
        inputs = self.check_filter()[1]
        check(inputs == 1, f"a depthwise filter must take 1 input channel, not {inputs}")
        return super().check_shapes()
