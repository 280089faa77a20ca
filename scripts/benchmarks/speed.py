"""time real networks in luci-interp and in LiteRT or onnxruntime, in turn"""

import argparse
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measuring import cpu_seconds, print_table

import luci_interp as luci
from luci_interp.core import Array, Node
from luci_interp.golden.data import DataOptions, open_samples

NETS = (
    "resnet_int8",
    "resnet_large_int8",
    "resnet_float",
    "resnet_large_float",
    "vww_int8",
    "vww_float",
    "keywords_int8",
    "mobilenet_v2_int8",
)
TOKENS = 128
# The first runs of a turn bring a runtime's weights back into the processor's cache.
_RUNS_IN_A_TURN = 3

Peer = Callable[[], object]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--nets",
        type=Path,
        default=Path(__file__).resolve().parents[3] / "shared" / "data" / "nets",
        metavar="DIR",
        help=f"holds NAME/model.tflite for {', '.join(NETS)} (default: ../shared/data/nets)",
    )
    parser.add_argument(
        "--resnet18",
        type=Path,
        metavar="DIR",
        help="holds model.onnx and model.circle, from scripts/networks.py",
    )
    parser.add_argument(
        "--minilm", type=Path, metavar="FILE", help="onnx/model.onnx of Xenova/all-MiniLM-L6-v2"
    )
    parser.add_argument("--turns", type=int, default=10, help="for each runtime (default: 10)")
    parser.add_argument("--profile", action="store_true", help="also our time by operator")


def run(arguments: argparse.Namespace) -> None:
    if arguments.nets.is_dir():
        _against_litert(arguments)
    else:
        print(f"left out the TFLite networks: {arguments.nets} is not a folder", file=sys.stderr)
    if arguments.resnet18 or arguments.minilm:
        _against_onnxruntime(arguments)


def _against_litert(arguments: argparse.Namespace) -> None:
    rows, speeds, subjects = [], [], {}
    for name in NETS:
        path = arguments.nets / name / "model.tflite"
        subject = subjects[name] = _Subject(path)
        ours, theirs = subject.race(_litert(path, subject.inputs), arguments.turns)
        speeds.append(theirs / ours)
        rows.append([f"`{name}`", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"])
    rows.append(["geometric mean", "", "", f"{statistics.geometric_mean(speeds):.1f}"])
    print_table(["Network", "luci-interp, ms", "LiteRT reference, ms", "Times as fast"], rows)
    if arguments.profile:
        _print_profiles(subjects, arguments.turns)


def _against_onnxruntime(arguments: argparse.Namespace) -> None:
    # Our file, onnxruntime's file and the inputs' shapes.
    contests = {}
    if folder := arguments.resnet18:
        contests["ResNet-18, ONNX"] = folder / "model.onnx", folder / "model.onnx", {}
        contests["ResNet-18, circle"] = folder / "model.circle", folder / "model.onnx", {}
    if path := arguments.minilm:
        contests[f"MiniLM, {TOKENS} tokens"] = path, path, dict.fromkeys(range(3), (1, TOKENS))
    rows, subjects = [], {}
    for name, (our_path, their_path, shapes) in contests.items():
        subject = subjects[name] = _Subject(our_path, shapes)
        ours, theirs = subject.race(_onnxruntime(their_path, subject.inputs), arguments.turns)
        rows.append([name, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"])
    print_table(["Network", "luci-interp, ms", "onnxruntime, ms", "Times as long"], rows)
    if arguments.profile:
        _print_profiles(subjects, arguments.turns)


class _Subject:
    """A model in our interpreter, with one generated sample."""

    def __init__(self, path: Path, shapes: dict[str | int, tuple[int, ...]] | None = None) -> None:
        model = luci.load(path)
        options = DataOptions(samples=1, shape=shapes or {}, stored_sizes=True)
        self.inputs = [np.asarray(x) for x in open_samples(model, None, options)[0].values]
        self._interpreter = luci.Interpreter(model)

    def race(self, peer: Peer, turns: int) -> list[float]:
        """Our least milliseconds, and the peer's."""
        runtimes = (lambda: self._interpreter.run(self.inputs), peer)
        times = [
            [[cpu_seconds(runtime) for _ in range(_RUNS_IN_A_TURN)] for runtime in runtimes]
            for _ in range(turns)
        ]
        return (1000 * np.min(times, axis=(0, 2))).tolist()

    def profile(self, runs: int) -> Counter[str]:
        """Seconds by operator, from each node's least time."""
        watch = _Stopwatch()
        self._interpreter.attach_observer(watch)
        for _ in range(runs):
            self._interpreter.run(self.inputs)
        seconds: Counter[str] = Counter()
        for node, least in watch.least.items():
            seconds[node.operator] += least
        return seconds


class _Stopwatch:
    def __init__(self) -> None:
        self.least: dict[Node, float] = {}

    def pre_operator_execute(self, node: Node) -> None:
        self._start = time.process_time()

    def post_operator_execute(self, node: Node) -> None:
        seconds = time.process_time() - self._start
        self.least[node] = min(seconds, self.least.get(node, seconds))


def _print_profiles(subjects: dict[str, _Subject], runs: int) -> None:
    for name, subject in subjects.items():
        seconds = subject.profile(runs)
        shares = (f"{op} {part / seconds.total():.0%}" for op, part in seconds.most_common(4))
        print(f"- {name}: {', '.join(shares)}")
    print()


def _litert(path: Path, inputs: list[Array]) -> Peer:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF, num_threads=1
    )
    interpreter.allocate_tensors()
    ports = [port["index"] for port in interpreter.get_input_details()]

    def invoke() -> None:
        for port, array in zip(ports, inputs, strict=True):
            interpreter.set_tensor(port, array)
        interpreter.invoke()

    return invoke


def _onnxruntime(path: Path, inputs: list[Array]) -> Peer:
    """With all its graph optimizations, which is the default."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    feed = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)
