"""A difference that may be only a layout which neither the shapes nor the graphs show."""

import itertools
from contextlib import suppress
from dataclasses import replace

import numpy as np

from luci_interp.core import LuciError
from luci_interp.golden.analysis.pairing import Pairing, Reading, is_cube
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.compare.flips import check_sample
from luci_interp.golden.locate.routes import Router
from luci_interp.golden.lossy.layers import diagnose_lossy
from luci_interp.golden.verify.preparation import Prepared

_MOST_TRIED = 16


def layout_doubt(prepared: Prepared, position: int) -> str | None:
    """For models that differ on this sample. Agreeing in another layout is never a pass."""
    given = prepared.comparison.pairing
    cubes = untold_cubes(prepared, position)
    choices = (
        names
        for count in range(len(cubes), 0, -1)
        for names in itertools.combinations(cubes, count)
    )
    for names in itertools.islice(choices, _MOST_TRIED):
        with suppress(LuciError):
            layouts, question = [*given.channels_last, *names], prepared.question
            pairing = Pairing(given.source, given.converted, layouts, question.carry)
            pairing = pairing.counting(question.outputs)
            if _agrees(replace(prepared.comparison, pairing=pairing), prepared, position):
                flags = " ".join(f"--channels-last {name}" for name in names)
                return (
                    f"they agree only with {flags}, and neither the shapes nor the graphs tell "
                    "whether that layout is meant"
                )
    return None


def untold_cubes(prepared: Prepared, position: int) -> list[str]:
    comparison, inputs = prepared.comparison, prepared.samples[position].values
    if comparison.shares_graph:
        return []
    graph, pairing = comparison.source.graph, comparison.pairing
    values = dict(zip(graph.inputs, inputs)) | comparison.sessions.reference.sample(inputs)
    untold = [
        ports[link.source]
        for ports, links in ((graph.inputs, pairing.inputs), (graph.outputs, pairing.outputs))
        for link in links
        if link.reading is Reading.UNTOLD
    ]
    return [
        graph.tensors[tensor].name
        for tensor in dict.fromkeys(untold)
        if isinstance(value := values.get(tensor), np.ndarray) and is_cube(value.shape)
    ]


def _agrees(trial: Comparison, prepared: Prepared, position: int) -> bool:
    if len(trial.pairing.outputs) + len(trial.pairing.ignored) < len(trial.source.outputs):
        return False
    if trial.is_lossy:
        samples = prepared.beside_another(prepared.samples[position].values)
        return not Router(trial).align(samples, diagnose_lossy).diagnosis.findings
    samples_in_turn = itertools.chain([prepared.samples[position]], prepared.samples)
    return not any(check_sample(trial, sample.values).clearly_fails for sample in samples_in_turn)
