"""Attention, in the steps that converters write it in, so that a fault inside can be located."""

import math

import numpy as np

from luci_interp.core import DataType, UnsupportedError
from luci_interp.kernels.creation.fill import Fill
from luci_interp.kernels.elementwise import binary, logic
from luci_interp.kernels.indexing.gather import Gather, GatherParams
from luci_interp.kernels.linear.matmul import MatMul, MatMulParams
from luci_interp.kernels.movement.matrix import Trilu, TriluParams
from luci_interp.kernels.normalization.softmax import Softmax, SoftmaxParams
from luci_interp.kernels.reduction.reduction import ReduceMax
from luci_interp.loaders.torch.node import AtenNode, Held, fixed
from luci_interp.loaders.torch.operators.reduction import reduce
from luci_interp.loaders.torch.registry import maps


@maps("scaled_dot_product_attention")
def attention(
    node: AtenNode,
    query: Held,
    key: Held,
    value: Held,
    mask: Held | None,
    dropped: float,
    is_causal: bool,
    scale: float | None,
    shares_heads: bool,
) -> Held:
    kind = node.wide_type
    q, k, v = (node.cast(each, kind) for each in (query, key, value))
    if shares_heads:
        k, v = (_for_each_head(node, each, query) for each in (k, v))
    factor = 1 / math.sqrt(max(fixed(query.shape[-1])[0], 1)) if scale is None else scale
    products = node.emit(MatMul, q, k, params=MatMulParams(transpose_b=True))
    scores = node.emit(binary.Mul, products, node.typed(factor, kind))
    hidden, zero = (node.typed(each, kind) for each in (-math.inf, 0))
    if is_causal:
        sizes = node.vector([node.size(query, -2), node.size(key, -2)])
        future = node.emit(Trilu, node.emit(Fill, sizes, hidden), np.array(1), params=TriluParams())
        scores = node.emit(binary.Add, scores, future)
    if mask:
        is_flags = mask.type is DataType.BOOL
        bias = node.emit(logic.Where, mask, zero, hidden) if is_flags else node.cast(mask, kind)
        scores = node.emit(binary.Add, scores, bias)
    weights = node.emit(Softmax, scores, params=SoftmaxParams())
    if mask:
        # A query that may see no key gets zeros.
        peaks = reduce(ReduceMax, node, scores, -1, True)
        is_blind = node.emit(logic.Equal, peaks, hidden, to=DataType.BOOL)
        weights = node.emit(logic.Where, is_blind, zero, weights)
    if dropped:
        raise UnsupportedError("attention with dropout is not supported")
    return node.emit(MatMul, weights, v)


def _for_each_head(node: AtenNode, x: Held, query: Held) -> Held:
    own, heads = fixed(x.shape[-3], query.shape[-3])
    if own == heads:
        return x
    return node.emit(Gather, x, np.arange(heads) // (heads // own), params=GatherParams(-3))
