"""From an integer accumulator to the steps of a quantized result."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from luci_interp.core import Array, check
from luci_interp.kernels import fixed_point


class Rescaler(ABC):
    """Multiplies by `real`, one number for each column, and rounds."""

    def __init__(self, real: Array) -> None:
        check((real >= 0).all(), "the scales give a multiplier that is negative or NaN")
        self.real = real
        self.multiplier = fixed_point.quantize_multiplier(real)

    @abstractmethod
    def __call__(self, sums: Array) -> Array:
        """Whole numbers, in a fresh array."""

    def describe(self, column: int) -> str:
        mantissa, exponent = (part[column] for part in self.multiplier)
        return f"{self.real[column]:.9g} (mantissa {mantissa}, shift {exponent})"


class TwoRoundings(Rescaler):
    """`fixed_point.multiply`, in fewer passes.

    With h = (x * m + 2**30) >> 31, that is (h + half - (x < 0)) >> n. Nested floors merge, so
    one shift by 31 + n does, once the inner terms are moved up by 31 bits. The sum stays below
    2**62 + 2**61 + 2**30.
    """

    def __init__(self, real: Array) -> None:
        super().__init__(real)
        bits = np.maximum(-self.multiplier.exponent, 0)
        self._shifts_left = bool((self.multiplier.exponent > 0).any())
        self._half = (1 << 30) + ((1 << bits) >> 1 << 31)
        self._if_negative = np.where(bits > 0, fixed_point.INT32_MIN, 0).astype(np.int32)
        self._shift = bits + 31

    def __call__(self, sums: Array) -> Array:
        if self._shifts_left:
            return fixed_point.multiply(sums, self.multiplier)
        result = sums.astype(np.int64)
        result *= self.multiplier.mantissa
        result += self._half
        result += sums & self._if_negative
        result >>= self._shift
        return result


class NarrowMantissa(Rescaler):
    """For 64-bit accumulators: a mantissa of 16 bits, and one rounding."""

    def __call__(self, sums: Array) -> Array:
        return fixed_point.multiply_wide(sums, self.multiplier)


class FloatProduct(Rescaler):
    """One product in float64, rounded half away from zero."""

    def __call__(self, sums: Array) -> Array:
        return fixed_point.round_half_away(sums * self.real)

    def describe(self, column: int) -> str:
        return f"{self.real[column]:.9g} (applied in float64)"
