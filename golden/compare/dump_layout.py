"""The layout of a dump's tensors whose shapes are the same in both."""

from collections.abc import Iterable

import numpy as np

from luci_interp.core import Shape
from luci_interp.golden.analysis.pairing import (
    find_layout,
    in_source_layout,
    is_identity,
    reordered,
)
from luci_interp.golden.numerics.trace import Trace
from luci_interp.golden.runtimes.interpreter import Written


def turn_cubes(dump: Trace, run: Iterable[Written]) -> None:
    """They get the layout that all inner tensors of their rank show, if those show one."""
    shapes: dict[int, Shape] = {
        each.tensor: each.array.shape
        for each in run
        if each.node and each.array is not None and each.tensor in dump
        if each.tensor not in each.frame.graph.outputs
    }
    stored = {tensor: np.asarray(dump[tensor]).shape for tensor in shapes}
    found = {tensor: find_layout(shape, stored[tensor]) for tensor, shape in shapes.items()}
    for order in {each for each in found.values() if each and not is_identity(each)}:
        alike = [tensor for tensor, shape in shapes.items() if len(shape) == len(order)]
        if all(reordered(shapes[tensor], order) == stored[tensor] for tensor in alike):
            for tensor in (each for each in alike if stored[each] == shapes[each]):
                dump[tensor] = in_source_layout(np.asarray(dump[tensor]), order)
