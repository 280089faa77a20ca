"""Faults at borders, and faults that show only at another size."""

from __future__ import annotations

import numpy as np

from .. import options
from ..circle_graph import SAME, VALID
from ..edits import Planted, Rng, require, shape_of
from ..graph import Graph, Op
from .edits import hidden, seen
from .formula import Formula
from .trials import USUAL_SIZES

_ZEROS = "zeros before a max pool"
_ODD = "wrong at odd sizes"
_BAKED = "size baked in"


def has_open_axis(graph: Graph, name: str) -> bool:
    inputs = graph.model.graph.input if graph.format == "onnx" else ()
    return any(
        axis.dim_param == name for each in inputs for axis in each.type.tensor_type.shape.dim
    )


@hidden(_ZEROS, "MaxPool")
def pool_padding_made_explicit(graph: Graph, op: Op, rng: Rng) -> Planted:
    return options.zeros_before_max_pool(graph, op, rng)


@hidden(_ZEROS, "PADV2")
def pool_padded_with_zeros(graph: Graph, op: Op, rng: Rng) -> Planted:
    op.kind, op.inputs, op.options = "PAD", op.inputs[:2], {}
    return Planted("pads with zeros", [op, *graph.readers(op.output)])


@hidden(_ZEROS, "MAX_POOL_2D")
def same_pool_padded_with_zeros(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(op.options["padding"] == SAME and op.options["strideH"] == 1)
    border = [op.options["filterHeight"] // 2] * 2
    pads = np.array([[0, 0], border, border, [0, 0]], np.int32)
    op.options["padding"] = VALID
    return Planted(
        "pads with zeros", [graph.insert_before(op, graph.unary("PAD", "Pad", pads)), op]
    )


@hidden(_ODD, "MaxPool AveragePool")
def ceil_mode_lost(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(op.options.get("ceil_mode"))
    return options.ceil_mode(graph, op, rng)


def require_padded_stride(graph: Graph, op: Op) -> None:
    require(has_open_axis(graph, "height"))
    require(op.options.get("strides") == [2, 2] and any(op.options.get("pads", [])))


@hidden(_ODD, "Conv")
def same_for_even_kernel(graph: Graph, op: Op, rng: Rng) -> Planted:
    require_padded_stride(graph, op)
    del op.options["pads"]
    op.options["auto_pad"] = "SAME_UPPER"
    return Planted("SAME_UPPER for explicit padding", [op])


@hidden(_ODD, "Conv MaxPool")
def unread_padding_trimmed(graph: Graph, op: Op, rng: Rng) -> Planted:
    require_padded_stride(graph, op)
    op.options["pads"] = [*op.options["pads"][:2], 0, 0]
    return Planted("no padding at the end, which even sizes never read", [op])


@hidden(_BAKED, "Shape")
def shape_folded(graph: Graph, op: Op, rng: Rng) -> Planted:
    traced, readers = seen(graph, op.output)[0], graph.readers(op.output)
    op.inputs = [graph.add_constant(traced)]
    graph.remove(op)
    return Planted(f"the shape is the constant {traced.tolist()}", readers)


@hidden(_BAKED, "Reshape")
def reshape_to_traced_size(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(has_open_axis(graph, "batch") and graph.constant(op.inputs[0]) is None)
    shape = shape_of(graph, op.output)
    op.inputs[1] = graph.add_constant(np.array(shape, np.int64))
    return Planted(f"reshapes to {list(shape)}", [op])


@hidden(_BAKED, "ReduceMean")
def mean_with_traced_divisor(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(has_open_axis(graph, "height"))
    count = np.prod(shape_of(graph, op.inputs[0])) / np.prod(shape_of(graph, op.output))
    f = Formula(graph, op)
    f("DIV", f("SUM", *op.inputs, **op.options), float(count))
    return f.finish(f"the mean is a sum divided by {count:g}")


@hidden(_BAKED, "Div")
def length_as_constant_divisor(graph: Graph, op: Op, rng: Rng) -> Planted:
    divisor = seen(graph, op.inputs[1])[0]
    require(divisor.size == 1 and divisor == USUAL_SIZES["length"])
    op.inputs[1] = graph.add_constant(np.array(divisor))
    return Planted(f"divides by the constant {divisor.item():g}", [op])


@hidden("Squeeze without axes", "Squeeze")
def squeeze_without_axes(graph: Graph, op: Op, rng: Rng) -> Planted:
    require(len(op.inputs) > 1)
    del op.inputs[1:]
    # The next Squeeze has nothing left to do.
    for reader in graph.readers(op.output):
        if reader.kind == "Squeeze":
            graph.remove(reader)
    return Planted("Squeeze lost its axes", [op])
