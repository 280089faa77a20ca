"""measure the peak memory of loading ONNX files that hold their own weights"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from measuring import megabytes, print_table, usage_of
from onnx import TensorProto, helper, numpy_helper

_WIDTH = 1024
_LOAD = "import sys, luci_interp; luci_interp.load(sys.argv[1])"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", metavar="MODEL", nargs="*", type=Path, help="your own, as well")
    parser.add_argument("--blocks", type=int, default=100, help="of 4 MB each (default: 100)")


def run(arguments: argparse.Namespace) -> None:
    rows = arguments.blocks * _WIDTH
    generated = {
        f"{arguments.blocks:,} initializers": (rows, arguments.blocks, "initializer"),
        "one initializer": (rows, 1, "initializer"),
        f"{rows // 16:,} initializers": (rows, rows // 16, "initializer"),
        f"{arguments.blocks:,} Constant nodes": (rows, arguments.blocks, "node"),
        f"{arguments.blocks:,} lists of floats": (rows, arguments.blocks, "list"),
    }
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.onnx")
        floor = _peak(_write(path, 1, 1, "initializer"))
        table = [_row(name, _write(path, *form), floor) for name, form in generated.items()]
    table += [_row(f"`{path.name}`", path, floor) for path in arguments.models]
    print_table(["Weights", "File, MB", "Peak above a bare process, MB", "Times the file"], table)


def _write(path: Path, rows: int, count: int, place: str) -> Path:
    """A model that looks its input up in `count` tables, which have so many rows in all."""
    tokens = helper.make_tensor_value_info("x", TensorProto.INT64, [1])
    model = helper.make_model(helper.make_graph([], "tables", [tokens], []))
    graph, table = model.graph, np.ones((rows // count, _WIDTH), np.float32)
    for at in range(count):
        tensor = numpy_helper.from_array(table, f"w{at}")
        if place == "list":
            tensor.ClearField("raw_data")
            tensor.float_data.extend(table.ravel().tolist())
        if place == "node":
            graph.node.append(helper.make_node("Constant", [], [tensor.name], value=tensor))
        else:
            graph.initializer.append(tensor)
        graph.node.append(helper.make_node("Gather", [tensor.name, "x"], [f"y{at}"]))
        graph.output.add(name=f"y{at}")
    onnx.save(model, path)
    return path


def _peak(path: Path) -> int:
    return usage_of([sys.executable, "-c", _LOAD, str(path)]).peak


def _row(name: str, path: Path, floor: int) -> list[str]:
    size, above = path.stat().st_size, _peak(path) - floor
    return [name, megabytes(size), megabytes(above), f"{above / size:.2f}"]
