"""Edit a circle or TFLite file through the schema's objects."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from luci_interp.core import Array, DataType
from luci_interp.loaders.circle.builder import CircleBuilder, make, serialize
from luci_interp.loaders.circle.schema import TYPE_CODES, binding, enum_names, operator_kind

from .graph import Change, Graph, Handle, Op

ACTIVATION = "fusedActivationFunction"
ACTIVATIONS = {0: "NONE", 1: "RELU", 3: "RELU6"}
SAME, VALID = 0, 1

_DTYPES = {
    TYPE_CODES[DataType.from_numpy(np.dtype(name))]: name
    for name in ("float32", "bool", "int8", "uint8", "int16", "int32", "int64")
}
# The options of the operators that an edit can bring in.
_TABLES = {
    "ADD": "AddOptions",
    "SUB": "SubOptions",
    "MUL": "MulOptions",
    "DIV": "DivOptions",
    "GELU": "GeluOptions",
    "SUM": "ReducerOptions",
    "REDUCE_MAX": "ReducerOptions",
    "MIRROR_PAD": "MirrorPadOptions",
    "RESIZE_BILINEAR": "ResizeBilinearOptions",
}
_TABLE_NAMES = enum_names("BuiltinOptions")


class CircleGraph(Graph):
    def __init__(self, data: bytes) -> None:
        self.format = "tflite" if data[4:8] == b"TFL3" else "circle"
        self.model = binding("ModelT").InitFromObj(binding("Model").GetRootAs(data, 0))
        self.graph = self.model.subgraphs[0]
        self.tensors = self.graph.tensors
        self.ops = [self._read(operator) for operator in self.graph.operators]
        self.outputs = [int(index) for index in self.graph.outputs]
        self.shapes = {int(at): tuple(self.tensors[at].shape.tolist()) for at in self.graph.inputs}

    def _read(self, operator: Any) -> Op:
        code = self.model.operatorCodes[operator.opcodeIndex]
        return Op(
            operator_kind(
                code.deprecatedBuiltinCode, code.builtinCode, code.customCode, self.format
            ).name,
            [None if index < 0 else int(index) for index in operator.inputs],
            [int(index) for index in operator.outputs],
            dict(vars(operator.builtinOptions)) if operator.builtinOptions else {},
            operator,
        )

    def constant(self, tensor: Handle | None) -> Array | None:
        if tensor is None:
            return None
        record = self.tensors[tensor]
        data = self.model.buffers[record.buffer].data
        if data is None or not len(data):
            return None
        return data.view(_DTYPES[record.type]).reshape(() if record.shape is None else record.shape)

    def add_constant(self, value: Array, like: Handle | None = None) -> Handle:
        code = TYPE_CODES[DataType.from_numpy(value.dtype)]
        record = make("Tensor", type=code) if like is None else copy.deepcopy(self.tensors[like])
        record.shape, record.shapeSignature = list(value.shape), None
        record.buffer = len(self.model.buffers)
        self.model.buffers.append(make("Buffer", data=value.ravel().view(np.uint8)))
        return self._add(record)

    def add_tensor(self, like: Handle) -> Handle:
        record = copy.deepcopy(self.tensors[like])
        record.buffer = 0
        return self._add(record)

    def _add(self, record: Any) -> Handle:
        record.name = f"tensor_{len(self.tensors)}"
        self.tensors.append(record)
        return len(self.tensors) - 1

    def is_quantized(self, tensor: Handle) -> bool:
        quantization = self.tensors[tensor].quantization
        return quantization is not None and np.any(quantization.scale)

    def requantize(self, op: Op, slot: int, scale: Change, zero_point: Change) -> None:
        """The file keeps one quantization for a tensor, so its writer sees the change too."""
        quantization = self.tensors[op.inputs[slot]].quantization
        quantization.scale = scale(quantization.scale).astype(np.float32)
        quantization.zeroPoint = zero_point(quantization.zeroPoint).astype(np.int64)

    def transposition(self, order: Sequence[int]) -> Op:
        return Op("TRANSPOSE", [None, self.add_constant(np.array(order, np.int32))], [])

    def scramble(self, rng: np.random.Generator) -> None:
        moved = dict(enumerate(rng.permutation(len(self.tensors)).tolist()))
        self.tensors[:] = [self.tensors[old] for old in sorted(moved, key=moved.get)]
        for record in self.tensors:
            record.name = rng.bytes(6).hex()
        for op in self.ops:
            op.inputs = [moved.get(each) for each in op.inputs]
            op.outputs = [moved[each] for each in op.outputs]
            if op.native and op.native.intermediates is not None:
                op.native.intermediates = [moved[each] for each in op.native.intermediates]
        self.graph.inputs = [moved[each] for each in self.graph.inputs]
        self.outputs = [moved[each] for each in self.outputs]
        self.shapes = {moved[each]: shape for each, shape in self.shapes.items()}
        self.model.signatureDefs = None

    def to_bytes(self) -> bytes:
        for tensor, shape in self.shapes.items():
            record = self.tensors[tensor]
            if not np.array_equal(record.shape, shape):
                record.shape, record.shapeSignature = list(shape), None
        builder = CircleBuilder()
        if len(self.model.subgraphs) > 1:
            # The other subgraphs' operators still point at the old codes.
            builder.model.operatorCodes = list(self.model.operatorCodes)
        for op in self.ops:
            table = _TABLES.get(op.kind)
            if table is None and op.options:
                table = _TABLE_NAMES[op.native.builtinOptionsType]
            options = (table, op.options) if table else None
            written = builder.operator(op.kind, op.inputs, op.outputs, options)
            written.intermediates = op.native.intermediates if op.native else None
        self.model.operatorCodes = builder.model.operatorCodes
        self.graph.operators, self.graph.outputs = builder.graph.operators, self.outputs
        return serialize(self.model, self.format)
