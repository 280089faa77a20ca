"""The operators that PT2E quantization leaves in a graph."""

from functools import partial

import numpy as np

from luci_interp.core import Array, DataType
from luci_interp.kernels.elementwise import binary, logic, unary
from luci_interp.kernels.elementwise.rectifiers import Clip
from luci_interp.kernels.quantized.quantize_linear import DequantizeLinear, QuantizeLinearParams
from luci_interp.kernels.quantized.quantize_within import QuantizeWithin, QuantizeWithinParams
from luci_interp.kernels.reduction.reduction import ReduceMax, ReduceMin
from luci_interp.loaders.torch.node import AtenNode, Held, Number, fixed
from luci_interp.loaders.torch.operators.reduction import reduce
from luci_interp.loaders.torch.registry import maps

decomposed = partial(maps, namespace="quantized_decomposed")
SINGLE, DOUBLE = DataType.FLOAT32, DataType.FLOAT64
# The axis along which the scales change, and how many positions on it share one, unless all do.
Spread = tuple[int, int]
_WHOLE = (1, 0)


def _stored(node: AtenNode, x: Number, kind: DataType) -> Held | Array:
    """Analyses read a scale or a zero point only if it is a constant."""
    constant = node.draft.tensors[x.index].constant if isinstance(x, Held) else None
    return node.typed(x, kind) if constant is None else constant.astype(kind.numpy)


def _encode(
    node: AtenNode, x: Held, scale: Number, zero: Number, low: int, high: int, spread: Spread
) -> Held:
    """A lone scale is inverted as a Python float, and then applied in float32."""
    is_double = isinstance(scale, Held) and scale.type is DOUBLE
    is_lone = spread is _WHOLE
    precision = DOUBLE if is_double and not is_lone else SINGLE
    least, most = fixed(low, high)
    params = QuantizeWithinParams(*spread, precision=precision, least=least, most=most)
    grid = _stored(node, scale, DOUBLE if is_lone else precision), _stored(node, zero, node.type)
    return node.emit(QuantizeWithin, node.cast(x, SINGLE), *grid, params=params, to=node.type)


def _decode(
    node: AtenNode, codes: Held, scale: Number, zero: Number | None, spread: Spread
) -> Held:
    offset = None if zero is None else _stored(node, zero, codes.type)
    operands = (codes, _stored(node, scale, SINGLE), offset)
    return node.emit(DequantizeLinear, *operands, params=QuantizeLinearParams(*spread), to=SINGLE)


def _in_blocks(x: Held, block: int | None = None) -> Spread:
    """Along the last axis. A token is one block."""
    (length,) = fixed(x.shape[-1])
    return -1, max(min(block or length, length), 1)


@decomposed("quantize_per_tensor", "quantize_per_tensor.tensor")
def quantize(
    node: AtenNode, x: Held, scale: Number, zero: Number, low: int, high: int, *_: object
) -> Held:
    return _encode(node, x, scale, zero, low, high, _WHOLE)


@decomposed("quantize_per_channel")
def quantize_channels(
    node: AtenNode, x: Held, scale: Held, zero: Held, axis: int, low: int, high: int, *_: object
) -> Held:
    return _encode(node, x, scale, zero, low, high, (axis, 0))


@decomposed("quantize_per_token", "quantize_per_channel_group")
def quantize_blocks(
    node: AtenNode,
    x: Held,
    scale: Held,
    zero: Held,
    low: int,
    high: int,
    kind: DataType,
    block: int | None = None,
) -> Held:
    return _encode(node, x, scale, zero, low, high, _in_blocks(x, block)) if x.shape[-1] else x


@decomposed("dequantize_per_tensor", "dequantize_per_tensor.tensor")
def dequantize(node: AtenNode, codes: Held, scale: Number, zero: Number, *_: object) -> Held:
    return _decode(node, codes, scale, zero, _WHOLE)


@decomposed("dequantize_per_channel")
def dequantize_channels(
    node: AtenNode, codes: Held, scale: Held, zero: Held | None, axis: int, *_: object
) -> Held:
    return _decode(node, codes, scale, zero, (axis, 0))


@decomposed("dequantize_per_token")
def dequantize_tokens(node: AtenNode, codes: Held, scale: Held, zero: Held, *_: object) -> Held:
    return _decode(node, codes, scale, zero, _in_blocks(codes)) if codes.shape[-1] else codes


@decomposed("dequantize_per_channel_group")
def dequantize_groups(
    node: AtenNode,
    codes: Held,
    scale: Held,
    zero: Held | None,
    low: int,
    high: int,
    kind: DataType,
    block: int,
    *_: object,
) -> Held:
    return _decode(node, codes, scale, zero, _in_blocks(codes, block))


def _range_and_scale(
    node: AtenNode, x: Held, axis: int | None, steps: int, least_scale: float
) -> tuple[Held, Held, Held]:
    """The range takes in 0."""
    x, zero = node.cast(x, SINGLE), node.typed(0, SINGLE)
    low = node.emit(binary.Minimum, reduce(ReduceMin, node, x, axis, axis is not None), zero)
    high = node.emit(binary.Maximum, reduce(ReduceMax, node, x, axis, axis is not None), zero)
    scale = node.emit(binary.Div, node.emit(binary.Sub, high, low), node.typed(steps, SINGLE))
    return low, high, node.emit(binary.Maximum, scale, node.typed(least_scale, SINGLE))


@decomposed("choose_qparams.tensor")
def choose(
    node: AtenNode, x: Held, least: int, most: int, least_scale: float, *_: object
) -> list[Held]:
    low, _high, scale = _range_and_scale(node, x, None, most - least, least_scale)
    ends = [node.typed(each, SINGLE) for each in (least, most)]
    zero = node.emit(binary.Sub, ends[0], node.emit(unary.Round, node.emit(binary.Div, low, scale)))
    return [node.unsqueeze(each, 0) for each in (scale, node.emit(Clip, zero, *ends))]


@decomposed("choose_qparams_per_token_asymmetric")
def choose_for_tokens(node: AtenNode, x: Held, *_: object) -> list[Held]:
    *reach, scale = _range_and_scale(node, x, -1, 255, float(np.finfo(np.float32).eps))
    ends = [node.typed(each, SINGLE) for each in (-128, 127)]
    steps = [node.emit(binary.Div, each, scale) for each in reach]
    balance = node.emit(binary.Add, *(node.emit(binary.Add, *pair) for pair in zip(ends, steps)))
    is_above = node.emit(logic.Greater, balance, node.typed(0, SINGLE), to=DataType.BOOL)
    zero = node.emit(logic.Where, is_above, *(node.emit(binary.Sub, *p) for p in zip(ends, steps)))
    return [scale, node.emit(unary.Round, node.emit(Clip, zero, *ends))]
