"""measure the peak memory of `run` and `verify` on generated models of over 2 GB"""

import argparse
import sys
import tempfile
from pathlib import Path

from chains import Chain
from measuring import Usage, megabytes, print_table, usage_of

_WIDTH, _BATCH = 4096, 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--layers", type=int, default=34, help="of 67 MB each (default: 34)")
    parser.add_argument(
        "--scratch", metavar="DIR", help="has room for both models (default: the temporary folder)"
    )


def run(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        bare = Chain(Path(scratch, "bare"), 1, 4)
        large = Chain(Path(scratch, "large"), arguments.layers, _WIDTH, _BATCH)
        bare.write()
        large.write()
        _measure_run(bare, large)
        _measure_verify(large)


def _measure_run(bare: Chain, large: Chain) -> None:
    bound = 1.3 * large.weight_bytes + 3 * large.live_bytes
    rows = []
    for name, small, path in (
        ("ONNX", bare.onnx, large.onnx),
        ("circle", bare.circle, large.circle),
    ):
        floor, peak = (_measure(0, "run", model).peak for model in (small, path))
        figures = (large.weight_bytes, floor, peak - floor, bound)
        rows.append([name, *map(megabytes, figures), f"{(peak - floor) / large.weight_bytes:.2f}"])
    headers = ["Weights, MB", "Bare process, MB", "Peak above it, MB", "Bound, MB", "Times weights"]
    print_table(["`run`", *headers], rows)


def _measure_verify(chain: Chain) -> None:
    usages = {
        "ONNX against onnxruntime: pass": _measure(0, "verify", chain.onnx),
        "circle against ONNX: pass": _measure(0, "verify", chain.onnx, chain.circle),
    }
    chain.write_circle(with_fault=True)
    usages["circle with a fault against ONNX: fail"] = _measure(
        1, "verify", chain.onnx, chain.circle
    )
    rows = [
        [name, megabytes(each.peak), f"{each.cpu_seconds:.0f}"] for name, each in usages.items()
    ]
    print_table(["`verify`", "Peak of the largest process, MB", "CPU, s"], rows)


def _measure(expected_status: int, *words: object) -> Usage:
    command = [str(Path(sys.executable).with_name("luci-interp")), *map(str, words)]
    return usage_of(command, expected_status)
