"""A string tensor's buffer: a count n, n + 1 offsets from the buffer's start, then the bytes."""

import math
from itertools import pairwise

import numpy as np

from luci_interp.core import Array, Shape, check

_WORD = np.dtype("<i4")


def unpack_strings(raw: Array, shape: Shape) -> Array:
    count, content = math.prod(shape), bytes(raw)
    if count == 0:
        return np.empty(shape, object)
    header_size = (count + 2) * _WORD.itemsize
    check(header_size <= len(content), f"{len(content)} bytes cannot hold {count} strings")
    stored_count, *offsets = np.frombuffer(content, _WORD, count + 2).tolist()
    check(stored_count == count, f"it holds {stored_count} strings, not {count}")
    check(
        all(start <= end for start, end in pairwise([header_size, *offsets, len(content)])),
        "its strings overlap or lie outside its buffer",
    )
    texts = [
        content[start:end].decode(errors="surrogateescape") for start, end in pairwise(offsets)
    ]
    return np.array(texts, object).reshape(shape)


def pack_strings(texts: Array) -> bytes:
    encoded = [text.encode(errors="surrogateescape") for text in texts.flat]
    offsets = np.cumsum([(len(encoded) + 2) * _WORD.itemsize, *map(len, encoded)])
    return np.array([len(encoded), *offsets], _WORD).tobytes() + b"".join(encoded)
