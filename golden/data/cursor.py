"""One model's way through a text: what it is fed at each step, with the cache that it has kept."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, Model, Value
from luci_interp.golden.data.followers import (
    Place,
    follower,
    follower_shape,
    past_in,
    writes_in_place,
)
from luci_interp.golden.data.roles import Role, Roles, declared_shape, table_rows, text_axis


@dataclass(frozen=True, eq=False)
class Entry:
    """A graph that takes a step: a model's own, or one of its signatures'."""

    model: Model
    roles: Roles

    @cached_property
    def width(self) -> int | None:
        """How many tokens it takes at a time, if that is fixed."""
        if self.roles.tokens is None:
            return None
        shape = declared_shape(self.model, self.roles.tokens)
        return size if isinstance(size := shape[text_axis(shape)], int) else None

    @property
    def least_width(self) -> int:
        """Padding would stay in a cache that grows."""
        return (self.width or 1) if self.roles.growing else 1

    @cached_property
    def table_length(self) -> int | None:
        """How many positions it knows."""
        tables = (table_rows(self.model, at) for at in self.roles.of_kind(Role.POSITIONS))
        return min(filter(None, tables), default=None)

    @cached_property
    def room(self) -> int | None:
        """The longest text that its inputs' sizes and its table of positions allow."""
        model, roles = self.model, self.roles
        masks = (declared_shape(model, at)[-1] for at in roles.of_kind(Role.MASK, Role.BIAS))
        sizes = (*masks, self.table_length, None if roles.carried else self.width)
        return min((size for size in sizes if isinstance(size, int)), default=None)

    @cached_property
    def cache_names(self) -> dict[int, str]:
        """Signatures that share a cache call its parts by the same names."""
        inputs = self.model.graph.inputs
        return {at: self.model.names_of(inputs[at])[-1] or str(at) for at in self.roles.carried}

    def takes(self, count: int) -> bool:
        return self.least_width <= count <= (self.width or count)

    def tokens_of(self, inputs: Sequence[Value]) -> Array:
        """As [batch, position], without the positions that the mask hides in any row."""
        assert self.roles.tokens is not None
        tokens = np.atleast_2d(np.asarray(inputs[self.roles.tokens]))
        past, width = self.past_of(inputs), tokens.shape[1]
        for mask in (np.asarray(inputs[at]) for at in self.roles.of_kind(Role.MASK)):
            if mask.ndim == 2 and mask.shape[1] == past + width:
                shown = mask[:, past:].all(axis=0)
                return tokens[:, shown] if shown.any() else tokens[:, -1:]
        return tokens

    def past_of(self, inputs: Sequence[Value]) -> int:
        """How many tokens have come before these inputs."""
        roles, shapes = self.roles, [getattr(each, "shape", ()) for each in inputs]
        text = () if roles.tokens is None else shapes[roles.tokens]
        past = past_in(self.model, roles, shapes, text[text_axis(text)]) if text else 0
        if past or roles.growing:
            return past
        starts = (np.asarray(inputs[at]) for at in roles.of_kind(Role.POSITIONS, Role.PAST))
        return next((int(each.flat[0]) for each in starts if each.size and roles.carried), 0)

    def followers(self, batch: int, place: Place) -> dict[int, Array]:
        model, values = self.model, {}
        for at, role in self.roles.followers.items():
            declared, shape = model.inputs[at].type, follower_shape(model, at, role, batch, place)
            assert declared is not None
            values[at] = follower(
                role, declared, shape, place, writes_in_place(model, self.roles, at)
            )
        return values


class Run(NamedTuple):
    entry: Entry
    inputs: list[Value]
    place: Place

    def logits(self, results: Mapping[int, Value]) -> Array | None:
        """For the token that comes next, as [batch, token]."""
        model, at = self.entry.model, self.entry.roles.logits
        found = None if at is None else results.get(model.graph.outputs[at])
        if at is None or not (isinstance(found, np.ndarray) and found.size and found.ndim):
            return None
        declared = model.outputs[at].type
        if declared and declared.quantization:
            found = declared.quantization.dequantize(found)
        rows = found.reshape(self.batch, -1, found.shape[-1])
        return np.asarray(rows[:, self.place.real - 1 if rows.shape[1] == self.place.width else -1])

    @property
    def batch(self) -> int:
        tokens = self.entry.roles.tokens
        return 1 if tokens is None else len(np.atleast_2d(np.asarray(self.inputs[tokens])))


class Cursor:
    def __init__(self, main: Entry, start: Sequence[Value], prefills: Sequence[Entry] = ()) -> None:
        """`start` has the first cache, and the inputs that are no part of the text."""
        self._main, self._start, self._prefills = main, list(start), prefills
        self._cache = {name: start[at] for at, name in main.cache_names.items()}
        self.past, self.room = main.past_of(start), main.room
        # A model without a cache reads all of it again at each step.
        self._text: list[Array] = []

    def plan(self, tokens: Array) -> list[tuple[Entry, Array]]:
        """The runs that take these tokens in. The main graph has the last, for its logits."""
        main, runs = self._main, list[tuple[Entry, Array]]()
        while main.roles.carried and tokens.shape[1] > 1:
            count, taken = tokens.shape[1], sum(each.shape[1] for _, each in runs)
            left = (self.room or np.inf) - self.past - taken
            fitting = [each for each in self._prefills if (each.width or 0) <= left]
            if fitting:
                entry = next((each for each in fitting if each.takes(count - 1)), fitting[-1])
                size = min(entry.width or count, count - 1)
            elif main.width and main.width < count:
                entry, size = main, main.width
            else:
                break
            runs.append((entry, tokens[:, :size]))
            tokens = tokens[:, size:]
        return [*runs, (main, tokens)]

    def run(self, entry: Entry, tokens: Array | None, others: Sequence[Value] | None = None) -> Run:
        """`others` are new values for the inputs that are not carried, where there is no text."""
        roles, model, main = entry.roles, entry.model, self._main.model
        if entry is self._main:
            inputs = list(others or self._start)
        else:
            given = {main.names_of(t)[-1]: x for t, x in zip(main.graph.inputs, self._start)}
            inputs = [given.get(model.names_of(tensor)[-1]) for tensor in model.graph.inputs]
        for at, name in entry.cache_names.items():
            inputs[at] = self._cache[name]
        if tokens is None or roles.tokens is None:
            return Run(entry, inputs, Place(0, 0, 0))
        if not roles.carried:
            self._text.append(tokens)
            tokens = np.concatenate(self._text, axis=1)
        count = tokens.shape[1]
        place = Place(self.past if roles.carried else 0, max(entry.width or 0, count), count)
        for at, value in entry.followers(len(tokens), place).items():
            inputs[at] = value
        padding = [(0, (place.width - count) * (axis == 1)) for axis in range(tokens.ndim)]
        declared, padded = model.inputs[roles.tokens].type, np.pad(tokens, padding)
        assert declared is not None
        is_flat = len(declared.shape or ()) == 1
        inputs[roles.tokens] = declared.nearest(padded[0] if is_flat else padded)
        return Run(entry, inputs, place)

    def keep(self, run: Run, results: Mapping[int, Value]) -> None:
        """Take the cache from the run's results, which go by tensor."""
        entry, (past, width, count) = run.entry, run.place
        capacities = []
        for at, name in entry.cache_names.items():
            new = results[entry.model.graph.outputs[entry.roles.carried[at]]]
            # A merged decoder gives an empty tensor for a part that has not changed.
            if not (isinstance(new, np.ndarray) and new.size == 0):
                if count and not past and _is_fixed(entry, at):
                    capacities += _capacities(np.asarray(self._cache[name]), np.asarray(new), width)
                self._cache[name] = new
        self.past, self.room = past + count, self.room or max(capacities, default=None)


def in_a_row(entry: Entry, samples: Iterable[list[Value]]) -> Iterator[list[Value]]:
    """For a model that keeps its cache inside: each sample's positions go on from the last's."""
    past, counts = 0, entry.roles.of_kind(Role.POSITIONS)
    for values in samples:
        if counts and not entry.roles.carried:
            batch, width = np.atleast_2d(np.asarray(values[entry.roles.tokens or 0])).shape[:2]
            past = 0 if past + width > (entry.table_length or np.inf) else past
            made = entry.followers(batch, Place(past, width, width))
            values = [made[at] if at in counts and past else x for at, x in enumerate(values)]
            past += width
        yield values


def _is_fixed(entry: Entry, position: int) -> bool:
    """A cache that slides has an open length, though it does not grow."""
    sizes = declared_shape(entry.model, position)[1:]
    return not entry.roles.growing and all(isinstance(size, int) for size in sizes)


def _capacities(before: Array, after: Array, written: int) -> list[int]:
    """The sizes of the axes on which a first run has changed only the first rows."""
    changed = np.nonzero(before != after) if before.shape == after.shape else ()
    return [
        size
        for size, rows in zip(after.shape, changed)
        if rows.size and rows.max() < written < size
    ]
