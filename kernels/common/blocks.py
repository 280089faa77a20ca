"""Weights that are packed into bytes, and that have a scale for each block of a row."""

import math
from collections.abc import Callable

import numpy as np

from luci_interp.core import Array

# Weights that are expanded at once: they are still in the processor's cache for the product.
_BAND = 1 << 17


def unpack_codes(packed: Array, bits: int) -> Array:
    """The unsigned codes of 2, 4 or 8 bits along the last axis, low bits first."""
    per_byte = 8 // bits
    codes = np.empty((*packed.shape[:-1], packed.shape[-1] * per_byte), np.uint8)
    for at in range(per_byte):
        codes[..., at::per_byte] = (packed >> at * bits) & ((1 << bits) - 1)
    return codes


def expand_blocks(codes: Array, scales: Array, zeros: Array | int = 0) -> Array:
    """(codes - zeros) * scales, in the scales' type. A row has a block for each scale."""
    size = codes.shape[-1] // max(scales.shape[-1], 1)
    blocks = codes.astype(scales.dtype).reshape(*scales.shape, size)
    blocks -= np.expand_dims(zeros, -1).astype(scales.dtype)
    blocks *= scales[..., None]
    return blocks.reshape(codes.shape)


def multiply_in_bands(x: Array, units: int, expand: Callable[[slice], Array]) -> Array:
    """x @ weights.T, where `expand` gives some units' weights. All of them never exist at once."""
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    y = np.empty((len(rows), units), x.dtype)
    count = max(_BAND // max(x.shape[-1], 1), 64)
    for start in range(0, units, count):
        band = slice(start, start + count)
        y[:, band] = rows @ expand(band).T
    return y.reshape(*x.shape[:-1], units)
