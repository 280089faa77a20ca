"""Print how far two models' outputs are apart, averaged over a data set."""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from luci_interp.cli.model_options import print_warnings
from luci_interp.cli.one.files import (
    add_common_options,
    numeric_outputs,
    open_records,
    save_raw,
    stored_shapes,
)
from luci_interp.core import Array, InputError, Model
from luci_interp.core.interpreter import Interpreter
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.data import Samples, input_files, open_samples
from luci_interp.golden.output.saving import check_destinations
from luci_interp.golden.output.text import printable
from luci_interp.loaders import load

_SIDES = ("first", "second")


class _Metric(NamedTuple):
    title: str
    label: str
    # Of two flat float32 arrays.
    measure: Callable[[Array, Array], float]
    unit: str = ""
    # Smaller outputs are skipped.
    least_size: int = 1


def _top_match(k: int, a: Array, b: Array) -> float:
    first, second = (set(np.argsort(-x, kind="stable")[:k].tolist()) for x in (a, b))
    return len(first & second) / k


def _top_metric(k: int) -> _Metric:
    title = f"Ratio of Matched Indices between Top-{k} results of the models"
    return _Metric(title, f"Mean Top-{k} match ratio", partial(_top_match, k), least_size=k)


_METRICS = {
    "mae": _Metric("Mean Absolute Error (MAE)", "MAE", lambda a, b: np.abs(a - b).mean()),
    "mape": _Metric(
        "Mean Absolute Percentage Error (MAPE)",
        "MAPE",
        lambda a, b: 100 * np.abs((a - b) / a).mean(),
        unit="%",
    ),
    "mpeir": _Metric(
        "Mean Peak Error to Interval Ratio (MPEIR)",
        "MPEIR",
        lambda a, b: np.abs(a - b).max() / (np.ptp(a) or 1),
    ),
    "top1_match": _top_metric(1),
    "top5_match": _top_metric(5),
    "mse": _Metric("Mean Squared Error (MSE)", "MSE", lambda a, b: np.square(a - b).mean()),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for side in _SIDES:
        parser.add_argument(f"--{side}_model", metavar="MODEL", required=True)
        parser.add_argument(f"--{side}_input_data", metavar="PATH", help="(default: generated)")
    add_common_options(parser)
    parser.add_argument(
        "--dump_output_with_prefix", metavar="P", help="write P.<record>.first.output<i> and so on"
    )
    for name, metric in _METRICS.items():
        parser.add_argument(f"--print_{name}", action="store_true", help=metric.title)


def run(arguments: argparse.Namespace) -> int:
    models = [load(arguments.first_model), load(arguments.second_model)]
    data = [arguments.first_input_data, arguments.second_input_data]
    records = _records(models, data, arguments.input_data_format)
    count, prefix = len(records[0]), arguments.dump_output_with_prefix
    if prefix:
        dumps = (
            _dump_path(prefix, index, side, at)
            for index in range(count)
            for side, model in zip(_SIDES, models)
            for at in range(len(model.outputs))
        )
        sources = input_files([path for path in data if path])
        check_destinations(dumps, [arguments.first_model, arguments.second_model, *sources])
    metrics = [metric for name, metric in _METRICS.items() if getattr(arguments, f"print_{name}")]
    interpreters = [Interpreter(model) for model in models]
    totals: dict[_Metric, dict[int, float]] = {metric: defaultdict(float) for metric in metrics}
    for index, samples in enumerate(zip(*records)):
        print(f"Evaluating {index}'th data")
        for interpreter in interpreters:
            interpreter.reset_state()
        first, second = (
            numeric_outputs(interpreter.model, interpreter.run(sample.values))
            for interpreter, sample in zip(interpreters, samples)
        )
        _check_alike(first, second)
        for at, pair in enumerate(zip(first, second)):
            for side, array in zip(_SIDES, pair) if prefix else ():
                save_raw(_dump_path(prefix, index, side, at), array)
            with np.errstate(all="ignore"):
                a, b = (array.astype(np.float32).ravel() for array in pair)
                for metric in (metric for metric in metrics if a.size >= metric.least_size):
                    totals[metric][at] += float(metric.measure(a, b))
    for metric in metrics:
        print(metric.title)
        for at, total in totals[metric].items():
            name = printable(models[0].outputs[at].name)
            print(f"{metric.label} for {name} is {total / count:g}{metric.unit}")
        print()
    for samples_read, interpreter in zip(records, interpreters):
        print_warnings([*samples_read.warnings, *interpreter.warnings])
    return 0


def _records(models: list[Model], paths: list[str | None], data_format: str) -> list[Samples]:
    if not any(paths):
        generated = open_samples(models[0], None, replace(stored_shapes(models[0]), samples=3))
        return [generated, open_samples(models[1], generated)]
    if not all(paths):
        raise InputError("give both --first_input_data and --second_input_data, or neither")
    first, second = (open_records(m, str(path), data_format) for m, path in zip(models, paths))
    if len(first) != len(second):
        raise InputError(f"{paths[0]} has {len(first)} records, but {paths[1]} has {len(second)}")
    return [first, second]


def _check_alike(first: list[Array], second: list[Array]) -> None:
    ours, theirs = (
        ", ".join(f"{array.dtype}{format_shape(array.shape)}" for array in arrays)
        for arrays in (first, second)
    )
    if ours != theirs:
        raise InputError(
            f"the first model gives {ours}, but the second {theirs} "
            "(`luci-interp verify` compares across types and layouts)"
        )


def _dump_path(prefix: str, record: int, side: str, position: int) -> str:
    return f"{prefix}.{record}.{side}.output{position}"
