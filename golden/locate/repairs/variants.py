"""Other values that an option or a small operand might have been meant to have."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from luci_interp.core import Array
from luci_interp.kernels.common.fused import Activation
from luci_interp.kernels.common.window import Padding, Window

Pads = tuple[tuple[int, int], ...]

_MOST_AXES = 5
# These say which format a node comes from, not what it computes.
_NOT_OPTIONS = ("layout", "filter_layout", "like_tflite")
_USUAL_FLOATS = {
    "alpha": (1.0, 0.01, 0.1, 0.2, 1 / 6),
    "epsilon": (1e-3, 1e-5, 1e-6, 1e-12),
    "cubic_coefficient": (-0.5, -0.75),
}


class Change(NamedTuple):
    params: Any
    option: str
    old: Any
    new: Any
    # The source has the new value.
    is_sources: bool = True


def changed_params(params: Any, hints: Sequence[Any]) -> Iterator[Change]:
    """`params` with one option changed. `hints` are the params of the source's nodes."""
    if not is_dataclass(params) or isinstance(params, type):
        return
    for name in (field.name for field in fields(params)):
        old = getattr(params, name)
        theirs = [getattr(hint, name) for hint in hints if hasattr(hint, name)]
        if isinstance(old, Window):
            for change in _changed_windows(old, theirs):
                yield change._replace(params=replace(params, **{name: change.params}))
            continue
        for new in dict.fromkeys(_other_values(name, old, theirs)):
            if new != old:
                yield Change(replace(params, **{name: new}), name, old, new, new in theirs)
    # Conventions such as a resize's come in sets, of which a converter may get several wrong.
    for hint in hints:
        if type(hint) is type(params):
            names = [f.name for f in fields(params) if _is_convention(params, hint, f.name)]
            if len(names) > 1:
                old, new = ([getattr(each, name) for name in names] for each in (params, hint))
                yield Change(
                    replace(params, **dict(zip(names, new))),
                    ", ".join(names),
                    tuple(old),
                    tuple(new),
                )


def _is_convention(params: Any, hint: Any, name: str) -> bool:
    ours, theirs = getattr(params, name), getattr(hint, name)
    is_choice = isinstance(ours, Enum) and isinstance(theirs, Enum)
    return is_choice and ours != theirs and name not in _NOT_OPTIONS


def _other_values(name: str, old: Any, theirs: list[Any]) -> list[Any]:
    if name in _NOT_OPTIONS:
        return []
    if name == "activation":
        return [each for each in Activation if each is not Activation.TANH] if old else []
    if isinstance(old, Enum):
        return [*(each for each in theirs if isinstance(each, type(old))), *type(old)]
    if isinstance(old, bool):
        return [not old]
    if isinstance(old, int) and "axis" in name:
        return list(range(_MOST_AXES))
    if isinstance(old, float):
        return [*theirs, *_USUAL_FLOATS.get(name, (1.0,))]
    if isinstance(old, tuple) and all(isinstance(each, int) for each in old):
        return [*(each for each in theirs if isinstance(each, tuple)), old[::-1]]
    return [each for each in theirs if isinstance(old, int) and isinstance(each, int)]


def _changed_windows(old: Window, theirs: list[Window]) -> Iterator[Change]:
    is_explicit = old.padding is Padding.EXPLICIT
    shown = old.pads if is_explicit else old.padding
    padded = [replace(old, padding=each.padding, pads=each.pads) for each in theirs]
    padded += [replace(old, pads=pads) for pads in other_pads(old.pads) if is_explicit]
    padded += [replace(old, padding=each) for each in Padding if each is not Padding.EXPLICIT]
    for new in dict.fromkeys(padded):
        if new != old:
            now = new.pads if new.padding is Padding.EXPLICIT else new.padding
            yield Change(new, "padding", shown, now, new in padded[: len(theirs)])
    for name in ("strides", "dilations"):
        steps = getattr(old, name)
        for new_steps in dict.fromkeys([*(getattr(each, name) for each in theirs), steps[::-1]]):
            if new_steps != steps:
                yield Change(replace(old, **{name: new_steps}), name, steps, new_steps)
    for each in theirs:
        if each != old and each not in padded:
            yield Change(each, "window", old, each)


def other_pads(pads: Pads) -> list[Pads]:
    """The same totals shared otherwise between the ends, on one axis or on all alike."""

    def shares(before: int, after: int) -> list[tuple[int, int]]:
        total = before + after
        half = total // 2
        return [(half, total - half), (total - half, half), (after, before), (0, total), (total, 0)]

    options = [shares(*pair) for pair in pads]
    found: list[Pads] = list(zip(*options))
    for axis, choices in enumerate(options):
        found += [(*pads[:axis], pair, *pads[axis + 1 :]) for pair in choices]
    for a, b in itertools.combinations(range(len(pads)), 2):
        swapped = list(pads)
        swapped[a], swapped[b] = pads[b], pads[a]
        found.append(tuple(swapped))
    return [each for each in dict.fromkeys(found) if each != pads]


def other_orders(old: Array) -> list[tuple[int, ...]]:
    orders = itertools.permutations(range(old.size)) if old.size <= _MOST_AXES else ()
    return [order for order in orders if list(order) != old.tolist()]


def other_axes(old: Array) -> list[tuple[int, ...]]:
    sets = itertools.combinations(range(_MOST_AXES), old.size)
    return [axes for axes in sets if list(axes) != np.sort(old, axis=None).tolist()]


def one_changed(old: Array, theirs: Sequence[Array]) -> list[tuple[int, ...]]:
    """With one element off by one, or as the source has it: converters merge slices and pads."""
    values = old.ravel().tolist()
    limits = np.iinfo(old.dtype)
    return [
        (*values[:at], new, *values[at + 1 :])
        for at, value in enumerate(values)
        for new in dict.fromkeys([*(each.item() for each in theirs), value + 1, value - 1])
        if limits.min <= new <= limits.max
    ]
