"""Plant faults in correct conversions, and measure how well `verify` finds them.

A fault is scored if it moves an output by over 1e-4 of its norm, on three random inputs.
The faulty operator is the one that was edited or inserted. Where that is not one operator:
  - for a removed operator, its neighbours on both sides count;
  - for a tensor's scale or zero point, its writer and its readers count;
  - for weights behind a DequantizeLinear, that node and the layer count;
  - for a rewrite into several operators, each of them counts;
  - for swapped outputs, the operators that write them count.
"Explained" means that the first finding has the faulty operator and that its cause has a word
that belongs to the kind of fault. An exception from `verify` is a miss.

"False cause" means that the repairs behind a report's causes, applied here, do not bring the
outputs back to those of the source's runtime: on samples of another seed, at another size if an
axis is open, and on a hidden fault's own witness. A cause that has no repair, such as swapped
outputs, or that stands beside a fault without one, must instead name a planted fault and its kind.

A hidden fault is scored if `verify --quick` passes it, and an input that the planting code knows
changes an output by over 1e-3 of its largest value (0.1 in a lossy model), or stops the model.
Most need the networks of scripts/hidden_networks.py and scripts/stateful_networks.py. To leave
out those that are held out from tuning, give --filter '^(?!held_out)'.

For a fault inside a subgraph, both models of a case are enclosed in a branch, a loop or a function.
A suspect must then have the right path too.
"""

import argparse
import logging
import multiprocessing
import shutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from faults.cases import Case, Planter
from faults.hidden.hosts import find_hosts
from faults.hidden.planter import HiddenPlanter
from faults.inside.planter import InsidePlanter
from faults.pairs import find_pairs
from faults.scoring import Result, examine, table, verify
from tqdm import tqdm

SINGLE_MARKS = (
    "failed",
    "among_suspects",
    "named_first",
    "explained",
    "no_extra_finding",
    "false_cause",
)
DOUBLE_MARKS = ("failed", "among_suspects", "all_found", "no_extra_finding", "false_cause")
HIDDEN_MARKS = ("failed", "failed_or_latent", "among_suspects", "named_first", "false_cause")
RIGHT_MARKS = ("passed", "has_a_latent_finding")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("data", type=Path, help="the folder that holds pairs/ and nets/")
    add("--networks", type=Path, metavar="DIR", help="what scripts/*networks.py wrote")
    add("--filter", default="", metavar="REGEX", help="only cases whose name matches")
    add("--count", type=int, default=500, help="single faults to score (default 500)")
    add("--hidden", type=int, default=180, metavar="N", help="hidden faults to score (default 180)")
    add("--only-hidden", action="store_true", help="only hidden faults and the right models")
    add("--inside", type=int, default=100, metavar="N", help="faults in subgraphs (default 100)")
    add("--only-inside", action="store_true", help="only models with subgraphs")
    add("--seed", type=int, default=0)
    add("--jobs", type=int, default=1)
    add("--misses", action="store_true", help="list each miss")
    add("--keep", type=Path, metavar="DIR", help="write each missed pair of models here")
    add("--show", metavar="NAME", help="print the report of one case")
    arguments = parser.parse_args()
    if not (arguments.data / "pairs").is_dir():
        parser.error(f"{arguments.data} has no folder pairs/")
    return arguments


def examine_all(cases: Iterable[Case], jobs: int) -> Iterator[Result]:
    if jobs == 1:
        yield from map(examine, cases)
        return
    with multiprocessing.get_context("spawn").Pool(jobs) as pool:
        yield from pool.imap(examine, cases)


def keep(case: Case, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(case.source, Path):
        shutil.copyfile(case.source, folder / f"source{case.source.suffix}")
    else:
        (folder / "source.onnx").write_bytes(case.source)
    (folder / f"converted.{case.format}").write_bytes(case.converted)
    for step, inputs in enumerate(case.witness.steps if case.witness else (), 1):
        name = "witness.npz" if step == 1 else f"witness_step_{step}.npz"
        np.savez(folder / name, **{str(at): value for at, value in enumerate(inputs)})


def print_tables(results: Sequence[Result]) -> None:
    plain = [result for result in results if not (result.case.witness or result.case.shell)]
    inside = [result for result in results if result.case.shell]
    hidden = [result for result in results if result.case.witness]
    for title, among, faults, fields, marks in (
        ("One fault", plain, 1, ("kind", "group"), SINGLE_MARKS),
        ("Two faults", plain, 2, ("group",), DOUBLE_MARKS),
        ("One hidden fault", hidden, 1, ("kind", "format", "group", "shown_by"), HIDDEN_MARKS),
        ("No fault", plain, 0, ("kind", "group"), RIGHT_MARKS),
        ("One fault in a subgraph", inside, 1, ("shell", "format", "group"), SINGLE_MARKS),
        ("No fault in a subgraph", inside, 0, ("shell", "group"), RIGHT_MARKS),
    ):
        if chosen := [result for result in among if len(result.case.faults) == faults]:
            print(f"## {title}", *(table(chosen, by, marks) for by in fields), "", sep="\n\n")


def show(planter: Planter | InsidePlanter, name: str) -> None:
    case = planter.named(name)
    for fault in case.faults:
        print(f"Planted at {sorted(fault.faulty)}: {fault.description}")
    where = f" on {case.witness.description}" if case.witness else ""
    print(f"The output moved by {case.movement:.1e}{where}.\n\n{verify(case)}")


def main() -> None:
    arguments = parse_arguments()
    # onnxruntime's quantizer gives advice on every model.
    logging.disable(logging.WARNING)
    pairs = find_pairs(arguments.data, arguments.networks)
    planter = Planter(pairs, arguments.seed, arguments.filter)
    hider = HiddenPlanter(find_hosts(pairs, arguments.networks), arguments.seed, arguments.filter)
    encloser = InsidePlanter(planter)
    if arguments.show:
        makers = (each for each in (encloser, hider) if each.makes(arguments.show))
        show(next(makers, planter), arguments.show)
        return

    count, hidden = arguments.count, arguments.hidden
    plain = 0 if arguments.only_hidden else count
    cases = chain(
        planter.unedited(),
        planter.rewrites(count // 7),
        planter.double_faults(plain // 20),
        planter.faults(plain),
        hider.unedited() if hidden else (),
        hider.rewrites(hidden // 4),
        hider.faults(hidden),
    )
    inside = 0 if arguments.only_hidden else arguments.inside
    enclosed = chain(encloser.unedited(inside // 3), encloser.faults(inside))
    cases = enclosed if arguments.only_inside else chain(cases, enclosed)
    results = []
    try:
        for result in tqdm(examine_all(cases, arguments.jobs), unit=" models", disable=None):
            results.append(result)
            if result.miss and arguments.misses:
                tqdm.write(f"- {result}")
            if result.miss and arguments.keep:
                keep(result.case, arguments.keep / result.case.name)
    finally:
        # An interrupted run still shows what it has.
        print()
        print_tables(results)
        for reason, number in (planter.discarded + hider.discarded).items():
            print(f"Discarded: {number} edited models that {reason}.")


if __name__ == "__main__":
    main()
