"""How TFLite quantizes float activations on the fly, to multiply them by 8-bit weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from luci_interp.core import Array
from luci_interp.kernels.common.fixed_point import round_half_away

# No step, which is an int8 code less an int8 zero point, is larger.
LARGEST_STEP = 255


class QuantizedRows(NamedTuple):
    """x is about steps * scale. Both have x's float type; `scale` has 1 for the row's axes."""

    steps: Array
    scale: Array


def quantize_rows(x: Array, asymmetric: bool, row_rank: int = 1) -> QuantizedRows:
    """Quantize each row, which is the last `row_rank` axes, to int8 by its own range."""
    axes = tuple(range(x.ndim - row_rank, x.ndim))
    low = x.min(axes, keepdims=True, initial=0)
    high = x.max(axes, keepdims=True, initial=0)
    return _asymmetric(x, low, high) if asymmetric else _symmetric(x, np.maximum(-low, high))


def _symmetric(x: Array, reach: Array) -> QuantizedRows:
    reach = np.where(reach == 0, 127, reach)
    return QuantizedRows(np.clip(round_half_away(x * (127 / reach)), -127, 127), reach / 127)


def _asymmetric(x: Array, low: Array, high: Array) -> QuantizedRows:
    # As in its vector code, which decides the ties that rows from a quantized table are full of.
    scale = np.where(low == high, 1, (high - low).astype(np.float64) / 255)
    low, high = low.astype(np.float64), high.astype(np.float64)
    # The zero point is measured from the end of the range that gives the smaller error.
    from_low = 128 + np.abs(low / scale) < 127 + np.abs(high / scale)
    zero_point = round_half_away(np.where(from_low, -128 - low / scale, 127 - high / scale))
    zero_point, scale = np.clip(zero_point, -128, 127).astype(x.dtype), scale.astype(x.dtype)
    codes = np.clip(zero_point + round_half_away(x * (1 / scale)), -128, 127)
    return QuantizedRows(codes - zero_point, scale)
