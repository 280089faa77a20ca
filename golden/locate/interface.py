"""Explain a failure by how the models were paired. What is found here is a cause, never a pass."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from luci_interp.core import LuciError, Value
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.compare.checking import compare_sample
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.data.held_out import HeldOut
from luci_interp.golden.runtimes.registry import INTERPRETER

_MOST_TRIED = 16


def interface_cause(comparison: Comparison, held_out: HeldOut) -> str | None:
    """The failing sample suggests it, and others must bear it out."""
    inputs = held_out.used[0]
    for cause, pairing in itertools.islice(_other_pairings(comparison), _MOST_TRIED):
        trial = replace(comparison, pairing=pairing)
        if not _agrees(trial, [[inputs]]):
            continue
        if not trial.reference.runtime.can_run_again:
            trial = replace(trial, reference=replace(trial.reference, runtime=INTERPRETER))
        is_borne_out = _agrees(trial, held_out.at_same_size())
        if is_borne_out and _agrees(trial, held_out.at_other_sizes()) is not False:
            return cause
    return None


def open_axes(pairing: Pairing) -> dict[int, list[int]]:
    """The axes of the source's inputs that both models leave open."""
    found = {}
    for link in pairing.inputs:
        theirs = pairing.source.inputs[link.source].type
        ours = pairing.converted.inputs[link.converted].type
        if theirs and ours and theirs.shape and ours.shape:
            order = pairing.input_order(link) or range(len(theirs.shape))
            found[link.source] = [
                axis
                for axis, size in zip(order, ours.shape)
                if not (isinstance(size, int) or isinstance(theirs.shape[axis], int))
            ]
    return found


def _agrees(trial: Comparison, groups: Iterable[Sequence[Sequence[Value]]]) -> bool | None:
    """On the first group of samples that the models accept. None if they accept none."""
    for samples in groups:
        with suppress(LuciError):
            return all(
                found.agrees for each in samples for found in compare_sample(trial, each).measures
            )
    return None


def _other_pairings(comparison: Comparison) -> Iterator[tuple[str, Pairing]]:
    source, given = comparison.source, comparison.pairing
    for a, b in itertools.combinations(range(len(given.inputs)), 2):
        first, second = (source.inputs[given.inputs[at].source] for at in (a, b))
        if first.type == second.type:
            cause = f"the inputs '{first.name}' and '{second.name}' are swapped"
            yield cause, given.with_inputs_swapped(a, b)
