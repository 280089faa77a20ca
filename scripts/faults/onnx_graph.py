"""Edit an ONNX model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from luci_interp.core import Array

from .graph import Change, Graph, Handle, Op


def branches(op: Op) -> Iterator[onnx.GraphProto]:
    return (each for each in op.options.values() if isinstance(each, onnx.GraphProto))


class OnnxGraph(Graph):
    format = "onnx"

    def __init__(self, data: bytes) -> None:
        self.model = onnx.load_from_string(data)
        graph = self.model.graph
        self.initializers = {tensor.name: tensor for tensor in graph.initializer}
        self.ops = [
            Op(
                node.op_type,
                [name or None for name in node.input],
                list(node.output),
                {each.name: helper.get_attribute_value(each) for each in node.attribute},
                node,
            )
            for node in graph.node
        ]
        self.outputs = [output.name for output in graph.output]
        self.shapes = {
            value.name: tuple(axis.dim_value for axis in value.type.tensor_type.shape.dim)
            for value in graph.input
        }
        self.added = len(self.ops) + len(self.initializers)

    def constant(self, tensor: Handle | None) -> Array | None:
        if tensor in self.initializers:
            return numpy_helper.to_array(self.initializers[tensor])
        writer = self.writer(tensor)
        if writer and writer.kind == "Constant":
            return numpy_helper.to_array(writer.options["value"])
        return None

    def add_constant(self, value: Array, like: Handle | None = None) -> Handle:
        name = self.add_tensor(like)
        self.initializers[name] = numpy_helper.from_array(value, name)
        return name

    def add_tensor(self, like: Handle) -> Handle:
        self.added += 1
        return f"tensor_{self.added}"

    def reads(self, op: Op) -> list[Handle | None]:
        inner = [name for branch in branches(op) for node in branch.node for name in node.input]
        return [*op.inputs, *inner]

    def is_quantized(self, tensor: Handle) -> bool:
        if (value := self.constant(tensor)) is not None:
            return value.dtype.kind in "iu"
        writer = self.writer(tensor)
        return writer is not None and writer.kind.startswith("Q")

    def requantize(self, op: Op, slot: int, scale: Change, zero_point: Change) -> None:
        """Every quantized operator takes an operand's scale and zero point right after it."""
        self.set_operand(op, slot + 1, scale(self.operand(op, slot + 1)))
        self.set_operand(op, slot + 2, zero_point(self.operand(op, slot + 2).astype(np.int64)))

    def transposition(self, order: Sequence[int]) -> Op:
        return Op("Transpose", [None], [], {"perm": [int(axis) for axis in order]})

    def scramble(self, rng: np.random.Generator) -> None:
        renamed = defaultdict(lambda: "x" + rng.bytes(6).hex(), {None: None})
        for op in self.ops:
            op.inputs = [renamed[each] for each in op.inputs]
            op.outputs = [renamed[each] for each in op.outputs]
            if op.native:
                op.native.name = ""
        outer = {*renamed, *self.initializers, *self.shapes}
        for branch in (branch for op in self.ops for branch in branches(op)):
            for node in branch.node:
                node.input[:] = [renamed[each] if each in outer else each for each in node.input]
        graph = self.model.graph
        for value in (*graph.input, *graph.output, *self.initializers.values()):
            value.name = renamed[value.name]
        self.initializers = dict(sorted((each.name, each) for each in self.initializers.values()))
        self.outputs = [renamed[each] for each in self.outputs]
        self.shapes = {renamed[each]: shape for each, shape in self.shapes.items()}

    def to_bytes(self) -> bytes:
        nodes = [
            helper.make_node(
                op.kind,
                [name or "" for name in op.inputs],
                op.outputs,
                op.native.name if op.native else None,
                domain=op.native.domain if op.native else None,
                **op.options,
            )
            for op in self.ops
        ]
        read = {name for op in self.ops for name in self.reads(op)}
        kept = [tensor for name, tensor in self.initializers.items() if name in read]
        old = self.model.graph
        model = helper.make_model(
            helper.make_graph(nodes, "graph", old.input, old.output, kept),
            opset_imports=self.model.opset_import,
            ir_version=self.model.ir_version,
        )
        return model.SerializeToString()
