"""Write a few operators into a graph of any format, as one writes arithmetic."""

from __future__ import annotations

import numpy as np
from onnx import helper

from ..edits import Planted, require
from ..graph import Graph, Handle, Op
from .edits import seen

# Where ONNX's name is not circle's with a capital letter.
_ONNX_NAMES = {
    "MAXIMUM": "Max",
    "MINIMUM": "Min",
    "LOGISTIC": "Sigmoid",
    "SUM": "ReduceSum",
    "REDUCE_MAX": "ReduceMax",
}


class Formula:
    """Operators by their circle names, which take the place of `op` or follow it."""

    def __init__(self, graph: Graph, op: Op) -> None:
        self.graph, self.op = graph, op
        self.dtype = seen(graph, op.output).dtype
        require(self.dtype.kind == "f")
        self.x = op.inputs[0]
        self.ops: list[Op] = []

    def __call__(self, kind: str, *operands: Handle | float, **options: object) -> Handle:
        """An operand that is a Python float becomes a constant."""
        graph = self.graph
        inputs = [
            graph.add_constant(np.array(each, self.dtype)) if isinstance(each, float) else each
            for each in operands
        ]
        kind = graph.spell(kind, _ONNX_NAMES.get(kind, kind.capitalize()))
        self.ops.append(Op(kind, inputs, [graph.add_tensor(like=self.op.output)], options))
        return self.ops[-1].output

    def reduce(self, kind: str, x: Handle, axis: int) -> Handle:
        axes = self.graph.add_constant(np.array([axis], self.graph.spell("int32", "int64")))
        return self(kind, x, axes, **{self.graph.spell("keepDims", "keepdims"): 1})

    def cast(self, x: Handle, dtype: np.dtype) -> Handle:
        if self.graph.format == "onnx":
            return self("CAST", x, to=helper.np_dtype_to_tensor_dtype(dtype))
        self("CAST", x)
        like = self.graph.add_constant(np.zeros(1, dtype))
        self.ops[-1].outputs = [self.graph.add_tensor(like)]
        return self.ops[-1].output

    def result_of_op(self) -> Handle:
        """Keep the operator as the formula's first step."""
        op = self.op
        self.ops.append(
            Op(op.kind, op.inputs, [self.graph.add_tensor(op.output)], op.options, op.native)
        )
        return self.ops[-1].output

    def finish(self, description: str = "") -> Planted:
        """The last operator written gives the result."""
        self.ops[-1].outputs = self.op.outputs
        at = self.graph.ops.index(self.op)
        self.graph.ops[at : at + 1] = self.ops
        return Planted(description, self.ops)
