"""Say how large a difference is and where in the tensor it lies."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from luci_interp.core import Array, Graph, TensorType, Trait
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.numerics.values import difference, is_float, largest, relative_error
from luci_interp.golden.output.text import counted

_WIDEST_BORDER = 3
_LISTED = 4
# Fewer wrong elements than this for each place may line up by chance.
_LEAST_IN_RUN = 4


class Unit(StrEnum):
    """What a figure counts, as the words after it. Only a quantized tensor needs any."""

    PLAIN = ""
    REAL = " in real values"
    CODES = " in codes"


def unit_of(graph: Graph, tensor: int, compared: Array, grid: TensorType | None = None) -> Unit:
    """`compared` is the tensor as it was compared, and `grid` its type if the graph lacks that."""
    declared = grid or graph.tensors[tensor].type
    is_quantized = declared is not None and declared.is_quantized
    if is_float(compared):
        is_in_coded_graph = any(node.has(Trait.CODED | Trait.DECODES) for node in graph.nodes)
        return Unit.REAL if is_quantized or is_in_coded_graph else Unit.PLAIN
    return Unit.CODES if is_quantized or holds_codes(graph, tensor) else Unit.PLAIN


def holds_codes(graph: Graph, tensor: int) -> bool:
    """For a tensor of integers whose scale, if it has one, is an operand and not in its type."""
    producer = graph.producers.get(tensor)
    return (producer is not None and producer.has(Trait.GIVES_CODES)) or any(
        reader.has(Trait.CODED | Trait.DECODES) for reader in graph.readers[tensor]
    )


def describe_error(name: str, actual: Array, golden: Array, unit: Unit = Unit.PLAIN) -> str:
    if actual.shape != golden.shape:
        return f"'{name}' is {format_shape(golden.shape)}, but here {format_shape(actual.shape)}"
    error = difference(actual, golden)
    if unmatched := int(np.isinf(error).sum()):
        return f"'{name}' has NaN or infinity on one side only, in {counted(unmatched, 'value')}"
    if not (is_float(actual) or is_float(golden)):
        # The norm of codes or indices means nothing.
        wrong = f"{np.count_nonzero(error):,} of {counted(error.size, 'value')}"
        return f"'{name}' is off by up to {largest(error):,.0f}{unit} ({wrong})"
    share = relative_error(actual, golden)
    return f"'{name}' is off by up to {largest(error):.2e}{unit} ({share:.1e} of its norm)"


def locate_error(wrong: Array, channels_first: bool) -> str | None:
    """`wrong` marks the elements that differ."""
    count = int(wrong.sum())
    if count == 0 or wrong.size == 1:
        return None
    if count == 1:
        return f"only at {format_shape(tuple(np.argwhere(wrong)[0].tolist()))}"
    is_image = wrong.ndim >= 4
    channel_axis = 1 if is_image and channels_first else wrong.ndim - 1
    touched = {
        axis: np.flatnonzero(np.moveaxis(wrong, axis, 0).reshape(wrong.shape[axis], -1).any(1))
        for axis in (channel_axis, *range(wrong.ndim))
    }
    if is_image and _is_on_border(wrong, [a for a in range(1, wrong.ndim) if a != channel_axis]):
        return "on the border"
    for axis, places in touched.items():
        if len(places) <= min(_LISTED, wrong.shape[axis] // 4) or (
            len(places) == 1 < wrong.shape[axis]
        ):
            return _place(places.tolist(), None if axis == channel_axis else axis)
    for axis in sorted(touched, key=lambda axis: len(touched[axis]) / wrong.shape[axis]):
        if _are_runs(touched[axis].tolist(), wrong.shape[axis], count):
            return _place(touched[axis].tolist(), None if axis == channel_axis else axis)
    share = count / wrong.size
    return "everywhere" if share > 0.25 else f"in {share:.1%} of the elements, scattered"


def runs_of(places: Sequence[int]) -> list[range]:
    """Ascending places, as runs of neighbours."""
    runs: list[range] = []
    for place in places:
        start = runs.pop().start if runs and runs[-1].stop == place else place
        runs.append(range(start, place + 1))
    return runs


def name_places(places: Sequence[int]) -> str:
    """Such as "2, 3, 16 to 23"."""
    return ", ".join(
        f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run))
        for run in runs_of(places)
    )


def _are_runs(places: Sequence[int], size: int, count: int) -> bool:
    runs = runs_of(places)
    is_telling = count >= _LEAST_IN_RUN * len(places) or len(places) >= _LISTED * len(runs)
    most = 3 / 4 if len(runs) == 1 else 1 / 2
    return is_telling and len(runs) <= _LISTED and len(places) <= most * size


def _place(places: Sequence[int], axis: int | None) -> str:
    """`axis` is None for the channels."""
    named = name_places(places)
    if axis is not None:
        return f"at position{'s' * (len(places) > 1)} {named} of axis {axis}"
    return f"in one channel ({named})" if len(places) == 1 else f"in channels {named}"


def _is_on_border(wrong: Array, spatial: list[int]) -> bool:
    inner = [slice(None)] * wrong.ndim
    for axis in spatial:
        width = min(_WIDEST_BORDER, (wrong.shape[axis] + 1) // 4)
        inner[axis] = slice(width, wrong.shape[axis] - width)
    return not wrong[tuple(inner)].any()
