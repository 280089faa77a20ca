"""What a model does with an input, and so which values are valid for it."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from luci_interp.core import DataType, Graph, Model, Node, Shape
from luci_interp.golden.data.tracing import (
    TABLES,
    Arrival,
    arrivals,
    constant_at,
    operand_at,
    operands,
    operator_of,
    result_type,
    scalar_at,
)


@dataclass(frozen=True)
class Use:
    """Valid values. Both bounds are included."""

    low: float = -math.inf
    high: float = math.inf
    is_divisor: bool = False
    is_mask: bool = False
    # Bounds for each place on the last axis, where that holds coordinates.
    coordinates: Shape | None = None
    # The one value that is known to work, such as the shape for a Reshape.
    exact: Shape | None = None

    def __and__(self, other: Use) -> Use:
        low, high = max(self.low, other.low), min(self.high, other.high)
        if low > high:
            return self
        return Use(
            low,
            high,
            self.is_divisor or other.is_divisor,
            self.is_mask or other.is_mask,
            self.coordinates or other.coordinates,
            self.exact or other.exact,
        )


_FIXED_USES = {
    operand: use
    for words, use in {
        "log log1p sqrt rsqrt reducelogsum batchnormalization:4": Use(low=0.05),
        "quantizelinear:1 dequantizelinear:1": Use(0.01, 0.1),
        "asin acos atanh": Use(-0.95, 0.95),
        "nonmaxsuppression:3 nonmaxsuppressionv4:3 nonmaxsuppressionv5:3": Use(0.2, 0.8),
        "nonmaxsuppression:2 nonmaxsuppressionv4:2 nonmaxsuppressionv5:2": Use(1, 5),
        "nonmaxsuppressionv5:5": Use(0, 0.5),
        "acosh": Use(low=1.05),
        "bernoulli dropout:1": Use(0, 0.95),
        "reciprocal div:1 floordiv:1 mod:1 floormod:1": Use(is_divisor=True),
        "loop": Use(2, 5),
        "range": Use(0, 2),
        "range:1": Use(5, 9),
        "range:2 tile:1": Use(1, 2),
        "pad:1 padv2:1 mirrorpad:1": Use(0, 1),
        "bitshift:1 rightshift:1": Use(0, 7),
        "sequenceat:1 sequenceerase:1 sequenceinsert:2": Use(0, 2),
        "cumsum:1 expanddims:1 argmax:1 argmin:1": Use(0, 0),
    }.items()
    for operand in operands(words)
}
_CLASSES = operands("softmaxcrossentropyloss:1 negativeloglikelihoodloss:1")
_COORDINATES = operands("gathernd:1 scatternd:1")
_OUTPUT_SHAPES = operands(
    "reshape:1 expand:1 broadcastto:1 constantofshape fill resize:3 transposeconv"
)
_SEQUENCE_LENGTHS = operands("lstm:4 gru:4 rnn:4 reversesequence:1")

_MASK_NAME = re.compile(r"mask", re.IGNORECASE)
_LENGTH_NAME = re.compile(r"(?<![a-z])(len|lens|lengths?|size|count|steps)(?![a-z])", re.IGNORECASE)
_INDEX_NAME = re.compile(r"(?<![a-z])(ids?|idx|index|indices|tokens?|pos)(?![a-z])", re.IGNORECASE)


def use_of(model: Model, tensor: int, is_integer: bool, shapes: Mapping[int, Shape]) -> Use:
    """`shapes` has the shapes chosen for the graph's inputs."""
    use = Use()
    for arrival in arrivals(model, tensor, is_integer):
        found = _demand(arrival, is_integer, shapes if arrival.graph is model.graph else {})
        if not arrival.is_direct:
            found = Use(found.low, found.high)
        use &= replace(found, low=found.low - arrival.offset, high=found.high - arrival.offset)
    names = " ".join(model.names_of(tensor))
    if _MASK_NAME.search(names) and use.high == math.inf and use.low <= 0 and not use.exact:
        return replace(use, is_mask=True)
    if is_integer and use.high == math.inf and _LENGTH_NAME.search(names):
        axes = [size for shape in shapes.values() for size in shape[1:] if size > 1]
        return use & Use(1, min(axes, default=4))
    if is_integer and _INDEX_NAME.search(names):
        # Ids that are compared with the padding's are not a mask.
        return replace(use, is_mask=False) & Use(low=0)
    return replace(use, is_mask=use.is_mask and use.high == math.inf)


def required_sizes(model: Model, tensor: int, rank: int) -> dict[int, int]:
    """The sizes that weights demand of an input's axes, whatever it declares."""
    sizes = {}
    for node in model.graph.readers[tensor]:
        weights = constant_at(model.graph, node, 1)
        if weights is None or node.inputs[0] != tensor or min(rank, weights.ndim) < 2:
            continue
        if operator_of(node) == "conv":
            sizes[1] = weights.shape[1] * (getattr(node.params, "groups", None) or 1)
        elif operator_of(node) == "matmul":
            sizes[rank - 1] = weights.shape[-2]
    return sizes


def _demand(arrival: Arrival, is_integer: bool, shapes: Mapping[int, Shape]) -> Use:
    graph, node, operator = arrival.graph, arrival.node, operator_of(arrival.node)
    operand = (operator, arrival.position)

    def sizes(position: int) -> Shape:
        return _sizes(graph, operand_at(node, position), shapes)

    def size(position: int, axis: int) -> int:
        shape = sizes(position)
        return max(shape[axis], 1) if -len(shape) <= axis < len(shape) else 2

    if operand in TABLES:
        return Use(0, size(TABLES[operand], getattr(node.params, "axis", 0)) - 1)
    if operand in _CLASSES:
        return Use(0, size(0, 1) - 1)
    if operand in _COORDINATES:
        bounds = sizes(0)[getattr(node.params, "batch_dims", 0) :]
        return Use(0, max(min(bounds, default=2), 1) - 1, coordinates=bounds)
    if operand == ("onehot", 0):
        return Use(0, max(scalar_at(graph, node, 1) or 2, 1) - 1)
    if operand in _SEQUENCE_LENGTHS and is_integer:
        return Use(1, min(size(0, 0), size(0, 1)) if arrival.position == 1 else size(0, 0))
    if operand in (("topk", 1), ("topkv2", 1)):
        return Use(1, min(size(0, getattr(node.params, "axis", -1)), 5))
    if operand in _OUTPUT_SHAPES and node.writes:
        return Use(1, 4, exact=_shape_operand(graph, node, sizes(arrival.position), sizes(0)))
    if operand == ("pow", 0) and not is_integer:
        exponent = scalar_at(graph, node, 1)
        return Use(is_divisor=exponent < 0) if exponent and exponent % 1 == 0 else Use(low=0.05)
    if operand == ("pow", 1) and is_integer:
        return Use(0, 3)
    is_inverted = operand == ("sub", 1) and scalar_at(graph, node, 0) == 1
    is_condition = operator == "cast" and result_type(graph, node) is DataType.BOOL
    if is_condition or (is_inverted and (is_integer or _is_scaled_to_hide(graph, node))):
        return Use(is_mask=True)
    return _FIXED_USES.get(operand, Use())


def _is_scaled_to_hide(graph: Graph, node: Node) -> bool:
    """Whether the result is multiplied by a large negative number, as attention masks are."""
    return any(
        operator_of(reader) == "mul" and (scalar_at(graph, reader, position) or 0) <= -1000
        for result in node.writes
        for reader in graph.readers[result]
        for position in (0, 1)
    )


def _shape_operand(graph: Graph, node: Node, own_shape: Shape, x_shape: Shape) -> Shape | None:
    declared = graph.tensors[node.writes[0]].type
    if declared is not None and declared.is_static and own_shape == (len(declared.shape or ()),):
        return _sizes(graph, node.writes[0], {})
    if len(own_shape) != 1 or not 0 < own_shape[0] <= 64:
        return None
    ones = (1,) * own_shape[0]
    if operator_of(node) == "reshape":
        return (-1, *ones[1:])
    if operator_of(node) in ("expand", "broadcastto", "resize"):
        return (*ones, *x_shape)[-len(ones) :]
    return None


def _sizes(graph: Graph, tensor: int | None, shapes: Mapping[int, Shape]) -> Shape:
    """As far as the file says. An open axis counts as 2, the least that we give one."""
    if tensor is None:
        return ()
    info = graph.tensors[tensor]
    if info.constant is not None:
        return info.constant.shape
    declared = info.type.shape or () if info.type else ()
    return shapes.get(tensor, tuple(axis if isinstance(axis, int) else 2 for axis in declared))
