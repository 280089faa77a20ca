"""Draw hidden faults, and keep those that the samples miss and a witness shows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import luci_interp
from luci_interp import LuciError

from ..cases import LEAST_MOVEMENT, Case, Fault, Planter, Site, in_turn
from ..edits import NotApplicableError
from . import choices, clamps, masks, numerics, rewrites, sizes, state, steps, unused  # noqa: F401
from .edits import HIDDEN_EDITS
from .hosts import Host
from .trials import ORDINARY, UNUSUAL, samples
from .witness import Prover

_MOST_LOSSY_MOVEMENT = 1e-2


class DiscardedError(Exception):
    """The edit applies, but what it made is not what was wanted."""


class HiddenPlanter(Planter):
    edits = HIDDEN_EDITS

    def __init__(self, hosts: Sequence[Host], seed: int = 0, pattern: str = "") -> None:
        super().__init__(hosts, seed, pattern)
        self._provers = {host: Prover(host) for host in hosts}

    def makes(self, name: str) -> bool:
        """Whether the case of this name is one of ours, and not of the plain benchmark."""
        pair, _, edit = name.rpartition("-")
        is_new = any(host.is_new and host.name == pair for host in self.pairs)
        return is_new or edit.partition("@")[0] in self.edits

    def unedited(self, seeds: int = 1) -> Iterator[Case]:
        new = [host for host in self.pairs if host.is_new]
        return Planter(new, self.seed, self.pattern.pattern).unedited(seeds)

    def named(self, name: str) -> Case:
        (site,) = self._parse(name)
        if site.edit == "unedited":
            return super().named(name)
        host, edit, graph = site.pair, self.edits[site.edit], site.pair.open()
        planted = edit.apply(graph, graph.ops[site.index], self._rng(name))
        graph.prune()
        edited, movement = host.finish(graph)
        if movement > (_MOST_LOSSY_MOVEMENT if host.is_lossy else LEAST_MOVEMENT):
            raise DiscardedError("were meant to hide but moved the output")
        made = (name, edit.kind, host.group, host.source, edited, graph.format, self.seed)

        prover = self._provers[host]
        if edit.cause is None:
            if prover.find(edited, ORDINARY + UNUSUAL)[0]:
                raise DiscardedError("were meant to change nothing but did")
            return Case(*made, movement=movement)
        witness, change = prover.find(
            edited, [*samples(1), *ORDINARY, *planted.trials], planted.watched
        )
        if witness is None:
            raise DiscardedError("no known input showed to be wrong")
        return Case(*made, (Fault.of(planted, graph, edit),), change, witness, host.converted)

    def _cases(self, sites_by_pair: list[list[Site]]) -> Iterator[Case]:
        """Each edit and format gets its turn: most hosts are ONNX, and some edits suit few."""
        found = defaultdict(lambda: defaultdict(list))
        for site in chain.from_iterable(sites_by_pair):
            found[site.edit, Path(site.pair.name).suffix][site.pair].append(site)
        return in_turn(map(super()._cases, (list(each.values()) for each in found.values())))

    def _attempt(self, name: str) -> Case | None:
        try:
            case = self.named(name)
            if case.faults and not _passes_on_samples(case):
                raise DiscardedError("were meant to hide but did not pass on the samples")
        except NotApplicableError:
            return None
        except LuciError:
            self.discarded["no longer ran"] += 1
            return None
        except DiscardedError as reason:
            self.discarded[str(reason)] += 1
            return None
        return case


def _passes_on_samples(case: Case) -> bool:
    report = luci_interp.verify(case.source, case.converted, seed=case.seed, quick=True)
    return report.verdict == "pass"
