"""The geometry of a window that slides over an image, shared by convolutions and pools."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from luci_interp.core import Array, Shape, check


class Padding(StrEnum):
    EXPLICIT = "explicit"
    # ceil(size / stride) outputs. An odd pad's extra cell goes after (UPPER) or before (LOWER).
    SAME_UPPER = "same_upper"
    SAME_LOWER = "same_lower"
    VALID = "valid"


class Slide(NamedTuple):
    """How the window moves along one axis. Output i starts at cell i * stride - before."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    outputs: int

    @property
    def span(self) -> int:
        """The cells from the window's first tap to its last."""
        return (self.kernel - 1) * self.dilation + 1

    @property
    def reach(self) -> int:
        """The cells from the first window's start to the last one's end."""
        return (self.outputs - 1) * self.stride + self.span if self.outputs else 0

    @property
    def overhang(self) -> int:
        """The cells that the last window reads past the image. Ceil mode may exceed `after`."""
        return max(0, self.reach - self.before - self.size)

    def cells(self) -> Array:
        """The cell under each [output, tap]. Those outside 0..size-1 are padding."""
        starts = np.arange(self.outputs) * self.stride - self.before
        return starts[:, None] + np.arange(self.kernel) * self.dilation


@dataclass(frozen=True)
class Window:
    """One entry for each spatial axis. An empty tuple means steps of 1, or no pads."""

    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    padding: Padding = Padding.EXPLICIT
    # (before, after), used only with explicit padding.
    pads: tuple[tuple[int, int], ...] = ()

    def steps(self, rank: int) -> list[tuple[int, int, tuple[int, int]]]:
        """Each axis's stride, dilation and explicit pads, checked and with defaults filled in."""
        strides, dilations = self.strides or (1,) * rank, self.dilations or (1,) * rank
        pads = self.pads if self.pads and self.padding == Padding.EXPLICIT else ((0, 0),) * rank
        for name, values in (("strides", strides), ("dilations", dilations), ("pads", pads)):
            check(len(values) == rank, f"{name} {list(values)} do not suit {rank} spatial axes")
        for name, values in (("strides", strides), ("dilations", dilations)):
            check(min(values, default=1) > 0, f"{name} {list(values)} must be positive")
        check(min(map(min, pads), default=0) >= 0, f"pads {list(pads)} must not be negative")
        return list(zip(strides, dilations, pads))

    def slide(self, sizes: Shape, kernel: Shape, ceil_mode: bool = False) -> tuple[Slide, ...]:
        """Resolve the pads and output sizes for an image of these spatial sizes.

        With explicit padding, `ceil_mode` adds a last, partial window unless it starts in the pad.
        """
        check_kernel(kernel, len(sizes))
        slides = []
        for size, taps, (stride, dilation, pads) in zip(sizes, kernel, self.steps(len(sizes))):
            span = (taps - 1) * dilation + 1
            if self.padding in (Padding.SAME_UPPER, Padding.SAME_LOWER):
                outputs = -(-size // stride)
                pads = self.split(max(0, (outputs - 1) * stride + span - size))
            else:
                room = size + sum(pads) - span
                outputs = room // stride + 1
                if ceil_mode and self.padding == Padding.EXPLICIT:
                    outputs = -(-room // stride) + 1
                    outputs -= (outputs - 1) * stride >= size + pads[0]
                check(outputs >= 0, f"a window of {span} does not fit in {size + sum(pads)} cells")
            slides.append(Slide(size, taps, stride, dilation, *pads, outputs))
        return tuple(slides)

    def split(self, total: int) -> tuple[int, int]:
        """Share a total pad between the two ends of an axis."""
        before = total // 2 if self.padding == Padding.SAME_UPPER else total - total // 2
        return before, total - before


def check_kernel(kernel: Shape, rank: int) -> None:
    check(len(kernel) == rank, f"a kernel of {list(kernel)} does not suit {rank} spatial axes")
    check(min(kernel, default=1) > 0, f"the kernel sizes {list(kernel)} must be positive")


def output_sizes(slides: Sequence[Slide]) -> Shape:
    return tuple(slide.outputs for slide in slides)


def padded_shape(shape: Shape, slides: Sequence[Slide], first_axis: int) -> Shape:
    """The shape that `pad_image` gives. The spatial axes start at `first_axis`."""
    sizes = (slide.before + slide.size + slide.overhang for slide in slides)
    return (*shape[:first_axis], *sizes, *shape[first_axis + len(slides) :])


def interior(slides: Sequence[Slide], first_axis: int) -> tuple[slice, ...]:
    """The index of the image within the padded image."""
    spatial = (slice(slide.before, slide.before + slide.size) for slide in slides)
    return (*[slice(None)] * first_axis, *spatial)


def pad_image(image: Array, slides: Sequence[Slide], first_axis: int, fill: float = 0) -> Array:
    """The image with every cell that a window reads; the image itself if it has them all."""
    shape = padded_shape(image.shape, slides, first_axis)
    if shape == image.shape:
        return image
    padded = np.full(shape, fill, image.dtype)
    padded[interior(slides, first_axis)] = image
    return padded


def window_view(padded: Array, slides: Sequence[Slide], first_axis: int) -> Array:
    """A view of a padded image: spatial axes count outputs, and the taps follow as last axes."""
    shape, strides = list(padded.shape), list(padded.strides)
    for axis, slide in enumerate(slides, first_axis):
        check(slide.reach <= padded.shape[axis], "the windows reach past the padded image")
        shape[axis] = slide.outputs
        shape.append(slide.kernel)
        # A step that is never taken may be too large for NumPy.
        strides[axis] *= slide.stride if slide.outputs > 1 else 0
        strides.append(padded.strides[axis] * (slide.dilation if slide.kernel > 1 else 0))
    return as_strided(padded, shape, strides, writeable=False)
