"""Circle's ATTENTION: one decoding step of a transformer, from projections to the cache."""

from luci_interp.core import Arity, Array, Kernel, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS, INDICES
from luci_interp.kernels.attention.heads import attention_weights, merge_heads, split_heads
from luci_interp.kernels.attention.rotary import rotate
from luci_interp.kernels.common.operands import (
    check_rank,
    check_same_type,
    check_shape,
    read_scalar,
    widen,
)

# ONE's runtime reads the caches in blocks of this many rows, and leaves the rest to the mask.
_BLOCK = 32


class DecoderAttention(Kernel[None]):
    """Project one token, store its rotated key and its value in the caches, and attend to those.

    The inputs are x, four weight matrices, cosines, sines, a mask, two caches and the position.
    """

    takes = Arity(11)
    traits = Trait.FUSES
    types = FLOATS

    def configure(self) -> None:
        x, *weights, cos, sin, mask, key_cache, value_cache, position = self.inputs
        self.check_type(x)
        check_same_type(*self.inputs[:-1])
        self.check_type(position, INDICES, "a position")
        check_rank(key_cache, 4, "the key cache")
        _, rows, heads, size = key_cache.shape
        check(heads > 0 and size > 0 and size % 2 == 0, f"cannot rotate {heads} heads of {size}")
        check_shape(x, (1, 1, heads * size), "the input")
        for cache in (key_cache, value_cache):
            check_shape(cache, (1, rows, heads, size), "a cache")
        for matrix in weights:
            check_shape(matrix, (heads * size, heads * size), "a weight matrix")
        for table in (cos, sin):
            check_shape(table, (1, 1, size), "a rotation table")
        check(mask.shape[-1:] == (mask.size,), f"the mask must be one row, not {mask.type}")
        self.output.resize(x.shape, like=x)

    def execute(self) -> None:
        x, *weights, to_output, cos, sin, mask = (widen(t.data) for t in self.inputs[:8])
        key_cache, value_cache, position = self.inputs[8:]
        _, rows, heads, size = key_cache.shape
        at = read_scalar(position, "the position")
        check(0 <= at < rows, f"position {at} is outside the cache of {rows} rows")
        seen = min(rows, -(-(at + 2) // _BLOCK) * _BLOCK)
        check(mask.size >= seen, f"the mask covers {mask.size} of the {seen} rows that are read")

        query, key, value = (split_heads(x @ matrix.T, heads) for matrix in weights)
        keys = _store(key_cache, at, rotate(key, cos, sin))[:, :, :seen]
        values = _store(value_cache, at, value)[:, :, :seen]
        scores = rotate(query, cos, sin) @ keys.swapaxes(2, 3) * size**-0.5 + mask.ravel()[:seen]
        self.output.write_rounded(merge_heads(attention_weights(scores) @ values) @ to_output.T)


def _store(cache: Tensor, position: int, token: Array) -> Array:
    """Put the token in its row, and give the whole cache by head."""
    rows = cache.data.copy()
    rows[:, position] = token[:, :, 0]
    if not cache.is_constant:
        cache.write(rows)
    return widen(rows).swapaxes(1, 2)
