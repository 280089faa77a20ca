"""Run a model, and print or save its outputs."""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from luci_interp.cli.data_options import add_data_options, options_of
from luci_interp.cli.model_options import add_model_options, limits_of, load_model, print_warnings
from luci_interp.core import Array, CheckError, Model, Tensor, TensorInfo, Value
from luci_interp.core.interpreter import Interpreter, check_supported
from luci_interp.golden.data import DataOptions, Samples, input_files, open_samples, save_samples
from luci_interp.golden.data.fallback import naming_guesses, retry_at_other_sizes
from luci_interp.golden.data.writing import check_writable, saving
from luci_interp.golden.output.saving import check_destinations
from luci_interp.golden.output.text import counted, printable, progress, table

# Statistics need float64, which for a whole tensor could be eight times its size.
_BLOCK = 1 << 18
# Converters join the names of fused nodes into hundreds of letters.
_LONGEST_NAME = 80


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an ONNX, circle, TFLite or .pt2 file")
    parser.add_argument(
        "--output",
        metavar="FILE.npz|DIR",
        help="save the outputs: by name, several samples stacked, or as .pb files in a new folder",
    )
    parser.add_argument(
        "--all-tensors", action="store_true", help="also every tensor computed on the way"
    )
    parser.add_argument(
        "--precision",
        choices=["float32", "float64"],
        help="float64 runs every float tensor in double precision (default: the model's types)",
    )
    add_data_options(parser, default_count=1)
    add_model_options(parser)


def run(arguments: argparse.Namespace) -> int:
    inputs, options = arguments.inputs, options_of(arguments, DataOptions)
    destinations = (arguments.output, arguments.save_inputs)
    check_destinations(destinations, [arguments.model, *arguments.plugin, *input_files(inputs)])
    for destination in destinations:
        check_writable(destination)
    model = load_model(arguments.model, arguments)
    check_supported(model)
    if inputs is None:
        options = replace(options, samples=options.samples or 1)
    attempt = partial(_run_samples, model, arguments=arguments)
    try:
        attempt(open_samples(model, inputs, options))
    except CheckError as error:
        if not (fallback := retry_at_other_sizes(model, inputs, options, attempt, error)):
            raise error if inputs else naming_guesses(error, model, options) from None
        print_warnings([fallback.warning])
    return 0


def _run_samples(model: Model, samples: Samples, arguments: argparse.Namespace) -> None:
    interpreter = Interpreter(
        model,
        precision=arguments.precision,
        arithmetic=arguments.arithmetic,
        seed=arguments.seed,
        limits=limits_of(arguments),
    )
    summaries: dict[str, _Summary] = {}
    with saving(arguments.output, len(samples)) if arguments.output else nullcontext() as writer:
        for sample in progress(samples, len(samples), "sample"):
            interpreter.reset_state()
            if writer:
                writer.next_sample()
            try:
                for slot, info, value in _results(
                    interpreter, sample.values, arguments.all_tensors
                ):
                    summaries.setdefault(slot, _Summary(info.name)).add(value)
                    if writer:
                        writer.write(slot, info, value)
            except CheckError as error:
                if len(samples) > 1:
                    error.file = f"{error.file} on {sample.name}"
                raise
        if arguments.save_inputs:
            save_samples(arguments.save_inputs, model, samples)
    print_warnings([*samples.warnings, *interpreter.warnings])
    origin = "sample" if arguments.inputs else "generated sample"
    saved = f", saved in {arguments.output}" if arguments.output else ""
    print(printable(f"Ran {counted(len(samples), origin)}{saved}"), end="\n\n")
    headers = ["tensor" if arguments.all_tensors else "output", "type", "min", "max", "mean", "std"]
    rows = [summary.row() for summary in summaries.values()]
    print(table(rows, [*headers, "not finite"][: max(map(len, rows), default=0)]))


def _results(
    interpreter: Interpreter, values: list[Value], all_tensors: bool
) -> Iterator[tuple[str, TensorInfo, Value]]:
    """Each tensor's slot, description and value: those on the way, then the outputs."""
    model = interpreter.model
    if all_tensors:
        is_output = set(model.graph.outputs)
        for step in interpreter.steps(values):
            for index, tensor in zip(step.node.outputs, step.outputs):
                if step.depth or index is None or index in is_output or not tensor.holds_array:
                    continue
                yield f"tensor_{index}", model.graph.tensors[index], tensor.data
        outputs = [interpreter.read_output(at) for at in range(len(model.outputs))]
    else:
        outputs = interpreter.run(values)
    for position, (info, value) in enumerate(zip(model.outputs, outputs)):
        yield f"output_{position}", info, value


@dataclass
class _Summary:
    """One tensor over all samples. The statistics are of its finite values."""

    name: str
    types: dict[str, None] = field(default_factory=dict)
    count: int = 0
    not_finite: int = 0
    least: float = math.inf
    most: float = -math.inf
    mean: float = 0.0
    # The sum of the squared distances from the mean.
    spread: float = 0.0

    def add(self, value: Value) -> None:
        tensor = Tensor()
        tensor.assign(value)
        if len(self.types) < 2:
            self.types[tensor.describe()] = None
        if tensor.holds_array and not tensor.dtype.hasobject:
            for start in range(0, tensor.size, _BLOCK):
                block = tensor.data.flat[start : start + _BLOCK]
                with np.errstate(all="ignore"):
                    self._add(np.abs(block) if block.dtype.kind == "c" else block)

    def _add(self, block: Array) -> None:
        values = block.astype(np.float64)
        values = values[np.isfinite(values)]
        self.not_finite += block.size - values.size
        if values.size:
            shift, total = values.mean() - self.mean, self.count + values.size
            self.spread += values.size * (values.var() + shift * shift * self.count / total)
            self.mean += shift * values.size / total
            self.least, self.most = min(self.least, values.min()), max(self.most, values.max())
            self.count = total

    def row(self) -> list[str]:
        types = next(iter(self.types)) + (" at first" if len(self.types) > 1 else "")
        numbers = (self.least, self.most, self.mean, math.sqrt(self.spread / max(self.count, 1)))
        cells = [f"{number:.6g}" if self.count else "" for number in numbers]
        half = _LONGEST_NAME // 2
        is_long = len(self.name) > _LONGEST_NAME
        name = f"{self.name[: half - 3]}...{self.name[-half:]}" if is_long else self.name
        return [name, types, *cells, *([f"{self.not_finite:,}"] if self.not_finite else [])]
