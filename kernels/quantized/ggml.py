"""GGML's blocks: 32 narrow integers that share a float16 scale."""

from __future__ import annotations

import math

import numpy as np

from luci_interp.core import Array, Shape, check

_BLOCK_LENGTH = 32
_SCALE = ("scale", "<f2")
_NIBBLES = ("nibbles", "u1", (_BLOCK_LENGTH // 2,))
_CODES = ("codes", "i1", (_BLOCK_LENGTH,))

BLOCK_LAYOUTS = {
    "GGML_Q4_0": np.dtype([_SCALE, _NIBBLES]),
    "GGML_Q4_1": np.dtype([_SCALE, ("least", "<f2"), _NIBBLES]),
    "GGML_Q8_0": np.dtype([_SCALE, _CODES]),
    "GGML_Q8_1": np.dtype([_SCALE, ("sum", "<f2"), _CODES]),
}


def decode_blocks(raw: Array, kind: str, shape: Shape) -> Array:
    """The float32 values that these bytes stand for. `kind` is a key of `BLOCK_LAYOUTS`."""
    layout = BLOCK_LAYOUTS[kind]
    row = shape[-1] if shape else 1
    check(row % _BLOCK_LENGTH == 0, f"rows of {row} values do not divide into {kind} blocks of 32")
    needed = math.prod(shape) // _BLOCK_LENGTH * layout.itemsize
    check(raw.size == needed, f"its {kind} blocks take {needed} bytes, not {raw.size}")
    blocks = raw.view(layout)[:, np.newaxis]
    if kind.startswith("GGML_Q4"):
        # The low nibbles are the block's first half, not its even elements.
        nibbles = blocks["nibbles"][:, 0]
        values = np.concatenate([nibbles & 15, nibbles >> 4], axis=1, dtype=np.float32)
    else:
        values = blocks["codes"][:, 0].astype(np.float32)
    if kind == "GGML_Q4_0":
        values -= 8
    with np.errstate(all="ignore"):
        values *= blocks["scale"]
        if kind == "GGML_Q4_1":
            values += blocks["least"]
    return values.reshape(shape)
