"""Explain a failure by how the models were paired. What is found here is a cause, never a pass."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from luci_interp.core import LuciError, Value
from luci_interp.golden.analysis.pairing import Pairing, find_layout
from luci_interp.golden.compare.comparison import Comparison

_MOST_TRIED = 16


def interface_cause(comparison: Comparison, inputs: Sequence[Value]) -> str | None:
    for cause, pairing in itertools.islice(_other_pairings(comparison, inputs), _MOST_TRIED):
        with suppress(LuciError):
            trial = replace(comparison, pairing=pairing)
            if all(found.agrees for found in trial.check(inputs).measures):
                return cause
    return None


def _other_pairings(
    comparison: Comparison, inputs: Sequence[Value]
) -> Iterator[tuple[str, Pairing]]:
    source, given = comparison.source, comparison.pairing
    outputs = comparison.sessions.reference.sample(inputs)
    ports = {
        **dict(zip(source.graph.inputs, inputs)),
        **{t: outputs.get(t) for t in source.graph.outputs},
    }
    cubes = [
        source.graph.tensors[tensor].name for tensor, value in ports.items() if _is_cube(value)
    ]
    for count in range(len(cubes), 0, -1):
        for names in itertools.combinations(cubes, count):
            flags = " ".join(f"--channels-last {name}" for name in names)
            cause = f"the axis order differs, which equal shapes hide: they agree with {flags}"
            with suppress(LuciError):
                yield cause, Pairing(source, comparison.converted, [*given.channels_last, *names])
    for a, b in itertools.combinations(range(len(given.inputs)), 2):
        first, second = (source.inputs[given.inputs[at].source] for at in (a, b))
        if first.type == second.type:
            cause = f"the inputs '{first.name}' and '{second.name}' are swapped"
            yield cause, given.with_inputs_swapped(a, b)


def _is_cube(value: Value) -> bool:
    """Whether its shape is the same in both layouts."""
    return (
        isinstance(value, np.ndarray)
        and value.ndim >= 3
        and find_layout(value.shape, value.shape, True) is not None
    )
