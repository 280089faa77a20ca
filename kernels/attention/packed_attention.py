"""onnxruntime's attention operators, which take in their biases, and some their projections."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Shape, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS, INDICES, QUANTIZED_8
from luci_interp.kernels.attention.heads import (
    after_cache,
    attention_weights,
    cached_length,
    check_fits_scores,
    check_heads_agree,
    head_size,
    merge_heads,
    shape_by_head,
    split_heads,
)
from luci_interp.kernels.common.exact_sums import steps
from luci_interp.kernels.common.operands import check_rank, check_same_type, check_shape, widen


@dataclass(frozen=True)
class MultiHeadAttentionParams:
    heads: int
    is_causal: bool = False
    # 0 stands for 1 / sqrt(head size).
    scale: float = 0.0
    # Added to the score of a masked key.
    mask_value: float = -10000.0
    # How the weights' columns split into queries, keys and values; empty for equal parts.
    widths: tuple[int, ...] = ()


class _Masks(NamedTuple):
    # Zeros for padding, by key or by query and key; or where each sequence ends, then starts.
    padding: Tensor
    bias: Tensor


class _MaskedAttention(Kernel[MultiHeadAttentionParams]):
    def check_masks(self, masks: _Masks, scores: Shape) -> None:
        batch, _, length, total = scores
        self.context.limits.check_bytes(math.prod(scores) * 4, "the scores")
        if not masks.padding.is_omitted:
            self.check_type(masks.padding, INDICES, "a mask")
            forms = [(batch,), (2 * batch,), (batch, total), (batch, length, total)]
            check(
                masks.padding.shape in forms,
                f"the mask {masks.padding.type} does not suit {batch} sequences of {total} keys",
            )
        if not masks.bias.is_omitted:
            self.check_type(masks.bias, FLOATS, "an attention bias")
            check_fits_scores(masks.bias.shape, scores, "the attention bias")

    def attend(self, queries: Array, keys: Array, values: Array, masks: _Masks, past: int) -> None:
        params = self.params
        scores = widen(queries) @ widen(keys).swapaxes(2, 3)
        scores *= params.scale or queries.shape[3] ** -0.5
        batch, _, length, total = scores.shape
        if not masks.padding.is_omitted:
            is_padding = _padding(masks.padding.data, batch, total)
            scores += np.where(is_padding, params.mask_value, 0).astype(scores.dtype)
        if not masks.bias.is_omitted:
            scores += widen(masks.bias.data)
        if params.is_causal and length > 1:
            np.copyto(scores, -np.inf, where=np.arange(total) > past + np.arange(length)[:, None])
        self.output.write_rounded(merge_heads(attention_weights(scores) @ widen(values)))


def _padding(mask: Array, batch: int, total: int) -> Array:
    if mask.ndim > 1:
        return np.expand_dims(mask <= 0, (1, 2) if mask.ndim == 2 else 1)
    bounds, key_at = mask.reshape(-1, 1, 1, 1), np.arange(total)
    starts = bounds[batch:] if len(bounds) > batch else 0
    return np.asarray((key_at >= bounds[:batch]) | (key_at < starts))


class MultiHeadAttention(_MaskedAttention):
    """Attention over projected operands. Keys and values of rank 4 have their bias already."""

    takes = Arity(3, optional=5)
    traits = Trait.FUSES
    gives = Arity(1, optional=2)
    types = FLOATS

    def configure(self) -> None:
        q, k, v, bias, padding, score_bias, past_key, past_value = self.inputs
        heads = self.params.heads
        self.check_type(q)
        check_same_type(q, k, v, bias, past_key, past_value)
        check_rank(q, 3, "the query")
        check(k.rank == v.rank, "key and value must have one rank")
        query = shape_by_head(q, heads, "the query")
        key, value = shape_by_head(k, heads, "the key"), shape_by_head(v, heads, "the value")
        check_heads_agree(query, key, value)
        if not bias.is_omitted:
            check_shape(bias, (heads * (2 * key[3] + value[3]),), "the bias")
        total = cached_length(past_key, past_value, key, value) + key[2]
        self.check_masks(_Masks(padding, score_bias), (*query[:3], total))
        self.output.resize((*q.shape[:2], heads * value[3]), like=q)
        for present, shape in zip(self.outputs[1:], (key, value)):
            present.resize((*shape[:2], total, shape[3]), like=q)

    def execute(self) -> None:
        bias, padding, score_bias, past_key, past_value = self.inputs[3:]
        operands = [tensor.data for tensor in self.inputs[:3]]
        if not bias.is_omitted:
            width = operands[0].shape[2]
            biases = np.split(bias.data, [width, 2 * width])
            operands = [x + b if x.ndim == 3 else x for x, b in zip(operands, biases)]
        q, k, v = (split_heads(x, self.params.heads) for x in operands)
        keys, values = after_cache(past_key, k), after_cache(past_value, v)
        self.attend(q, keys, values, _Masks(padding, score_bias), keys.shape[2] - k.shape[2])
        self.outputs[1].write(keys)
        self.outputs[2].write(values)


class SelfAttention(_MaskedAttention):
    """Attention over three projections of one input. One cache stacks the keys and the values."""

    takes = Arity(2, optional=4)
    traits = Trait.FUSES
    gives = Arity(1, optional=1)
    types = FLOATS

    def masks_and_past(self) -> tuple[_Masks, Tensor]:
        return _Masks(self.inputs[3], self.inputs[5]), self.inputs[4]

    def check_types(self) -> Tensor:
        """The operand whose type the results have."""
        check_same_type(*self.inputs[:3])
        return self.inputs[0]

    def project(self) -> Array:
        return np.asarray(widen(self.inputs[0].data) @ widen(self.inputs[1].data))

    def configure(self) -> None:
        x, weights, bias = self.inputs[:3]
        heads, (masks, past) = self.params.heads, self.masks_and_past()
        self.check_type(x)
        check_rank(x, 3)
        check_rank(weights, 2, "the weights")
        real = self.check_types()
        batch, length, features = x.shape
        widths = self._widths = self.params.widths or (weights.shape[1] // 3,) * 3
        check(len(widths) == 3 and widths[0] == widths[1], f"cannot project to {list(widths)}")
        check_shape(weights, (features, sum(widths)), "the weights")
        if not bias.is_omitted:
            check_shape(bias, (sum(widths),), "the bias")
        _, size, value_size = (head_size(width, heads, "a projection") for width in widths)
        total, present = length, self.outputs[1]
        if not past.is_omitted:
            check_same_type(real, past)
            check_rank(past, 5, "the past")
            check_shape(past, (2, batch, heads, past.shape[3], size), "the past")
            total += past.shape[3]
        check(
            size == value_size or (past.is_omitted and present.is_omitted),
            f"one cache cannot hold keys of {size} and values of {value_size}",
        )
        self.check_masks(masks, (batch, heads, length, total))
        self.output.resize((batch, length, widths[2]), like=real)
        present.resize((2, batch, heads, total, size), like=real)

    def execute(self) -> None:
        bias, present, (masks, past) = self.inputs[2], self.outputs[1], self.masks_and_past()
        projected = self.project()
        if not bias.is_omitted:
            projected += widen(bias.data)
        parts = np.split(projected, np.cumsum(self._widths[:2]), axis=-1)
        queries, keys, values = (split_heads(part, self.params.heads) for part in parts)
        if not past.is_omitted:
            keys, values = np.concatenate([widen(past.data), np.stack([keys, values])], axis=3)
        self.attend(queries, keys, values, masks, keys.shape[2] - queries.shape[2])
        if not present.is_omitted:
            present.write_rounded(np.stack([keys, values]))


class QAttention(SelfAttention):
    """`SelfAttention` whose projection is in 8-bit integers."""

    takes = Arity(5, optional=4)
    types = QUANTIZED_8
    traits = Trait.CODED

    def masks_and_past(self) -> tuple[_Masks, Tensor]:
        return _Masks(self.inputs[5], Tensor.omitted()), self.inputs[8]

    def check_types(self) -> Tensor:
        x, weights, bias, x_scale, weight_scale, _, x_zero, weight_zero, _ = self.inputs
        self.check_type(weights, role="weights")
        self.check_type(x_scale, FLOATS, "a scale")
        check_same_type(x_scale, weight_scale, bias)
        check_same_type(x, x_zero)
        check_same_type(weights, weight_zero)
        for tensor in (x_scale, x_zero):
            check(tensor.is_omitted or tensor.size == 1, "the input takes one scale and zero point")
        for tensor in (weight_scale, weight_zero):
            check(
                tensor.is_omitted or tensor.size in (1, weights.shape[1]),
                "the weights take one scale and zero point, or one for each column",
            )
        return x_scale

    def project(self) -> Array:
        x, weights, _, x_scale, weight_scale, _, x_zero, weight_zero, _ = self.inputs
        scale = widen(x_scale.data).ravel() * widen(weight_scale.data).ravel()
        sums = _centered(x, x_zero) @ _centered(weights, weight_zero)
        return np.asarray(sums.astype(scale.dtype) * scale)


def _centered(codes: Tensor, zero_point: Tensor) -> Array:
    """In float64, where sums of products of such small integers are exact."""
    return steps(codes.data, 0 if zero_point.is_omitted else zero_point.data.ravel(), np.float64)
