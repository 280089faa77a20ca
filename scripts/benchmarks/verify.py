"""time `verify` beside onnxruntime and beside an earlier release"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from chains import Chain
from measuring import Usage, cpu_seconds, megabytes, print_table, usage_of

_ROOT = Path(__file__).resolve().parents[2]
_MEL = (1, 80, 3000)
_SAMPLES, _NODES = 4, 20_000
_LOAD = "import sys, luci_interp; luci_interp.load(sys.argv[1])"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--release", default="33bcd1e", help="its commit (default: 33bcd1e)")
    parser.add_argument(
        "--whisper", metavar="FILE", help="onnx/encoder_model.onnx of Xenova/whisper-tiny"
    )
    parser.add_argument(
        "--minilm", metavar="FILE", help="onnx/model.onnx of Xenova/all-MiniLM-L6-v2"
    )
    parser.add_argument(
        "--digits",
        type=Path,
        default=_ROOT.parent / "shared" / "data" / "digits",
        metavar="DIR",
        help="holds float.onnx, good.onnx and test.npz (default: ../shared/data/digits)",
    )
    parser.add_argument("--repeats", type=int, default=2, help="of each measurement (default: 2)")


def run(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        rivals = _Rivals(_install(arguments.release, Path(scratch)), arguments.repeats)
        if arguments.whisper:
            _against_onnxruntime(rivals, arguments.whisper)
        rivals.start_up("start-up: `verify --help`", "-m", "luci_interp", "verify", "--help")
        if (digits := arguments.digits).is_dir():
            pair = digits / "float.onnx", digits / "good.onnx"
            rivals.verify("int8 digits, 500 images", *pair, "--inputs", digits / "test.npz")
        if arguments.minilm:
            rivals.verify("MiniLM, `--layers`", arguments.minilm, "--layers")
        for nodes in (_NODES // 10, _NODES):
            chain = Chain(Path(scratch, f"chain{nodes}"), nodes // 2, 16, 4)
            chain.write()
            chain.write_circle(with_fault=True)
            words = chain.onnx, chain.circle, "--samples", 2
            rivals.verify(f"{nodes:,} nodes: locate a fault", *words, status=1)
        tiny = Chain(Path(scratch, "tiny"), 1, 16, 4)
        tiny.write()
        rivals.start_up("start-up: load 2 nodes", "-c", _LOAD, tiny.circle)
        rivals.compare(f"{_NODES:,} nodes: load circle", "-c", _LOAD, chain.circle)
        headers = ["Work", "Now, s", f"{arguments.release}, s", "Times as fast", "Without start-up"]
        print_table(headers, rivals.rows)


class _Rivals:
    """Each figure is the least CPU time of a whole command, with its child processes."""

    def __init__(self, release: Path, repeats: int) -> None:
        self._prefixes = (
            [sys.executable, "-P"],
            ["env", f"PYTHONPATH={release}", sys.executable, "-P"],
        )
        self._repeats = repeats
        self._start_up: list[float] = []
        self.rows: list[list[str]] = []

    def measure(self, *words: object, status: int = 0) -> list[Usage]:
        turns = [
            [usage_of([*prefix, *map(str, words)], status) for prefix in self._prefixes]
            for _ in range(self._repeats)
        ]
        return [min(each, key=lambda usage: usage.cpu_seconds) for each in zip(*turns)]

    def start_up(self, label: str, *words: object) -> None:
        """What the rows after it cost at the least."""
        now, then = self._start_up = [each.cpu_seconds for each in self.measure(*words)]
        self.rows.append([label, f"{now:.1f}", f"{then:.1f}", "", ""])

    def compare(self, label: str, *words: object, status: int = 0) -> None:
        now, then = (each.cpu_seconds for each in self.measure(*words, status=status))
        net = (then - self._start_up[1]) / (now - self._start_up[0])
        self.rows.append([label, *(f"{each:.1f}" for each in (now, then, then / now, net))])

    def verify(self, label: str, *words: object, status: int = 0) -> None:
        self.compare(label, "-m", "luci_interp", "verify", *words, status=status)


def _against_onnxruntime(rivals: _Rivals, path: str) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    feed = {"input_features": np.random.default_rng(0).standard_normal(_MEL, np.float32)}
    peer = _SAMPLES * min(cpu_seconds(lambda: session.run(None, feed)) for _ in range(_SAMPLES))
    shape = f"input_features={'x'.join(map(str, _MEL))}"
    now = usage_of(
        [sys.executable, "-P", "-m", "luci_interp", "verify", path, "--shape", shape, "--quick"]
    )
    rows = [
        [
            "`verify --quick`",
            f"{now.cpu_seconds:.1f}",
            f"{now.cpu_seconds / peer:.1f}",
            megabytes(now.peak),
        ],
        ["onnxruntime, four runs", f"{peer:.2f}", "1.0", ""],
    ]
    print_table(["Whisper-tiny's encoder", "CPU, s", "Times as long", "Peak, MB"], rows)


def _install(commit: str, scratch: Path) -> Path:
    source, target = scratch / "source.tar", scratch / "release"
    subprocess.run(["git", "-C", _ROOT, "archive", "--output", source, commit], check=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", target]
    subprocess.run([*pip, source], check=True)
    return target
