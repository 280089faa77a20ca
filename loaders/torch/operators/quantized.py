"""The operators that PT2E quantization leaves in a graph."""

from functools import partial

from luci_interp.core import Array, DataType
from luci_interp.kernels.elementwise.rectifiers import Clip
from luci_interp.kernels.quantized.quantize_linear import (
    DequantizeLinear,
    QuantizeLinear,
    QuantizeLinearParams,
)
from luci_interp.loaders.torch.node import AtenNode, Held, Number, fixed
from luci_interp.loaders.torch.registry import maps

decomposed = partial(maps, namespace="quantized_decomposed")


def _stored(node: AtenNode, x: Number, kind: DataType) -> Held | Array:
    """Analyses read a scale or a zero point only if it is a constant."""
    constant = node.draft.tensors[x.index].constant if isinstance(x, Held) else None
    return node.typed(x, kind) if constant is None else constant.astype(kind.numpy)


@decomposed("quantize_per_channel")
def quantize(
    node: AtenNode, x: Held, scale: Number, zero: Number, axis: int, low: int, high: int, *_: object
) -> Held:
    kind, real = node.type, DataType.FLOAT32
    operands = (node.cast(x, real), _stored(node, scale, real), _stored(node, zero, kind))
    codes = node.emit(QuantizeLinear, *operands, params=QuantizeLinearParams(axis), to=kind)
    if fixed(low, high) == kind.integer_range:
        return codes
    return node.emit(Clip, codes, node.typed(low, kind), node.typed(high, kind))


@decomposed("quantize_per_tensor", "quantize_per_tensor.tensor")
def quantize_whole(
    node: AtenNode, x: Held, scale: Number, zero: Number, low: int, high: int, *_: object
) -> Held:
    return quantize(node, x, scale, zero, 1, low, high)


@decomposed("dequantize_per_channel")
def dequantize(
    node: AtenNode, codes: Held, scale: Number, zero: Number | None, axis: int, *_: object
) -> Held:
    real = DataType.FLOAT32
    offset = None if zero is None else _stored(node, zero, codes.type)
    operands = (codes, _stored(node, scale, real), offset)
    return node.emit(DequantizeLinear, *operands, params=QuantizeLinearParams(axis), to=real)


@decomposed("dequantize_per_tensor", "dequantize_per_tensor.tensor")
def dequantize_whole(node: AtenNode, codes: Held, scale: Number, zero: Number, *_: object) -> Held:
    return dequantize(node, codes, scale, zero, 1)
