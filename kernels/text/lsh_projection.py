"""Locality-sensitive hashing, which TFLite defines by FarmHash's 64-bit fingerprint."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, UnsupportedError, check
from luci_interp.core.data_type import NUMBERS
from luci_interp.kernels.common.operands import check_rank, check_shape

_K1, _K2 = 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
# FarmHash has other recipes for longer keys. A key is a seed of 4 bytes and a row.
_LONGEST_ROW = 28


@dataclass(frozen=True)
class LshProjectionParams:
    # One number for each hash function, in place of one for each of its bits.
    is_sparse: bool


class LshProjection(Kernel[LshProjectionParams]):
    """For each seed, whether the weighted sum of the rows' fingerprints is positive."""

    takes = Arity(2, optional=1)
    types = NUMBERS
    typed_input = 1

    def configure(self) -> None:
        seeds, x, weights = self.inputs
        self.check_type(x)
        check_rank(seeds, 2, "the seeds")
        check(seeds.shape[1] <= 32, f"a hash has at most 32 bits, not {seeds.shape[1]}")
        check(x.rank > 0 and x.size > 0, f"the input {x.type} has no rows")
        if not weights.is_omitted:
            check_shape(weights, x.shape[:1], "the weights")
        # The bytes that are hashed are those of the file's type, whatever the precision.
        self._stored = (x.declared or x.type).element_type.numpy
        if x.size // x.shape[0] * self._stored.itemsize > _LONGEST_ROW:
            raise UnsupportedError(f"hashing rows of over {_LONGEST_ROW} bytes is not supported")
        count = seeds.shape[0] if self.params.is_sparse else seeds.size
        self.output.resize((count,), DataType.INT32)

    def execute(self) -> None:
        seeds, x, weights = self.inputs
        rows = x.data.astype(self._stored, order="C").reshape(x.shape[0], -1).view(np.uint8)
        self.context.limits.check_bytes(seeds.size * len(rows) * (4 + _LONGEST_ROW), "the keys")
        keys = np.empty((seeds.size, len(rows), 4 + rows.shape[1]), np.uint8)
        keys[..., :4] = seeds.data.astype("<f4").reshape(-1, 1, 1).view(np.uint8)
        keys[..., 4:] = rows
        terms = _fingerprint(keys).view(np.int64) * (1.0 if weights.is_omitted else weights.data)
        bits = terms.sum(axis=1) > 0
        if self.params.is_sparse:
            count, width = seeds.shape
            numbers = bits.reshape(count, width) @ (1 << np.arange(width))[::-1]
            self.output.write_rounded(numbers + (np.arange(count) << width))
        else:
            self.output.write_rounded(bits)


def _fingerprint(keys: Array) -> Array:
    """Of each key of 4 to 32 bytes along the last axis."""
    length = keys.shape[-1]
    factor = _K2 + 2 * length

    def word(start: int, size: int = 8) -> Array:
        part = np.ascontiguousarray(keys[..., start : start + size])
        return part.view(f"<u{size}")[..., 0].astype(np.uint64)

    if length < 8:
        u, v = length + (word(0, 4) << 3), word(length - 4, 4)
    elif length <= 16:
        head, tail = word(0) + _K2, word(length - 8)
        u, v = _rotate(tail, 37) * factor + head, (_rotate(head, 25) + tail) * factor
    else:
        head, second, tail = word(0) * _K1, word(8), word(length - 8) * factor
        u = _rotate(head + second, 43) + _rotate(tail, 30) + word(length - 16) * _K2
        v = head + _rotate(second + _K2, 18) + tail
    for _ in range(2):
        u = (u ^ v) * factor
        u ^= u >> 47
    return np.asarray(u * factor)


def _rotate(words: Array, bits: int) -> Array:
    return np.asarray((words >> bits) | (words << (64 - bits)))
