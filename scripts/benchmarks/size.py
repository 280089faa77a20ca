"""measure the peak memory of `run` and `verify` on generated models of over 2 GB"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from chains import Chain
from measuring import print_table

_WIDTH, _BATCH = 4096, 64
# A process starts with its parent's peak, so a small one stands between us and the command.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, usage.ru_maxrss, round(usage.ru_utime + usage.ru_stime))
"""
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Usage(NamedTuple):
    # Resident bytes, mapped files included, of the command's largest process.
    peak: int
    cpu_seconds: int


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
    rows = [[name, megabytes(each.peak), each.cpu_seconds] for name, each in usages.items()]
    print_table(["`verify`", "Peak of the largest process, MB", "CPU, s"], rows)


def _measure(expected_status: int, *words: object) -> Usage:
    command = [str(Path(sys.executable).with_name("luci-interp")), *map(str, words)]
    return usage_of(command, expected_status)


def usage_of(command: list[str], expected_status: int = 0) -> Usage:
    answer = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *command])
    status, peak, seconds = map(int, answer.split())
    if status != expected_status:
        sys.exit(f"`{' '.join(command)}` exited with {status}, not {expected_status}")
    return Usage(peak * _RSS_UNIT, seconds)


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f}"
