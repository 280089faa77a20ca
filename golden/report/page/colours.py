"""Numbers as colours, and arrays of them as images."""

from __future__ import annotations

import base64
import io
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Array

# Each stop is a place from 0 to 1, then red, green, blue and opacity.
Ramp = tuple[tuple[float, int, int, int, int], ...]

# Rising in lightness, so that the order survives colour blindness and grey print.
SEQUENTIAL: Ramp = (
    (0.0, 24, 28, 84, 255),
    (0.35, 36, 106, 150, 255),
    (0.68, 72, 180, 140, 255),
    (1.0, 250, 236, 110, 255),
)
# Clear at zero, where the page's own background shows in a light or a dark scheme.
DIVERGING: Ramp = (
    (0.0, 40, 110, 235, 255),
    (0.499, 40, 110, 235, 0),
    (0.501, 224, 54, 44, 0),
    (1.0, 224, 54, 44, 255),
)
NOT_FINITE = (255, 0, 255, 255)
_NO_ELEMENT = (128, 128, 128, 90)
# Odd, so that zero has a level; a palette has room for these and the two colours above.
_LEVELS = 253


@dataclass(frozen=True)
class Span:
    low: float
    high: float

    @classmethod
    def of(cls, *arrays: Array) -> Span:
        """From the least finite element to the greatest."""
        low = min(float(np.min(a, initial=np.inf, where=np.isfinite(a))) for a in arrays)
        high = max(float(np.max(a, initial=-np.inf, where=np.isfinite(a))) for a in arrays)
        return cls(low, high) if low <= high else cls(0, 0)

    def around_zero(self) -> Span:
        reach = max(abs(self.low), abs(self.high))
        return Span(0 - reach, reach)

    def levels(self, values: Array, count: int) -> Array:
        """Which of `count` equal parts holds each finite value."""
        # Halved, since the width of a span can overflow.
        width = self.high / 2 - self.low / 2
        share = (values / 2 - self.low / 2) / width if width else np.full(values.shape, 0.5)
        return np.asarray(np.minimum(share * count, count - 1), np.intp)


@dataclass(frozen=True)
class ColourScale:
    span: Span
    ramp: Ramp

    def paint(self, values: Array, is_element: Array) -> str:
        """A PNG with a pixel for each value, as a `data:` address."""
        levels = np.where(is_element, _LEVELS, _LEVELS + 1)
        finite = is_element & np.isfinite(values)
        levels[finite] = self.span.levels(values[finite], _LEVELS)
        return self._png(levels)

    def legend(self) -> str:
        return self._png(np.arange(_LEVELS)[None])

    def _png(self, levels: Array) -> str:
        from PIL import Image

        places, *parts = np.transpose(self.ramp)
        shades = [np.interp(np.linspace(0, 1, _LEVELS), places, part) for part in parts]
        palette = np.vstack([np.transpose(shades), NOT_FINITE, _NO_ELEMENT])
        image = Image.fromarray(levels.astype(np.uint8))
        image.putpalette(palette.round().astype(np.uint8).tobytes(), "RGBA")
        file = io.BytesIO()
        image.save(file, "PNG")
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
