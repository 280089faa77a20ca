"""Explain a failure by how the models were paired. What is found here is a cause, never a pass."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from luci_interp.core import LuciError, Value
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.compare.comparison import Comparison

_MOST_TRIED = 16


def interface_cause(comparison: Comparison, inputs: Sequence[Value]) -> str | None:
    for cause, pairing in itertools.islice(_other_pairings(comparison), _MOST_TRIED):
        with suppress(LuciError):
            trial = replace(comparison, pairing=pairing)
            if all(found.agrees for found in trial.check(inputs).measures):
                return cause
    return None


def _other_pairings(comparison: Comparison) -> Iterator[tuple[str, Pairing]]:
    source, given = comparison.source, comparison.pairing
    for a, b in itertools.combinations(range(len(given.inputs)), 2):
        first, second = (source.inputs[given.inputs[at].source] for at in (a, b))
        if first.type == second.type:
            cause = f"the inputs '{first.name}' and '{second.name}' are swapped"
            yield cause, given.with_inputs_swapped(a, b)
