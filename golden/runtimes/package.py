"""A runtime that is a Python package."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import metadata
from pkgutil import resolve_name
from typing import Any, Self

from luci_interp.core import DataType, InputError, LuciError, Model, Value
from luci_interp.golden.runtimes.base import (
    DeclinedError,
    RunError,
    Runtime,
    Session,
    Settings,
    check_format,
    located,
)
from luci_interp.golden.runtimes.versions import installed_version

# A file, a line and a function's signature.
_PLACE_IN_CPP = re.compile(r"/\S+\.(h|cc):\d+ [^()]*::[^()]*\([^()]*\) (const )?")


class DeviceSession(Session):
    """Of a runtime that has a choice of devices. It is made with a device and its options too."""

    @classmethod
    @abstractmethod
    def precision_on(cls, device: str, options: Mapping[str, str]) -> DataType:
        """Raises if there is no such device, or no such option."""


@dataclass
class Package(Runtime):
    name: str
    formats: Collection[str]
    # What pip calls it.
    distribution: str
    # Its session's class, as "module:name", so that the package loads only where it runs.
    session: str
    # The class that serves as a reference, and shows inner tensors, if it has one.
    reference_session: str | None = None
    # How its messages say that it lacks something.
    declines: str | None = None
    arithmetic: str | None = None
    # The extra of ours that installs it.
    extra: str | None = None
    description: str | None = None
    is_optimized: bool = False
    # Where it runs, if there is a choice, and its own settings there. Its session takes both.
    device: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return (self.description or self.name).format(device=self.device)

    def on(self, choice: str) -> Self:
        """From such text as "CUDAExecutionProvider,use_tf32=0"."""
        parts = [[word.strip() for word in part.split("=", 1)] for part in choice.split(",")]
        devices = [part[0] for part in parts if len(part) == 1]
        if self.device is None:
            raise InputError(f"{self.name} takes no device or options, but got '{choice}'")
        if len(devices) > 1 or not all(map(all, parts)):
            raise InputError(f"{self.name}: '{choice}' is not like DEVICE or DEVICE,OPTION=VALUE")
        options = {part[0]: part[1] for part in parts if len(part) == 2}
        device = next(iter(devices), self.device)
        return replace(self, name=f"{self.name}:{choice}", device=device, options=options)

    def precision(self) -> DataType:
        session = self.load()
        if not issubclass(session, DeviceSession):
            return DataType.FLOAT32
        try:
            return session.precision_on(self.device or "", self.options)
        except Exception as error:
            raise RunError(f"{self.name}: {_last_words(error)}") from error

    def version(self) -> str:
        try:
            return installed_version(self.distribution)
        except metadata.PackageNotFoundError:
            advice = f"luci-interp's `{self.extra}` extra" if self.extra else self.distribution
            raise RunError(f"{self.name} is not installed: install {advice}") from None

    def shows(self, model: Model, tensor: int) -> bool:
        return self.session == self.reference_session or tensor in model.graph.outputs

    def as_reference(self) -> Self:
        return replace(self, session=self.reference_session or self.session)

    def load(self) -> type[Session]:
        self.version()
        session: type[Session] = resolve_name(self.session)
        return session

    def open(self, model: Model, wanted: Sequence[int], settings: Settings) -> Session:
        check_format(self, model)
        choice = () if self.device is None else (self.device, self.options)
        with explaining(self, model, self.declines):
            return Explained(self, self.load()(model, wanted, settings, *choice), self.declines)


@contextmanager
def explaining(runtime: Runtime, model: Model, declines: str | None = None) -> Iterator[None]:
    """Turn whatever the runtime raises into one line of ours."""
    try:
        yield
    except LuciError as error:
        raise located(error, model) from error.__cause__
    except Exception as error:
        cause = _PLACE_IN_CPP.sub("", " ".join(f"{type(error).__name__}: {error}".split()))
        is_declined = declines and re.search(declines, cause, re.IGNORECASE)
        kind = DeclinedError if is_declined else RunError
        raise located(kind(f"{runtime.name} cannot run it: {cause}"), model) from error


def _last_words(error: Exception) -> str:
    """C++ libraries put their call stack first."""
    return str(error).strip().rpartition("\n")[2] or type(error).__name__


class Explained(Session):
    def __init__(self, runtime: Runtime, session: Session, declines: str | None) -> None:
        super().__init__(session.model, session.wanted, session.settings)
        self._session = session
        self._explaining = partial(explaining, runtime, session.model, declines)

    def run(self, inputs: Sequence[Value]) -> list[Any]:
        with self._explaining():
            return self._session.run(inputs)

    def reset(self) -> None:
        with self._explaining():
            self._session.reset()

    def close(self) -> None:
        self._session.close()
