"""Try cut and mutated models, and report each that ends in neither a result nor a LuciError."""

import argparse
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from tqdm import tqdm

from tests.loaders.fuzzing.trials import Seed, run_trials
from tests.support.shared_data import DATA, read_arrays

# In larger files, nearly all damage lands among the weights.
LARGEST_SEED = 200_000


def seeds_in(folder):
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".onnx", ".circle", ".tflite") and path.stat().st_size <= LARGEST_SEED:
            inputs = path.with_name("inputs.npz")
            feed = read_arrays(inputs) if inputs.exists() else ()
            yield Seed(str(path.relative_to(folder)), path.read_bytes(), tuple(feed))


def as_input(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def onnx_node_seeds():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    for case in cases:
        if "_expanded" not in case.name and case.model.ByteSize() <= LARGEST_SEED:
            feed = map(as_input, case.data_sets[0][0])
            yield Seed(case.name, case.model.SerializeToString(), tuple(feed))


def main():
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("count", type=int, help="how many damaged files to try")
    parser.add_argument(
        "folders",
        nargs="*",
        type=Path,
        help="models to start from (default: onnx's node cases, and ../shared/data if it is there)",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="number of the first trial")
    parser.add_argument("--timeout", type=float, default=20, help="seconds for one file")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save the files that escape")
    parser.add_argument(
        "--unchecked", action="store_true", help="also list refusals that wrap Python's own error"
    )
    arguments = parser.parse_args()
    seeds = [seed for folder in arguments.folders or [DATA] for seed in seeds_in(folder)]
    if not arguments.folders:
        seeds += onnx_node_seeds()
    if not seeds:
        parser.error(f"the folders have no model under {LARGEST_SEED:,} bytes")
    numbers = tqdm(range(arguments.first, arguments.first + arguments.count), disable=None)
    tally = Counter()
    for trial in run_trials(seeds, numbers, arguments.seed, arguments.timeout):
        kind, detail = trial.outcome
        tally[kind] += 1
        if kind == "escape" or (kind == "unchecked" and arguments.unchecked):
            tqdm.write(f"{kind} {trial.number}: {detail} [{trial.seed_name}: {trial.damage}]")
        if kind == "escape" and arguments.keep:
            arguments.keep.mkdir(parents=True, exist_ok=True)
            (arguments.keep / f"{trial.number}.model").write_bytes(trial.content)
    print(
        f"{arguments.count} files from {len(seeds)} models: {tally['result']} ran, "
        f"{tally['refusal'] + tally['unchecked']} were refused, {tally['escape']} escaped"
    )
    return 1 if tally["escape"] else 0


if __name__ == "__main__":
    sys.exit(main())
