"""Patterns in RE2's syntax, which ONNX uses, for Python's `re`."""

import re
import sys
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import groupby

from luci_interp.core import UnsupportedError, check
from luci_interp.core.errors import fail

# Each pair of characters is the first and last of a range. Unlike Python's, all are ASCII.
_NAMED_CLASSES = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\0\x7f",
    "blank": "\t\t  ",
    "cntrl": "\0\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}
_SHORT_CLASSES = {"d": "09", "s": "\t\n\f\r  ", "w": _NAMED_CLASSES["word"]}
_ANCHORS = {r"\A": r"\A", r"\z": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?a:(?!\b))"}
_CONTROLS = dict(zip("aftnrv", "\a\f\t\n\r\v"))

_ESCAPE = r"\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\0[0-7]{0,2}|\\[1-7][0-7]{1,2}|\\."
_POSIX = r"\[:\^?[a-z]+:\]"
_MEMBER = re.compile(rf"{_POSIX}|{_ESCAPE}|.", re.DOTALL)
_TOKEN = re.compile(
    rf"""(?P<quoted>\\Q.*?(?:\\E|\Z))
    |(?P<escape>{_ESCAPE})
    |(?P<set>\[\^?+\]?+(?:{_POSIX}|\\.|[^]])*+\])
    |(?P<flags>\(\?[imsU-]*[:)])
    |(?P<group>\((?:\?P?<\w+>|(?!\?)))
    |(?P<repeat>(?:[*+?]|\{{\d+(?:,\d*)?\}})\??)
    |.""",
    re.DOTALL | re.VERBOSE,
)


def compile_re2(pattern: str) -> re.Pattern[str]:
    """A pattern that fully matches the same texts. Greed cannot change that, so it is dropped."""
    # The flags of each open group. RE2 lets them change anywhere, so each atom carries its own.
    flags: list[set[str]] = [set()]
    parts, previous = [], None
    for match in _TOKEN.finditer(pattern):
        token, kind = match.group(), match.lastgroup
        if kind == "flags":
            on, _, off = token[2:-1].partition("-")
            changed = (flags[-1] | set(on)) - set(off)
            if token.endswith(")"):
                flags[-1] = changed
            else:
                flags.append(changed)
                parts.append("(?:")
        elif kind == "group":
            flags.append(flags[-1])
            parts.append("(?:")
        elif token == ")":
            check(len(flags) > 1, "the pattern closes a group that is not open")
            flags.pop()
            parts.append(token)
        elif kind == "repeat" or token == "|":
            check(not previous == kind == "repeat", f"the pattern repeats a repeat with '{token}'")
            parts.append(token)
        else:
            active = "".join(sorted(flags[-1] - {"U"}))
            parts += [f"(?{active}:{atom})" for atom in _atoms(token, kind, flags[-1])]
        previous = kind
    try:
        return re.compile("".join(parts))
    except (re.error, OverflowError) as error:
        fail(f"the pattern is not valid: {getattr(error, 'msg', error)}")


def _atoms(token: str, kind: str | None, flags: set[str]) -> list[str]:
    check(token not in ("(", "[", "\\"), f"the pattern is not valid RE2 at a '{token}'")
    if kind == "quoted":
        return [re.escape(character) for character in token[2:].removesuffix(r"\E")]
    if kind == "set":
        negation = "^" if token[1] == "^" else ""
        members = _MEMBER.findall(token[1 + len(negation) : -1])
        return [f"[{negation}{''.join(m if m == '-' else _member(m) for m in members)}]"]
    if token == "$" and "m" not in flags:
        return [r"\Z"]
    return [token if token in "^$." else _ANCHORS.get(token) or f"[{_member(token)}]"]


def _member(token: str) -> str:
    """A character or a class, as it is written between brackets."""
    if len(token) == 1:
        return re.escape(token)
    letter, argument = token[1], token[2:].strip("{}")
    if letter == ":" and token[0] == "[":
        name = token[2:-2]
        check(name.lstrip("^") in _NAMED_CLASSES, f"the pattern has no class {token}")
        return _ranges(_NAMED_CLASSES[name.lstrip("^")], name.startswith("^"))
    if letter.lower() in _SHORT_CLASSES:
        return _ranges(_SHORT_CLASSES[letter.lower()], letter.isupper())
    if letter in "pP":
        return _ranges(_category(argument.lstrip("^")), (letter == "P") != argument.startswith("^"))
    if letter == "x" and re.fullmatch("0*(10|[0-9a-fA-F])?[0-9a-fA-F]{1,4}", argument):
        return _code(int(argument, 16))
    if letter == "0" or (letter.isdigit() and argument):
        return _code(int(token[1:], 8))
    if letter == "C":
        raise UnsupportedError(r"\C, which matches one byte of a character, is not supported")
    check(letter in _CONTROLS or not letter.isalnum(), f"RE2 has no escape {token}")
    return re.escape(_CONTROLS.get(letter, letter))


def _code(point: int) -> str:
    return f"\\U{point:08x}"


def _ranges(bounds: str, is_negated: bool) -> str:
    points = [ord(character) for character in bounds]
    pairs: Iterable[tuple[int, int]] = zip(points[::2], points[1::2])
    if is_negated:
        starts, ends = [0, *(p + 1 for p in points[1::2])], [p - 1 for p in points[::2]]
        pairs = zip(starts, [*ends, sys.maxunicode])
    return "".join(f"{_code(first)}-{_code(last)}" for first, last in pairs if first <= last)


@cache
def _category(name: str) -> str:
    """The bounds of a general category of Unicode, such as L or Lu."""

    def is_member(character: str) -> bool:
        category = unicodedata.category(character)
        return name == "Any" or (name in (category, category[0]) and category != "Cn")

    characters = map(chr, range(sys.maxunicode + 1))
    runs = ("".join(run) for inside, run in groupby(characters, is_member) if inside)
    bounds = "".join(run[0] + run[-1] for run in runs)
    if not bounds:
        raise UnsupportedError(f"\\p{{{name}}} is not supported, only general categories are")
    return bounds
