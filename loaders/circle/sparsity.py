"""TFLite's sparse tensors: a tree with one level for each axis, whose leaves are the values."""

import math
from typing import Any

import numpy as np

from luci_interp.core import Array, Shape, check
from luci_interp.loaders.circle.schema import binding, ints


def stored_positions(sparsity: Any, shape: Shape, value_count: int) -> Array:
    """Where each stored value belongs in the flat dense tensor. Takes a `SparsityParametersT`."""
    order, levels = ints(sparsity.traversalOrder), sparsity.dimMetadata or []
    split_axes = ints(sparsity.blockMap)
    check(
        sorted(order) == list(range(len(shape) + len(split_axes))) and len(levels) == len(order),
        f"its {len(levels)} sparse levels, in the order {list(order)}, do not suit its shape",
    )
    sizes = list(shape)
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for block_axis, axis in enumerate(split_axes, len(shape)):
        block = levels[order.index(block_axis)].denseSize
        check(
            0 <= axis < len(shape) and block > 0 and sizes[axis] % block == 0,
            f"blocks of {block} do not divide its axis {axis}",
        )
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis] //= block
        strides[axis] *= block
    # Each entry of a dense level leads to a value, or to a segment of a later level.
    most = max([value_count, *(len(_values(level.arraySegments)) for level in levels)])
    positions = np.zeros(1 if math.prod(shape) else 0, np.int64)
    for axis, level in zip(order, levels):
        if not positions.size:
            break
        if level.format == binding("DimensionType").DENSE:
            size = sizes[axis]
            check(level.denseSize == size, f"a dense level has size {level.denseSize}, not {size}")
            check(positions.size * size <= most, f"{value_count} values are too few for its levels")
            positions = np.add.outer(positions, np.arange(size) * strides[axis]).ravel()
        else:
            positions = _descend(positions, level, sizes[axis], strides[axis])
    return positions


def _descend(parents: Array, level: Any, size: int, stride: int) -> Array:
    segments, indices = _values(level.arraySegments), _values(level.arrayIndices)
    check(
        len(segments) == len(parents) + 1
        and (segments[0], segments[-1]) == (0, len(indices))
        and np.all(np.diff(segments) >= 0),
        "the segments of a sparse level do not divide up its indices",
    )
    check(np.all((indices >= 0) & (indices < size)), f"a sparse index is outside 0 to {size - 1}")
    children: Array = np.repeat(parents, np.diff(segments)) + indices * stride
    check(len(np.unique(children)) == len(children), "a sparse index is given twice")
    return children


def _values(vector: Any) -> Array:
    return np.array([] if vector is None or vector.values is None else vector.values, np.int64)
