"""Operators that spread each input over a window of the result."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Shape, Trait, check
from luci_interp.core.data_type import ANY_TYPE
from luci_interp.core.domains import ResultShape
from luci_interp.core.tensor_type import format_shape
from luci_interp.kernels.common.fused import Activation
from luci_interp.kernels.common.operands import (
    check_rank,
    check_shape,
    read_shape,
    warn_if_luci,
    widen,
)
from luci_interp.kernels.common.window import Padding, Slide, Window, check_kernel, output_sizes
from luci_interp.kernels.linear.convolution import ConvParams, Filtering
from luci_interp.kernels.linear.patches import add_patches, convolve_transposed
from luci_interp.kernels.linear.recipes import Scaling


@dataclass(frozen=True)
class ConvTransposeParams(ConvParams):
    # Cells added at the end of each spatial axis.
    output_padding: tuple[int, ...] = ()
    # The result's spatial sizes, from which the pads then follow.
    output_shape: tuple[int, ...] = ()


class ConvTranspose(Filtering[ConvTransposeParams]):
    """Input i times tap t adds into output i * stride + t * dilation - pad.

    With a fourth operand, the shape of the result as circle gives it, the pads are those of the
    forward convolution over that shape.
    """

    takes = Arity(2, 2)
    traits = Trait.WEIGHS
    domains = {3: ResultShape()}

    def check_shapes(self) -> Shape:
        layout, wanted = self.params.layout, self.inputs[3]
        outputs, inputs, kernel = self.check_filter()
        batch, channels, sizes = layout.split_shape(self.x.shape)
        self.groups = self.params.groups or 1
        check(channels == inputs, f"the input has {channels} channels, the filter takes {inputs}")
        check(
            inputs % self.groups == 0, f"{inputs} channels do not split into {self.groups} groups"
        )
        check_kernel(kernel, len(sizes))
        if wanted.is_omitted:
            self.slides = self._slides_from_params(sizes, kernel)
        else:
            self.slides = self._slides_from_shape(read_shape(wanted), sizes, kernel)
        shape = layout.join_shape(batch, outputs * self.groups, (s.size for s in self.slides))
        if not wanted.is_omitted:
            check(
                read_shape(wanted) == shape,
                f"the result is {format_shape(shape)}, not {format_shape(read_shape(wanted))}",
            )
        return shape

    def _slides_from_shape(self, shape: Shape, sizes: Shape, kernel: Shape) -> list[Slide]:
        check(len(shape) == self.x.rank, f"the shape {list(shape)} must have rank {self.x.rank}")
        forward = self.params.window.slide(self.params.layout.split_shape(shape)[2], kernel)
        return [slide._replace(outputs=size) for slide, size in zip(forward, sizes)]

    def _slides_from_params(self, sizes: Shape, kernel: Shape) -> list[Slide]:
        params, rank = self.params, len(sizes)
        window = params.window
        extras = params.output_padding or (0,) * rank
        check(len(extras) == rank, f"output_padding {list(extras)} does not suit {rank} axes")
        # Exporters have also written the batch and the channels.
        wanted = (
            params.output_shape[2:] if len(params.output_shape) == rank + 2 else params.output_shape
        )
        check(len(wanted) in (0, rank), f"output_shape {list(wanted)} does not suit {rank} axes")
        is_same = window.padding in (Padding.SAME_UPPER, Padding.SAME_LOWER)
        slides = []
        for axis, (stride, dilation, pads) in enumerate(window.steps(rank)):
            size, extra = sizes[axis], extras[axis]
            check(
                0 <= extra < max(stride, dilation),
                f"output_padding {extra} must be less than the stride or the dilation",
            )
            full = (size - 1) * stride + (kernel[axis] - 1) * dilation + 1 + extra
            if wanted or is_same:
                length = wanted[axis] if wanted else size * stride
                pads = window.split(max(0, full - length))
            else:
                length = full - sum(pads)
            check(length >= 0, f"spatial axis {axis} of the result would have size {length}")
            slides.append(Slide(length, kernel[axis], stride, dilation, *pads, size))
        return slides

    def sum_products(self, x: Array, weights: Array) -> Array:
        layout = self.params.layout
        filters = weights.transpose(self.filter_axes).swapaxes(0, 1)
        sums = convolve_transposed(layout.to_channels_first(x), filters, self.slides, self.groups)
        return np.ascontiguousarray(layout.from_channels_first(sums))

    def scaling(self) -> Scaling:
        scaling = super().scaling()
        has_kernel = scaling.luci_has_kernel and self.x.element_type is not DataType.INT8
        like_luci = has_kernel and self.context.arithmetic.luci_convolution_scales
        return scaling._replace(
            luci_has_kernel=has_kernel, float32_product=scaling.float32_product or like_luci
        )

    def configure(self) -> None:
        super().configure()
        is_fused = self.activation not in (None, Activation.NONE)
        if is_fused and self.x.rank == 4:
            warn_if_luci(self, f"does not apply the fused {self.activation}")


class Col2Im(Kernel[Window]):
    """Add blocks, given as the columns of [batch, channels * taps, blocks], into an image."""

    takes = Arity(3)
    types = ANY_TYPE - {DataType.STRING}

    def configure(self) -> None:
        columns, image_shape, block_shape = self.inputs
        self.check_type(columns)
        check_rank(columns, 3)
        sizes, self.block = read_shape(image_shape), read_shape(block_shape)
        check(sizes, "the image must have a spatial axis")
        self.slides = self.params.slide(sizes, self.block)
        batch, taps = columns.shape[0], math.prod(self.block)
        channels = max(columns.shape[1] // taps, min(columns.shape[1], 1))
        blocks = math.prod(output_sizes(self.slides))
        check_shape(columns, (batch, channels * taps, blocks), "the input")
        self.output.resize((batch, channels, *sizes), like=columns)

    def execute(self) -> None:
        columns = widen(self.inputs[0].data)
        image = np.zeros(self.output.shape, columns.dtype)
        if columns.size:
            patches = columns.reshape(*image.shape[:2], *self.block, *output_sizes(self.slides))
            add_patches(image, patches, self.slides)
        self.output.write_rounded(image)
