"""The block formats of GGUF. A decoder takes an array of block records and gives float32 rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from luci_interp.core import Array
from luci_interp.kernels.quantized import gguf_codebooks as books
from luci_interp.kernels.quantized.ggml import BLOCK_LAYOUTS, decode_blocks

Decoder: TypeAlias = Callable[[Array], Array]

_NONLINEAR = np.array([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113])
# Twice the values of float4e2m1; the scales are halved to match.
_FLOAT4 = np.outer([1, -1], [0, 1, 2, 3, 4, 6, 8, 12]).ravel()


class BlockFormat(NamedTuple):
    length: int
    record: np.dtype[Any]
    decode: Decoder


FORMATS: dict[str, BlockFormat] = {}


def _format(name: str, length: int, **fields: str) -> Callable[[Decoder], Decoder]:
    def register(decode: Decoder) -> Decoder:
        FORMATS[f"gguf:{name}"] = BlockFormat(length, np.dtype(list(fields.items())), decode)
        return decode

    return register


def _shared_with_circle(kind: str) -> BlockFormat:
    def decode(blocks: Array) -> Array:
        return decode_blocks(blocks.view(np.uint8), kind, (len(blocks), 32))

    return BlockFormat(32, BLOCK_LAYOUTS[kind], decode)


for _name in ("q4_0", "q4_1", "q8_0", "q8_1"):
    FORMATS[f"gguf:{_name}"] = _shared_with_circle(f"GGML_{_name.upper()}")


def _rows(x: Array) -> Array:
    return x.reshape(len(x), -1)


def _split(words: Array, bits: int, run: int = 1, count: int | None = None) -> Array:
    """The words' bit fields: for each run of words, all their lowest fields, then the next."""
    shifts = bits * np.arange(count or words.itemsize * 8 // bits, dtype=words.dtype)
    fields = words.reshape(len(words), -1, 1, run) >> shifts[:, None] & (1 << bits) - 1
    return _rows(fields).astype(np.int16)


def _times(*factors: Array) -> Array:
    """A float32 product from the left. Each value of a factor covers a run of the next one's."""
    product = _rows(factors[0]).astype(np.float32)
    for factor in factors[1:]:
        runs = factor.reshape(*product.shape, -1).astype(np.float32)
        product = _rows(product[..., None] * runs)
    return product


def _plus(values: Array, offsets: Array) -> Array:
    """Each offset covers a run of the values."""
    offsets = _rows(offsets)
    return _rows(values.reshape(*offsets.shape, -1) + offsets[..., None])


def _five_bits(b: Array) -> Array:
    return np.asarray(_split(b["low"], 4, 16) + 16 * _split(b["high"], 1))


@_format("q5_0", 32, scale="<f2", high="4u1", low="16u1")
def _q5_0(b: Array) -> Array:
    return _times(b["scale"], _five_bits(b) - 16)


@_format("q5_1", 32, scale="<f2", least="<f2", high="4u1", low="16u1")
def _q5_1(b: Array) -> Array:
    return _plus(_times(b["scale"], _five_bits(b)), b["least"])


@_format("q1_0", 128, scale="<f2", codes="16u1")
def _q1_0(b: Array) -> Array:
    return _times(b["scale"], 2 * _split(b["codes"], 1) - 1)


@_format("q2_0", 64, scale="<f2", codes="16u1")
def _q2_0(b: Array) -> Array:
    return _times(b["scale"], _split(b["codes"], 2) - 1)


@_format("q2_k", 256, groups="16u1", codes="64u1", scale="<f2", drop="<f2")
def _q2_k(b: Array) -> Array:
    values = _times(b["scale"], b["groups"] & 15, _split(b["codes"], 2, 32))
    return _plus(values, -_times(b["drop"], b["groups"] >> 4))


@_format("q3_k", 256, high="32u1", low="64u1", gain_low="8u1", gain_high="4u1", scale="<f2")
def _q3_k(b: Array) -> Array:
    gains = _split(b["gain_low"], 4, 8) + 16 * _split(b["gain_high"], 2, 4) - 32
    return _times(b["scale"], gains, _split(b["low"], 2, 32) + 4 * _split(b["high"], 1, 32) - 4)


def _with_six_bit_groups(b: Array, codes: Array) -> Array:
    """Groups 0 to 3 have a byte each, whose two spare bits top the nibbles of groups 4 to 7."""
    first, nibbles = b["groups"][:, :2], _split(b["groups"][:, 2], 4, 4).reshape(-1, 2, 4)
    gains, drops = np.concatenate([first & 63, nibbles + 16 * (first >> 6)], 2).swapaxes(0, 1)
    return _plus(_times(b["scale"], gains, codes), -_times(b["drop"], drops))


@_format("q4_k", 256, scale="<f2", drop="<f2", groups="(3,4)u1", codes="128u1")
def _q4_k(b: Array) -> Array:
    return _with_six_bit_groups(b, _split(b["codes"], 4, 32))


@_format("q5_k", 256, scale="<f2", drop="<f2", groups="(3,4)u1", high="32u1", low="128u1")
def _q5_k(b: Array) -> Array:
    return _with_six_bit_groups(b, _split(b["low"], 4, 32) + 16 * _split(b["high"], 1, 32))


@_format("q6_k", 256, low="128u1", high="64u1", gains="16i1", scale="<f2")
def _q6_k(b: Array) -> Array:
    codes = _split(b["low"], 4, 64) + 16 * _split(b["high"], 2, 32) - 32
    return _times(b["scale"], b["gains"], codes)


@_format("q8_k", 256, scale="<f4", codes="256i1", sums="16<i2")
def _q8_k(b: Array) -> Array:
    return _times(b["scale"], b["codes"])


@_format("iq4_nl", 32, scale="<f2", codes="16u1")
def _iq4_nl(b: Array) -> Array:
    return _times(b["scale"], _NONLINEAR[_split(b["codes"], 4, 16)])


@_format("iq4_xs", 256, scale="<f2", gain_high="2u1", gain_low="4u1", codes="128u1")
def _iq4_xs(b: Array) -> Array:
    gains = _split(b["gain_low"], 4) + 16 * _split(b["gain_high"], 2) - 32
    return _times(b["scale"], gains, _NONLINEAR[_split(b["codes"], 4, 16)])


@_format("tq1_0", 256, first="32u1", second="16u1", third="4u1", scale="<f2")
def _tq1_0(b: Array) -> Array:
    # A byte is a fraction in base 3, and multiplying it by 3 drops its leading digit.
    fractions = [
        b[field] * np.uint8(3**digit)
        for field, digits in (("first", 5), ("second", 5), ("third", 4))
        for digit in range(digits)
    ]
    return _times(b["scale"], np.concatenate(fractions, 1, dtype=np.int16) * 3 // 256 - 1)


@_format("tq2_0", 256, codes="64u1", scale="<f2")
def _tq2_0(b: Array) -> Array:
    return _times(b["scale"], _split(b["codes"], 2, 32) - 1)


@_format("mxfp4", 32, exponent="u1", codes="16u1")
def _mxfp4(b: Array) -> Array:
    return _times(2.0 ** (b["exponent"] - 128.0), _FLOAT4[_split(b["codes"], 4, 16)])


@_format("nvfp4", 64, scales="4u1", codes="32u1")
def _nvfp4(b: Array) -> Array:
    # A scale is a float8e4m3 without a sign, whose NaN counts as 0.
    exponent, mantissa = np.divmod(b["scales"] & 127, 8)
    scales = (mantissa + 8 * (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - 11.0)
    return _times(scales * (b["scales"] != 127), _FLOAT4[_split(b["codes"], 4, 8)])


@cache
def _vectors(book: books.Codebook) -> Array:
    words = np.frombuffer(bytes.fromhex(book.hex_rows), "<u2")
    return np.array(book.levels, np.float32)[_split(words, book.field_bits)]


def _signed(book: books.Codebook, entries: Array, signs: Array) -> Array:
    """The book's vectors, each value negated where its bit of `signs` is set."""
    return np.asarray(_rows(_vectors(book)[entries]) * (1 - 2 * _split(signs, 1)))


def _with_parity(signs: Array) -> Array:
    """Seven sign bits, and an eighth that makes the count of set ones even."""
    return np.asarray(signs + 128 * (np.bitwise_count(signs) & 1), np.uint8)


def _extra_small(
    b: Array, book: books.Codebook, entries: Array, words: Array, unit: float
) -> Array:
    """A 32-bit word holds four times seven signs, and the gain of those 32 values."""
    signs = _with_parity(_split(words, 7))
    return _times(b["scale"], ((words >> 28) + 0.5) * unit, _signed(book, entries, signs))


@_format("iq2_xxs", 256, scale="<f2", groups="(8,2)<u4")
def _iq2_xxs(b: Array) -> Array:
    entries, words = np.moveaxis(b["groups"], 2, 0)
    return _extra_small(b, books.IQ2_XXS, _split(entries, 8), words, 1 / 4)


@_format("iq3_xxs", 256, scale="<f2", entries="64u1", words="8<u4")
def _iq3_xxs(b: Array) -> Array:
    return _extra_small(b, books.IQ3_XXS, b["entries"], b["words"], 1 / 2)


@_format("iq2_xs", 256, scale="<f2", words="32<u2", gains="8u1")
def _iq2_xs(b: Array) -> Array:
    values = _signed(books.IQ2_XS, b["words"] & 511, _with_parity(b["words"] >> 9))
    return _times(b["scale"], (_split(b["gains"], 4) + 0.5) / 4, values)


@_format("iq2_s", 256, scale="<f2", low="32u1", signs="32u1", high="8u1", gains="8u1")
def _iq2_s(b: Array) -> Array:
    values = _signed(books.IQ2_S, b["low"] + 256 * _split(b["high"], 2), b["signs"])
    return _times(b["scale"], (_split(b["gains"], 4) + 0.5) / 4, values)


@_format("iq3_s", 256, scale="<f2", low="64u1", high="8u1", signs="32u1", gains="4u1")
def _iq3_s(b: Array) -> Array:
    values = _signed(books.IQ3_S, b["low"] + 256 * _split(b["high"], 1), b["signs"])
    return _times(b["scale"], 2 * _split(b["gains"], 4) + 1, values)


def _ternary(scale: Array, gains: Array, entries: Array, shifts_down: Array) -> Array:
    shifts = np.where(shifts_down, -1 / 8, 1 / 8)
    return _times(scale, 2 * gains + 1, _plus(_vectors(books.IQ1)[entries], shifts))


@_format("iq1_s", 256, scale="<f2", low="32u1", words="8<u2")
def _iq1_s(b: Array) -> Array:
    entries = b["low"] + 256 * _split(b["words"], 3, count=4)
    return _ternary(b["scale"], b["words"] >> 12 & 7, entries, b["words"] >> 15)


@_format("iq1_m", 256, low="32u1", high="16u1", words="4<u2")
def _iq1_m(b: Array) -> Array:
    # The words' top nibbles together are the float16 scale.
    scale = ((b["words"] >> 12) @ 16 ** np.arange(4)).astype(np.uint16).view(np.float16)
    shifts_down, high = np.divmod(_split(b["high"], 4), 8)
    return _ternary(scale, _split(b["words"], 3, count=4), b["low"] + 256 * high, shifts_down)
