"""Run cases on backends."""

import platform
import re
import shlex
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from luci_interp.core import (
    DataType,
    InputError,
    LuciError,
    Model,
    TensorInfo,
    UnsupportedError,
    Value,
)
from luci_interp.core.feeds import accept_input
from luci_interp.golden.conformance.cases import Case, CaseData, operators_of
from luci_interp.golden.conformance.differences import Differences
from luci_interp.golden.conformance.results import Result
from luci_interp.golden.runtimes.base import RunError, Runtime, Settings
from luci_interp.golden.runtimes.command import RawOutput, WrongOutputError
from luci_interp.golden.runtimes.registry import INTERPRETER
from luci_interp.golden.runtimes.versions import installed_version
from luci_interp.golden.workers.parallel import ordered_map

DEFAULT_TIMEOUT = 60.0
REFERENCE = INTERPRETER.name
_LONGEST_MESSAGE = 600


@dataclass(frozen=True)
class Plan:
    # Each with the words of a command line that choose it.
    backends: Sequence[tuple[Runtime, Sequence[str]]]
    # Overrides that of the cases and of the backends.
    arithmetic: str | None = None
    # What else the command that reruns a case must say.
    flags: Sequence[str] = ()

    def backends_for(self, case: Case) -> list[tuple[Runtime, Sequence[str]]]:
        return [b for b in self.backends if not (case.is_generated and b[0].name == REFERENCE)]


def run_cases(
    plan: Plan, cases: Sequence[Case], jobs: int = 1, scheduler: str | None = None
) -> Generator[list[Result]]:
    """Each case's results, in order."""
    try:
        with closing(ordered_map(run_case, plan, cases, jobs=jobs, scheduler=scheduler)) as found:
            yield from found
    finally:
        for backend, _ in plan.backends:
            backend.close()


def run_case(plan: Plan, case: Case) -> list[Result]:
    # Each is read once for all backends, but within each one's guard against a damaged case.
    open_model = cache(case.model)
    open_data = cache(lambda arithmetic: checked_data(case, open_model(), arithmetic))
    results = []
    for backend, choice in plan.backends_for(case):
        words = ["luci-interp", "conformance", *case.selector(), *choice, *plan.flags]
        result = Result(case.name, backend.name, (), "", "error", rerun=shlex.join(words))
        try:
            model = open_model()
            result = replace(result, operators=operators_of(model))
            data = open_data(plan.arithmetic or backend.arithmetic)
            result = replace(result, type=_type_of(model, data))
        except Exception as error:
            is_ours = backend.name == REFERENCE and isinstance(error, UnsupportedError)
            message = f"the case cannot be read: {explain(error)}"
            result = replace(result, verdict="unsupported" if is_ours else "error", message=message)
        else:
            result = _judge(result, plan, backend, model, data)
        results.append(replace(result, message=result.message[:_LONGEST_MESSAGE]))
    return results


def checked_data(case: Case, model: Model, arithmetic: str | None) -> CaseData:
    data = case.data(model, arithmetic)
    if not model.outputs:
        raise InputError("the model has no output to compare")
    for data_set in data.data_sets:
        for position, value in enumerate(data_set.inputs):
            accept_input(model, position, value)
    return data


def _judge(result: Result, plan: Plan, backend: Runtime, model: Model, data: CaseData) -> Result:
    conclude = partial(replace, result)
    found = Differences.of(model, data.tolerance, backend.is_optimized)
    settings = Settings(plan.arithmetic or data.arithmetic or model.arithmetic)
    try:
        session = backend.open(model, model.graph.outputs, settings)
        for number, data_set in enumerate(data.data_sets):
            session.reset()
            actual = [
                value.like(expected, port) if isinstance(value, RawOutput) else value
                for value, expected, port in zip(
                    session.run(data_set.inputs), data_set.expected, model.outputs
                )
            ]
            where = f"data set {number}: " if len(data.data_sets) > 1 else ""
            found.add(model, actual, data_set.expected, where)
    except WrongOutputError as error:
        found.problems.append(str(error))
    except Exception as error:
        # A wrong value in an earlier data set stands.
        if not found.problems:
            verdict = "unsupported" if isinstance(error, UnsupportedError) else "error"
            return conclude(verdict=verdict, message=explain(error))
    return conclude(
        verdict="fail" if found.problems else "pass",
        message="; ".join(found.problems),
        max_ulp=found.max_ulp,
        max_steps=found.max_steps,
        mismatches=found.mismatches,
    )


def explain(error: Exception) -> str:
    text = str(error) if isinstance(error, LuciError) else f"{type(error).__name__}: {error}"
    text = error.cause if isinstance(error, RunError) else text
    return " ".join(re.sub(r"^<\w+ model>: ", "", text).split())


def _type_of(model: Model, data: CaseData) -> str:
    sides = zip((model.inputs, model.outputs), data.data_sets[0])
    names = (_type_name(ports[0], values[0]) for ports, values in sides if ports)
    return " to ".join(dict.fromkeys(names))


def _type_name(port: TensorInfo, value: Value) -> str:
    if not isinstance(value, np.ndarray):
        return "optional" if value is None else "sequence" if isinstance(value, list) else "map"
    name = str(DataType.from_numpy(value.dtype))
    return f"quantized {name}" if port.type and port.type.is_quantized else name


def environment() -> dict[str, str]:
    versions = {name: installed_version(name) for name in ("luci-interp", "numpy", "onnx")}
    return versions | {"python": platform.python_version(), "platform": platform.platform()}
