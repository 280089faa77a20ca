"""Functions of 8-bit and 16-bit codes as tables, and TFLite's interpolation in int16 ones."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from luci_interp.core import Array, DataType
from luci_interp.kernels.common.fixed_point import round_half_away

_LEAST, _MOST = DataType.INT16.integer_range
_SEGMENTS = 512


def all_codes(element_type: DataType) -> Array:
    """Every code of the type, in the order that `look_up` expects."""
    return np.arange(1 << element_type.bits).astype(element_type.numpy)


def look_up(table: Array, codes: Array) -> Array:
    return np.asarray(table.take(codes.view(f"u{codes.itemsize}")))


def look_up_pairs(table: Array, a: Array, b: Array) -> Array:
    """`table[a, b]` for 8-bit codes that broadcast together."""
    rows = a.view(np.uint8).astype(np.uint16)
    rows *= 256
    return look_up(table, rows + b.view(np.uint8))


def interpolation_table(
    function: Callable[[Array], Array],
    input_scale: np.floating[Any],
    input_zero_point: int,
    output_scale: np.floating[Any],
) -> Array:
    """513 int16 samples over the input's range, computed in the float type of the scales."""
    first, last = (input_scale * (code - input_zero_point) for code in (_LEAST, _MOST))
    width = (last - first) / _SEGMENTS
    gain = 65536 / (output_scale * _MOST - output_scale * _LEAST)
    knots = first + np.arange(_SEGMENTS + 1, dtype=input_scale.dtype) * width
    exact = function(knots) * gain
    samples = round_half_away(exact[:-1])
    # Each sample takes up half of the error in the middle of its segment.
    chord = round_half_away((exact[1:] + samples) / 2)
    curve = round_half_away(function(knots[:-1] + width / 2) * gain)
    samples = samples - np.nan_to_num(round_half_away((chord - curve) / 2), posinf=0, neginf=0)
    end = round_half_away(function(np.array([last])) * gain)
    return np.asarray(np.clip(np.append(samples, end), _LEAST, _MOST), np.int64)


def interpolate(table: Array, codes: Array) -> Array:
    segment, offset = np.divmod(codes - _LEAST, 128)
    rise = np.diff(table).astype(np.int16)[segment]
    return np.asarray((table[segment] + ((rise * offset + 64) >> 7)).astype(np.int16), np.int64)


def nearest_power_of_two(scale: float) -> int | None:
    """The exponent, if the scale is as near to a power of two as TFLite asks."""
    exponent = math.log2(scale)
    return round(exponent) if abs(exponent - round(exponent)) < 1e-3 else None


@cache
def _sigmoid_table() -> Array:
    """65536 * sigmoid(i / 24), each sample taking up half of the error in its segment's middle."""
    fine = 65536 / (1 + np.exp(-np.arange(511) / 48))
    left, middle, right = fine[:-1:2], fine[1::2], fine[2::2]
    return np.append(np.rint(left + (middle - (left + right) / 2) / 2), 65535).astype(np.int64)


def _table_position(codes: Array, scale: float, exact_exponents: tuple[int, ...]) -> Array:
    """The real values in units of 1 / (3 * 4096), by a factor of 15 bits."""
    exponent = nearest_power_of_two(scale)
    if exponent is not None and exponent in exact_exponents:
        return codes * (3 << (exponent + 12))
    factor, shift = scale * 3 * 4096, 0
    while factor <= _MOST / 2 and shift <= 30:
        factor, shift = factor * 2, shift + 1
    return np.asarray((codes * int(factor) + (1 << shift >> 1)) >> shift)


def _upper_sigmoid(position: Array, bits: int, beyond: int) -> Array:
    """Interpolate the table at |position| / 2**bits, keeping those extra bits."""
    table = _sigmoid_table()
    segment, offset = np.divmod(np.abs(position), 1 << bits)
    inside = np.minimum(segment, 254)
    values = (table[inside] << bits) + offset * np.diff(table)[inside]
    return np.where(segment == inside, values, beyond << bits)


def int16_sigmoid(codes: Array, scale: float) -> Array:
    """In steps of 2**-15."""
    position = _table_position(codes, scale, (-12,))
    upper = (_upper_sigmoid(position, 9, beyond=65534) + 512) >> 10
    return np.asarray(np.where(position < 0, 32768 - upper, upper))


def int16_tanh(codes: Array, scale: float) -> Array:
    """2 * sigmoid(2 * x) - 1, in steps of 2**-15."""
    position = _table_position(codes, scale, (-12, -11))
    upper = ((_upper_sigmoid(position, 8, beyond=65535) + 128) >> 8) - 32768
    return np.asarray(np.where(position < 0, -upper, upper))
