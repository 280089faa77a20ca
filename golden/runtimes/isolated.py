"""onnxruntime in a child process, since some models crash it."""

from __future__ import annotations

import itertools
import os
import weakref
from collections.abc import Sequence
from pathlib import Path

from luci_interp.core import Model, Value
from luci_interp.golden.runtimes.base import Oracle, OracleError, shared_child
from luci_interp.golden.workers.isolation import ChildError
from luci_interp.loaders import load

_keys = itertools.count()
# In the parent: the oracles in use. In the child: their sessions.
_in_use: weakref.WeakValueDictionary[int, Oracle] = weakref.WeakValueDictionary()
_sessions: dict[int, Oracle] = {}


class IsolatedOnnxRuntime(Oracle):
    name = "onnxruntime"

    def __init__(self, model: Model, wanted: Sequence[int] | None = None) -> None:
        super().__init__(model, wanted)
        self._key = next(_keys)
        _in_use[self._key] = self

    def run(self, inputs: Sequence[Value]) -> list[Value]:
        child, origin = shared_child(os.getpid()), self.model.origin
        try:
            if not child.call(_keep, self._key, set(_in_use)):
                place = origin.absolute() if isinstance(origin, Path) else origin
                names = [self.model.graph.tensors[tensor].name for tensor in self.wanted]
                child.call(_open, self._key, place, names)
            return child.call(_run, self._key, list(inputs))
        except ChildError as error:
            raise self.refusal(error) from error
        except OracleError as error:
            error.file = self.model.name
            raise


def _keep(key: int, in_use: set[int]) -> bool:
    """Close the sessions that nobody needs, and say whether this one is open."""
    for unused in _sessions.keys() - in_use:
        del _sessions[unused]
    return key in _sessions


def _open(key: int, origin: Path | bytes, names: list[str]) -> None:
    from luci_interp.golden.runtimes.onnxruntime import OnnxRuntime

    model = load(origin)
    # A custom operator that only the parent knows may have added constants there.
    positions = {info.name: at for at, info in reversed(list(enumerate(model.graph.tensors)))}
    _sessions[key] = OnnxRuntime(model, [positions[name] for name in names], unsaturated=True)


def _run(key: int, inputs: list[Value]) -> list[Value]:
    return _sessions[key].run(inputs)
