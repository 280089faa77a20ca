"""Cut nodes out of a model, as a valid model of their own in the same format.

Constants are copied, and other operands from outside become inputs. A result becomes an output if
it was one, or if no chosen node reads it.
"""

from __future__ import annotations

import argparse

from luci_interp.cli.model_options import add_model_options, load_model, print_warnings
from luci_interp.golden.saving import check_destinations, new_file
from luci_interp.golden.text import printable
from luci_interp.loaders.detect import files_of, load
from luci_interp.loaders.extract import extract, select_nodes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an ONNX, circle or TFLite file")
    parser.add_argument("output", metavar="OUT", help="the file to write")
    parser.add_argument(
        "--nodes",
        required=True,
        metavar="LIST",
        help="positions, ranges, names of nodes or of their results, and patterns: 3-7,9,'conv*'",
    )
    add_model_options(parser, runs=False)


def run(arguments: argparse.Namespace) -> int:
    model = load_model(arguments.model, arguments)
    check_destinations([arguments.output], [*files_of(model), *arguments.plugin])
    print_warnings(model.warnings)
    piece = extract(model, select_nodes(model, arguments.nodes))
    written = load(piece.content)
    with new_file(arguments.output) as file:
        file.write(piece.content)
    lines = [f"{arguments.output}: {len(written.nodes)} of {len(model.nodes)} nodes"]
    for side, ports in (("input", written.inputs), ("output", written.outputs)):
        lines += [f"  {side:6}  {p.name}  {p.type or p.container or ''}".rstrip() for p in ports]
    print(*map(printable, lines), sep="\n")
    return 0
