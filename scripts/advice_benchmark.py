"""Damage quantizations, follow `verify --advise` with onnxruntime's quantizer, and measure it.

    python scripts/trained_networks.py FOLDER
    python scripts/advice_benchmark.py FOLDER [NAME]... [--seed N] [--filter TEXT]

The first advice is set beside every single change: each node left in float, a scale for each
channel, and calibration on the test inputs. onnxruntime measures them all, with no optimization.
"""

import argparse
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import luci_interp as luci
from luci_interp.core import Array
from luci_interp.golden.output.text import table

# The search was designed on the other networks.
HELD_OUT = ("mobile", "denoiser", "transformer")
_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_MOVING = ("Reshape", "Transpose", "Flatten", "Slice", "Gather", "Identity", "MaxPool")
_SHARE_OF_THE_BEST, _MOST_MISPREDICTED, _LEAST_GAIN = 0.8, 3.0, 1.0


class Batches(quantization.CalibrationDataReader):
    def __init__(self, inputs: Array) -> None:
        self._feeds = iter({"x": each} for each in np.array_split(inputs, -(-len(inputs) // 16)))

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


@dataclass(frozen=True)
class Setup:
    """All that the quantizer is given. With no calibration, it quantizes dynamically."""

    model: onnx.ModelProto
    calibration: Array | None
    options: dict[str, Any] = field(default_factory=dict)
    # Ranges that a bad calibration has left, by tensor.
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    def having(self, **options: Any) -> "Setup":
        return replace(self, options=self.options | options)

    def quantize(self, path: Path) -> Path:
        model = onnx.ModelProto.FromString(self.model.SerializeToString())
        if self.calibration is None:
            quantization.quantize_dynamic(model, path, weight_type=QuantType.QUInt8, **self.options)
            return path
        options = {"activation_type": QuantType.QUInt8, **self.options}
        overrides = {
            name: [{"rmin": np.float32(low), "rmax": np.float32(high)}]
            for name, (low, high) in self.ranges.items()
        }
        extra = options.pop("extra_options", {}) | {"TensorQuantOverrides": overrides}
        quantization.quantize_static(
            model, path, Batches(self.calibration), extra_options=extra, **options
        )
        return path


def outputs_of(model: Path | onnx.ModelProto, inputs: Array) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    content = model if isinstance(model, Path) else model.SerializeToString()
    return onnxruntime.InferenceSession(content, options).run(None, {"x": inputs})


def weighted_nodes(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    stored = {each.name for each in model.graph.initializer}
    return [n for n in model.graph.node if n.op_type in _WEIGHTED and n.input[1] in stored]


def with_uneven_channels(setup: Setup, random: np.random.Generator, spread: float) -> Setup:
    """One layer's channels are scaled, as a folded normalization does, and then scaled back."""
    model = onnx.ModelProto.FromString(setup.model.SerializeToString())
    nodes = [node for node in weighted_nodes(model) if node.op_type != "ConvTranspose"]
    nodes = [node for node in nodes if not node.output[0].endswith("_uneven")]
    node, stored = nodes[random.integers(len(nodes))], {t.name: t for t in model.graph.initializer}
    shape = tuple(stored[node.input[1]].dims)
    axis = -1 if node.op_type == "MatMul" else 0
    factors = np.float32(spread) ** random.permutation(
        np.linspace(0, 1, shape[axis], dtype="f") ** 4
    )
    for name in node.input[1:]:
        scaled = np.moveaxis(
            np.moveaxis(numpy_helper.to_array(stored[name]), axis, -1) * factors, -1, axis
        )
        stored[name].CopyFrom(numpy_helper.from_array(scaled, name))
    result, inverse = node.output[0], f"{node.name}/inverse"
    node.output[0] += "_uneven"
    back = (1 / factors).reshape(-1, *[1] * (len(shape) - 2))
    model.graph.initializer.append(numpy_helper.from_array(back, inverse))
    undo = onnx.helper.make_node("Mul", [node.output[0], inverse], [result], f"{node.name}/undo")
    model.graph.node.insert(list(model.graph.node).index(node) + 1, undo)
    return replace(setup, model=model)


def with_ranges_off(setup: Setup, random: np.random.Generator, factor: float) -> Setup:
    """The range of one layer's input is so many times what it should be."""
    # The quantizer would give a tensor that is only moved the range of its origin.
    computed = {n.output[0] for n in setup.model.graph.node if n.op_type not in _MOVING}
    names = [node.input[0] for node in weighted_nodes(setup.model) if node.input[0] in computed]
    name = names[random.integers(len(names))]
    shown = onnx.ModelProto.FromString(setup.model.SerializeToString())
    shown.graph.output.add(name=name)
    values = outputs_of(shown, setup.calibration)[-1]
    return replace(setup, ranges={name: (factor * min(values.min(), 0), factor * values.max())})


def damaged(sound: Setup, random: np.random.Generator) -> Iterator[tuple[str, Setup]]:
    inputs = sound.calibration
    if inputs.dtype.kind == "f":
        yield (
            "dim calibration",
            replace(sound, calibration=inputs * np.float32(random.uniform(0.2, 0.5))),
        )
        glaring = np.concatenate([inputs, inputs[:1] * np.float32(random.uniform(20, 60))])
        yield "an outlier in the calibration", replace(sound, calibration=glaring)
    else:
        yield (
            "calibration on one token",
            replace(sound, calibration=np.full_like(inputs[:1], random.integers(65, 90))),
        )
    yield "one range too wide", with_ranges_off(sound, random, random.uniform(20, 60))
    yield "one range too narrow", with_ranges_off(sound, random, random.uniform(0.1, 0.25))
    yield "4-bit weights", sound.having(weight_type=QuantType.QInt4)
    yield "4-bit weights by channel", sound.having(weight_type=QuantType.QInt4, per_channel=True)
    uneven = with_uneven_channels(sound, random, 100)
    yield "uneven channels", uneven
    yield "two uneven layers", with_uneven_channels(uneven, random, 50)
    symmetric = sound.having(
        activation_type=QuantType.QInt8, extra_options={"ActivationSymmetric": True}
    )
    yield "uneven, symmetric", with_uneven_channels(symmetric, random, 60)
    operators = sound.having(quant_format=QuantFormat.QOperator, weight_type=QuantType.QUInt8)
    yield "uneven, QOperator", with_uneven_channels(operators, random, 100)
    yield "uneven, dynamic", with_uneven_channels(replace(sound, calibration=None), random, 200)


class Outcome(NamedTuple):
    case: str
    action: str
    # In decibels: as damaged, with the best single change, with the advice, and as predicted.
    before: float
    best: float
    advised: float
    predicted: float
    # In CPU seconds, child processes included: `verify --quick`, what `--advise` adds to it, and
    # quantizing and measuring once for each layer.
    verifying: float
    advising: float
    trying_all: float

    @property
    def row(self) -> list[str]:
        return [self.case, self.action, *(f"{figure:.1f}" for figure in self[2:])]

    @property
    def gains_enough(self) -> bool:
        return self.advised - self.before >= _SHARE_OF_THE_BEST * (self.best - self.before)


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = sum(os.times()[:4])
    return work(), sum(os.times()[:4]) - start


def judge(case: str, setup: Setup, test: Array, folder: Path) -> Outcome:
    (golden,) = outputs_of(setup.model, test)

    def sqnr(tried: Setup) -> float:
        (actual,) = outputs_of(tried.quantize(folder / "tried.onnx"), test)
        return float(10 * np.log10(np.square(golden).sum() / np.square(actual - golden).sum()))

    changes = {
        "per_channel": setup.having(per_channel=True),
        "recalibrate": replace(
            setup, calibration=None if setup.calibration is None else test, ranges={}
        ),
    }
    idle = (*_MOVING, "Constant", "Relu", "Clip")
    layers = [node.name for node in setup.model.graph.node if node.op_type not in idle]
    singles, trying = timed(lambda: [sqnr(setup.having(nodes_to_exclude=[n])) for n in layers])
    before, best = sqnr(setup), max(*singles, *map(sqnr, changes.values()))
    converted = setup.quantize(folder / "damaged.onnx")
    verify = partial(luci.verify, setup.model, converted, [[test]], quick=True)
    _, plain = timed(verify)
    report, whole = timed(partial(verify, advise=True))
    times = plain, whole - plain, trying
    if not report.advice:
        return Outcome(case, "none", before, best, before, before, *times)
    first = report.advice[0]
    followed = changes.get(first.action, setup.having(nodes_to_exclude=first.nodes))
    action = first.action + (f" ({len(first.nodes)})" if first.action == "keep_float" else "")
    return Outcome(case, action, before, best, sqnr(followed), first.sqnr_db, *times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=HELD_OUT)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--filter", default="", help="only the cases with this in their name")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    outcomes = []
    for name in arguments.names:
        folder = arguments.folder / name
        model = onnx.version_converter.convert_version(onnx.load(folder / "model.onnx"), 21)
        model.ir_version = 10
        sound, test = (
            Setup(model, np.load(folder / "calibration.npy")),
            np.load(folder / "test.npy"),
        )
        for damage, setup in damaged(sound, np.random.default_rng(arguments.seed)):
            if arguments.filter in damage:
                with tempfile.TemporaryDirectory() as scratch:
                    outcomes.append(judge(f"{name}: {damage}", setup, test, Path(scratch)))
                print(*outcomes[-1].row, file=sys.stderr, flush=True)
    print(table([each.row for each in outcomes], Outcome._fields))
    mendable = [each for each in outcomes if each.best - each.before >= _LEAST_GAIN]
    advised = [each for each in outcomes if each.action != "none"]
    errors = [abs(each.predicted - each.advised) for each in advised]
    enough = sum(each.gains_enough for each in mendable)
    near = sum(error <= _MOST_MISPREDICTED for error in errors)
    cheaper = sum(each.advising < each.trying_all for each in outcomes)
    wholly = sum(each.verifying + each.advising < each.trying_all for each in outcomes)
    verifying, advising, trying = (sum(each[at] for each in outcomes) for at in (-3, -2, -1))
    print(
        f"\nA single change gains {_LEAST_GAIN:g} dB or more in {len(mendable)} of {len(outcomes)} "
        f"cases. The advice gains {_SHARE_OF_THE_BEST:.0%} of that in {enough}.\n"
        f"Predicted within {_MOST_MISPREDICTED:g} dB: {near} of {len(errors)}; "
        f"at worst {max(errors, default=0):.1f} dB off.\n"
        f"Advice is cheaper than trying each layer in {cheaper}: {advising:.0f} s against "
        f"{trying:.0f} s in all. With the verification's {verifying:.0f} s, it is in {wholly}."
    )


if __name__ == "__main__":
    main()
