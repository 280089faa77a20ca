"""Find a package's public names: its kernels, and all that their params are made of."""

from __future__ import annotations

import dataclasses
import importlib
import inspect
import pkgutil
import typing
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from luci_interp.core import Kernel

_ROOT = __name__.rpartition(".")[0]


def exports_of(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. Its modules load when a name is first asked for."""

    def attribute(name: str) -> Any:
        if name == "__all__":
            return names()
        # Python asks here for a submodule too, before it imports one.
        if name[:1].isupper() and name in _public_classes(package):
            return _public_classes(package)[name]
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    def names() -> list[str]:
        return sorted(_public_classes(package))

    return attribute, names


@cache
def _public_classes(package: str) -> dict[str, type]:
    found: list[type] = []
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        for kernel in vars(importlib.import_module(module.name)).values():
            if _is_complete_kernel(kernel) and kernel.__module__ == module.name:
                bases = (b for each in kernel.__mro__ for b in getattr(each, "__orig_bases__", ()))
                found += [
                    kernel,
                    *(c for b in bases for a in typing.get_args(b) for c in _parts(a)),
                ]
    return {each.__name__: each for each in found}


def _is_complete_kernel(value: Any) -> bool:
    """One that is abstract, or whose params are left open, is only there to be derived from."""
    if not (inspect.isclass(value) and issubclass(value, Kernel)) or value.__name__[0] == "_":
        return False
    return not (inspect.isabstract(value) or vars(value)["__parameters__"])


def _parts(annotation: Any) -> Iterator[type]:
    """Our classes that a value of this type is made of."""
    for argument in typing.get_args(annotation):
        yield from _parts(argument)
    if inspect.isclass(annotation) and annotation.__module__.startswith(_ROOT):
        yield annotation
        if dataclasses.is_dataclass(annotation) or issubclass(annotation, tuple):
            for field in typing.get_type_hints(annotation).values():
                yield from _parts(field)
