"""A runtime from outside: an object that a caller passes, or that another package registers."""

from collections.abc import Sequence
from importlib.metadata import EntryPoint
from typing import Any

import numpy as np

from luci_interp.core import DataType, InputError, Model, Value
from luci_interp.golden.runtimes.base import RunError, Runtime, Session, Settings, check_format
from luci_interp.golden.runtimes.package import Explained, explaining
from luci_interp.loaders import FORMATS

ENTRY_POINTS = "luci_interp.runtimes"
_DECLINES = "^NotImplementedError"


class Foreign(Runtime):
    """The engine has `open(model)`, which gives something with `run(inputs)`."""

    def __init__(self, engine: Any, name: str | None = None) -> None:
        if not callable(getattr(engine, "open", None)):
            kind = type(engine).__name__
            raise InputError(f"a backend is a name, or an object with `open(model)`, not {kind}")
        self._engine = engine
        self.name = name or str(getattr(engine, "name", type(engine).__name__))
        self.formats = getattr(engine, "formats", tuple(FORMATS))

    def version(self) -> str:
        return str(getattr(self._engine, "version", "unknown"))

    def precision(self) -> DataType:
        return DataType.from_numpy(np.dtype(getattr(self._engine, "precision", np.float32)))

    def open(self, model: Model, wanted: Sequence[int], settings: Settings) -> Session:
        check_format(self, model)
        with explaining(self, model, _DECLINES):
            return Explained(self, _Adapter(self._engine, model, wanted, settings), _DECLINES)


class Registered(Runtime):
    """An entry point that names an engine or its class. It loads only where it runs."""

    def __init__(self, point: EntryPoint) -> None:
        self.name, self.formats = point.name, tuple(FORMATS)
        self._target = point.value
        self._version = point.dist.version if point.dist else "unknown"

    def version(self) -> str:
        return self._version

    def precision(self) -> DataType:
        return self._loaded().precision()

    def open(self, model: Model, wanted: Sequence[int], settings: Settings) -> Session:
        return self._loaded().open(model, wanted, settings)

    def _loaded(self) -> Foreign:
        try:
            found = EntryPoint(self.name, self._target, ENTRY_POINTS).load()
            engine = found() if isinstance(found, type) else found
        except Exception as error:
            raise InputError(
                f"{self.name} cannot be loaded from {self._target}: {error}"
            ) from error
        return Foreign(engine, self.name)


class _Adapter(Session):
    def __init__(self, engine: Any, model: Model, wanted: Sequence[int], settings: Settings):
        super().__init__(model, wanted, settings)
        self._engine, self._session, self._is_used = engine, engine.open(model), False

    def run(self, inputs: Sequence[Value]) -> list[Any]:
        self._is_used, outputs = True, self.model.graph.outputs
        # The engine may write to its inputs, and use its outputs' memory again.
        results = [_copied(each) for each in self._session.run([*map(_copied, inputs)])]
        if len(results) != len(outputs):
            raise RunError(f"it gives {len(results)} outputs, but the model has {len(outputs)}")
        return [results[outputs.index(tensor)] for tensor in self.wanted]

    def reset(self) -> None:
        if hasattr(self._session, "reset"):
            self._session.reset()
        elif self._is_used:
            self.close()
            self._session = self._engine.open(self.model)
        self._is_used = False

    def close(self) -> None:
        if hasattr(self._session, "close"):
            self._session.close()


def _copied(value: Any) -> Any:
    return value if value is None or isinstance(value, list | dict) else np.array(value)
