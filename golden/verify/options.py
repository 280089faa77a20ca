"""Every option of `verify`, once. A field's name is its keyword, and its flag with dashes."""

import math
import os
from collections.abc import Callable, Collection, Mapping, Sized
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from luci_interp.core import InputError
from luci_interp.golden.analysis.bar import Bar
from luci_interp.golden.data import DataOptions, Inputs
from luci_interp.golden.locate.patience import DEFAULT_SEARCH_TIME
from luci_interp.golden.output.saving import PathLike

# One figure for all outputs, or figures by output name, where the key None covers the others.
ByOutput: TypeAlias = float | Mapping[str | None, float] | None

DEFAULT_TIMEOUT = 600.0
# They change neither what is compared nor the verdict, or stand elsewhere in a report.
_UNRECORDED = {"seed", "search_time", "stored_sizes", "limits", "timeout", "roles"}


@dataclass(frozen=True)
class Question(DataOptions):
    """What is compared, and how strictly."""

    inputs: Inputs = None
    channels_last: Collection[str] = ()
    rtol: ByOutput = None
    atol: ByOutput = None
    min_sqnr: float | None = None
    min_cosine: float | None = None
    min_top1: float | None = None
    max_accuracy_drop: float | None = None
    golden: str | None = None
    expected: PathLike | None = None
    arithmetic: str | None = None
    signature: str | None = None
    casts: str | None = None
    timeout: float = DEFAULT_TIMEOUT
    search_time: float = DEFAULT_SEARCH_TIME
    quick: bool = False
    strict: bool = False
    steps: int | None = None
    # For each output that the next step takes in, that input.
    carry: Mapping[str, str] = field(default_factory=dict)
    prompt: str | None = None
    tokenizer: PathLike | None = None
    # Those that count, if not all do.
    outputs: Collection[str] = ()
    # A runtime's name, or an object with `open(model)`.
    backend: object = None
    command: str | None = None
    # Whether a file may be read though that can run its code.
    trust: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(gate is not None and math.isnan(gate) for gate in (self.min_sqnr, self.min_cosine)):
            raise InputError("a least SQNR or cosine must be a number, not NaN")
        if self.min_top1 is not None and not 0 <= self.min_top1 <= 1:
            raise InputError(
                f"--min-top1 is a share from 0 to 1, such as 0.95, not {self.min_top1:g}"
            )
        if self.max_accuracy_drop is not None and not 0 <= self.max_accuracy_drop <= 100:
            raise InputError(
                f"--max-accuracy-drop is in points, from 0 to 100, not {self.max_accuracy_drop:g}"
            )
        if self.steps is not None and self.steps < 1:
            raise InputError(f"the number of steps must be 1 or more, not {self.steps}")
        if self.quick and (self.strict or self.steps):
            raise InputError(
                "--quick judges the samples alone, so it cannot go with --strict or --steps"
            )
        if self.tokenizer is not None and self.prompt is None:
            raise InputError("--tokenizer is for --prompt, which is not given")
        if self.backend is not None and self.command is not None:
            raise InputError("--backend and --command both name the runtime; give one")
        if not self.search_time >= 0:
            raise InputError(f"the search time must be 0 seconds or more, not {self.search_time}")
        if not self.timeout > 0:
            raise InputError(f"the timeout must be above 0 seconds, not {self.timeout}")

    @property
    def bar(self) -> Bar:
        return Bar(self.min_sqnr, self.min_cosine, self.min_top1, self.max_accuracy_drop)

    @property
    def has_real_inputs(self) -> bool:
        return self.inputs is not None or self.prompt is not None

    @property
    def names_backend(self) -> bool:
        return self.backend is not None or self.command is not None

    def recorded(self) -> dict[str, Any]:
        """Those that were given, in plain values, so that the run can be repeated."""
        given = {each.name: getattr(self, each.name) for each in fields(Question)} | {
            "inputs": _paths(self.inputs),
            "labels": next(iter(_paths([getattr(self.labels, "given", None)])), None),
            "shape": {name: list(sizes) for name, sizes in self.shape.items()},
            "range": dict(self.range),
            "mean": None if self.mean is None else np.ravel(self.mean).tolist(),
            "std": None if self.std is None else np.ravel(self.std).tolist(),
            "channels_last": list(self.channels_last),
            "backend": self.backend if isinstance(self.backend, str) else None,
            "carry": dict(self.carry),
            "outputs": list(self.outputs),
            "tokenizer": self.tokenizer and os.fspath(self.tokenizer),
            "expected": self.expected and os.fspath(self.expected),
        }
        return {
            name: value
            for name, value in given.items()
            if name not in _UNRECORDED and value is not None and value is not False
            if not (isinstance(value, Sized) and not value)
        }


@dataclass(frozen=True)
class Options(Question):
    """With how the work is spread, and what is written."""

    layers: bool = False
    advise: bool = False
    jobs: int = 1
    scheduler: str | None = None
    json: PathLike | None = None
    html: PathLike | None = None
    reproducer: PathLike | None = None
    save_inputs: PathLike | None = None
    witness: PathLike | None = None
    # Gets the headline as soon as the verdict is known to be a failure.
    on_failure: Callable[[str], None] | None = None

    @property
    def destinations(self) -> list[PathLike]:
        paths = (self.json, self.html, self.reproducer, self.save_inputs, self.witness)
        return [path for path in paths if path is not None]


def carried_names(given: Mapping[str, str] | Collection[str]) -> dict[str, str]:
    """From a mapping, or from words like OUTPUT=INPUT."""
    if isinstance(given, Mapping):
        return dict(given)
    found: dict[str, str] = {}
    for word in [given] if isinstance(given, str) else given:
        output, _, input = (part.strip() for part in word.partition("="))
        if not (output and input):
            raise InputError(f"--carry: '{word}' is not like OUTPUT=INPUT")
        if found.setdefault(output, input) != input:
            raise InputError(f"--carry is given twice for '{output}'")
    return found


def _paths(inputs: Inputs) -> list[str]:
    """As `--inputs` takes them. Samples in memory have none."""
    if isinstance(inputs, Mapping):
        return [f"{name}={path}" for name, path in inputs.items() if isinstance(path, str | Path)]
    items = inputs if isinstance(inputs, list | tuple) else [inputs]
    return [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
