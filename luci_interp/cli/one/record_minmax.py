"""Record the range of each float activation over a data set, for ONE's quantizer."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from luci_interp.cli.model_options import positive, print_warnings
from luci_interp.cli.one.files import add_common_options, open_records, stored_shapes
from luci_interp.core import Array, DataType, InputError, Model, Value
from luci_interp.core.feeds import refusal
from luci_interp.core.interpreter import Interpreter, check_supported
from luci_interp.golden.data import Samples, input_files, open_samples
from luci_interp.golden.output.saving import check_destinations, new_file
from luci_interp.loaders import load
from luci_interp.loaders.circle.ranges import with_ranges
from luci_interp.loaders.detect import format_of

# Masks fill with it, and a range that reached it would leave no codes for the rest.
_MASKED = np.finfo(np.float32).min


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--input_model", metavar="MODEL", required=True)
    parser.add_argument("--output_model", metavar="MODEL", required=True)
    parser.add_argument("--input_data", metavar="PATH", help="(default: 3 random records)")
    add_common_options(parser)
    parser.add_argument("--mode", choices=["percentile", "moving_average"], default="percentile")
    parser.add_argument("--min_percentile", metavar="P", type=float, default=1.0, help="(1)")
    parser.add_argument("--max_percentile", metavar="P", type=float, default=99.0, help="(99)")
    parser.add_argument("--moving_avg_batch", metavar="N", type=positive, default=16, help="(16)")
    parser.add_argument("--moving_avg_const", metavar="C", type=float, default=0.1, help="(0.1)")
    parser.add_argument("--num_threads", metavar="N", type=positive, help="has no effect")
    parser.add_argument("--generate_profile_data", action="store_true", help="has no effect")
    parser.add_argument("-V", "--verbose", action="store_true", help="has no effect")


def run(arguments: argparse.Namespace) -> int:
    if not (0 <= arguments.min_percentile <= 100 and 0 <= arguments.max_percentile <= 100):
        raise InputError("--min_percentile and --max_percentile must be from 0 to 100")
    if not 0 <= arguments.moving_avg_const <= 1:
        raise InputError("--moving_avg_const must be from 0 to 1")
    sources = [arguments.input_model, *input_files(arguments.input_data)]
    check_destinations([arguments.output_model], sources)
    model = load(arguments.input_model)
    if not format_of(model).records_ranges:
        raise refusal(model, "is not a circle model")
    check_supported(model)
    if arguments.input_data:
        records = open_records(model, arguments.input_data, arguments.input_data_format)
    else:
        records = _random_records(model)
    interpreter = Interpreter(model)
    extremes: dict[tuple[int, int], list[tuple[float, float]]] = defaultdict(list)
    for index, sample in enumerate(records):
        print(f"Recording {index}'th data")
        interpreter.reset_state()
        for graph, tensor, value in _writes(interpreter, sample.values):
            if found := _extremes(model, graph, tensor, value):
                extremes[graph, tensor].append(found)
    ranges = {key: _range(np.array(pairs), arguments) for key, pairs in extremes.items()}
    with new_file(arguments.output_model) as file:
        file.write(with_ranges(model, ranges))
    print(f"Recording finished. Number of recorded data: {len(records)}")
    print_warnings([*records.warnings, *interpreter.warnings])
    return 0


def _random_records(model: Model) -> Samples:
    """Floats have ONE's range. Integers suit their use, where ONE's could miss their table."""
    ranges: dict[str | int, tuple[float, float]] = {
        position: (-5, 5)
        for position, info in enumerate(model.inputs)
        if info.type and info.type.element_type.is_float
    }
    return open_samples(model, None, replace(stored_shapes(model), samples=3, range=ranges))


def _writes(interpreter: Interpreter, values: list[Value]) -> Iterator[tuple[int, int, Value]]:
    """The graph, the tensor and the value, for each input and each result."""
    model = interpreter.model
    yield from ((model.entry, *pair) for pair in zip(model.graph.inputs, values))
    for step in interpreter.steps(values):
        graph, node = step.graph, step.node
        position = model.graphs.index(graph)
        for index, tensor in dict(zip(node.inputs, step.inputs)).items() if step.depth else ():
            if index is not None and index in graph.inputs and graph.readers[index][0] is node:
                yield position, index, tensor.value
        for index, tensor in zip(node.outputs, step.outputs):
            if index is not None:
                yield position, index, tensor.value


def _extremes(model: Model, graph: int, tensor: int, value: Value) -> tuple[float, float] | None:
    info = model.graphs[graph].tensors[tensor]
    if info.type is not None and info.type.is_quantized:
        raise refusal(model, f"tensor '{info.name}' is already quantized")
    if not isinstance(value, np.ndarray) or value.dtype != DataType.FLOAT32.numpy or not value.size:
        return None
    # NaN fails both comparisons.
    usable = value[(value > _MASKED) | (value < _MASKED)]
    if not usable.size:
        raise refusal(model, f"tensor '{info.name}' has no range: it holds only NaN or -FLT_MAX")
    return float(usable.min()), float(usable.max())


def _range(extremes: Array, arguments: argparse.Namespace) -> tuple[float, float]:
    minima, maxima = extremes.T
    with np.errstate(invalid="ignore"):
        if arguments.mode == "percentile":
            least = np.percentile(minima, arguments.min_percentile)
            return float(least), float(np.percentile(maxima, arguments.max_percentile))
        batch, weight = arguments.moving_avg_batch, arguments.moving_avg_const
        return _average(minima, min, batch, weight), _average(maxima, max, batch, weight)


def _average(values: Array, extreme: Callable[[Array], float], batch: int, weight: float) -> float:
    average = extreme(values[:batch])
    for start in range(batch, len(values), batch):
        average = (1 - weight) * average + weight * extreme(values[start : start + batch])
    return float(average)
