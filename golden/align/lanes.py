"""Several runs side by side.

Two samples go through a graph together, so that what does not depend on the input shows. A lossy
model adds pairs of lanes in which its constants were rounded otherwise, to show what rounding does.
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from luci_interp.core import Array, DataType, Value
from luci_interp.core.executor import Executor
from luci_interp.golden.align.operation import Operation

SAMPLES = 2
ROUNDING_DRAWS = 4

Lanes: TypeAlias = list[Value]


def evaluate(
    operation: Operation, executor: Executor, values: Mapping[int, Lanes], count: int
) -> dict[int, Lanes]:
    """The first `count` lanes of each result. A tensor that has fewer lanes repeats its samples."""
    operands = {tensor: values[tensor] for tensor in operation.reads}
    if not operation.rounds:
        count = min(count, max(map(len, operands.values()), default=SAMPLES))
    feeds = [{t: lanes[at % len(lanes)] for t, lanes in operands.items()} for at in range(count)]
    runs = [
        run
        for first in range(0, count, SAMPLES)
        for run in operation.evaluate_all(
            executor, feeds[first : first + SAMPLES], first // SAMPLES
        )
    ]
    return {tensor: [run[at] for run in runs] for at, tensor in enumerate(operation.writes)}


def numbers(lanes: Lanes) -> list[Array] | None:
    """The lanes, if they are arrays of real numbers that share a shape and are not empty."""
    arrays = [value for value in lanes if isinstance(value, np.ndarray)]
    if len(arrays) < len(lanes) or len({array.shape for array in arrays}) != 1:
        return None
    kind = DataType.from_numpy(arrays[0].dtype)
    return None if kind is DataType.STRING or kind.is_complex or not arrays[0].size else arrays


def varies(arrays: list[Array]) -> bool:
    first, second = arrays[:SAMPLES]
    # Mostly the first elements tell, and NaN beside NaN is no change.
    if first.size and (a := first.flat[0]) == a != second.flat[0]:
        return True
    return bool(((first != second) & ((first == first) | (second == second))).any())
