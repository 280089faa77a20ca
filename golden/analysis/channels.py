"""Where an input or output keeps its channels, as the operators next to it show."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from luci_interp.core import Graph, Node, Trait
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.movement.identity import Identity
from luci_interp.kernels.movement.transpose import Transpose

_KEEPS_FIRST_OPERANDS_AXES = (
    Trait.CONVERTS
    | Trait.ENCODES
    | Trait.DECODES
    | Trait.GIVES_CODES
    | Trait.PADS
    | Trait.SLICES
    | Trait.NORMALIZES
    | Trait.RESAMPLES
)

# For each axis of a tensor, the port's axis that it stands for. Empty if no axis has moved.
_Axes = tuple[int, ...]


class Channels(NamedTuple):
    layout: Layout
    # A transposition lies between the port and each operator that shows it.
    is_transposed: bool


def find_channels(graph: Graph, port: int) -> Channels | None:
    """None if no operator on images lies near, or if they contradict one another."""
    reached: dict[int, _Axes] = {port: ()}
    queue, shown = [port], set()
    for tensor in queue:
        axes, producer = reached[tensor], graph.producers.get(tensor)
        for node in (*([producer] if producer else ()), *graph.readers[tensor]):
            layout = getattr(node.params, "layout", None)
            if isinstance(layout, Layout):
                if tensor in (*node.reads[:1], *node.writes[:1]):
                    shown.add((_at_port(layout, axes), bool(axes)))
                continue
            for other, moved in _across(graph, node, tensor, axes):
                if other not in reached and _is_like(graph, other, port):
                    reached[other] = moved
                    queue.append(other)
    layouts = {layout for layout, _ in shown}
    agreed = layouts.pop() if len(layouts) == 1 else None
    return None if agreed is None else Channels(agreed, all(moved for _, moved in shown))


def _at_port(layout: Layout, axes: _Axes) -> Layout | None:
    if not axes:
        return layout
    places = {1: Layout.CHANNELS_FIRST, len(axes) - 1: Layout.CHANNELS_LAST}
    return places.get(axes[layout.channel_axis]) if len(axes) > 2 else None


def _across(graph: Graph, node: Node, tensor: int, axes: _Axes) -> Iterator[tuple[int, _Axes]]:
    """The node's tensors whose axes follow from this one's."""
    if node.kernel is Transpose:
        given = graph.tensors[node.reads[1]].constant if node.reads[1:] else None
        order = [] if given is None else np.ravel(given).tolist()
        axes = axes or tuple(range(len(order)))
        if order and sorted(order) == sorted(axes):
            if tensor == node.reads[0]:
                yield node.writes[0], tuple(axes[at] for at in order)
            else:
                yield node.reads[0], tuple(axes[at] for at in np.argsort(order))
        return
    if node.has(Trait.ELEMENTWISE | Trait.JOINS):
        alike = (*node.reads, *node.writes)
    elif node.has(_KEEPS_FIRST_OPERANDS_AXES) or node.kernel is Identity:
        alike = (*node.reads[:1], *node.writes)
    else:
        return
    if tensor in alike:
        yield from ((other, axes) for other in alike)


def _is_like(graph: Graph, tensor: int, port: int) -> bool:
    """Constants may serve several layouts, and another rank means that axes were added or lost."""
    types = (graph.tensors[each].type for each in (tensor, port))
    ranks = {len(each.shape) for each in types if each and each.shape}
    return graph.tensors[tensor].constant is None and len(ranks) < 2
