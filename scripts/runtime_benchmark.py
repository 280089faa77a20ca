"""Plant kernel faults in an engine behind --command, and count how often `verify` finds the window.

    python scripts/runtime_benchmark.py MODEL.onnx... [--seed N] [--filter REGEX]

Each fault is planted once at a random place, and once in every kernel of its kind.
"""

import argparse
import random
import re
import shlex
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

import onnx
from faulty_engine import FAULTS, Graph

import luci_interp as luci

ENGINE = [sys.executable, str(Path(__file__).with_name("faulty_engine.py"))]
HANG_SECONDS = 8


def runs_of(path: str, draws: random.Random) -> Iterator[tuple[str, list[str], list[set[int]]]]:
    """A fault's name, the engine's flags, and the windows that have it."""
    graph = Graph(onnx.load(path).graph)
    for kind, fault in FAULTS.items():
        if sites := fault.sites(graph):
            windows = [set(map(graph.nodes.index, site)) for site in sites]
            at = draws.randrange(len(sites))
            yield kind, ["--fault", kind, "--at", sites[at][-1].output[0]], [windows[at]]
            if sites[1:] and kind != "hang":
                yield f"{kind} everywhere", ["--fault", kind], windows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--filter", default="")
    arguments = parser.parse_args()
    draws, outcomes, searches = random.Random(arguments.seed), [], []
    for path in arguments.models:
        healthy = luci.verify(path, command=shlex.join(ENGINE), seed=arguments.seed)
        print(f"{path}, healthy: {healthy.verdict}, {len(healthy.latent)} latent", flush=True)
        for name, flags, windows in runs_of(path, draws):
            if not re.search(arguments.filter, name):
                continue
            command = shlex.join([*ENGINE, *flags])
            timeout = HANG_SECONDS if name == "hang" else 600
            report = luci.verify(path, command=command, timeout=timeout, seed=arguments.seed)
            found = [{each.index for each in f.suspects} for f in report.findings or report.latent]
            is_right = bool(found) and all(each in windows for each in found)
            runs = re.search(r"took (\d+) run", " ".join(report.notes))
            outcomes.append((report.verdict == "fail", is_right))
            searches += [int(runs[1]) / len(found)] if runs and report.findings else []
            shown = "right" if is_right else f"WRONG: {found}, not {windows}"
            print(f"  {name}: {report.verdict}, {shown}, {runs and runs[1]} runs", flush=True)
    print(
        f"{len(outcomes)} faults: {sum(fails for fails, _ in outcomes)} fail, "
        f"{sum(map(all, outcomes))} of them at the right windows alone, "
        f"{sum(is_right > fails for fails, is_right in outcomes)} more are latent at those; "
        f"a median of {statistics.median(searches):g} runs for each window"
    )


if __name__ == "__main__":
    main()
