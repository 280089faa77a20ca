"""What a model does with an input, and so which values are valid for it."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from luci_interp.core import DataType, Graph, Model, Node, Shape, Trait
from luci_interp.core.domains import Below, Count, Index, IndexTuple, ResultShape, Within
from luci_interp.golden.data.tracing import (
    Arrival,
    arrivals,
    constant_at,
    operand_at,
    result_type,
    scalar_at,
)
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.elementwise.binary import Mul, Pow, Sub
from luci_interp.kernels.linear.convolution import Conv
from luci_interp.kernels.linear.matmul import MatMul, MatMulParams


@dataclass(frozen=True)
class Use:
    """Valid values. Both bounds are included."""

    low: float = -math.inf
    high: float = math.inf
    is_divisor: bool = False
    is_mask: bool = False
    is_index: bool = False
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
            self.is_index or other.is_index,
            self.coordinates or other.coordinates,
            self.exact or other.exact,
        )


_MASK_NAME = re.compile(r"mask", re.IGNORECASE)
_LENGTH_NAME = re.compile(r"(?<![a-z])(len|lens|lengths?|size|count|steps)(?![a-z])", re.IGNORECASE)
_INDEX_NAME = re.compile(r"(?<![a-z])(ids?|idx|index|indices|tokens?|pos)(?![a-z])", re.IGNORECASE)


def use_of(model: Model, tensor: int, is_integer: bool, shapes: Mapping[int, Shape]) -> Use:
    """`shapes` has the shapes chosen for the graph's inputs."""
    use, names = Use(), " ".join(model.names_of(tensor))
    for arrival in arrivals(model, tensor, is_integer):
        # A mask's sum may be a length, whose bounds are not those of each element.
        if _MASK_NAME.search(names) and not arrival.is_direct:
            continue
        found = _demand(arrival, is_integer, shapes if arrival.graph is model.graph else {})
        if not arrival.is_direct:
            found = Use(found.low, found.high)
        use &= replace(found, low=found.low - arrival.offset, high=found.high - arrival.offset)
    if _MASK_NAME.search(names) and use.high == math.inf and use.low <= 0 and not use.exact:
        return replace(use, is_mask=True)
    if is_integer and use.high == math.inf and _LENGTH_NAME.search(names):
        axes = [size for shape in shapes.values() for size in shape[1:] if size > 1]
        return use & Use(1, min(axes, default=4))
    if is_integer and _INDEX_NAME.search(names):
        # Ids that are compared with the padding's are not a mask.
        return replace(use, is_mask=False) & Use(low=0)
    return replace(use, is_mask=use.is_mask and use.high == math.inf)


def is_used_as_mask(model: Model, tensor: int) -> bool:
    """Whether a float input is taken for ones and zeros, whatever its name."""
    return any(_demand(each, False, {}).is_mask for each in arrivals(model, tensor, False))


def required_sizes(model: Model, tensor: int, rank: int) -> dict[int, int]:
    """The sizes that operators demand of an input's axes, whatever it declares."""
    sizes: dict[int, int] = {}
    for node in model.graph.readers[tensor]:
        if (told := getattr(node.kernel, "required_sizes", None)) and tensor in node.operands:
            types = (None if t is None else model.graph.tensors[t].type for t in node.operands)
            shapes = [(each and each.shape) or () for each in types]
            found = told(node.params, node.operands.index(tensor), shapes)
            sizes |= {axis: size for axis, size in found.items() if axis < rank}
        weights = constant_at(model.graph, node, 1)
        if weights is None or node.operands[0] != tensor or min(rank, weights.ndim) < 2:
            continue
        if node.kernel is Conv and node.params.layout is Layout.CHANNELS_FIRST:
            sizes[1] = weights.shape[1] * (getattr(node.params, "groups", None) or 1)
        elif node.kernel is MatMul and node.params == MatMulParams():
            sizes[rank - 1] = weights.shape[-2]
    return sizes


def _demand(arrival: Arrival, is_integer: bool, shapes: Mapping[int, Shape]) -> Use:
    graph, node = arrival.graph, arrival.node
    own_axis = getattr(node.params, "axis", 0)

    def sizes(position: int) -> Shape:
        return _sizes(graph, operand_at(node, position), shapes)

    def size(position: int, axis: int) -> int:
        shape = sizes(position)
        return max(shape[axis], 1) if -len(shape) <= axis < len(shape) else 2

    match arrival.domain:
        case Within(low, high, nonzero):
            return Use(low, high, nonzero)
        case Index(table, axis):
            return Use(0, size(table, own_axis if axis is None else axis) - 1, is_index=True)
        case IndexTuple(table):
            bounds = sizes(table)[getattr(node.params, "batch_dims", 0) :]
            return Use(0, max(min(bounds, default=2), 1) - 1, coordinates=bounds)
        case Below(limit):
            return Use(0, max(scalar_at(graph, node, limit) or 2, 1) - 1)
        case Count(of, axes, most) if is_integer:
            return Use(1, min(most, *(size(of, each) for each in axes or [own_axis])))
        case ResultShape(like) if node.writes:
            like_shape = None if like is None else sizes(like)
            return Use(1, 4, exact=_shape_operand(graph, node, sizes(arrival.position), like_shape))
    return _arithmetic_demand(graph, node, arrival.position, is_integer)


def _arithmetic_demand(graph: Graph, node: Node, position: int, is_integer: bool) -> Use:
    """What follows from the other operand's value, or from the result's type."""
    if node.kernel is Pow and position == 0 and not is_integer:
        exponent = scalar_at(graph, node, 1)
        return Use(is_divisor=exponent < 0) if exponent and exponent % 1 == 0 else Use(low=0.05)
    if node.kernel is Pow and position == 1 and is_integer:
        return Use(0, 3)
    is_inverted = node.kernel is Sub and position == 1 and scalar_at(graph, node, 0) == 1
    is_condition = node.has(Trait.CONVERTS) and result_type(graph, node) is DataType.BOOL
    return Use(
        is_mask=is_condition or (is_inverted and (is_integer or _is_scaled_to_hide(graph, node)))
    )


def _is_scaled_to_hide(graph: Graph, node: Node) -> bool:
    """Whether the result is multiplied by a large negative number, as attention masks are."""
    return any(
        reader.kernel is Mul and (scalar_at(graph, reader, position) or 0) <= -1000
        for result in node.writes
        for reader in graph.readers[result]
        for position in (0, 1)
    )


def _shape_operand(graph: Graph, node: Node, own_shape: Shape, like: Shape | None) -> Shape | None:
    declared = graph.tensors[node.writes[0]].type
    if declared is not None and declared.is_static and own_shape == (len(declared.shape or ()),):
        return _sizes(graph, node.writes[0], {})
    if len(own_shape) != 1 or not 0 < own_shape[0] <= 64:
        return None
    ones = (1,) * own_shape[0]
    if node.has(Trait.RESHAPES):
        return (-1, *ones[1:])
    return None if like is None else (*ones, *like)[-len(ones) :]


def _sizes(graph: Graph, tensor: int | None, shapes: Mapping[int, Shape]) -> Shape:
    """As far as the file says. An open axis counts as 2, the least that we give one."""
    if tensor is None:
        return ()
    info = graph.tensors[tensor]
    if info.constant is not None:
        return info.constant.shape
    declared = info.type.shape or () if info.type else ()
    return shapes.get(tensor, tuple(axis if isinstance(axis, int) else 2 for axis in declared))
