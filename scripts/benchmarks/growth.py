"""time loading, running and fault location with ten times the nodes, samples and batch"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from chains import Chain
from measuring import cpu_seconds, print_table

import luci_interp as luci

FACTOR = 10


class Load(NamedTuple):
    nodes: int
    samples: int
    batch: int
    width: int


# The smaller load for each quantity that grows.
_LOADS = {
    "nodes": Load(nodes=2000, samples=2, batch=4, width=16),
    "samples": Load(nodes=100, samples=20, batch=4, width=16),
    "batch": Load(nodes=40, samples=2, batch=500, width=128),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", choices=list(_LOADS), help="grow this quantity alone")
    parser.add_argument("--repeats", type=int, default=2, help="of each measurement (default: 2)")


def run(arguments: argparse.Namespace) -> None:
    # Imports would count against the first load.
    _measure(Load(nodes=4, samples=2, batch=4, width=16), repeats=1)
    for quantity in [arguments.only] if arguments.only else _LOADS:
        load = _LOADS[quantity]
        counts = [getattr(load, quantity) * factor for factor in (1, FACTOR)]
        small, large = (_measure(load._replace(**{quantity: n}), arguments.repeats) for n in counts)
        rows = [
            [work, f"{small[work]:.3f}", f"{large[work]:.3f}", f"{large[work] / small[work]:.1f}"]
            for work in small
        ]
        print_table([quantity.title(), *(f"{count:,}, s" for count in counts), "Ratio"], rows)


def _measure(load: Load, repeats: int) -> dict[str, float]:
    def least(work: Callable[[], object]) -> float:
        return min(cpu_seconds(work) for _ in range(repeats))

    with tempfile.TemporaryDirectory() as scratch:
        chain = Chain(Path(scratch, "chain"), load.nodes // 2, load.width, load.batch)
        chain.write()
        seconds = {}
        for name, path in (("ONNX", chain.onnx), ("circle", chain.circle)):
            seconds[f"load {name}"] = least(partial(luci.load, path))
            seconds[f"run {name}"] = least(partial(_run, luci.load(path), load))
        seconds["verify"] = least(partial(_verify, chain, load, None))
        chain.write_circle(with_fault=True)
        seconds["verify and locate a fault"] = least(
            partial(_verify, chain, load, chain.faulty_operator)
        )
    return seconds


def _run(model: luci.Model, load: Load) -> None:
    interpreter, x = luci.Interpreter(model), np.ones((load.batch, load.width), np.float32)
    for _ in range(load.samples):
        interpreter.run([x])


def _verify(chain: Chain, load: Load, faulty_operator: int | None) -> None:
    """The time counts only if the answer is right."""
    report = luci.verify(chain.onnx, chain.circle, samples=load.samples)
    found = [finding.suspects[0].index for finding in report.findings if finding.suspects]
    expected = ("pass", []) if faulty_operator is None else ("fail", [faulty_operator])
    if (report.verdict, found) != expected:
        sys.exit(f"{load}: expected {expected}, but got {(report.verdict, found)}")
