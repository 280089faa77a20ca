"""Lay a fault's neighbourhood out: each graph is a column, and counterparts share a row."""

from dataclasses import dataclass
from typing import NamedTuple

from luci_interp.golden.report.neighbourhood import Neighbourhood, Step
from luci_interp.golden.report.page.names import shorten_all

# In pixels. From the outside in, each side has a gutter for long edges, operators and tensors.
_GUTTER, _BOX, _GAP, _MIDDLE = 52, 206, 14, 104
_WIDTH = 2 * (_GUTTER + _BOX + _GAP + _BOX) + _MIDDLE
_TOP, _PITCH, _HEIGHT = 42, 56, 38
_LANE, _LANES, _STUB = 9, 5, 11
_COLUMNS, _OPERATOR_COLUMNS = 28, 25
# Arrowheads, from the end of a line.
_DOWN, _RIGHT, _LEFT = "m-4-5l4 5l4-5", "m-5-4l5 4l-5 4", "m5-4l-5 4l5 4"


class Box(NamedTuple):
    x: int
    y: int
    # The classes that style it.
    kind: str
    lines: tuple[str, str]
    # The names in full.
    title: str


class Join(NamedTuple):
    outline: str
    kind: str
    label: str
    y: float


@dataclass(frozen=True)
class Diagram:
    height: int
    operators: list[Box]
    tensors: list[Box]
    edges: list[str]
    joins: list[Join]
    width = _WIDTH
    box = _BOX, _HEIGHT
    # Where the title of each side is centred.
    centres = _GUTTER + _BOX + _GAP // 2, _WIDTH - _GUTTER - _BOX - _GAP // 2


def draw(found: Neighbourhood) -> Diagram:
    ends = {} if found.counterpart is None else {found.differing: found.counterpart}
    left_rows, right_rows = _rows(found.reference, found.subject, found.agreeing | ends)
    kinds = dict.fromkeys(ends.values(), "fail") | dict.fromkeys(found.agreeing.values(), "pass")
    left = _Column(found.reference, left_rows, kinds, is_left=True)
    kinds = dict.fromkeys(found.agreeing, "pass") | {found.differing: "fail"}
    right = _Column(found.subject, right_rows, kinds, is_left=False)
    joins = [
        _join(left_rows[theirs], right_rows[ours], "pass", "agrees")
        for ours, theirs in found.agreeing.items()
    ]
    row = right_rows[found.differing]
    if found.counterpart is None:
        joins.append(Join("", "fail", "no counterpart", _middle(row) + 10))
    else:
        joins.append(_join(left_rows[found.counterpart], row, "fail", "first to differ"))
    return Diagram(
        _top(max((*left_rows.values(), *right_rows.values()))) + _HEIGHT + 4,
        left.operators() + right.operators(),
        left.tensors() + right.tensors(),
        left.edges() + right.edges(),
        _labelled_once(joins),
    )


def _rows(
    left: list[Step], right: list[Step], pairs: dict[int, int]
) -> tuple[dict[int, int], dict[int, int]]:
    """Each tensor's row. The left side may be reordered, as branches run in any order."""
    waiting = {step.tensor: step for step in left}
    left_rows: dict[int, int] = {}
    right_rows: dict[int, int] = {}
    left_end = right_end = 0
    for step in right:
        theirs = pairs.get(step.tensor)
        if theirs is not None and theirs in waiting:
            for tensor in _needed_for(theirs, waiting):
                del waiting[tensor]
                left_rows[tensor], left_end = left_end, left_end + 1
            left_rows[theirs] = right_end = max(left_rows[theirs], right_end)
            left_end = right_end + 1
        right_rows[step.tensor], right_end = right_end, right_end + 1
    left_rows |= {tensor: row for row, tensor in enumerate(waiting, left_end)}
    return left_rows, right_rows


def _needed_for(tensor: int, waiting: dict[int, Step]) -> list[int]:
    needed = {tensor}
    for step in reversed(waiting.values()):
        if step.tensor in needed:
            needed.update(step.reads)
    return [each for each in waiting if each in needed]


def _top(row: int) -> int:
    return _TOP + row * _PITCH


def _middle(row: int) -> int:
    return _top(row) + _HEIGHT // 2


def _join(left_row: int, right_row: int, kind: str, label: str) -> Join:
    a, b, x = _middle(left_row), _middle(right_row), _WIDTH // 2
    outline = f"M{x - _MIDDLE // 2} {a}C{x} {a} {x} {b} {x + _MIDDLE // 2} {b}"
    return Join(outline, kind, label if a == b or kind == "fail" else "", (a + b) / 2)


def _labelled_once(joins: list[Join]) -> list[Join]:
    """The last has the say where two labels would meet."""
    last = {join.y: join for join in joins if join.label}
    return [join if last.get(join.y) is join else join._replace(label="") for join in joins]


class _Column:
    def __init__(
        self, steps: list[Step], rows: dict[int, int], kinds: dict[int, str], is_left: bool
    ) -> None:
        self._steps, self._rows, self._kinds, self._is_left = steps, rows, kinds, is_left
        names = (
            name for step in steps for name in (step.operator_name, step.tensor_name, step.shape)
        )
        self._short = shorten_all(names, _COLUMNS)
        self._labels = shorten_all((step.operator for step in steps), _OPERATOR_COLUMNS)

    def operators(self) -> list[Box]:
        return [
            self._box(
                step,
                _GUTTER,
                step.role,
                self._labels[step.operator],
                self._short[step.operator_name],
                f"{step.operator} {step.operator_name}",
            )
            for step in self._steps
        ]

    def tensors(self) -> list[Box]:
        return [
            self._box(
                step,
                _GUTTER + _BOX + _GAP,
                self._kinds.get(step.tensor, ""),
                self._short[step.tensor_name],
                self._short[step.shape],
                f"{step.tensor_name} {step.shape}",
            )
            for step in self._steps
        ]

    def edges(self) -> list[str]:
        """Each ends in an arrowhead. Operands from outside the drawing get a stub."""
        rows, centre, outlines = self._rows, self._x(_GUTTER + _BOX // 2), []
        taken, long = set(rows.values()), []
        for step in self._steps:
            row = rows[step.tensor]
            sideways = f"M{self._x(_GUTTER + _BOX)} {_middle(row)}H{self._x(_GUTTER + _BOX + _GAP)}"
            outlines.append(sideways)
            for start in (rows[tensor] for tensor in step.reads if tensor in rows):
                if taken.isdisjoint(range(start + 1, row)):
                    outlines.append(f"M{centre} {_top(start) + _HEIGHT}V{_top(row)}{_DOWN}")
                else:
                    long.append((start, row))
            if any(tensor not in rows for tensor in step.reads):
                x = self._x(_GUTTER + 24)
                outlines.append(f"M{x} {_top(row) - _STUB}V{_top(row)}{_DOWN}")
        return outlines + self._through_gutter(long)

    def _through_gutter(self, spans: list[tuple[int, int]]) -> list[str]:
        """Short ones take the inner lanes, and those from one operator share a lane."""
        ends = {start: max(end for other, end in spans if other == start) for start, _ in spans}
        lanes: dict[int, int] = {}
        for start in sorted(ends, key=lambda start: ends[start] - start):
            used = {lanes[each] for each in lanes if each < ends[start] and start < ends[each]}
            lanes[start] = next((lane for lane in range(_LANES) if lane not in used), _LANES - 1)
        edge, head = self._x(_GUTTER), _RIGHT if self._is_left else _LEFT
        return [
            f"M{edge} {_middle(start) + 8}H{self._x(_GUTTER - 13 - _LANE * lanes[start])}"
            f"V{_middle(end) - 6}H{edge}{head}"
            for start, end in spans
        ]

    def _box(self, step: Step, inset: int, kind: str, first: str, second: str, title: str) -> Box:
        x = min(self._x(inset), self._x(inset + _BOX))
        return Box(x, _top(self._rows[step.tensor]), kind, (first, second), title.strip())

    def _x(self, inset: int) -> int:
        return inset if self._is_left else _WIDTH - inset
