"""onnxruntime's attention for decoders, with a cache of integers."""

import numpy as np

from luci_interp.core import Array, DataType, Shape, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.attention.group_query_attention import GroupQueryAttention
from luci_interp.kernels.common.blocks import unpack_codes
from luci_interp.kernels.common.operands import check_same_type, widen

_STORAGE = {8: frozenset({DataType.INT8}), 4: frozenset({DataType.UINT8})}


class QuantizedCacheAttention(GroupQueryAttention):
    """Its cache holds int8 codes, or in uint8 two of 4 bits that count from -8, the low one first.

    A cache has one scale, or one for each head and feature. New keys are read back as stored.
    """

    traits = Trait.ROUNDS_INSIDE

    def check_cache(self, key: Shape) -> Shape:
        given, channels = self.given, key[1] * key[3]
        check(not given.past_key.is_omitted, "a quantized cache must be given")
        check(self.params.bits in _STORAGE, f"a cache cannot have {self.params.bits} bits")
        self.check_type(given.past_key, _STORAGE[self.params.bits], "a cache")
        check_same_type(given.past_key, given.past_value)
        for scale in (given.key_scale, given.value_scale):
            check(not scale.is_omitted, "a quantized cache needs its scales")
            self.check_type(scale, FLOATS, "a scale")
            check(scale.size in (1, channels), f"a cache takes 1 or {channels} scales")
        self._is_packed = self.params.bits == 4
        if not self._is_packed:
            return key
        check(key[3] % 2 == 0, f"cannot pack {key[3]} features in pairs")
        return *key[:3], key[3] // 2

    def _by_channel(self, scale: Tensor) -> Array:
        return widen(scale.data).reshape(1 if scale.size == 1 else self.params.key_heads, 1, -1)

    def encode(self, rows: Array, scale: Tensor) -> Array:
        steps = np.rint(rows * (1 / self._by_channel(scale)))
        if not self._is_packed:
            return np.asarray(steps.clip(-128, 127), np.int8)
        codes = np.asarray(steps.clip(-8, 7) + 8, np.uint8)
        return np.asarray(codes[..., 0::2] | codes[..., 1::2] << 4)

    def decode(self, rows: Array, scale: Tensor) -> Array:
        if self._is_packed:
            rows = unpack_codes(rows, 4).astype(np.int8) - 8
        return np.asarray(rows * self._by_channel(scale))
