"""The runtimes under test that are Python packages. Each runs in a child process of its own."""

from __future__ import annotations

import faulthandler
import importlib
import importlib.util
import pickle
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from luci_interp.core import InputError, LuciError, Model, UnsupportedError, Value
from luci_interp.core.interpreter import Interpreter
from luci_interp.golden.conformance.cases import DataSet
from luci_interp.golden.runtimes import litert
from luci_interp.golden.runtimes.litert_faults import circle_only_node
from luci_interp.golden.workers.isolation import Child
from luci_interp.golden.workers.parcel import Parcel, open_answer, receive, serve
from luci_interp.loaders import load

REFERENCE = "luci-interp"


class Backend(ABC):
    name: str
    # The profile that generated cases must follow to suit it.
    arithmetic: str | None = None

    @abstractmethod
    def describe(self) -> str:
        """Its version. Refuses if it is not installed."""

    @abstractmethod
    def flags(self) -> list[str]:
        """The words of a command line that choose it."""

    @abstractmethod
    def run(
        self, model: Model, data_set: DataSet, arithmetic: str | None, timeout: float
    ) -> Sequence[Any]:
        """The outputs. `UnsupportedError` says that it declines; any other, that it broke."""

    def close(self) -> None:  # noqa: B027
        """Stop what it has started."""


def _run_ours(model: Model, inputs: Sequence[Value], arithmetic: str | None) -> Sequence[Any]:
    return Interpreter(model, arithmetic=arithmetic).run(inputs)


def _run_onnxruntime(model: Model, inputs: Sequence[Value], _: str | None) -> Sequence[Any]:
    from luci_interp.golden.runtimes.onnxruntime import OnnxRuntime

    return OnnxRuntime(model).run(inputs)


def _run_onnx_reference(model: Model, inputs: Sequence[Value], _: str | None) -> Sequence[Any]:
    import onnx.reference

    source = onnx.load(model.origin) if isinstance(model.origin, Path) else model.origin
    feed = {info.name: value for info, value in zip(model.inputs, inputs)}
    return list(onnx.reference.ReferenceEvaluator(source).run(None, feed))


def _run_litert(model: Model, inputs: Sequence[Any], _: str | None) -> Sequence[Any]:
    if fault := circle_only_node(model):
        raise UnsupportedError(fault)
    # Not through the oracle, which refuses what LiteRT is known to get wrong.
    arrays = litert.invoke(model.origin, inputs, model.graph.outputs, keep_all=False)
    return [litert.as_declared(array, port.type) for array, port in zip(arrays, model.outputs)]


class _Runtime(NamedTuple):
    run: Callable[[Model, Sequence[Value], str | None], Sequence[Any]]
    distribution: str
    module: str
    formats: tuple[str, ...]
    # How its messages say that it lacks something, as against that it broke.
    declines: str | None = None
    arithmetic: str | None = None


RUNTIMES = {
    REFERENCE: _Runtime(_run_ours, "luci-interp", "luci_interp", ("onnx", "circle", "tflite")),
    "onnxruntime": _Runtime(
        _run_onnxruntime,
        "onnxruntime",
        "luci_interp.golden.runtimes.onnxruntime",
        ("onnx",),
        r"NOT_IMPLEMENTED|not a registered function|No Op registered|official support for domain"
        r"|not (currently |yet )?(supported|implemented)|unsupported|only supports?",
    ),
    "onnx-reference": _Runtime(
        _run_onnx_reference,
        "onnx",
        "onnx.reference.ops",
        ("onnx",),
        r"^(NotImplementedError|RuntimeImplementationError)",
    ),
    "litert": _Runtime(
        _run_litert,
        "ai-edge-litert",
        "ai_edge_litert.interpreter",
        ("circle", "tflite"),
        r"failed to prepare|Didn't find op|unresolved custom op|unsupported"
        r"|not (currently )?(supported|implemented)|only supports?|supported currently",
        "tflite",
    ),
}


@dataclass
class PackageBackend(Backend):
    name: str
    _process: tuple[Child, Parcel] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.arithmetic = RUNTIMES[self.name].arithmetic

    def describe(self) -> str:
        runtime = RUNTIMES[self.name]
        if importlib.util.find_spec(runtime.module.partition(".")[0]) is None:
            raise InputError(f"the backend {self.name} needs `pip install {runtime.distribution}`")
        return version(runtime.distribution)

    def flags(self) -> list[str]:
        return ["--backend", self.name]

    def run(
        self, model: Model, data_set: DataSet, arithmetic: str | None, timeout: float
    ) -> Sequence[Any]:
        if model.format not in RUNTIMES[self.name].formats:
            raise UnsupportedError(f"{self.name} does not read {model.format} models")
        if self._process is None:
            self._process = (Child(self.name), Parcel.of(_execute, self.name))
        child, parcel = self._process
        # The child may be new after a crash, and its imports must not count against the case.
        child.call(_prepare, parcel, RUNTIMES[self.name].module, model.format)
        request = pickle.dumps((model.origin, data_set.inputs, arithmetic, timeout))
        return list(open_answer(child.call(serve, parcel.key, request, timeout=timeout)))

    def close(self) -> None:
        if self._process is not None:
            self._process[0].close()
            self._process = None


def _prepare(parcel: Parcel, module: str, format: str) -> None:
    receive(parcel)
    importlib.import_module(module)
    reader = "onnx" if format == "onnx" else "circle"
    importlib.import_module(f"luci_interp.loaders.{reader}.reader")
    importlib.import_module(f"luci_interp.loaders.{reader}.registry").table()


def _execute(name: str, request: tuple[Path | bytes, Sequence[Value], str | None, float]) -> Any:
    origin, inputs, arithmetic, timeout = request
    runtime = RUNTIMES[name]
    # A hung runtime must end even if the process that watches it was killed.
    faulthandler.dump_traceback_later(timeout + 10, exit=True)
    try:
        with warnings.catch_warnings(action="ignore"):
            return runtime.run(load(origin), inputs, arithmetic)
    except Exception as error:
        message = explain(error)
        declines = runtime.declines and re.search(runtime.declines, message, re.IGNORECASE)
        kind = UnsupportedError if declines or isinstance(error, UnsupportedError) else LuciError
        raise kind(message) from None
    finally:
        faulthandler.cancel_dump_traceback_later()


def explain(error: Exception) -> str:
    text = str(error) if isinstance(error, LuciError) else f"{type(error).__name__}: {error}"
    return " ".join(re.sub(r"^<\w+ model>: ", "", text).split())
