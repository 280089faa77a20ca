"""What to add to a size so that each strided window ends at another place in its input.

Padding and rounding rules agree for some remainders of that input's size, and differ for others.
Where the strides before a window multiply to 8, it takes 8 more at the model's input to get 1 more.
"""

import math
from collections.abc import Iterable
from itertools import zip_longest

from luci_interp.core import Graph, Model
from luci_interp.kernels.common.window import Window


def phase_steps(models: Iterable[Model]) -> list[int]:
    """Smallest first."""
    return sorted({step for model in models for graph in model.graphs for step in _steps(graph)})


def _steps(graph: Graph) -> set[int]:
    found: set[int] = set()
    # By tensor and spatial axis: the product of the strides that lead to it.
    products: dict[int, tuple[int, ...]] = {}
    for node, _ in graph.schedule:
        known = (products[tensor] for tensor in node.reads if tensor in products)
        before = [max(each) for each in zip_longest(*known, fillvalue=1)]
        window = getattr(node.params, "window", None)
        strides = window.strides if isinstance(window, Window) else ()
        axes = list(zip_longest(before, strides, fillvalue=1))
        found |= {product * more for product, stride in axes for more in _remainders(stride)}
        products |= dict.fromkeys(node.writes, tuple(map(math.prod, axes)))
    return found


def _remainders(stride: int) -> set[int]:
    """All for a short stride. For a long one, the ends and the middle."""
    return {each for each in (1, 2, stride // 2, stride - 2, stride - 1) if 0 < each < stride}
