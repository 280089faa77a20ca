"""Cut nodes out of a model, as a valid model of their own in the same format.

Constants are copied, and other operands from outside become inputs. A result becomes an output if
it was one, or if no chosen node reads it.
"""

import argparse
from contextlib import suppress

from luci_interp.cli.model_options import add_model_options, load_model, print_warnings
from luci_interp.core import LuciError, Model, TensorType, UnsupportedError
from luci_interp.core.interpreter import Interpreter
from luci_interp.golden.data import DataOptions, open_samples
from luci_interp.golden.output.saving import check_destinations, new_file
from luci_interp.golden.output.text import printable
from luci_interp.loaders.detect import files_of, load
from luci_interp.loaders.extract import Piece, extract, select_nodes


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
    piece = _cut(model, select_nodes(model, arguments.nodes))
    written = load(piece.content)
    with new_file(arguments.output) as file:
        file.write(piece.content)
    lines = [f"{arguments.output}: {len(written.nodes)} of {len(model.nodes)} nodes"]
    for side, ports in (("input", written.inputs), ("output", written.outputs)):
        lines += [f"  {side:6}  {p.name}  {p.type or p.container or ''}".rstrip() for p in ports]
    print(*map(printable, lines), sep="\n")
    return 0


def _cut(model: Model, nodes: list[int]) -> Piece:
    """ONNX's checker wants each port's rank, which inference often loses at a Reshape."""
    piece = None
    with suppress(UnsupportedError):
        piece = extract(model, nodes)
    if piece and _has_ranks(load(piece.content)):
        return piece
    piece = extract(model, nodes, types=_ranks_in_a_run(model, nodes))
    if not _has_ranks(load(piece.content)):
        print_warnings(["the rank of an input or output is unknown, which onnx.checker objects to"])
    return piece


def _has_ranks(model: Model) -> bool:
    ports = (*model.inputs, *model.outputs)
    return all(port.container or (port.type and port.type.shape is not None) for port in ports)


def _ranks_in_a_run(model: Model, nodes: list[int]) -> dict[int, TensorType]:
    """The types of the tensors, as far as a run gets, with each axis open: sizes may vary."""
    types, waiting = {}, set(nodes)
    with suppress(LuciError):
        (sample,) = open_samples(model, None, DataOptions(samples=1))
        for step in Interpreter(model).steps(sample.values):
            if step.depth:
                continue
            for index, tensor in zip(step.node.outputs, step.outputs):
                if index is not None and tensor.holds_array:
                    types[index] = TensorType(tensor.element_type, (None,) * tensor.rank)
            waiting.discard(step.node.index)
            if not waiting:
                break
    return types
