"""The integer recipes of Softmax and LogSoftmax.

Each takes int64 codes that compete along axis 1, and gives steps from the result's zero point.
"""

from __future__ import annotations

from functools import cache, lru_cache

import numpy as np

from luci_interp.core import Array, check
from luci_interp.kernels.common import fixed_point
from luci_interp.kernels.common.lookup import interpolate, interpolation_table

# How many integer bits a scaled gap, and a sum of exponentials, have.
_GAP_BITS, _SUM_BITS = 5, 12


def gaps_to_top(rows: Array) -> Array:
    """How far each code lies below the greatest of its row."""
    return np.asarray(rows.max(1, keepdims=True) - rows)


def sum_in_order(powers: Array) -> Array:
    """Left to right, as C does. NumPy's pairwise sum would round otherwise."""
    return np.cumsum(powers, 1)[:, -1:]


def _float32_powers(rows: Array, scale: np.float32) -> Array:
    exponents = -scale * np.arange(256, dtype=np.float32)
    return np.asarray(np.exp(exponents, dtype=np.float64).astype(np.float32)[gaps_to_top(rows)])


def table_softmax(rows: Array, scale: float, beta: float, output_scale: float) -> Array:
    powers = _float32_powers(rows, np.float32(scale) * beta)
    return fixed_point.round_half_away(powers * (1 / (sum_in_order(powers) * output_scale)))


def table_log_softmax(rows: Array, scale: float, output_scale: float) -> Array:
    total = sum_in_order(_float32_powers(rows, np.float32(scale)))
    scores = rows.astype(np.float32)
    log_total = np.log(total, dtype=np.float64).astype(np.float32)
    offset = (scale * scores.max(1, keepdims=True) + log_total) / output_scale
    return np.asarray(np.rint(np.float32(scale) / output_scale * scores - offset))


class _Exponentials:
    """The fixed-point exponential of each 8-bit gap."""

    def __init__(self, scale: float) -> None:
        one = 1 << (31 - _GAP_BITS)
        self.multiplier = fixed_point.quantize_multiplier(min(scale * one, fixed_point.INT32_MAX))
        # A wider gap would overflow, and counts for nothing.
        self.widest = ((1 << _GAP_BITS) - 1) * one >> max(int(self.multiplier.exponent), 0)
        every_gap = np.arange(256)
        self.scaled = fixed_point.multiply(-np.minimum(every_gap, self.widest), self.multiplier)
        self.powers = fixed_point.exp_of_negative(self.scaled, _GAP_BITS) * (
            every_gap <= self.widest
        )
        self._terms = fixed_point.rounding_shift_right(self.powers, _SUM_BITS)

    def total(self, gaps: Array) -> Array:
        """The sum in each row."""
        return np.asarray(self._terms[gaps].sum(1, keepdims=True))


_exponentials = lru_cache(maxsize=256)(_Exponentials)


def fixed_point_softmax(rows: Array, scale: float, bits: int) -> Array:
    """Probabilities in steps of 2**-bits."""
    table, gaps = _exponentials(scale), gaps_to_top(rows)
    total = table.total(gaps)
    # A sum that overflows TFLite's int32 gives up its lowest bits here.
    excess = np.maximum(fixed_point.bit_length(total) - 31, 0)
    inverse, shift = fixed_point.reciprocal(total >> excess, _SUM_BITS)
    shares = fixed_point.doubling_high_multiply(inverse, table.powers[gaps])
    return fixed_point.rounding_shift_right(shares, shift + excess + 31 - bits)


def fixed_point_log_softmax(rows: Array, scale: float) -> Array:
    """Log-probabilities in steps of 1/16."""
    table, gaps = _exponentials(scale), gaps_to_top(rows)
    total = table.total(gaps)
    check(total.max() <= fixed_point.INT32_MAX, "the exponentials sum to 4096 or more")
    log_total = fixed_point.log(total, _SUM_BITS, _GAP_BITS)
    steps = fixed_point.rounding_shift_right(table.scaled[gaps] - log_total, 27 - _GAP_BITS)
    mantissa, exponent = table.multiplier
    back = fixed_point.quantize_multiplier(2.0 ** (31 - exponent) / mantissa)
    overflowing = -fixed_point.multiply(log_total + fixed_point.INT32_MIN, back)
    return np.where(gaps < np.minimum(table.widest + 1, overflowing), steps, -255)


@cache
def _int16_tables() -> tuple[Array, Array]:
    """exp on [-10, 0] and 1/x on [1, 2]."""
    step = np.float64(1 / 65535)
    exp = interpolation_table(np.exp, np.float64(10 / 65535), 32767, 2 * step)
    return exp, interpolation_table(lambda x: 1 / (1 + x), step, -32768, 2 * step)


def int16_softmax(rows: Array, scale: float) -> Array:
    """Probabilities in steps of 2**-15."""
    exp, invert = _int16_tables()
    multiplier = fixed_point.quantize_multiplier(scale / (10 / 65535))
    gaps = fixed_point.multiply(-gaps_to_top(rows), multiplier)
    powers = interpolate(exp, np.clip(gaps + 32767, -32768, 32767))
    total = powers.sum(1, keepdims=True)
    bits = fixed_point.bit_length(total) - 1
    # The sum's leading 17 bits, rounded, are 1.0 to 2.0.
    leading = ((total << 17 >> bits) + 1) >> 1
    inverse = interpolate(invert, np.minimum(leading - (3 << 15), 32767))
    return fixed_point.rounding_shift_right(powers * inverse, bits)
