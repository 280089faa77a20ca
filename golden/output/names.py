"""Shorten names for a terminal, so that different ones stay different."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from luci_interp.golden.output.text import printable

_MARKS = "/._:;"
_WORD = re.compile(f"[^{_MARKS}]*[{_MARKS}]*")
_GAP, _LAST_WORDS = "...", 2


def shortened(name: str, width: int) -> str:
    """Converters join the names of all that they fuse. The end tells most."""
    text = printable(name)
    return text if len(text) <= width else f"{_GAP}{text[len(_GAP) - width :]}"


def distinctly_shortened(names: Iterable[str], width: int) -> dict[str, str]:
    """Names with one end also keep the words in which they differ, even past the width."""
    short = {name: shortened(name, width) for name in names}
    alike = defaultdict(list)
    for name, text in short.items():
        alike[text].append(name)
    forms: dict[str, tuple[list[str], set[int]]] = {}
    for group in (group for group in alike.values() if group[1:]):
        words = {name: _WORD.findall(printable(name))[:-1] for name in group}
        forms |= {name: (words[name], places) for name, places in _telling_words(words).items()}
    # Those that are still like another get one more word of their end, until they are whole.
    pending, ending = list(forms), _LAST_WORDS
    while pending:
        short |= {name: _spelled(*forms[name], ending) for name in pending}
        counts = Counter(short.values())
        pending = [n for n in pending if counts[short[n]] > 1 and ending < len(forms[n][0])]
        ending += 1
    return short


def _telling_words(words: Mapping[str, Sequence[str]]) -> dict[str, set[int]]:
    """For each name, the places at which it parts from others that were like it so far."""
    telling: dict[str, set[int]] = {name: set() for name in words}
    groups = [list(words)]
    for at in range(max(map(len, words.values()))):
        parted = []
        for group in groups:
            by_word = defaultdict(list)
            for name in group:
                by_word[tuple(words[name][at : at + 1])].append(name)
            for name in group if len(by_word) > 1 else ():
                telling[name].add(at)
            parted += [each for each in by_word.values() if each[1:]]
        groups = parted
    return telling


def _spelled(words: Sequence[str], telling: set[int], ending: int) -> str:
    kept = {*telling, *range(len(words) - ending, len(words))}
    # A number means little without the word before it.
    kept |= {at - 1 for at in telling if 0 < at < len(words) and words[at][:1].isdecimal()}
    text = ""
    for at, word in enumerate(words):
        text = text + word if at in kept else text.rstrip(_MARKS) + _GAP
    return text
