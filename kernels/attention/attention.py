"""Scaled dot-product attention over queries, keys and values that are already projected."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Shape, Trait, check
from luci_interp.core.data_type import BOOL, FLOATS, NUMBERS
from luci_interp.kernels.attention.heads import (
    after_cache,
    attention_weights,
    cached_length,
    check_fits_scores,
    check_heads_agree,
    grouped_product,
    merge_heads,
    shape_by_head,
    split_heads,
)
from luci_interp.kernels.common.operands import check_same_type, check_shape, widen


class ScoreStage(StrEnum):
    """Which form of the scores the fourth output shows."""

    PRODUCT = "product"
    CAPPED = "capped"
    MASKED = "masked"
    SOFTMAX = "softmax"


@dataclass(frozen=True)
class AttentionParams:
    # Operands of rank 4 carry their own head counts.
    query_heads: int = 0
    key_heads: int = 0
    # None stands for 1 / sqrt(head size).
    scale: float | None = None
    is_causal: bool = False
    # How far back and ahead a query sees; -1 sets no bound.
    left_window: int = -1
    right_window: int = -1
    softcap: float = 0.0
    softmax_type: DataType | None = None
    shown_scores: ScoreStage = ScoreStage.PRODUCT


class Attention(Kernel[AttentionParams]):
    """softmax(cap(Q K' * scale) + mask) V, with grouped heads and a cache of keys and values.

    The standard fixes the type of each stage, so 16-bit floats are rounded after each.
    """

    takes = Arity(3, optional=4)
    gives = Arity(1, optional=3)
    types = FLOATS
    traits = Trait.BLENDS | Trait.FUSES

    def configure(self) -> None:
        q, k, v, _, past_key, past_value, key_counts = self.inputs
        params = self.params
        self.check_type(q)
        self.check_type(v, role="values")
        check_same_type(q, k, past_key)
        check_same_type(v, past_value)
        check(q.rank == k.rank == v.rank, "query, key and value must have one rank")
        check(params.softmax_type in (None, *FLOATS), f"softmax cannot be in {params.softmax_type}")
        check(min(params.left_window, params.right_window) >= -1, "a window size is below -1")
        query = shape_by_head(q, params.query_heads, "the query")
        key = shape_by_head(k, params.key_heads, "the key")
        value = shape_by_head(v, params.key_heads, "the value")
        check_heads_agree(query, key, value)
        batch, heads, length, _ = query
        total = cached_length(past_key, past_value, key, value) + key[2]
        scores = (batch, heads, length, total)
        self.context.limits.check_bytes(math.prod(scores) * max(4, q.dtype.itemsize), "the scores")
        self._check_mask(scores)
        if not key_counts.is_omitted:
            check(past_key.is_omitted, "key counts cannot be combined with past keys")
            self.check_type(key_counts, frozenset({DataType.INT64}), "key counts")
            check_shape(key_counts, (batch,), "the key counts")

        y, present_key, present_value, shown = self.outputs
        merged = (batch, length, heads * value[3])
        y.resize(merged if q.rank == 3 else (batch, heads, length, value[3]), like=q)
        present_key.resize((*key[:2], total, key[3]), like=k)
        present_value.resize((*value[:2], total, value[3]), like=v)
        shown.resize(scores, like=q)

    def _check_mask(self, scores: Shape) -> None:
        mask = self.inputs[3]
        if not mask.is_omitted:
            self.check_type(mask, NUMBERS | BOOL, "a mask")
            is_short = mask.rank > 0 and mask.shape[-1] < scores[-1]
            padded = (*mask.shape[:-1], scores[-1]) if is_short else mask.shape
            check_fits_scores(padded, scores, "the mask")

    def execute(self) -> None:
        q, k, v, _, past_key, past_value, _ = self.inputs
        y, present_key, present_value, _ = self.outputs
        keys = after_cache(past_key, split_heads(k.data, self.params.key_heads))
        values = after_cache(past_value, split_heads(v.data, self.params.key_heads))
        present_key.write(keys)
        present_value.write(values)
        weights = self._weights(split_heads(q.data, self.params.query_heads), keys)
        result = grouped_product(widen(weights), widen(values))
        y.write_rounded(merge_heads(result) if q.rank == 3 else result)

    def _weights(self, queries: Array, keys: Array) -> Array:
        params, dtype = self.params, queries.dtype
        scale = queries.shape[3] ** -0.5 if params.scale is None else params.scale
        # Scaling both factors by the root keeps their product within range.
        root = dtype.type(math.sqrt(abs(scale)))
        queries, keys = queries * (root if scale >= 0 else -root), keys * root
        scores = grouped_product(widen(queries), widen(keys).swapaxes(2, 3))
        scores = scores.astype(dtype, copy=False)
        self._show(ScoreStage.PRODUCT, scores)
        if params.softcap > 0:
            cap = dtype.type(params.softcap)
            scores = cap * np.tanh(scores / cap)
        self._show(ScoreStage.CAPPED, scores)
        scores = self._hide_unseen(self._apply_mask(scores))
        self._show(ScoreStage.MASKED, scores)
        # A float64 run is there to be free of rounding, whatever the model asks for.
        if params.softmax_type is not None and dtype != np.float64:
            scores = scores.astype(params.softmax_type.numpy, copy=False)
        weights = attention_weights(scores).astype(dtype, copy=False)
        self._show(ScoreStage.SOFTMAX, weights)
        return weights

    def _show(self, stage: ScoreStage, scores: Array) -> None:
        if stage == self.params.shown_scores:
            self.outputs[3].write(scores)

    def _apply_mask(self, scores: Array) -> Array:
        mask = self.inputs[3]
        if mask.is_omitted:
            return scores
        bias = np.where(mask.data, 0, -np.inf) if mask.element_type in BOOL else mask.data
        bias = bias.astype(scores.dtype, copy=False)
        if mask.rank > 0 and (missing := scores.shape[-1] - mask.shape[-1]) > 0:
            padding = np.full((*mask.shape[:-1], missing), -np.inf, scores.dtype)
            bias = np.concatenate([bias, padding], axis=-1)
        return np.asarray(scores + bias)

    def _hide_unseen(self, scores: Array) -> Array:
        """Hide the keys that are padding, in the future or outside the window."""
        past_key, key_counts, params = self.inputs[4], self.inputs[6], self.params
        _, _, length, total = scores.shape
        key_at = np.arange(total)
        query_at = np.arange(length)[:, None] + (0 if past_key.is_omitted else past_key.shape[2])
        hidden = np.zeros((), bool)
        if not key_counts.is_omitted:
            counts = key_counts.data.reshape(-1, 1, 1, 1)
            check(((counts >= 0) & (counts <= total)).all(), f"a key count is outside 0 to {total}")
            query_at = query_at + counts - length
            hidden = key_at >= counts
        if params.is_causal:
            hidden = hidden | (key_at > query_at)
        if params.left_window >= 0:
            hidden = hidden | (query_at - key_at > params.left_window)
        if params.right_window >= 0:
            hidden = hidden | (key_at - query_at > params.right_window)
        return np.where(hidden, scores.dtype.type(-np.inf), scores) if hidden.any() else scores
