"""onnxruntime's mixtures of experts: each token goes through a few of many two-layer networks."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.common.blocks import expand_blocks, multiply_in_bands, unpack_codes
from luci_interp.kernels.common.expansion import Expansion, RealWeights, are_fixed
from luci_interp.kernels.common.operands import check_rank, check_same_type, check_shape, widen
from luci_interp.kernels.common.special import sigmoid, softmax, tanh_gelu


class ExpertActivation(StrEnum):
    IDENTITY = "identity"
    RELU = "relu"
    SQUARED_RELU = "relu2"
    GELU = "gelu"
    SILU = "silu"
    # These activate a gate, and multiply it by a second projection.
    SWIGLU = "swiglu"
    GEGLU = "geglu"


class GateLayout(StrEnum):
    """Where the projection is that a gate multiplies: in a third layer, or in the first."""

    SEPARATE = "separate"
    INTERLEAVED = "interleaved"
    HALVES = "halves"


@dataclass(frozen=True)
class MixtureOfExpertsParams:
    experts_per_token: int = 1
    # The chosen experts' shares add up to 1.
    normalize_shares: bool = False
    function: ExpertActivation = ExpertActivation.RELU
    gate_layout: GateLayout = GateLayout.SEPARATE
    # SwiGLU is g * sigmoid(alpha * g) * (u + beta), with g and u clamped at the limit.
    alpha: float = 1.0
    beta: float = 0.0
    limit: float = math.inf
    limit_after_activation: bool = False
    # Of quantized weights: the width of each layer's codes, and 0 for one block in each row.
    layer_bits: tuple[int, ...] = (4, 4, 4)
    block_size: int = 0
    accuracy_level: int = 0

    @property
    def bits(self) -> int:
        return min(self.layer_bits)


class _Layer(NamedTuple):
    weights: Tensor
    bias: Tensor
    scales: Tensor = Tensor.omitted()
    zero_points: Tensor = Tensor.omitted()
    bits: int = 0


class MixtureOfExperts(Kernel[MixtureOfExpertsParams]):
    """Add up the experts with the best scores, each weighted by its share of the scores' softmax.

    Of two experts with one score, the later is chosen.
    """

    takes = Arity(5, optional=3)
    types = FLOATS
    traits = Trait.BLENDS

    # Quantized experts override these four.

    def layers(self) -> list[_Layer]:
        return [_Layer(self.inputs[at], self.inputs[at + 1]) for at in (2, 4, 6)]

    def check_layer(self, layer: _Layer, experts: int, units: int, depth: int) -> None:
        check_same_type(self.inputs[0], layer.weights)
        # Older files state the last two axes the other way round, over the same bytes.
        if layer.weights.shape != (experts, depth, units):
            check_shape(layer.weights, (experts, units, depth), "an expert's weights")

    def multiply(self, x: Array, layer: _Layer, expert: int) -> Array:
        return np.asarray(x @ widen(layer.weights.data[expert]).reshape(-1, x.shape[1]).T)

    def shares(self, scores: Array, chosen: Array) -> Array:
        shares = np.take_along_axis(softmax(scores), chosen, axis=1)
        return _normalized(shares) if self.params.normalize_shares else shares

    def configure(self) -> None:
        (x, scores), params = self.inputs[:2], self.params
        self.check_type(x)
        check(x.rank in (2, 3) and x.shape[-1], f"the input cannot be {x.type}")
        check_rank(scores, 2, "the router's scores")
        hidden, experts, count = x.shape[-1], scores.shape[1], params.experts_per_token
        check_shape(scores, (x.size // hidden, experts), "the router's scores")
        check(0 < count <= experts, f"cannot choose {count} of {experts} experts")
        first, second, third = self.layers()
        check_same_type(x, scores, first.bias, second.bias, third.bias)
        check(not first.weights.is_omitted, "the first layer needs weights")
        check(not second.weights.is_omitted, "the second layer needs weights")
        per_value = 8 // second.bits if second.bits else 1
        inner = second.weights.size * per_value // (experts * hidden)
        check(inner, "the experts have no inner features")
        is_gated = params.function in (ExpertActivation.SWIGLU, ExpertActivation.GEGLU)
        self._is_fused = is_gated and params.gate_layout is not GateLayout.SEPARATE
        if is_gated:
            verb = "takes no" if self._is_fused else "needs a"
            check(
                third.weights.is_omitted == self._is_fused,
                f"{params.function} with {params.gate_layout} gates {verb} third layer",
            )
        sizes = [(inner * (1 + self._is_fused), hidden), (hidden, inner), (inner, hidden)]
        for layer, (units, depth) in zip((first, second, third), sizes):
            if not layer.weights.is_omitted:
                self.check_layer(layer, experts, units, depth)
            if not layer.bias.is_omitted:
                check_shape(layer.bias, (experts, units), "an expert's bias")
        self.output.resize(x.shape, like=x)

    def execute(self) -> None:
        x, scores = (widen(tensor.data) for tensor in self.inputs[:2])
        tokens = x.reshape(-1, x.shape[-1])
        chosen = np.argsort(scores, axis=1, kind="stable")[:, -self.params.experts_per_token :]
        shares, y = self.shares(scores, chosen), np.zeros_like(tokens)
        for expert in np.unique(chosen).tolist():
            rows, ranks = np.nonzero(chosen == expert)
            y[rows] += shares[rows, ranks, None] * self._expert(tokens[rows], expert)
        self.output.write_rounded(y.reshape(x.shape))

    def _expert(self, x: Array, expert: int) -> Array:
        def through(layer: _Layer, rows: Array) -> Array:
            y = self.multiply(rows, layer, expert)
            return y if layer.bias.is_omitted else y + widen(layer.bias.data[expert])

        first, second, third = self.layers()
        gate = through(first, x)
        up: Array | None = None if third.weights.is_omitted else through(third, x)
        if self._is_fused:
            is_interleaved = self.params.gate_layout is GateLayout.INTERLEAVED
            gate, up = (gate[:, 0::2], gate[:, 1::2]) if is_interleaved else np.hsplit(gate, 2)
        if up is not None and self.params.function is ExpertActivation.SWIGLU:
            up = up.clip(-self.params.limit, self.params.limit) + self.params.beta
        inner = self._activate(gate)
        return through(second, inner if up is None else inner * up)

    def _activate(self, x: Array) -> Array:
        params = self.params
        match params.function:
            case ExpertActivation.RELU:
                return np.maximum(x, 0)
            case ExpertActivation.SQUARED_RELU:
                return np.square(np.maximum(x, 0))
            case ExpertActivation.GELU | ExpertActivation.GEGLU:
                return tanh_gelu(x)
            case ExpertActivation.SILU:
                return np.asarray(x * sigmoid(x))
            case ExpertActivation.SWIGLU:
                x = x if params.limit_after_activation else np.minimum(x, params.limit)
                y: Array = x * sigmoid(params.alpha * x)
                return np.minimum(y, params.limit) if params.limit_after_activation else y
        return x


def _normalized(shares: Array) -> Array:
    total = shares.sum(axis=1, keepdims=True)
    return np.asarray(shares / np.where(total == 0, 1, total))


class QuantizedMixtureOfExperts(MixtureOfExperts):
    """Its weights are packed codes, with a scale for each row or for each block of one.

    The last operand, if given, holds the shares, and the scores only choose.
    """

    takes = Arity(7, optional=8)
    traits = Trait.ROUNDS_INSIDE

    def layers(self) -> list[_Layer]:
        given = self.inputs
        return [
            _Layer(given[at], given[at + 2], given[at + 1], zero_points, bits)
            for at, zero_points, bits in zip((2, 5, 8), given[11:14], self.params.layer_bits)
        ]

    def configure(self) -> None:
        params, (x, scores), shares = self.params, self.inputs[:2], self.inputs[14]
        check(
            len(params.layer_bits) == 3 and set(params.layer_bits) <= {2, 4, 8},
            f"codes must have 2, 4 or 8 bits, not {list(params.layer_bits)}",
        )
        super().configure()
        if not shares.is_omitted:
            check_same_type(x, shares)
            check_shape(shares, scores.shape, "the router's weights")
        elif not params.normalize_shares and params.experts_per_token < scores.shape[1]:
            self.context.warn_of_operator(
                "normalize_routing_weights is 0, but onnxruntime's CPU kernel normalizes them, "
                "and so do we"
            )
        if params.block_size and (params.accuracy_level == 4 or 8 in params.layer_bits):
            self.context.warn_of_operator(
                "a runtime may round the experts' inputs to int8; we do not"
            )

    def check_layer(self, layer: _Layer, experts: int, units: int, depth: int) -> None:
        per_byte, block = 8 // layer.bits, self.params.block_size or depth
        self.check_type(layer.weights, frozenset({DataType.UINT8}), "packed weights")
        check(
            block > 0 and depth % block == depth % per_byte == 0,
            f"rows of {depth} codes do not split into blocks of {block}, or into bytes",
        )
        if layer.weights.shape != (experts, depth, units // per_byte):
            check_shape(layer.weights, (experts, units, depth // per_byte), "an expert's weights")
        check(not layer.scales.is_omitted, "quantized weights need scales")
        self.check_type(layer.scales, FLOATS, "scales")
        shape = (experts, units, depth // block)[: 3 if self.params.block_size else 2]
        check_shape(layer.scales, shape, "the scales")
        if not layer.zero_points.is_omitted:
            check_same_type(layer.weights, layer.zero_points)
            packed = (*shape[:-1], -(-shape[-1] // per_byte))
            check_shape(layer.zero_points, packed, "the zero points")

    def multiply(self, x: Array, layer: _Layer, expert: int) -> Array:
        codes, scales, zeros = _by_row(layer, expert)
        scales = scales.astype(x.dtype)

        def expand(band: slice) -> Array:
            return expand_blocks(unpack_codes(codes[band], layer.bits), scales[band], zeros[band])

        return multiply_in_bands(x, len(codes), expand)

    def expansion(self) -> Expansion | None:
        layers = self.layers()
        stored = (
            each for layer in layers for each in (layer.weights, layer.scales, layer.zero_points)
        )
        if not (are_fixed(*stored) and self.inputs[14].is_omitted):
            return None
        first, second, third = (None if each.weights.is_omitted else _real(each) for each in layers)
        plain = MixtureOfExpertsParams()
        params = replace(
            self.params,
            normalize_shares=True,
            layer_bits=plain.layer_bits,
            block_size=0,
            accuracy_level=0,
        )
        return Expansion(MixtureOfExperts, params, (0, 1, first, 4, second, 7, third, 10))

    def shares(self, scores: Array, chosen: Array) -> Array:
        given = self.inputs[14]
        if given.is_omitted:
            return softmax(np.take_along_axis(scores, chosen, axis=1))
        shares = np.take_along_axis(widen(given.data), chosen, axis=1)
        return _normalized(shares) if self.params.normalize_shares else shares


def _by_row(layer: _Layer, experts: int | slice) -> list[Array]:
    """Packed codes, scales and zero points. Each has a row for each unit of these experts."""
    scales = widen(layer.scales.data[experts])
    zeros: Array = np.full(scales.shape, 1 << (layer.bits - 1), np.uint8)
    if not layer.zero_points.is_omitted:
        zeros = unpack_codes(layer.zero_points.data[experts], layer.bits)[..., : scales.shape[-1]]
    rows = scales.size // math.prod(layer.scales.shape[2:])
    return [each.reshape(rows, -1) for each in (layer.weights.data[experts], scales, zeros)]


def _real(layer: _Layer) -> RealWeights:
    codes, scales, zeros = _by_row(layer, slice(None))
    values = expand_blocks(unpack_codes(codes, layer.bits), scales, zeros)
    steps = np.abs(scales).repeat(values.shape[1] // scales.shape[1], axis=1)
    shape = (*layer.scales.shape[:2], -1)
    return RealWeights(values.reshape(shape), steps.reshape(shape), layer.bits)
