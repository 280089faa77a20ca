from functools import partial
from itertools import chain

import numpy as np

from luci_interp.core import UnsupportedError
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.indexing.gather import Gather, GatherParams
from luci_interp.kernels.movement import depth_space
from luci_interp.kernels.movement.broadcast import BroadcastTo, Expand, Tile
from luci_interp.kernels.movement.concat import Concat, ConcatParams
from luci_interp.kernels.movement.matrix import Trilu, TriluParams
from luci_interp.kernels.movement.pad import Pad, PadMode, PadParams
from luci_interp.kernels.movement.reverse import Reverse
from luci_interp.kernels.movement.slicing import Slice
from luci_interp.kernels.movement.split import Split
from luci_interp.kernels.movement.transpose import Transpose
from luci_interp.loaders.torch.node import AtenNode, Held, Number, Size, fixed, ints
from luci_interp.loaders.torch.registry import maps
from luci_interp.loaders.torch.tensors import axis_of

_END = 2**63 - 1


@maps("alias", "clone", "detach", "lift_fresh_copy", "_to_copy")
def same_values(node: AtenNode, x: Held, *_: object) -> Held:
    return node.cast(x, node.type)


@maps("copy")
def copy(node: AtenNode, x: Held, source: Number, *_: object) -> Held:
    if isinstance(source, Held) and source.shape == x.shape:
        return source
    if isinstance(source, Held) and source.rank > x.rank:
        source = node.squeeze(source, *range(source.rank - x.rank))
    return node.emit(BroadcastTo, node.typed(source, node.type), node.sizes(x))


@maps("view", "_unsafe_view")
def view(node: AtenNode, x: Held, sizes: list[Size]) -> Held:
    return node.reshape(x, sizes)


@maps("unsqueeze")
def unsqueeze(node: AtenNode, x: Held, axis: int) -> Held:
    return node.unsqueeze(x, axis)


@maps("squeeze.dim", "squeeze.dims")
def squeeze(node: AtenNode, x: Held, axes: int | list[int]) -> Held:
    named = [] if not x.rank else [axes] if isinstance(axes, int) else axes
    return node.squeeze(x, *(axis for axis in named if x.shape[axis] == 1))


@maps("permute")
def permute(node: AtenNode, x: Held, order: list[int]) -> Held:
    return node.emit(Transpose, x, ints(*(axis % len(order) for axis in order)))


@maps("expand")
def expand(node: AtenNode, x: Held, sizes: list[Size], *_: object) -> Held:
    if node.shape == x.shape:
        return x
    return node.emit(Expand, x, node.vector([1 if size == -1 else size for size in sizes]))


@maps("repeat")
def repeat(node: AtenNode, x: Held, counts: list[Size]) -> Held:
    return node.emit(Tile, node.with_rank(x, len(counts)), node.vector(counts))


@maps("flip")
def flip(node: AtenNode, x: Held, axes: list[int]) -> Held:
    return node.emit(Reverse, x, ints(*axes)) if x.rank and axes else x


@maps("cat")
def cat(node: AtenNode, parts: list[Held], axis: int) -> Held:
    # An empty vector may stand among tensors of any rank.
    kept = [node.cast(each, node.type) for each in parts if each.shape != (0,)]
    return node.emit(Concat, *kept, params=ConcatParams(axis)) if kept else parts[0]


@maps("split_with_sizes")
def split(node: AtenNode, x: Held, sizes: list[Size], axis: int) -> list[Held]:
    return node.emit_all(Split, [x, ints(axis), node.vector(sizes)], None, [x.type] * len(sizes))


@maps("slice.Tensor")
def cut(
    node: AtenNode, x: Held, axis: int, start: Size | None, end: Size | None, step: Size
) -> Held:
    if not start and end in (None, _END) and step == 1:
        return x
    bounds = (start or 0, _END if end is None else end, axis, step)
    return node.emit(Slice, x, *(node.vector([each]) for each in bounds))


def _pad(mode: PadMode, node: AtenNode, x: Held, pads: list[Size], value: Number = 0) -> Held:
    """torch lists a pair for each axis, from the last."""
    pairs = [*[(0, 0)] * (x.rank - len(pads) // 2), *list(zip(pads[::2], pads[1::2]))[::-1]]
    if mode is not PadMode.CONSTANT and any(isinstance(p, int) and p < 0 for p in pads):
        # torch mirrors the whole axis, and only then crops it.
        grown = _pad(mode, node, x, [max(each, 0) for each in fixed(*pads)])
        crops = [min(each, 0) for each in fixed(*chain(*zip(*pairs)))]
        return node.emit(Pad, grown, ints(*crops))
    amounts = node.vector(list(chain(*zip(*pairs))))
    return node.emit(Pad, x, amounts, node.typed(value, x.type), params=PadParams(mode))


maps("constant_pad_nd")(partial(_pad, PadMode.CONSTANT))
maps(*(f"reflection_pad{rank}d" for rank in (1, 2, 3)))(partial(_pad, PadMode.REFLECT))
maps(*(f"replication_pad{rank}d" for rank in (1, 2, 3)))(partial(_pad, PadMode.EDGE))


@maps("tril", "triu")
def triangle(node: AtenNode, x: Held, diagonal: Size) -> Held:
    params = TriluParams(upper=node.operator == "aten.triu")
    return node.emit(Trilu, x, node.vector([diagonal]), params=params)


@maps("pixel_shuffle", "pixel_unshuffle")
def shuffle(node: AtenNode, x: Held, factor: int) -> Held:
    is_shuffle = node.operator == "aten.pixel_shuffle"
    kernel = depth_space.DepthToSpace if is_shuffle else depth_space.SpaceToDepth
    params = depth_space.DepthToSpaceParams(
        factor, Layout.CHANNELS_FIRST, depth_space.BlockOrder.CRD
    )
    if x.rank == 4:
        return node.emit(kernel, x, params=params)
    images = node.reshape(x, [-1, *fixed(*x.shape[-3:])])
    batch = [node.size(x, axis) for axis in range(x.rank - 3)]
    return node.reshape(
        node.emit(kernel, images, params=params), [*batch, *fixed(*node.shape[-3:])]
    )


def _picked(node: AtenNode, x: Held, order: list[int], kept: int, places: np.ndarray) -> Held:
    """With the axes in this order, and all but the first `kept` as one: these places on that."""
    sizes = [*(node.size(x, axis) for axis in order[:kept])]
    sizes.append(int(np.prod(fixed(*(x.shape[axis] for axis in order[kept:])))))
    flat = node.reshape(permute(node, x, order), sizes)
    return node.emit(Gather, flat, places.astype(np.int64), params=GatherParams(kept))


@maps("diagonal")
def diagonal(node: AtenNode, x: Held, offset: int, first: int, second: int) -> Held:
    pair = [first % x.rank, second % x.rank]
    rows, columns = fixed(*(x.shape[axis] for axis in pair))
    places = np.arange(rows * columns).reshape(rows, columns).diagonal(offset)
    others = [axis for axis in range(x.rank) if axis not in pair]
    return _picked(node, x, others + pair, len(others), places)


@maps("as_strided")
def as_strided(
    node: AtenNode, x: Held, sizes: list[int], strides: list[int], offset: int | None
) -> Held:
    """It reads the memory behind the tensor, which we know only if the tensor fills it."""
    own = fixed(*map(axis_of, x.traced.stride()))
    (start,) = fixed(axis_of(x.traced.storage_offset()))
    order, filled = sorted(range(x.rank), key=lambda axis: -own[axis]), 1
    for axis in reversed(order):
        if x.shape[axis] != 1 and own[axis] != filled:
            raise UnsupportedError("aten.as_strided of a tensor with gaps is not supported")
        filled *= fixed(x.shape[axis])[0]
    places = np.array(0 if offset is None else fixed(offset)[0] - start)
    for size, stride in zip(fixed(*sizes), fixed(*strides)):
        places = places[..., None] + stride * np.arange(size)
    if places.size and not 0 <= places.min() <= places.max() < filled:
        raise UnsupportedError("aten.as_strided beyond its tensor is not supported")
    return _picked(node, x, order, 0, places)
