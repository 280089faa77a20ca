"""Shorten names for a drawing, so that different ones still look different."""

import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from luci_interp.golden.output.text import printable

# Characters kept before the first that tells two names apart.
_CONTEXT = 5


def shorten_all(names: Iterable[str], most: int) -> dict[str, str]:
    """Each name in at most so many columns of a monospaced font."""
    texts = {name: printable(name) for name in names}
    short = {name: _shortened(text, most) for name, text in texts.items()}
    for group in _alike(short):
        columns = zip(*(texts[name] for name in group))
        shared = len(list(itertools.takewhile(lambda each: len(set(each)) == 1, columns)))
        start = max(shared - _CONTEXT, _head_columns(most))
        for name in group:
            short[name] = _showing(texts[name], start, most)
    for group in _alike(short):
        for number, name in enumerate(group, 1):
            mark = f" #{number}"
            short[name] = _shortened(short[name], most - len(mark)) + mark
    return short


def _alike(short: dict[str, str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name, text in short.items():
        groups[text].append(name)
    return [group for group in groups.values() if len(group) > 1]


def _shortened(text: str, most: int) -> str:
    if _head(text, most) == text:
        return text
    columns = _head_columns(most)
    return f"{_head(text, columns)}…{_head(text[::-1], most - columns - 1)[::-1]}"


def _showing(text: str, start: int, most: int) -> str:
    """Its head, and the part from `start` on."""
    columns = _head_columns(most)
    rest, room = text[start:], most - columns - 1
    rest = rest if _head(rest, room) == rest else f"{_head(rest, room - 1)}…"
    return f"{_head(text, columns)}…{rest}"


def _head_columns(most: int) -> int:
    """Exporters put the scopes first, so the end of a name says more."""
    return most * 3 // 10


def _head(text: str, columns: int) -> str:
    for at, character in enumerate(text):
        columns -= 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1
        if columns < 0:
            return text[:at]
    return text
