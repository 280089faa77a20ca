"""Any runtime in a child process, so that a crash or a hang there is an error here."""

from __future__ import annotations

import itertools
import os
import pickle
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from luci_interp.core import DataType, LuciError, Model, Value
from luci_interp.golden.runtimes.base import (
    BreakdownError,
    CrashError,
    RunError,
    Runtime,
    Session,
    Settings,
    check_format,
    located,
)
from luci_interp.golden.runtimes.package import Package
from luci_interp.golden.workers.isolation import Child, ChildError, ChildTimeoutError
from luci_interp.golden.workers.parcel import Extensions
from luci_interp.loaders import load
from luci_interp.loaders.detect import preload, signature_of

_keys = itertools.count()
_own = threading.local()
# In the parent: the sessions in use. In the child: those that they stand for.
_in_use: weakref.WeakValueDictionary[int, Session] = weakref.WeakValueDictionary()
_sessions: dict[int, Session] = {}


class Isolated(Runtime):
    def __init__(self, runtime: Runtime, timeout: float, extensions: Extensions | None = None):
        """`timeout` is for opening, and for each run. `extensions` are installed in the child."""
        self.runtime, self.timeout, self.extensions = runtime, timeout, extensions
        self.name, self.formats, self.arithmetic = runtime.name, runtime.formats, runtime.arithmetic
        self.is_optimized, self.keeps_state = runtime.is_optimized, runtime.keeps_state
        self._precision: DataType | None = None

    @property
    def title(self) -> str:
        return self.runtime.title

    def precision(self) -> DataType:
        self._precision = self._precision or self.child.call(self.runtime.precision)
        return self._precision

    def version(self) -> str:
        return self.runtime.version()

    def shows(self, model: Model, tensor: int) -> bool:
        return self.runtime.shows(model, tensor)

    def open(self, model: Model, wanted: Sequence[int], settings: Settings) -> Session:
        check_format(self, model)
        return _Remote(self, model, wanted, settings)

    def close(self) -> None:
        self.child.close()

    @property
    def child(self) -> Child:
        """One for each thread, and for each process: a fork must not share its parent's pipes."""
        children = vars(_own).setdefault("children", {})
        child: Child = children.setdefault((os.getpid(), self.name), Child(self.name))
        return child


def can_be_sent(runtime: Runtime) -> bool:
    """Not if it holds what does not pickle, or comes from the user's script or notebook."""
    try:
        return b"__main__" not in pickle.dumps(runtime)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False


class _Request(NamedTuple):
    origin: Path | bytes
    signature: str | None
    # Each tensor's position and name.
    wanted: list[tuple[int, str]]
    settings: Settings


class _Remote(Session):
    def __init__(self, host: Isolated, model: Model, wanted: Sequence[int], settings: Settings):
        super().__init__(model, wanted, settings)
        self._host, self._key, self._is_fresh = host, next(_keys), True
        _in_use[self._key] = self
        self._connect()

    def run(self, inputs: Sequence[Value]) -> list[Any]:
        self._connect()
        is_fresh, self._is_fresh = self._is_fresh, False
        return list(self._call(_run, self._key, list(inputs), is_fresh))

    def reset(self) -> None:
        self._is_fresh = True

    def close(self) -> None:
        _in_use.pop(self._key, None)

    def _connect(self) -> None:
        """Open the session in the child, which may be a new one after a crash."""
        host, model = self._host, self.model
        if self._call(_keep, self._key, set(_in_use)):
            return
        if not self._is_fresh:
            raise located(RunError(f"{host.name} lost the state of earlier steps"), model)
        # Imports must not count against the model's time.
        self._call(_prepare, host.runtime, model.format, host.extensions, is_timed=False)
        signature = signature_of(model)
        request = _Request(
            model.origin.absolute() if isinstance(model.origin, Path) else model.origin,
            signature.key if signature else None,
            [(tensor, model.graph.tensors[tensor].name) for tensor in self.wanted],
            self.settings,
        )
        self._call(_open, self._key, host.runtime, request)

    def _call(self, function: Callable[..., Any], *arguments: Any, is_timed: bool = True) -> Any:
        timeout = self._host.timeout if is_timed else None
        try:
            return self._host.child.call(function, *arguments, timeout=timeout)
        except ChildError as error:
            kind = BreakdownError if isinstance(error, ChildTimeoutError) else CrashError
            raise located(kind(error.cause), self.model) from error
        except LuciError as error:
            raise located(error, self.model) from None


def _keep(key: int, in_use: set[int]) -> bool:
    """Close the sessions that nobody needs, and say whether this one is open."""
    for unused in _sessions.keys() - in_use:
        _sessions.pop(unused).close()
    return key in _sessions


def _prepare(runtime: Runtime, format: str, extensions: Extensions | None) -> None:
    warnings.simplefilter("ignore")
    if extensions:
        extensions.install()
    if isinstance(runtime, Package):
        runtime.load()
    preload(format)


def _open(key: int, runtime: Runtime, request: _Request) -> None:
    model = load(request.origin, signature=request.signature, limits=request.settings.limits)
    # A custom operator that only the parent knows may have added constants there.
    names = [info.name for info in model.graph.tensors]
    wanted = [
        at if names[at : at + 1] == [name] else names.index(name) for at, name in request.wanted
    ]
    _sessions[key] = runtime.open(model, wanted, request.settings)


def _run(key: int, inputs: list[Value], is_fresh: bool) -> list[Any]:
    if is_fresh:
        _sessions[key].reset()
    return _sessions[key].run(inputs)
