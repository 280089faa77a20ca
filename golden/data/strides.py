"""How much an input must grow for the tensors behind a model's strided windows to grow too.

Where the strides before a window multiply to 8, it takes 8 more at the input to get 1 more there.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import zip_longest

from luci_interp.core import Model, Node, Trait
from luci_interp.kernels.common.window import Window


def phase_steps(model: Model) -> set[int]:
    """What to add to a size so that each window's input leaves other remainders of its stride.

    Rules of padding and rounding agree for some remainders, and differ for others.
    """
    return {before * more for before, stride in _strides(model) for more in _remainders(stride)}


def slide_alike(first: Model, second: Model) -> bool:
    """Whether their windows take the same places at every size. A Pad's sizes may be computed."""
    nodes = [[node for graph in each.graphs for node in graph.nodes] for each in (first, second)]
    ours, theirs = (Counter(filter(None, map(_geometry, each))) for each in nodes)
    return ours == theirs and not any(node.has(Trait.PADS) for each in nodes for node in each)


def total_stride(model: Model) -> int:
    return max((before * stride for before, stride in _strides(model)), default=1)


def _strides(model: Model) -> Iterator[tuple[int, int]]:
    """For each axis of each window: the product of the strides that lead to it, and its own."""
    for graph in model.graphs:
        products: dict[int, tuple[int, ...]] = {}
        for node, _ in graph.schedule:
            known = (products[tensor] for tensor in node.reads if tensor in products)
            before = [max(each) for each in zip_longest(*known, fillvalue=1)]
            strides = _window(node).strides
            axes = list(zip_longest(before, strides, fillvalue=1))
            yield from axes[: len(strides)]
            products |= dict.fromkeys(node.writes, tuple(a * b for a, b in axes))


def _window(node: Node) -> Window:
    window = getattr(node.params, "window", None)
    return window if isinstance(window, Window) else Window()


def _geometry(node: Node) -> Hashable:
    window = _window(node)
    if max(window.strides, default=1) == 1:
        return None
    ceil_mode = getattr(node.params, "ceil_mode", False)
    return window.padding, ceil_mode, tuple(window.steps(len(window.strides)))


def _remainders(stride: int) -> set[int]:
    """All for a short stride. For a long one, the ends and the middle."""
    return {each for each in (1, 2, stride // 2, stride - 2, stride - 1) if 0 < each < stride}
