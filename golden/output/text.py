"""Text for a terminal. Names come from strangers' files, so all of it goes through `printable`."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")

_COLOURS = {"pass": 32, "fail": 31, "error": 31, "inconclusive": 33, "unsupported": 33}


def printable(text: object) -> str:
    """One line, with control characters spelled out so that a terminal does not obey them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def table(rows: Iterable[Sequence[object]], headers: Sequence[str] = ()) -> str:
    from tabulate import tabulate

    cells = [["" if cell is None else printable(cell) for cell in row] for row in rows]
    return tabulate(cells, headers, tablefmt="plain", disable_numparse=bool(cells))


def coloured(text: str, verdict: str) -> str:
    """In the verdict's colour, if the standard output is a terminal that wants colour."""
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or verdict not in _COLOURS:
        return text
    return f"\x1b[1;{_COLOURS[verdict]}m{text}\x1b[0m"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def progress(
    items: Iterable[Item], total: int | None, unit: str, doing: str | None = None
) -> Iterable[Item]:
    """Show a bar on a terminal's standard error, once the work has taken a while."""
    if not (sys.stderr and sys.stderr.isatty()):
        return items
    from tqdm import tqdm

    return tqdm(items, doing, total, unit=unit, delay=1, leave=False)
