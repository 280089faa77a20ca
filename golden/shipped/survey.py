"""Run every layer alone, and with its neighbours, in a few runs of the backend.

Windows that do not read each other's results can share a file.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from luci_interp.golden.runtimes.pieces import Unit
from luci_interp.golden.shipped.bench import Bench, Trial

Window: TypeAlias = Sequence[Unit]

# Windows of this length, at two offsets, hold any three layers in a row.
_CHAIN = 4
_BYTES_PER_RUN, _WINDOWS_PER_RUN = 128 << 20, 64
# For splitting files that the backend cannot run.
_SPARE_RUNS = 32


def layers_alone(bench: Bench, units: Sequence[Unit]) -> Iterator[Trial]:
    return _trials(bench, [[unit] for unit in units])


def layers_together(bench: Bench, units: Sequence[Unit]) -> Iterator[Trial]:
    for first in (_CHAIN, _CHAIN // 2) if len(units) > _CHAIN else ():
        bounds = [0, *range(first, len(units), _CHAIN), len(units)]
        yield from _trials(bench, [units[a:b] for a, b in itertools.pairwise(bounds) if b - a > 1])


def _trials(bench: Bench, windows: Sequence[Window]) -> Iterator[Trial]:
    waiting, spare = list(_batches(bench, windows)), _SPARE_RUNS
    while waiting:
        batch = waiting.pop(0)
        trial = bench.run([unit for window in batch for unit in window])
        if trial.measures:
            yield trial
        elif len(batch) > 1 and (spare := spare - 2) >= 0:
            waiting += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]


def _batches(bench: Bench, windows: Sequence[Window]) -> Iterator[list[Window]]:
    for group in _independent(bench, windows):
        batch: list[Window] = []
        size = 0
        for window in group:
            batch.append(window)
            results = bench.values([t for unit in window for t in unit[-1].writes]).values()
            size += sum(each.nbytes for each in results if isinstance(each, np.ndarray))
            if size > _BYTES_PER_RUN or len(batch) == _WINDOWS_PER_RUN:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


def _independent(bench: Bench, windows: Sequence[Window]) -> list[list[Window]]:
    groups: dict[int, list[Window]] = {}
    group_of: dict[int, int] = {}
    for window in windows:
        nodes = [node for unit in window for node in unit]
        taken = {group_of.get(tensor) for tensor in bench.pieces.operands(nodes)}
        free = next(number for number in itertools.count() if number not in taken)
        groups.setdefault(free, []).append(window)
        group_of |= {tensor: free for node in nodes for tensor in node.writes}
    return list(groups.values())
