"""What the benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tabulate import tabulate

# A process starts with its parent's peak, so a small one stands between us and the command.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
"""
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Usage(NamedTuple):
    # Resident bytes, mapped files included, of the command's largest process.
    peak: int
    cpu_seconds: float


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column holds labels, and the others figures."""
    alignment = ["left", *["right"] * (len(headers) - 1)]
    text = tabulate(rows, headers, "pipe", colalign=alignment, disable_numparse=True)
    print(text, end="\n\n", flush=True)


def usage_of(command: list[str], expected_status: int = 0) -> Usage:
    answer = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *command])
    status, peak, seconds = map(float, answer.split())
    if status != expected_status:
        sys.exit(f"`{' '.join(command)}` exited with {status:.0f}, not {expected_status}")
    return Usage(int(peak) * _RSS_UNIT, seconds)


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f}"
