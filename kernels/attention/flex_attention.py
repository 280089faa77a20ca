"""Attention whose scores and probabilities pass through the model's own subgraphs."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Tensor, Value, check
from luci_interp.core.data_type import FLOATS
from luci_interp.core.errors import fail
from luci_interp.core.kernel import Call, Calls, ControlFlow
from luci_interp.kernels.common.operands import check_rank, check_same_type, check_shape, widen
from luci_interp.kernels.control.control_flow import Body, check_result_count, values_of


@dataclass(frozen=True)
class FlexAttentionParams:
    # None is 1 / sqrt(head size).
    scale: float | None = None
    # The type that the subgraphs see. None is float32, or float64 for such inputs.
    softmax_precision: DataType | None = None
    score_mod: Body | None = None
    prob_mod: Body | None = None


class FlexAttention(ControlFlow[FlexAttentionParams]):
    """prob_mod(softmax(score_mod(scale * Q @ K.T))) @ V, on [batch, heads, length, head size].

    After Q, K and V come what `score_mod` captures and what `prob_mod` does.
    """

    takes = Arity(3, variadic=True)
    gives = Arity(1)
    types = FLOATS

    def configure(self) -> None:
        query, key, value = self.inputs[:3]
        self.check_type(query)
        check_same_type(query, key, value)
        for tensor, role in ((query, "the query"), (key, "the key"), (value, "the value")):
            check_rank(tensor, 4, role)
        batch, heads, length, size = query.shape
        shared, keys = key.shape[1:3]
        check_shape(key, (batch, shared, keys, size), "the key")
        check_shape(value, (batch, shared, keys, value.shape[3]), "the value")
        check(
            shared and heads % shared == 0, f"{heads} query heads cannot share {shared} key heads"
        )
        check(size > 0, "the head size is 0")
        precision = self.params.softmax_precision
        check(precision is None or precision in FLOATS, f"cannot take a softmax in {precision}")
        self.context.limits.check_bytes(batch * heads * length * keys * 8, "the scores")
        self.output.resize((batch, heads, length, value.shape[3]), like=query)

    def calls(self) -> Calls:
        params = self.params
        query, key, value = (widen(tensor.data) for tensor in self.inputs[:3])
        key, value = (np.repeat(x, query.shape[1] // x.shape[1], axis=1) for x in (key, value))
        chosen = params.softmax_precision
        dtype = query.dtype if chosen is None or self.output.is_widened else chosen.numpy
        scale = 1 / math.sqrt(query.shape[3]) if params.scale is None else params.scale
        scores = (query @ key.swapaxes(2, 3) * scale).astype(dtype, copy=False)
        first_end = 3 + (params.score_mod.captures if params.score_mod else 0)
        scores = widen((yield from _modify(params.score_mod, scores, self.inputs[3:first_end])))
        weights = np.exp(scores - scores.max(axis=3, keepdims=True, initial=-np.inf))
        weights = (weights / weights.sum(axis=3, keepdims=True)).astype(dtype, copy=False)
        weights = yield from _modify(params.prob_mod, weights, self.inputs[first_end:])
        self.output.write_rounded(widen(weights) @ value)


def _modify(
    body: Body | None, x: Array, captures: Sequence[Tensor]
) -> Generator[Call, list[Value], Array]:
    if body is None:
        return x
    results = yield Call(body.graph, [x, *values_of(captures)])
    check_result_count(results, 1)
    y = results[0]
    if not isinstance(y, np.ndarray) or (y.dtype, y.shape) != (x.dtype, x.shape):
        fail(f"a modifier must give {x.dtype}{list(x.shape)}, as it takes")
    return y
