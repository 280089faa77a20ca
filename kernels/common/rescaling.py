"""From an integer accumulator to the steps of a quantized result."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from luci_interp.core import Array, check
from luci_interp.kernels.common import fixed_point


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


class ByteShortcut:
    """clamp(z + TwoRoundings(sum + bias)) from float32 sums to 8-bit codes, in five passes.

    The code is floor(sum * gain + offset), with a smaller offset where sum + bias is negative.
    Gain and offset are multiples of 2**-(31 + n), which float64 mostly holds exactly: `is_exact`.
    """

    def __init__(self, real: Array, bias: Array, zero_point: int, low: int, high: int) -> None:
        self._multiplier = mantissa, exponent = fixed_point.quantize_multiplier(real)
        self._bias, self._zero_point, self._low, self._high = bias, zero_point, low, high
        gain = np.ldexp(mantissa, exponent - 31)
        nudge = np.where(exponent < 0, np.ldexp(1.0, exponent), 0)
        offset = bias * gain + (0.5 + nudge / 2 + (zero_point - low))
        self._terms = [gain, offset]
        # After a ReLU, all negative totals give the least code however they round.
        if low < zero_point:
            self._terms += [nudge.astype(np.float32), np.negative(bias, dtype=np.float32)]

    @property
    def width(self) -> int:
        """The sums in a row."""
        return len(self._terms[0])

    @property
    def nbytes(self) -> int:
        return sum(term.nbytes for term in self._terms)

    def repeat(self, pixels: int) -> None:
        """From now on, take rows of that many pixels: NumPy is slow to broadcast a short row."""
        self._terms = [np.tile(term, pixels) for term in self._terms]

    def __call__(self, sums: Array) -> Array:
        """The codes' bits, as uint8, for rows of sums."""
        return self._codes(sums, *self._terms)

    def _codes(self, sums: Array, gain: Array, offset: Array, *for_negative: Array) -> Array:
        levels = sums.astype(np.float64)
        levels *= gain
        levels += offset
        if for_negative:
            nudge, negative_below = for_negative
            levels -= (sums < negative_below) * nudge
        codes = levels.clip(0.0, float(self._high - self._low), out=levels).astype(np.uint8)
        codes += self._low & 255
        return codes

    def is_exact(self) -> bool:
        """Whether every sum below 2**24 gives the true code."""
        mantissa, exponent = self._multiplier
        bias, gain = self._bias.astype(np.int64), self._terms[0]
        if self._low > self._high or (exponent > 0).any() or (abs(bias) >= 2**31 - 2**24).any():
            return False
        # Where all sums that escape the clamp are below 2**22, no step needs over 53 bits.
        (unsure,) = np.nonzero(((2**22 - abs(bias)) * gain <= 2**9) & (gain > 0))
        if not unsure.size:
            return True
        # Elsewhere both forms still rise with the sum, so it is enough to try around each step.
        gain, offset, *for_negative = terms = [term[unsure] for term in self._terms]
        rises = (np.arange(1, 256)[:, None] - offset) / gain
        if for_negative:
            rises += (rises < -bias[unsure]) * for_negative[0] / gain
        sums = np.concatenate([np.rint(rises) + step for step in (-1, 0, 1)]).clip(-(2**24), 2**24)
        multiplier = fixed_point.Multiplier(mantissa[unsure], exponent[unsure])
        steps = fixed_point.multiply(sums.astype(np.int64) + bias[unsure], multiplier)
        codes = np.clip(steps + self._zero_point, self._low, self._high)
        return np.array_equal(self._codes(sums.astype(np.float32), *terms), codes & 255)
