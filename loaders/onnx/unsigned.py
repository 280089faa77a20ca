"""Restate int8 weights as uint8, which means the same with the zero point moved along.

On x86 without VNNI, onnxruntime multiplies uint8 by int8 in 16 bits that saturate. Its products of
uint8 by uint8 are exact.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto, inliner

from luci_interp.core import Array
from luci_interp.loaders.onnx.tensors import TensorReader
from luci_interp.loaders.onnx.walk import graphs_in, nodes_within

# The positions of the weights, of their zero point, and of the input's zero point if it is fixed.
_PRODUCTS = {
    "QLinearConv": (3, 5, 2),
    "QLinearMatMul": (3, 5, 2),
    "QGemm": (3, 5, 2),
    "MatMulInteger": (1, 3, 2),
    "MatMulIntegerToFloat": (1, 5, 4),
    "DynamicQuantizeMatMul": (1, 3, None),
    "QAttention": (1, 7, 6),
}

# By name: each int8 tensor in reach, and its content if it is a constant.
_Signed = Mapping[str, TensorProto | None]


def with_unsigned_weights(proto: onnx.ModelProto, origin: Path | bytes) -> onnx.ModelProto:
    """It may change the given proto. Its external data is beside `origin`."""
    in_functions = nodes_within(node for function in proto.functions for node in function.node)
    if any(node.op_type in _PRODUCTS for node in in_functions):
        # Only its call knows a function's weights.
        proto = inliner.inline_local_functions(proto)
    _restate(proto.graph, {}, TensorReader(origin), count())
    return proto


def _restate(
    graph: GraphProto, outer: _Signed, reader: TensorReader, serial: Iterator[int]
) -> None:
    signed = _signed_in(graph, outer)
    for node in graph.node:
        for inner in graphs_in(node.attribute):
            _restate(inner, signed, reader, serial)
        for at, codes in _signed_weights(node, signed, reader):
            node.input.extend([""] * (at + 1 - len(node.input)))
            node.input[at] = f"unsigned operand {next(serial)}"
            moved = np.asarray(codes.view(np.uint8) ^ np.uint8(128))
            graph.initializer.append(onnx.numpy_helper.from_array(moved, node.input[at]))


def _signed_in(graph: GraphProto, outer: _Signed) -> _Signed:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant":
            constants.update(zip(node.output, (each.t for each in node.attribute)))
    own = {*constants, *(value.name for value in graph.input)}
    signed = {name: tensor for name, tensor in outer.items() if name not in own}
    for value in (*graph.input, *graph.value_info, *graph.output):
        if value.type.tensor_type.elem_type == TensorProto.INT8:
            signed.setdefault(value.name, None)
    return signed | {name: t for name, t in constants.items() if t.data_type == TensorProto.INT8}


def _signed_weights(
    node: NodeProto, signed: _Signed, reader: TensorReader
) -> list[tuple[int, Array]]:
    """With their zero point, by position. Products of int8 by int8 are exact as they are."""
    if node.op_type not in _PRODUCTS:
        return []
    names = {at: name for at, name in enumerate(node.input) if name}
    weights_at, zero_at, input_zero_at = _PRODUCTS[node.op_type]
    weights, zero = (signed.get(names.get(at, "")) for at in (weights_at, zero_at))
    has_signed_input = any(name in signed for at, name in names.items() if at in (0, input_zero_at))
    if weights is None or has_signed_input or (zero is None and zero_at in names):
        return []
    zero_point = np.zeros((), np.int8) if zero is None else reader.read(zero)
    return [(weights_at, reader.read(weights)), (zero_at, zero_point)]
