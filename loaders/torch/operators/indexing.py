import math

import numpy as np

from luci_interp.core import DataType
from luci_interp.kernels.creation.fill import Fill, Range
from luci_interp.kernels.creation.shape import Shape
from luci_interp.kernels.elementwise import binary
from luci_interp.kernels.indexing.embedding_bag import BagMode, EmbeddingBag, EmbeddingBagParams
from luci_interp.kernels.indexing.gather import (
    Gather,
    GatherElements,
    GatherElementsParams,
    GatherParams,
)
from luci_interp.kernels.indexing.scatter import (
    ScatterElements,
    ScatterElementsParams,
    ScatterReduction,
)
from luci_interp.kernels.indexing.selection import NonZero, NonZeroParams
from luci_interp.kernels.indexing.subscript import (
    MaskedScatter,
    Subscript,
    SubscriptUpdate,
    SubscriptUpdateParams,
)
from luci_interp.kernels.movement.slicing import Slice
from luci_interp.loaders.torch.node import AtenNode, Held, Number, Size, fixed
from luci_interp.loaders.torch.operators.movement import cut, permute
from luci_interp.loaders.torch.registry import maps

INT64 = DataType.INT64
_REDUCTIONS = {
    "sum": ScatterReduction.ADD,
    "mean": ScatterReduction.ADD,
    "prod": ScatterReduction.MUL,
    "amax": ScatterReduction.MAX,
    "amin": ScatterReduction.MIN,
}


@maps("embedding")
def embedding(node: AtenNode, table: Held, indices: Held, *_: object) -> Held:
    return node.emit(Gather, table, indices, params=GatherParams(negative_indices=False))


@maps("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    node: AtenNode,
    table: Held,
    indices: Held,
    offsets: Held,
    scales_gradient: bool,
    mode: int,
    is_sparse: bool,
    weights: Held | None,
    includes_end: bool,
    padding_index: int,
) -> Held:
    params = EmbeddingBagParams(list(BagMode)[mode], includes_end, padding_index)
    return node.emit(EmbeddingBag, table, indices, offsets, weights, params=params)


@maps("select.int")
def select(node: AtenNode, x: Held, axis: int, index: Size) -> Held:
    return node.emit(Gather, x, node.typed(index, INT64), params=GatherParams(axis))


@maps("index_select")
def index_select(node: AtenNode, x: Held, axis: int, index: Held) -> Held:
    params = GatherParams(axis, negative_indices=False)
    y = node.emit(Gather, node.with_rank(x, 1), node.with_rank(index, 1), params=params)
    return node.without_rank(y, x, 1)


@maps("gather")
def gather(node: AtenNode, x: Held, axis: int, index: Held, *_: object) -> Held:
    operands = (node.with_rank(each, 1) for each in (x, index))
    y = node.emit(GatherElements, *operands, params=GatherElementsParams(axis))
    return node.without_rank(y, index, 1)


def _indices(node: AtenNode, given: list[Held | None]) -> list[Held | None]:
    """Bytes are an old way to write a mask."""
    return [node.cast(i, DataType.BOOL) if i and i.type is DataType.UINT8 else i for i in given]


@maps("index.Tensor", "_unsafe_index.Tensor")
def subscript(node: AtenNode, x: Held, given: list[Held | None]) -> Held:
    (axis, first), *others = ((axis, each) for axis, each in enumerate(given) if each)
    if not others and first.type in (DataType.INT32, INT64):
        return node.emit(Gather, x, first, params=GatherParams(axis))
    return node.emit(Subscript, x, *_indices(node, given))


@maps("index_put")
def update(
    node: AtenNode, x: Held, given: list[Held | None], values: Held, accumulate: bool = False
) -> Held:
    operands = (x, node.cast(values, x.type), *_indices(node, given))
    return node.emit(SubscriptUpdate, *operands, params=SubscriptUpdateParams(accumulate))


@maps("select_scatter")
def select_scatter(node: AtenNode, x: Held, values: Held, axis: int, index: Size) -> Held:
    whole = [None] * (axis % x.rank)
    return node.emit(
        SubscriptUpdate, x, node.cast(values, x.type), *whole, node.typed(index, INT64)
    )


@maps("slice_scatter")
def slice_scatter(
    node: AtenNode,
    x: Held,
    values: Held,
    axis: int,
    start: Size | None,
    end: Size | None,
    step: Size,
) -> Held:
    if values.shape == x.shape:
        return values
    places = node.emit(Range, *(node.typed(each, INT64) for each in (0, node.size(x, axis), 1)))
    whole: list[Held | None] = [None] * (axis % x.rank)
    return update(node, x, [*whole, cut(node, places, 0, start, end, step)], values)


@maps("unfold")
def windows(node: AtenNode, x: Held, axis: int, length: int, step: int) -> Held:
    """The windows lie along the axis, and their cells along a new last one."""
    if not x.rank:
        return cut(node, node.with_rank(x, 1), 0, 0, length, 1)
    bounds = (node.size(x, axis), fixed(length)[0] - 1)
    end = node.emit(binary.Sub, *(node.typed(each, INT64) for each in bounds))
    starts = node.emit(Range, node.typed(0, INT64), end, node.typed(step, INT64))
    places = node.emit(binary.Add, node.unsqueeze(starts, 1), np.arange(length))
    cells = axis % x.rank + 1
    order = [*range(cells), *range(cells + 1, x.rank + 1), cells]
    return permute(node, node.emit(Gather, x, places, params=GatherParams(axis)), order)


@maps("masked_scatter")
def masked_scatter(node: AtenNode, x: Held, mask: Held, source: Held) -> Held:
    return node.emit(MaskedScatter, x, mask, source)


@maps("nonzero")
def nonzero(node: AtenNode, x: Held) -> Held:
    return node.emit(NonZero, x, params=NonZeroParams(row_per_element=True), to=INT64)


@maps("scatter.src", "scatter.value")
def scatter(node: AtenNode, x: Held, axis: int, index: Held, source: Number) -> Held:
    y = _scatter(node, node.with_rank(x, 1), axis, index, source, ScatterReduction.NONE)
    return node.without_rank(y, x, 1)


@maps("scatter_add", "scatter_reduce.two")
def scatter_reduce(
    node: AtenNode,
    x: Held,
    axis: int,
    index: Held,
    source: Held,
    how: str = "sum",
    includes_self: bool = True,
) -> Held:
    y, kind = node.with_rank(x, 1), x.type
    if not includes_self:
        least, most = kind.integer_range if kind.is_integer else (-math.inf, math.inf)
        least, most = (False, True) if kind is DataType.BOOL else (least, most)
        neutral = {"prod": 1, "amax": least, "amin": most}.get(how, 0)
        y = _scatter(node, y, axis, index, neutral, ScatterReduction.NONE)
    y = _scatter(node, y, axis, index, source, _REDUCTIONS[how])
    if how == "mean":
        counts = node.emit(Fill, node.emit(Shape, y, to=INT64), node.typed(includes_self, kind))
        counts = _scatter(node, counts, axis, index, 1, ScatterReduction.ADD)
        counts = node.emit(binary.Maximum, counts, node.typed(1, kind))
        y = node.emit(binary.Div if kind.is_float else binary.FloorDiv, y, counts)
    return node.without_rank(y, x, 1)


def _scatter(
    node: AtenNode, x: Held, axis: int, index: Held, source: Number, how: ScatterReduction
) -> Held:
    places = node.with_rank(index, 1)
    sizes = node.sizes(index) if index.rank else np.ones(1, np.int64)
    if not isinstance(source, Held) or not source.rank:
        updates = node.emit(Fill, sizes, node.typed(source, x.type))
    elif source.shape != index.shape:
        updates = node.emit(Slice, source, np.zeros(source.rank, np.int64), sizes)
    else:
        updates = source
    return node.emit(ScatterElements, x, places, updates, params=ScatterElementsParams(how, axis))
