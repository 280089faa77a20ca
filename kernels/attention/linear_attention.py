"""Attention that keeps a matrix of state for each head, in place of past keys and values."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Tensor, check
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.attention.heads import (
    grouped_product,
    head_size,
    merge_heads,
    shape_by_head,
    split_heads,
)
from luci_interp.kernels.common.operands import check_rank, check_same_type, check_shape, widen


class UpdateRule(StrEnum):
    LINEAR = "linear"
    GATED = "gated"
    DELTA = "delta"
    GATED_DELTA = "gated_delta"


@dataclass(frozen=True)
class LinearAttentionParams:
    query_heads: int
    key_heads: int
    # 0 stands for as many as the key has.
    value_heads: int = 0
    rule: UpdateRule = UpdateRule.GATED_DELTA
    # 0 stands for 1 / sqrt(head size).
    scale: float = 0.0


class LinearAttention(Kernel[LinearAttentionParams]):
    """For each token: S = exp(decay) S, then S += k (beta (v - k'S))', and the output is q'S."""

    takes = Arity(3, optional=3)
    gives = Arity(1, optional=2)
    types = FLOATS

    def configure(self) -> None:
        query, key, value, past, decay, beta = self.inputs
        params = self.params
        self.check_type(query)
        check_same_type(query, key, value, decay, beta)
        check_rank(query, 3, "the query")
        check_rank(value, 3, "the value")
        self._key_heads, heads = self._check_head_counts()
        batch, _, length, key_size = shape_by_head(query, params.query_heads, "the query")
        value_size = shape_by_head(value, heads, "the value")[3]
        check_shape(key, (batch, length, self._key_heads * key_size), "the key")
        check_shape(value, (batch, length, heads * value_size), "the value")
        self._check_gate(decay, "decay", "gated" in params.rule, (heads, heads * key_size))
        self._check_gate(beta, "beta", "delta" in params.rule, (heads, 1))
        state = (heads, key_size, value_size)
        if not past.is_omitted:
            self.check_type(past, role="state")
            check_shape(past, (batch, *state), "the past state")

        y, present, history = self.outputs
        y.resize((batch, length, max(heads, params.query_heads) * value_size), like=query)
        present.resize((batch, *state), like=query if past.is_omitted else past)
        if not history.is_omitted:
            history.resize((batch, length, *state), like=present)

    def _check_head_counts(self) -> tuple[int, int]:
        """The number of the key's heads, and of those that have a state."""
        params = self.params
        queries, keys, values = params.query_heads, params.key_heads, params.value_heads
        check(
            keys > 0 and queries % keys == 0,
            f"{queries} query heads cannot share {keys} key heads",
        )
        check(
            values == 0 or (values > 0 and queries == keys and values % keys == 0),
            f"{values} value heads cannot share {queries} query and {keys} key heads",
        )
        return keys, values or keys

    def _check_gate(self, gate: Tensor, name: str, is_used: bool, widths: tuple[int, int]) -> None:
        verb = "needs" if is_used else "takes no"
        check(gate.is_omitted != is_used, f"the rule '{self.params.rule}' {verb} {name}")
        if is_used:
            check(
                gate.shape in [(*self.inputs[0].shape[:2], width) for width in widths],
                f"{name} must have {widths[0]} or {widths[1]} values a token, not be {gate.type}",
            )

    def execute(self) -> None:
        query, key, value, past, decay, beta = self.inputs
        y, present, history = self.outputs
        params = self.params
        _, heads, key_size, value_size = present.shape
        repeats = max(heads // params.query_heads, 1)
        q = split_heads(widen(query.data), params.query_heads).repeat(repeats, axis=1)
        k = split_heads(widen(key.data), self._key_heads).repeat(heads // self._key_heads, axis=1)
        v = split_heads(widen(value.data), heads)
        kept = None if decay.is_omitted else np.exp(split_heads(widen(decay.data), heads))
        rate = None if beta.is_omitted else split_heads(widen(beta.data), beta.shape[2])

        state: Array = np.zeros(present.shape, q.dtype) if past.is_omitted else widen(past.data)
        states = None if history.is_omitted else np.empty(history.shape, history.dtype)
        result = np.empty((*q.shape[:3], value_size), q.dtype)
        for step in range(q.shape[2]):
            token = np.s_[:, :, step : step + 1]
            update = v[token]
            if kept is not None:
                state = state * kept[token].swapaxes(2, 3)
            if rate is not None:
                update = rate[token] * (update - k[token] @ state)
            state = state + k[token].swapaxes(2, 3) * update
            result[token] = grouped_product(q[token], state)
            if states is not None:
                states[:, step] = state
        y.write_rounded(merge_heads(result) * (params.scale or key_size**-0.5))
        present.write_rounded(state)
        if states is not None:
            history.write(states)


class SharedKeyLinearAttention(LinearAttention):
    """onnxruntime's form: `key_heads` counts the states, which may share queries and keys."""

    def _check_head_counts(self) -> tuple[int, int]:
        (query, key), queries, states = (
            self.inputs[:2],
            self.params.query_heads,
            self.params.key_heads,
        )
        check_rank(key, 3, "the key")
        keys = key.shape[2] // head_size(query.shape[2], queries, "the query")
        check(
            min(keys, states) > 0
            and states % keys == max(queries, states) % min(queries, states) == 0,
            f"{states} value heads cannot share {queries} query and {keys} key heads",
        )
        return keys, states
