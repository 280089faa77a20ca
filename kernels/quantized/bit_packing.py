"""Small codes packed side by side into words, lowest bits first."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, check
from luci_interp.kernels.common.operands import read_scalar, resolve_axis

_WORDS = frozenset({DataType.UINT8, DataType.UINT32})


@dataclass(frozen=True)
class BitPackingParams:
    """Each group of codes is one number in this radix. Codes of n bits have radix 2**n."""

    radix: int
    group_size: int = 1
    axis: int = -1
    # Only packing needs it.
    word_type: DataType = DataType.UINT8


class _BitPacking(Kernel[BitPackingParams]):
    def check_operands(self) -> None:
        radix, size = self.params.radix, self.params.group_size
        self.check_type(self.inputs[0])
        check(2 <= radix <= 256, f"radix {radix} is not from 2 to 256")
        check(0 < size < 63 and radix**size < 2**63, f"groups of {size} codes do not fit an int64")
        self.axis = resolve_axis(self.params.axis, self.inputs[0].rank)
        self.group_bits: int = (radix**size - 1).bit_length()
        self.place_values = radix ** np.arange(size, dtype=np.int64)

    def group_count(self, codes: int) -> int:
        return -(-codes // self.params.group_size)

    def word_count(self, codes: int, word_type: DataType) -> int:
        return -(-self.group_count(codes) * self.group_bits // word_type.bits)

    def resize_output(self, length: int, element_type: DataType) -> None:
        shape = list(self.inputs[0].shape)
        shape[self.axis] = length
        self.output.resize(shape, element_type)


def _regroup(x: Array, count: int, size: int) -> Array:
    """The last axis as `count` groups of `size`, cut off or filled up with zeros."""
    missing = max(count * size - x.shape[-1], 0)
    padded = np.pad(x[..., : count * size], [(0, 0)] * (x.ndim - 1) + [(0, missing)])
    return padded.reshape(*x.shape[:-1], count, size)


def _join(groups: Array) -> Array:
    return groups.reshape(*groups.shape[:-2], groups.shape[-2] * groups.shape[-1])


def _bit_stream(words: Array, bits: int) -> Array:
    """The lowest bits of each word, one after another along the last axis."""
    octets = np.ascontiguousarray(words)[..., None].view(np.uint8)
    return _join(np.unpackbits(octets, -1, bits, "little"))


def _words(stream: Array, count: int, bits: int, word_type: DataType) -> Array:
    octets = np.packbits(_regroup(stream, count, bits), -1, "little")
    return _join(_regroup(octets, 1, word_type.bits // 8)).view(word_type.numpy)[..., 0]


class PackBits(_BitPacking):
    types = frozenset({DataType.UINT8})

    def configure(self) -> None:
        self.check_operands()
        word_type = self.params.word_type
        self.resize_output(self.word_count(self.inputs[0].shape[self.axis], word_type), word_type)
        self.check_type(self.output, _WORDS, "a result")

    def execute(self) -> None:
        codes, y = np.moveaxis(self.inputs[0].data, self.axis, -1), self.output
        greatest, radix = int(codes.max(initial=0)), self.params.radix
        check(greatest < radix, f"code {greatest} is not below the radix {radix}")
        groups = _regroup(codes, self.group_count(codes.shape[-1]), self.params.group_size)
        stream = _bit_stream(groups @ self.place_values, self.group_bits)
        words = _words(stream, y.shape[self.axis], y.element_type.bits, y.element_type)
        y.write(np.moveaxis(words, -1, self.axis))


class UnpackBits(_BitPacking):
    """The second input says how many codes lie along the axis."""

    takes = Arity(2)
    types = _WORDS

    def configure(self) -> None:
        self.check_operands()
        x = self.inputs[0]
        self.check_type(self.inputs[1], frozenset({DataType.INT64}), "a count")
        count = read_scalar(self.inputs[1], "the count")
        check(count >= 0, f"the count {count} is negative")
        needed, given = self.word_count(count, x.element_type), x.shape[self.axis]
        check(needed == given, f"{count} codes take {needed} words, not {given}")
        self.resize_output(count, DataType.UINT8)

    def execute(self) -> None:
        x, radix, count = self.inputs[0], self.params.radix, self.output.shape[self.axis]
        stream = _bit_stream(np.moveaxis(x.data, self.axis, -1), x.element_type.bits)
        groups = _words(stream, self.group_count(count), self.group_bits, DataType.INT64)
        size = self.params.group_size
        check((groups < radix**size).all(), f"a group is not {size} digits of radix {radix}")
        codes = _join(groups[..., None] // self.place_values % radix)[..., :count]
        self.output.write_rounded(np.moveaxis(codes, -1, self.axis))
