"""What a model does with an input, and so which values are valid for it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from luci_interp.core import Array, DataType, Graph, Model, Node, Shape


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


def _operands(words: str) -> set[tuple[str, int]]:
    """Pairs of an operator and an operand's position, from words such as "log pad:1"."""
    pairs = (word.partition(":") for word in words.split())
    return {(operator, int(position or 0)) for operator, _, position in pairs}


_KEEP_VALUES = _operands(
    "identity cast castlike reshape flatten squeeze unsqueeze expanddims expand broadcastto tile "
    "transpose slice stridedslice split:0 splitv unpack gather pad dropout quantize dequantize "
    "quantizelinear dequantizelinear where:1 where:2 select:1 select:2 selectv2:1 selectv2:2"
)
_JOIN = {"concat", "concatenation", "pack"}
_IGNORE_VALUES = {"shape", "size", "rank", "zeroslike"}
_FIXED_USES = {
    operand: use
    for words, use in {
        "log log1p sqrt rsqrt reducelogsum batchnormalization:4": Use(low=0.05),
        "quantizelinear:1 dequantizelinear:1": Use(0.01, 0.1),
        "asin acos atanh": Use(-0.95, 0.95),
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
    for operand in _operands(words)
}
# An operand of indices, and the position of the table that they index.
_TABLES = dict.fromkeys(
    _operands("gather:1 gatherelements:1 scatter:1 scatterelements:1 gatherblockquantized:1"), 0
) | {("embeddinglookup", 0): 1}
_TABLES |= {("embedlayernormalization", ids): ids * 2 + 2 for ids in (0, 1)}
_CLASSES = _operands("softmaxcrossentropyloss:1 negativeloglikelihoodloss:1")
_COORDINATES = _operands("gathernd:1 scatternd:1")
_OUTPUT_SHAPES = _operands(
    "reshape:1 expand:1 broadcastto:1 constantofshape fill resize:3 transposeconv"
)
_SEQUENCE_LENGTHS = _operands("lstm:4 gru:4 rnn:4 reversesequence:1")

_MASK_NAME = re.compile(r"mask", re.IGNORECASE)
_LENGTH_NAME = re.compile(r"(?<![a-z])(len|lens|lengths?|size|count|steps)(?![a-z])", re.IGNORECASE)
_INDEX_NAME = re.compile(r"(?<![a-z])(ids?|idx|index|indices|tokens?|pos)(?![a-z])", re.IGNORECASE)


class _Arrival(NamedTuple):
    node: Node
    position: int
    # False once the values have been through arithmetic that we do not follow.
    is_direct: bool
    # A constant that has been added on the way.
    offset: float


def operator_of(node: Node) -> str:
    """One spelling for ONNX's `GatherND` and circle's `GATHER_ND`."""
    return node.operator.rpartition(".")[2].replace("_", "").lower()


def use_of(model: Model, tensor: int, is_integer: bool, shapes: Mapping[int, Shape]) -> Use:
    """`shapes` has the shapes chosen for the graph's inputs."""
    graph, use = model.graph, Use()
    for arrival in _arrivals(graph, tensor, is_integer):
        found = _demand(graph, arrival, is_integer, shapes)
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
        weights = _constant(model.graph, node, 1)
        if weights is None or node.inputs[0] != tensor or min(rank, weights.ndim) < 2:
            continue
        if operator_of(node) == "conv":
            sizes[1] = weights.shape[1] * (getattr(node.params, "groups", None) or 1)
        elif operator_of(node) == "matmul":
            sizes[rank - 1] = weights.shape[-2]
    return sizes


def _arrivals(graph: Graph, start: int, is_integer: bool) -> Iterator[_Arrival]:
    """Each operand that the tensor's values reach."""
    pending, seen = [(start, True, 0.0)], {(start, True)}
    while pending:
        tensor, is_direct, offset = pending.pop()
        for node in graph.readers[tensor]:
            for position in (at for at, read in enumerate(node.inputs) if read == tensor):
                yield _Arrival(node, position, is_direct, offset)
                added = _added(graph, node, position)
                if added is None and not (is_integer and _computes_integers(graph, node, position)):
                    continue
                stays_direct = is_direct and added is not None
                for result in node.writes:
                    if (result, stays_direct) not in seen:
                        seen.add((result, stays_direct))
                        pending.append((result, stays_direct, offset + (added or 0)))


def _added(graph: Graph, node: Node, position: int) -> float | None:
    """What the node adds to the operand's values: 0 if it only moves them, None if it does more."""
    operator = operator_of(node)
    if (operator, position) in _KEEP_VALUES or operator in _JOIN:
        return None if _gives(graph, node) is DataType.BOOL else 0
    if operator == "add" or (operator, position) == ("sub", 0):
        other = _scalar(graph, node, 1 - position)
        return other if other is None or operator == "add" else -other
    return None


def _computes_integers(graph: Graph, node: Node, position: int) -> bool:
    operator, result = operator_of(node), _gives(graph, node)
    if operator in _IGNORE_VALUES or (operator, position) in _TABLES:
        return False
    return result.is_integer if result else operator in ("add", "sub", "mul", "clip", "cumsum")


def _demand(graph: Graph, arrival: _Arrival, is_integer: bool, shapes: Mapping[int, Shape]) -> Use:
    node, operator = arrival.node, operator_of(arrival.node)
    operand = (operator, arrival.position)

    def sizes(position: int) -> Shape:
        return _sizes(graph, _operand(node, position), shapes)

    def size(position: int, axis: int) -> int:
        shape = sizes(position)
        return max(shape[axis], 1) if -len(shape) <= axis < len(shape) else 2

    if operand in _TABLES:
        return Use(0, size(_TABLES[operand], getattr(node.params, "axis", 0)) - 1)
    if operand in _CLASSES:
        return Use(0, size(0, 1) - 1)
    if operand in _COORDINATES:
        bounds = sizes(0)[getattr(node.params, "batch_dims", 0) :]
        return Use(0, max(min(bounds, default=2), 1) - 1, coordinates=bounds)
    if operand == ("onehot", 0):
        return Use(0, max(_scalar(graph, node, 1) or 2, 1) - 1)
    if operand in _SEQUENCE_LENGTHS and is_integer:
        return Use(1, min(size(0, 0), size(0, 1)) if arrival.position == 1 else size(0, 0))
    if operand in (("topk", 1), ("topkv2", 1)):
        return Use(1, min(size(0, getattr(node.params, "axis", -1)), 5))
    if operand in _OUTPUT_SHAPES and node.writes:
        return Use(1, 4, exact=_shape_operand(graph, node, sizes(arrival.position), sizes(0)))
    if operand == ("pow", 0) and not is_integer:
        exponent = _scalar(graph, node, 1)
        return Use(is_divisor=exponent < 0) if exponent and exponent % 1 == 0 else Use(low=0.05)
    if operand == ("pow", 1) and is_integer:
        return Use(0, 3)
    is_inverted = operand == ("sub", 1) and _scalar(graph, node, 0) == 1
    is_condition = operator == "cast" and _gives(graph, node) is DataType.BOOL
    if is_condition or (is_inverted and (is_integer or _is_scaled_to_hide(graph, node))):
        return Use(is_mask=True)
    return _FIXED_USES.get(operand, Use())


def _is_scaled_to_hide(graph: Graph, node: Node) -> bool:
    """Whether the result is multiplied by a large negative number, as attention masks are."""
    return any(
        operator_of(reader) == "mul" and (_scalar(graph, reader, position) or 0) <= -1000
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


def _gives(graph: Graph, node: Node) -> DataType | None:
    declared = graph.tensors[node.writes[0]].type if node.writes else None
    return declared.element_type if declared else getattr(node.params, "to", None)


def _operand(node: Node, position: int) -> int | None:
    return node.inputs[position] if 0 <= position < len(node.inputs) else None


def _constant(graph: Graph, node: Node, position: int) -> Array | None:
    tensor = _operand(node, position)
    producer = None if tensor is None else graph.producers.get(tensor)
    if producer is not None and producer.operator == "Constant" and producer.operands:
        tensor = producer.operands[0]
    return None if tensor is None else graph.tensors[tensor].constant


def _scalar(graph: Graph, node: Node, position: int) -> float | None:
    value = _constant(graph, node, position)
    if value is None or value.size != 1 or value.dtype.kind not in "iuf":
        return None
    number = float(value.item())
    return number if math.isfinite(number) else None
