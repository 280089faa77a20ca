"""What the benchmarks share."""

import time
from collections.abc import Callable, Iterable, Sequence

from tabulate import tabulate


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column holds labels, and the others figures."""
    alignment = ["left", *["right"] * (len(headers) - 1)]
    text = tabulate(rows, headers, "pipe", colalign=alignment, disable_numparse=True)
    print(text, end="\n\n", flush=True)
