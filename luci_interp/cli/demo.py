"""Verify a small network that TICO converted, then find a fault that was planted in a copy."""

import argparse
import shutil
from contextlib import chdir
from pathlib import Path

from luci_interp import examples
from luci_interp.cli.verify import show
from luci_interp.golden.output.saving import new_folder
from luci_interp.golden.output.text import printable
from luci_interp.golden.verify.entry import verify

_SOURCE, _CONVERTED, _FAULTY = "model.onnx", "model.circle", "faulty.circle"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--keep", metavar="DIR", help="copy the models here, to try other commands")


def run(arguments: argparse.Namespace) -> int:
    bundled = Path(examples.__file__).parent
    if arguments.keep:
        with new_folder(arguments.keep) as folder:
            for name in (_SOURCE, _CONVERTED, _FAULTY):
                shutil.copyfile(bundled / name, folder / name)
    verdicts = []
    with chdir(bundled):
        for name, story in (
            (_CONVERTED, "A small CNN, exported to ONNX and converted to circle by TICO:"),
            (_FAULTY, "The same conversion, with a fault planted in it:"),
        ):
            print(f"{story}\n\n$ luci-interp verify {_SOURCE} {name}")
            report = verify(_SOURCE, name)
            show(report)
            verdicts.append(report.verdict)
            print()
    if arguments.keep:
        print(f"The models are in {printable(arguments.keep)}.")
    else:
        print("To try these commands, copy the models out with `luci-interp demo --keep DIR`.")
    return 0 if verdicts == ["pass", "fail"] else 1
