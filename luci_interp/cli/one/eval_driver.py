"""Run a model on the raw files IN0, IN1, ..., and write OUT0, OUT0.shape and so on."""

import argparse
import math
from pathlib import Path

from luci_interp.cli.model_options import print_warnings
from luci_interp.cli.one.files import numeric_outputs, save_raw, stored_shapes
from luci_interp.core import InputError, Value
from luci_interp.core.interpreter import Interpreter
from luci_interp.golden.data.opening import reader_for
from luci_interp.golden.data.ports import Port
from luci_interp.golden.data.raw import split_raw
from luci_interp.golden.data.reader import Reader
from luci_interp.golden.data.stored import first_bytes
from luci_interp.golden.output.saving import check_destinations, save_text
from luci_interp.loaders import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("count", metavar="NUM_INPUTS", type=int)
    parser.add_argument("input_prefix", metavar="IN")
    parser.add_argument("output_prefix", metavar="OUT")


def run(arguments: argparse.Namespace) -> int:
    model = load(arguments.model)
    if arguments.count != len(model.inputs):
        raise InputError(f"{model.name}: takes {len(model.inputs)} input(s), not {arguments.count}")
    inputs = [Path(f"{arguments.input_prefix}{at}") for at in range(arguments.count)]
    outputs = [f"{arguments.output_prefix}{at}" for at in range(len(model.outputs))]
    check_destinations([*outputs, *(f"{o}.shape" for o in outputs)], [arguments.model, *inputs])
    reader, interpreter = reader_for(model, stored_shapes(model)), Interpreter(model)
    values = [_read(reader, port, path) for port, path in zip(reader.ports, inputs)]
    for path, array in zip(outputs, numeric_outputs(model, interpreter.run(values))):
        save_raw(path, array)
        save_text(f"{path}.shape", ",".join(map(str, array.shape)) or "1")
    print_warnings([*reader.fitter.notes.values(), *interpreter.warnings])
    return 0


def _read(reader: Reader, port: Port, path: Path) -> Value:
    first_bytes(path)
    size = wanted = path.stat().st_size
    declared = port.tensor_type(str(path))
    if declared.is_static:
        wanted = (
            math.prod(int(axis or 0) for axis in declared.shape or ())
            * declared.element_type.numpy.itemsize
        )
    if size > wanted:
        reader.fitter.warn(str(path), f"{path}: only {wanted:,} of its {size:,} bytes are used")
    reader.options.limits.check_bytes(min(size, wanted), str(path))
    with path.open("rb") as file:
        (array,) = split_raw(file.read(min(size, wanted)), [port], str(path))
    return reader.fitter.value(port, array, str(path))
