"""What the attention operators share. Their arrays are [batch, head, position, feature]."""

import numpy as np

from luci_interp.core import Array, Shape, Tensor, check
from luci_interp.core.tensor_type import format_shape
from luci_interp.kernels.common.operands import check_rank, check_shape


def head_size(hidden: int, heads: int, role: str) -> int:
    check(
        heads > 0 and hidden > 0 and hidden % heads == 0,
        f"the {hidden} features of {role} do not split into {heads} heads",
    )
    return hidden // heads


def shape_by_head(tensor: Tensor, heads: int, role: str) -> Shape:
    """The shape that `split_heads` gives. A head count of 0 leaves it to a tensor of rank 4."""
    check(tensor.rank in (3, 4), f"{role} must have rank 3 or 4, not {tensor.rank}")
    if tensor.rank == 4:
        check(heads in (0, tensor.shape[1]), f"{role} has {tensor.shape[1]} heads, not {heads}")
        return tensor.shape
    batch, length, hidden = tensor.shape
    return batch, heads, length, head_size(hidden, heads, role)


def split_heads(x: Array, heads: int) -> Array:
    """Unpack [batch, position, heads * features]. An array of rank 4 is split already."""
    if x.ndim == 4:
        return x
    batch, length, hidden = x.shape
    return x.reshape(batch, length, heads, hidden // heads).swapaxes(1, 2)


def merge_heads(x: Array) -> Array:
    batch, heads, length, size = x.shape
    return x.swapaxes(1, 2).reshape(batch, length, heads * size)


def check_heads_agree(query: Shape, key: Shape, value: Shape) -> None:
    check(
        query[0] == key[0] and query[3] == key[3] > 0 and key[:3] == value[:3],
        f"query {format_shape(query)}, key {format_shape(key)} and value {format_shape(value)} "
        "do not fit together as [batch, head, position, feature]",
    )
    check(
        key[1] > 0 and query[1] % key[1] == 0,
        f"{query[1]} query heads cannot share {key[1]} key heads",
    )


def cached_length(past_key: Tensor, past_value: Tensor, key: Shape, value: Shape) -> int:
    """How many positions the caches hold."""
    check(past_key.is_omitted == past_value.is_omitted, "past keys and values must come together")
    if past_key.is_omitted:
        return 0
    check_rank(past_key, 4, "the past key")
    length = past_key.shape[2]
    check_shape(past_key, (*key[:2], length, key[3]), "the past key")
    check_shape(past_value, (*value[:2], length, value[3]), "the past value")
    return length


def check_fits_scores(shape: Shape, scores: Shape, role: str) -> None:
    check(
        len(shape) <= 4 and all(size in (1, full) for size, full in zip(shape[::-1], scores[::-1])),
        f"{role} {format_shape(shape)} does not broadcast to the scores {format_shape(scores)}",
    )


def after_cache(past: Tensor, new: Array) -> Array:
    return new if past.is_omitted else np.concatenate([past.data, new], axis=2)


def grouped_product(per_query: Array, shared: Array) -> Array:
    """A matrix product in which neighbouring query heads share a head of keys or values."""
    batch, heads, rows, depth = per_query.shape
    groups = shared.shape[1]
    product: Array = per_query.reshape(batch, groups, heads // groups * rows, depth) @ shared
    return product.reshape(batch, heads, rows, shared.shape[3])


def attention_weights(scores: Array) -> Array:
    """Softmax over the keys, in the scores' own type. A query that may see no key gets zeros."""
    peak = scores.max(axis=-1, keepdims=True, initial=-np.inf)
    is_blind = peak == -np.inf
    weights: Array = scores - np.where(is_blind, np.zeros_like(peak), peak)
    np.exp(weights, out=weights)
    weights /= np.where(is_blind, np.ones_like(peak), weights.sum(axis=-1, keepdims=True))
    return weights


def rms_norm(x: Array, weights: Array, epsilon: float) -> Array:
    return np.asarray(x / np.sqrt(np.square(x).mean(axis=-1, keepdims=True) + epsilon) * weights)
