"""The errors that users see, and `check`, which kernels state their rules with."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import NoReturn, Protocol

# Modules that check on a kernel's behalf.
_HELPERS = ("luci_interp.core.", "luci_interp.kernels.common.operands")


class Site(Protocol):
    """A node, as far as messages need one. Its text says which it is."""

    @property
    def operator(self) -> str: ...


class LuciError(Exception):
    """Something could not be run. Reads as one line: the file, the node, the cause."""

    file: str | None = None
    node: Site | None = None

    @property
    def cause(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        place = [str(part) for part in (self.file, self.node) if part]
        return ": ".join([*place, self.cause])


class ModelError(LuciError):
    """A model file is missing, damaged or contradicts itself."""


class InputError(LuciError):
    """Data or an argument does not suit the model."""


class UnsupportedError(LuciError):
    """The model is legal, but we cannot compute it."""


class LimitError(LuciError):
    """The model asks for more memory, loop trips or nesting than `Limits` allows."""


class CheckError(LuciError):
    """An operator's operands or options break its rules."""

    operands: tuple[str, ...] = ()
    raised_at: str = ""

    def __str__(self) -> str:
        details = [f"operands {', '.join(self.operands)}"] if self.operands else []
        if self.raised_at:
            details.append(f"checked at {self.raised_at}")
        return super().__str__() + (f" ({'; '.join(details)})" if details else "")


class UnsupportedTypeError(CheckError, UnsupportedError):
    """A kernel does not take an element type."""


def check(condition: object, message: str) -> None:
    """Raise `CheckError` unless the condition holds. Unlike `assert`, it survives `python -O`."""
    if not condition:
        fail(message)


def fail(message: str, kind: type[CheckError] = CheckError) -> NoReturn:
    """Raise a `CheckError` that points at the kernel which states the rule."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_HELPERS):
        frame = frame.f_back
    error = kind(message)
    error.raised_at = f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"
    raise error
