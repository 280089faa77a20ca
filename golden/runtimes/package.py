"""A runtime that is a Python package."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import metadata
from pkgutil import resolve_name
from typing import Any, Self

from luci_interp.core import LuciError, Model, Value
from luci_interp.golden.runtimes.base import (
    DeclinedError,
    RunError,
    Runtime,
    Session,
    Settings,
    check_format,
    located,
)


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

    def version(self) -> str:
        try:
            return metadata.version(self.distribution)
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
        with self.explaining(model):
            return _Explained(self, self.load()(model, wanted, settings))

    @contextmanager
    def explaining(self, model: Model) -> Iterator[None]:
        """Turn whatever the package raises into one line of ours."""
        try:
            yield
        except LuciError as error:
            raise located(error, model) from error.__cause__
        except Exception as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            declines = self.declines and re.search(self.declines, cause, re.IGNORECASE)
            kind = DeclinedError if declines else RunError
            raise located(kind(f"{self.name} cannot run it: {cause}"), model) from error


class _Explained(Session):
    def __init__(self, package: Package, session: Session) -> None:
        super().__init__(session.model, session.wanted, session.settings)
        self._package, self._session = package, session

    def run(self, inputs: Sequence[Value]) -> list[Any]:
        with self._package.explaining(self.model):
            return self._session.run(inputs)

    def reset(self) -> None:
        self._session.reset()
