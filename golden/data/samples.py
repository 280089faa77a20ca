"""Samples, and lazy sequences of them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import NamedTuple, overload

from luci_interp.core import InputError, Model, Shape, Value
from luci_interp.core.context import Limits
from luci_interp.golden.data.roles import Roles, input_names, roles_of

# Entries of an .npz that are taken for the labels unasked.
LABEL_KEYS = ("labels", "label")


@dataclass(frozen=True)
class DataOptions:
    """The keys of `shape` and `range` are inputs' names, signature names or positions."""

    # How many to generate, or at most how many to read.
    samples: int | None = None
    seed: int = 0
    shape: Mapping[str | int, Shape] = field(default_factory=dict)
    range: Mapping[str | int, tuple[float, float]] = field(default_factory=dict)
    # For images: one number, or one for each channel.
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    # For a model whose axes are not as open as it declares: a batch of 1, and the file's sizes.
    stored_sizes: bool = False
    limits: Limits = field(default_factory=Limits)
    # A file, an entry of the inputs' .npz, a folder with one for each class, or the classes.
    labels: object = None
    # Of a transformer's inputs, where more is known than the model's own names tell.
    roles: Roles | None = None

    def __post_init__(self) -> None:
        if self.samples is not None and self.samples < 1:
            raise InputError(f"the number of samples must be 1 or more, not {self.samples}")
        if self.seed < 0:
            raise InputError(f"the seed must be 0 or more, not {self.seed}")

    def roles_in(self, model: Model) -> Roles:
        """These options may be used for another graph than theirs, which then speaks for itself."""
        roles = self.roles
        return roles if roles and roles.inputs == input_names(model) else roles_of(model)


class Sample(NamedTuple):
    name: str
    # In the graph's order, of exactly the inputs' types.
    values: list[Value]


class Samples(Sequence[Sample]):
    """Each item is made when it is asked for. It pickles, so a worker can make its own."""

    def __init__(
        self, length: int, make: Callable[[int], Sample], notes: dict[str, str] | None = None
    ) -> None:
        self._length = length
        self._make = make
        self._notes = {} if notes is None else notes

    @property
    def warnings(self) -> list[str]:
        """What was suspect in the samples made so far, each kind of thing once."""
        return list(self._notes.values())

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Sample]:
        return (self._make(index) for index in range(self._length))

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> Samples: ...
    def __getitem__(self, index: int | slice) -> Sample | Samples:
        chosen = range(self._length)[index]
        if isinstance(chosen, range):
            return Samples(len(chosen), partial(_pick, self._make, chosen), self._notes)
        return self._make(chosen)


def _pick(make: Callable[[int], Sample], chosen: range, index: int) -> Sample:
    return make(chosen[index])


def chained(parts: Sequence[Callable[[], Samples]]) -> Samples:
    """One part after another. Each is opened now, to be checked and counted, but not kept."""
    starts = [0, *accumulate(len(open_part()) for open_part in parts)]
    return Samples(starts[-1], _Chain(parts, starts).sample)


class _Chain:
    def __init__(self, parts: Sequence[Callable[[], Samples]], starts: list[int]) -> None:
        self._parts = parts
        self._starts = starts
        self._latest: tuple[int, Samples] | None = None

    def sample(self, index: int) -> Sample:
        at = bisect_right(self._starts, index) - 1
        if self._latest is None or self._latest[0] != at:
            self._latest = (at, self._parts[at]())
        return self._latest[1][index - self._starts[at]]


def side_by_side(columns: Sequence[tuple[str, Samples]], place: str) -> Samples:
    """Whole samples, from each input's own. A column is named after its input."""
    if len({len(column) for _, column in columns}) > 1:
        counts = ", ".join(f"{len(column)} for '{name}'" for name, column in columns)
        raise InputError(f"{place}: the inputs have different numbers of samples: {counts}")
    length = len(columns[0][1]) if columns else 1
    return Samples(length, partial(_join, [column for _, column in columns], place))


def _join(columns: Sequence[Samples], place: str, index: int) -> Sample:
    parts = [column[index] for column in columns]
    name = ", ".join(dict.fromkeys(part.name for part in parts)) or place
    return Sample(name, [value for part in parts for value in part.values])
