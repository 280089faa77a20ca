"""Where an image keeps its channels."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum

import numpy as np

from luci_interp.core import Array, Shape


class Layout(StrEnum):
    CHANNELS_FIRST = "channels_first"
    CHANNELS_LAST = "channels_last"

    @property
    def channel_axis(self) -> int:
        return 1 if self is Layout.CHANNELS_FIRST else -1

    def split_shape(self, shape: Shape) -> tuple[int, int, Shape]:
        """The batch size, the channel count and the spatial sizes."""
        spatial = shape[2:] if self is Layout.CHANNELS_FIRST else shape[1:-1]
        return shape[0], shape[self.channel_axis], spatial

    def join_shape(self, batch: int, channels: int, spatial: Iterable[int]) -> Shape:
        if self is Layout.CHANNELS_FIRST:
            return (batch, channels, *spatial)
        return (batch, *spatial, channels)

    def to_channels_first(self, array: Array) -> Array:
        return np.moveaxis(array, self.channel_axis, 1)

    def from_channels_first(self, array: Array) -> Array:
        return np.moveaxis(array, 1, self.channel_axis)
