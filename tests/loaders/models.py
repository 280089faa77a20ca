"""Models that several of the loaders' tests start from."""

import numpy as np

from luci_interp import DataType, TensorType
from luci_interp.loaders.circle.builder import CircleBuilder


def holding(constant=None, declared=None, **fields):
    """A builder whose graph has one tensor, "w", as its output. `fields` go to its `TensorT`."""
    builder = CircleBuilder()
    declared = declared or TensorType(DataType.from_numpy(constant.dtype), constant.shape)
    index = builder.tensor(declared, constant, "w")
    vars(builder.graph.tensors[index]).update(fields)
    builder.finish_graph([], [index])
    return builder


def adding(weights, operator="ADD"):
    """A builder for y = x + w, in float32; the tensors are 0, 1 and 2 in the order x, w, y."""
    builder = CircleBuilder()
    kind = TensorType(DataType.FLOAT32, weights.shape)
    x = builder.tensor(kind, name="x")
    w = builder.tensor(TensorType(DataType.from_numpy(weights.dtype), weights.shape), weights, "w")
    y = builder.tensor(kind, name="y")
    builder.operator(operator, [x, w], [y])
    builder.finish_graph([x], [y])
    return builder


WEIGHTS = np.array([1.5, -2, 3], np.float32)
