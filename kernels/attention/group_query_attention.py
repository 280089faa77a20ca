"""onnxruntime's attention for decoders, which turns its keys and keeps them in a cache."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Shape, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS, INDICES
from luci_interp.core.domains import Below, Index, Within
from luci_interp.core.tensor_type import OpenShape
from luci_interp.kernels.attention.attention import ScoreStage
from luci_interp.kernels.attention.heads import (
    attention_weights,
    cached_length,
    check_fits_scores,
    check_heads_agree,
    grouped_product,
    head_size,
    merge_heads,
    rms_norm,
    shape_by_head,
    split_heads,
)
from luci_interp.kernels.attention.rotary import angles_at, rotate_leading
from luci_interp.kernels.common.operands import (
    check_rank,
    check_same_type,
    check_shape,
    read_int,
    widen,
)


@dataclass(frozen=True)
class GroupQueryAttentionParams:
    query_heads: int
    key_heads: int
    # 0 stands for 1 / sqrt(head size).
    scale: float = 0.0
    is_causal: bool = True
    # How many keys a query sees, its own included; -1 sets no bound.
    local_window: int = -1
    softcap: float = 0.0
    rotary: bool = False
    interleaved: bool = False
    # Each head has a sink whose score is 0, unless an operand gives the scores.
    smooth_softmax: bool = False
    # The cache has a fixed size, and drops what has left the window.
    sliding_cache: bool = False
    query_epsilon: float = 1e-6
    key_epsilon: float = 1e-6
    # The width of a quantized cache's codes.
    bits: int = 8
    shown_scores: ScoreStage | None = None


class _Operands(NamedTuple):
    query: Tensor
    key: Tensor
    value: Tensor
    past_key: Tensor
    past_value: Tensor
    # The position of each sequence's last token, and the length of the longest.
    last_positions: Tensor
    total_length: Tensor
    cos: Tensor
    sin: Tensor
    positions: Tensor
    bias: Tensor
    sinks: Tensor
    key_scale: Tensor
    value_scale: Tensor
    query_norm: Tensor
    key_norm: Tensor
    # How many of each sequence's queries are no padding.
    query_counts: Tensor


class _Span(NamedTuple):
    """One sequence's positions, each counted from its first token."""

    # Of the cache's first row before this step, and after it.
    oldest: int
    oldest_kept: int
    first_query: int
    # The old keys end, and the new ones start, here.
    past: int
    # The keys that count end here. A prompt's padding is stored too, up to `stored`.
    end: int
    stored: int


class GroupQueryAttention(Kernel[GroupQueryAttentionParams]):
    """Append each sequence's keys and values to its own end of the cache, and attend to those.

    The cache grows, or is a buffer with room to spare. Rows that hold no token are zeros.
    """

    takes = Arity(7, optional=10)
    gives = Arity(1, optional=3)
    types = FLOATS
    traits = Trait.BLENDS | Trait.FUSES
    domains = {5: Below(6), 6: Within(low=1), 9: Index(table=7, axis=0), 16: Within(low=0)}

    @property
    def given(self) -> _Operands:
        return _Operands(*self.inputs)

    @classmethod
    def required_sizes(
        cls, params: GroupQueryAttentionParams, position: int, shapes: Sequence[OpenShape]
    ) -> dict[int, int]:
        """Of a cache's axes, by what the file declares of the operands."""
        heads = params.query_heads + (0 if shapes[1] else 2 * params.key_heads)
        features = shapes[0][-1] if shapes[0] else None
        sizes = {1: params.key_heads} | ({2: params.local_window} if params.sliding_cache else {})
        if isinstance(features, int) and heads > 0:
            is_packed = params.bits == 4 and cls is not GroupQueryAttention
            sizes[3] = features // heads // (1 + is_packed)
        return {axis: size for axis, size in sizes.items() if size > 0 and position in (3, 4)}

    # A quantized cache overrides these three.

    def check_cache(self, key: Shape) -> Shape:
        """The shape in which the cache holds the keys."""
        given = self.given
        check_same_type(given.query, given.past_key, given.past_value)
        check(given.key_scale.is_omitted, "only a quantized cache takes scales")
        check(given.value_scale.is_omitted, "only a quantized cache takes scales")
        return key

    def encode(self, rows: Array, scale: Tensor) -> Array:
        return rows.astype(self.given.query.dtype, copy=False)

    def decode(self, rows: Array, scale: Tensor) -> Array:
        return widen(rows)

    def configure(self) -> None:
        given, params = self.given, self.params
        self.check_type(given.query)
        check_same_type(given.query, given.key, given.value, given.bias, given.sinks)
        check(params.local_window >= -1, f"the window cannot be {params.local_window}")
        check(params.is_causal or params.local_window == -1, "a window needs causal attention")
        query, key = self._check_heads()
        batch, heads, length, size = query
        cached = self.check_cache(key)
        self._rows = cached_length(given.past_key, given.past_value, cached, cached)
        self._new_keys = key[2]
        capacity = self._check_lengths(batch, length)
        scores = (batch, heads, length, self._total)
        self.context.limits.check_bytes(math.prod(scores) * 4, "the scores")
        if not given.bias.is_omitted:
            check_fits_scores(given.bias.shape, scores, "the attention bias")
        if not given.sinks.is_omitted:
            check_shape(given.sinks, (heads,), "the sinks")
        self._check_norms(size)
        if params.rotary:
            self._check_rotation(query)

        y, present_key, present_value, shown = self.outputs
        y.resize((batch, length, heads * size), like=given.query)
        cache = given.query if given.past_key.is_omitted else given.past_key
        for present in (present_key, present_value):
            present.resize((*cached[:2], capacity, cached[3]), like=cache)
        if not shown.is_omitted:
            check(params.shown_scores, "a fourth output needs qk_output")
            shown.resize(scores, like=given.query)

    def _check_heads(self) -> tuple[Shape, Shape]:
        q, k, v = self.inputs[:3]
        heads, key_heads = self.params.query_heads, self.params.key_heads
        check_rank(q, 3, "the query")
        check(k.is_omitted == v.is_omitted, "keys and values must come together")
        if k.is_omitted:
            batch, length, packed = q.shape
            size = head_size(packed, heads + 2 * key_heads, "the packed query, key and value")
            query: Shape = (batch, heads, length, size)
            key: Shape = (batch, key_heads, length, size)
        else:
            check_rank(k, 3, "the key")
            check_shape(v, k.shape, "the value")
            query = shape_by_head(q, heads, "the query")
            key = shape_by_head(k, key_heads, "the key")
        check_heads_agree(query, key, key)
        check(heads > 0, f"there cannot be {heads} query heads")
        # With no new keys, it reads the cache that another layer has filled.
        check(key[2] in (0, query[2]), f"{query[2]} queries cannot come with {key[2]} keys")
        return query, key

    def _check_lengths(self, batch: int, length: int) -> int:
        """How many rows the cache has after this step."""
        given, rows, new = self.given, self._rows, self._new_keys
        is_chunk = not given.query_counts.is_omitted
        for counts in (given.last_positions, *[given.query_counts] * is_chunk):
            self.check_type(counts, INDICES, "lengths")
            check(counts.size == batch, f"{batch} sequences cannot have {counts.size} lengths")
        self._total = total = read_int(given.total_length, "the total length")
        check(total > 0, f"the total length must be positive, not {total}")
        if is_chunk:
            check(self.params.is_causal and new, "query counts need causal attention and new keys")
        if self.params.sliding_cache:
            window = self.params.local_window
            check(0 < window <= rows, f"a cache of {rows} cannot slide with a window of {window}")
            return rows
        check(
            is_chunk or total == rows + new or length <= total <= rows,
            f"the total length is {total}, but the cache has {rows} tokens and {new} are new",
        )
        return max(total, rows)

    def _check_norms(self, size: int) -> None:
        query, query_norm, key_norm = self.given.query, self.given.query_norm, self.given.key_norm
        check(query_norm.is_omitted == key_norm.is_omitted, "both norms' weights must be given")
        check_same_type(query, query_norm, key_norm)
        for weights in () if query_norm.is_omitted else (query_norm, key_norm):
            check_shape(weights, (size,), "a norm's weights")

    def _check_rotation(self, query: Shape) -> None:
        given, (batch, _, length, size) = self.given, query
        check(not (given.cos.is_omitted or given.sin.is_omitted), "rotation needs its two tables")
        check_same_type(given.query, given.cos, given.sin)
        check_rank(given.cos, 2, "the cosine table")
        check_shape(given.sin, given.cos.shape, "the sine table")
        pairs = given.cos.shape[1]
        check(0 < 2 * pairs <= size, f"cannot rotate {pairs} pairs of a head's {size} features")
        if not given.positions.is_omitted:
            self.check_type(given.positions, INDICES, "positions")
            check_shape(given.positions, (batch, length), "the positions")

    def execute(self) -> None:
        given, (y, *presents, shown) = self.given, self.outputs
        queries, keys, values = self._heads()
        spans = [self._span(at) for at in range(len(queries))]
        if not given.query_norm.is_omitted:
            queries = rms_norm(queries, widen(given.query_norm.data), self.params.query_epsilon)
            keys = rms_norm(keys, widen(given.key_norm.data), self.params.key_epsilon)
        if self.params.rotary:
            queries, keys = self._rotated(queries, keys, spans)
        caches = [np.zeros(present.shape, present.dtype) for present in presents]
        result = np.zeros_like(queries)
        all_scores = None if shown.is_omitted else np.zeros(shown.shape, queries.dtype)
        sources = (
            (given.past_key, given.key_scale, keys),
            (given.past_value, given.value_scale, values),
        )
        for at, span in enumerate(spans):
            seen = []
            for cache, (past, scale, new) in zip(caches, sources):
                rows = self.encode(new[at : at + 1, :, : span.stored - span.past], scale)
                if not past.is_omitted:
                    old = past.data[at : at + 1, :, : span.past - span.oldest]
                    rows = np.concatenate([old, rows], axis=2)
                kept = rows[0, :, span.oldest_kept - span.oldest :]
                cache[at, :, : kept.shape[1]] = kept
                seen.append(self.decode(rows[:, :, : span.end - span.oldest], scale))
            scores = self._scores(queries[at : at + 1], seen[0], at, span)
            weights = self._weights(scores)
            result[at] = grouped_product(weights, seen[1])[0]
            if all_scores is not None:
                is_final = self.params.shown_scores is ScoreStage.SOFTMAX
                stage = weights if is_final else np.where(scores == -np.inf, 0, scores)
                all_scores[at, ..., span.oldest : span.end] = stage[0]
        y.write_rounded(merge_heads(result))
        for present, cache in zip(presents, caches):
            present.write(cache)
        if all_scores is not None:
            shown.write_rounded(all_scores)

    def _heads(self) -> list[Array]:
        q, k, v = self.inputs[:3]
        heads, key_heads = self.params.query_heads, self.params.key_heads
        if k.is_omitted:
            packed = split_heads(widen(q.data), heads + 2 * key_heads)
            return np.split(packed, [heads, heads + key_heads], axis=1)
        counts = (heads, key_heads, key_heads)
        return [split_heads(widen(x.data), count) for x, count in zip((q, k, v), counts)]

    @property
    def _is_prompt(self) -> bool:
        """Only the first step's sequences may be shorter than their queries."""
        return self.given.query_counts.is_omitted and self._total == self.output.shape[1]

    def _span(self, at: int) -> _Span:
        given, total, length = self.given, self._total, self.output.shape[1]
        end = int(given.last_positions.data.flat[at]) + 1
        check(0 < end <= total, f"sequence {at} has {end} tokens, which is outside 1 to {total}")
        count = length
        if not given.query_counts.is_omitted:
            count = int(given.query_counts.data.flat[at])
            check(0 <= count <= length, f"sequence {at} cannot have {count} of {length} queries")
        first = 0 if self._is_prompt else end - count
        check(first >= 0, f"sequence {at} has {end} tokens, fewer than its {count} new ones")
        past = first if self._new_keys else end
        stored = first + count if self._new_keys else end
        oldest = self._oldest(past)
        check(past - oldest <= self._rows, f"the cache has no room for {past} earlier tokens")
        return _Span(oldest, self._oldest(stored), first, past, end, stored)

    def _oldest(self, length: int) -> int:
        """A sliding cache that is full drops all that the window allows at once."""
        if not self.params.sliding_cache or length <= self._rows:
            return 0
        batch = self._rows - self.params.local_window + 1
        return batch * -(-(length - self._rows) // batch)

    def _rotated(self, queries: Array, keys: Array, spans: list[_Span]) -> tuple[Array, Array]:
        given, steps = self.given, np.arange(queries.shape[2])
        if given.positions.is_omitted:
            firsts, ends = (np.array([[s.first_query, s.stored] for s in spans]).T)[..., None]
            # A chunk's padding may lie beyond the tables.
            positions = np.minimum(firsts + steps, ends - 1)
        elif self._is_prompt:
            positions = given.positions.data[:1, :1] + steps
        else:
            positions = given.positions.data
        cos, sin = (angles_at(table.data, positions) for table in (given.cos, given.sin))
        turned = [
            rotate_leading(x, cos, sin, self.params.interleaved) if x.size else x
            for x in (queries, keys)
        ]
        return turned[0], turned[1]

    def _scores(self, queries: Array, keys: Array, at: int, span: _Span) -> Array:
        params, bias = self.params, self.given.bias
        scores = grouped_product(queries, keys.swapaxes(2, 3))
        scores *= params.scale or queries.shape[3] ** -0.5
        if params.softcap > 0:
            scores = params.softcap * np.tanh(scores / params.softcap)
        if not bias.is_omitted:
            shape = (self.output.shape[0], *scores.shape[1:3], self._total)
            scores += widen(np.broadcast_to(bias.data, shape)[at, ..., span.oldest : span.end])
        query_at = span.first_query + np.arange(queries.shape[2])[:, None]
        behind = query_at - np.arange(span.oldest, span.end)
        hidden = (behind < 0) & params.is_causal
        if params.local_window >= 0:
            hidden |= behind >= params.local_window
        if not self.given.query_counts.is_omitted:
            hidden |= query_at >= span.end
        np.copyto(scores, -np.inf, where=hidden)
        return scores

    def _weights(self, scores: Array) -> Array:
        """A sink takes its share of the weight, and has no value to give."""
        sinks = self.given.sinks
        if sinks.is_omitted and not self.params.smooth_softmax:
            return attention_weights(scores)
        column = np.zeros((*scores.shape[:3], 1), scores.dtype)
        if not sinks.is_omitted:
            column += widen(sinks.data)[:, None, None]
        return attention_weights(np.concatenate([scores, column], axis=-1))[..., :-1]
