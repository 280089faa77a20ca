"""Draw the models to examine. A case's name and the seed are enough to make it again."""

from __future__ import annotations

import re
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from luci_interp import LuciError
from luci_interp.core import Array

from . import constants, options, quantization, rewrites, structure  # noqa: F401
from .edits import EDITS, Edit, NotApplicableError, Planted
from .graph import Graph
from .pairs import QUANTIZED, Pair, open_graph

Item = TypeVar("Item")

LEAST_MOVEMENT = 1e-4
TWO_FAULTS = "two faults"
_MOST_REWRITE_MOVEMENT = 1e-5
_MOST_PER_LARGE_PAIR = 3
_CLEAN_SEEDS = 3
# Operators nearer than this may be parts of one layer of the source.
_LEAST_GAP = 4


class Fault(NamedTuple):
    description: str
    # Indices in the edited model.
    faulty: frozenset[int]
    cause: str

    @classmethod
    def of(cls, planted: Planted, graph: Graph, edit: Edit) -> Fault:
        faulty = frozenset(at for at, op in enumerate(graph.ops) if op in planted.faulty)
        return cls(planted.description, faulty, edit.cause)


@dataclass(frozen=True)
class Witness:
    """Inputs of the source, a list for each step, that show a hidden fault."""

    description: str
    is_ordinary: bool
    steps: list[list[Array]] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    group: str
    source: Path | bytes = field(repr=False)
    converted: bytes = field(repr=False)
    format: str
    seed: int
    faults: tuple[Fault, ...] = ()
    movement: float = 0.0
    witness: Witness | None = None
    # The converted model before any fault.
    clean: bytes = field(default=b"", repr=False)
    # What encloses both models, and the subgraph that the faults then lie in.
    shell: str = field(default="", kw_only=True)
    path: str = field(default="", kw_only=True)

    @property
    def shown_by(self) -> str:
        return "an ordinary input" if self.witness.is_ordinary else "an unusual input"


class Site(NamedTuple):
    pair: Pair
    edit: str
    index: int

    @property
    def name(self) -> str:
        return f"{self.pair.name}-{self.edit}@{self.index}"


def in_turn(streams: Iterable[Iterator[Item]]) -> Iterator[Item]:
    """One of each stream, round after round, so that none crowds out the others."""
    waiting = deque(streams)
    while waiting:
        stream = waiting.popleft()
        for item in islice(stream, 1):
            waiting.append(stream)
            yield item


class Planter:
    """Makes cases from pairs, and counts the edits that it had to discard."""

    edits: Mapping[str, Edit] = EDITS

    def __init__(self, pairs: Sequence[Pair], seed: int = 0, pattern: str = "") -> None:
        self.pairs, self.seed, self.pattern = pairs, seed, re.compile(pattern)
        self.discarded: Counter[str] = Counter()
        self._drawn: Counter[Pair] = Counter()

    def faults(self, count: int) -> Iterator[Case]:
        """Single faults that move the output, spread evenly over the kinds."""
        return islice(in_turn(map(self._cases, self._sites(faults=True))), count)

    def double_faults(self, count: int) -> Iterator[Case]:
        """Two faults at different operators, each of which moves the output by itself."""
        return islice(self._doubles(), count)

    def rewrites(self, count: int) -> Iterator[Case]:
        return islice(in_turn(map(self._cases, self._sites(faults=False))), count)

    def unedited(self, seeds: int = _CLEAN_SEEDS) -> Iterator[Case]:
        for pair in self.pairs:
            names = [f"{pair.name}-unedited@{at}" for at in range(1 if pair.is_large else seeds)]
            yield from map(self.named, filter(self.pattern.search, names))

    def named(self, name: str) -> Case:
        """Make `PAIR-EDIT@INDEX`, which may go on with `+EDIT@INDEX`."""
        sites = self._parse(name)
        pair = sites[0].pair
        graph = pair.open()
        where = (pair.group, pair.source)
        if sites[0].edit == "unedited":
            kind = "onnxruntime's optimized model" if "optimized" in pair.name else "unedited"
            seed = self.seed + sites[0].index
            return Case(name, kind, *where, pair.converted, graph.format, seed)

        planted = []
        for site, op in [(site, graph.ops[site.index]) for site in sites]:
            if op not in graph.ops:
                raise NotApplicableError
            planted.append(EDITS[site.edit].apply(graph, op, self._rng(site.name)))
        faults = tuple(
            Fault.of(each, graph, EDITS[site.edit]) for site, each in zip(sites, planted) if each
        )
        edited, movement = pair.finish(graph)
        kind = TWO_FAULTS if len(sites) > 1 else EDITS[sites[0].edit].kind
        return Case(
            name,
            kind,
            *where,
            edited,
            graph.format,
            self.seed,
            faults,
            movement,
            clean=pair.converted,
        )

    def _parse(self, name: str) -> list[Site]:
        pair_name, _, edits = name.rpartition("-")
        pair = {pair.name: pair for pair in self.pairs}[pair_name]
        return [Site(pair, edit, int(at)) for edit, at in re.findall(r"(\w+)@(\d+)", edits)]

    def _rng(self, name: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(name.encode())])

    def _shuffled(self, items: Iterable[Item], name: str) -> list[Item]:
        items = list(items)
        self._rng(name).shuffle(items)
        return items

    def _sites(self, faults: bool) -> list[list[list[Site]]]:
        """Where each edit might apply, by kind and then by pair, in a seeded order."""
        found: dict[str, dict[Pair, list[Site]]] = defaultdict(lambda: defaultdict(list))
        for pair in self.pairs:
            if not faults and pair.is_lossy:
                continue
            ops = open_graph(pair.converted).ops
            for edit in self.edits.values():
                suits = pair.group == QUANTIZED or not edit.needs_quantization
                if suits and faults == (edit.cause is not None):
                    indices = (at for at, op in enumerate(ops) if op.kind in edit.operators)
                    sites = (Site(pair, edit.name, index) for index in indices)
                    found[edit.kind][pair] += [s for s in sites if self.pattern.search(s.name)]
        return [
            [
                self._shuffled(found[kind][pair], kind + pair.name)
                for pair in self._shuffled(found[kind], kind)
            ]
            for kind in self._shuffled(found, "kinds")
        ]

    def _cases(self, sites_by_pair: list[list[Site]]) -> Iterator[Case]:
        return in_turn(filter(None, map(self._at, sites)) for sites in sites_by_pair)

    def _at(self, site: Site) -> Case | None:
        if site.pair.is_large and self._drawn[site.pair] >= _MOST_PER_LARGE_PAIR:
            return None
        case = self._attempt(site.name)
        self._drawn[site.pair] += case is not None
        return case

    def _attempt(self, name: str) -> Case | None:
        try:
            case = self.named(name)
        except NotApplicableError:
            return None
        except LuciError:
            self.discarded["no longer ran"] += 1
            return None
        if case.faults and case.movement <= LEAST_MOVEMENT:
            self.discarded[f"moved the output by {LEAST_MOVEMENT:g} or less"] += 1
            return None
        if not case.faults and case.movement > _MOST_REWRITE_MOVEMENT:
            self.discarded["were meant to change nothing but did"] += 1
            return None
        return case

    def _doubles(self) -> Iterator[Case]:
        small = [pair for pair in self.pairs if not pair.is_large]
        for pair in self._shuffled(small, TWO_FAULTS):
            singles = Planter([pair], self.seed, self.pattern.pattern)
            kinds = self._shuffled(singles._sites(faults=True), pair.name)
            cases = (case for sites in kinds for case in islice(singles._cases(sites), 1))
            first = next(cases, None)
            for second in cases:
                case = self._attempt(f"{first.name}+{second.name.rpartition('-')[2]}")
                if case and _are_apart(*case.faults):
                    yield case
                    break


def _are_apart(first: Fault, second: Fault) -> bool:
    return min((abs(a - b) for a in first.faulty for b in second.faulty), default=0) >= _LEAST_GAP
