"""The table from a builtin operator to the function that translates it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from luci_interp.core import Kernel
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.schema import OPERATOR_CODES
from luci_interp.loaders.translation import KernelSpec, import_mappings

Translator: TypeAlias = Callable[[CircleNode], KernelSpec]

_TABLE: dict[str, Translator] = {}


def maps(*operators: str) -> Callable[[Translator], Translator]:
    def register(translator: Translator) -> Translator:
        for operator in operators:
            if operator not in OPERATOR_CODES or operator in _TABLE:
                raise ValueError(f"{operator} is not in the schema, or is mapped twice")
            _TABLE[operator] = translator
        return translator

    return register


def maps_plainly(kernels: dict[str, type[Kernel[Any]]]) -> None:
    """Map operators that have no options."""
    for operator, kernel in kernels.items():
        maps(operator)(_always(KernelSpec(kernel)))


def _always(spec: KernelSpec) -> Translator:
    return lambda node: spec


@cache
def table() -> dict[str, Translator]:
    import_mappings(f"{__package__}.operators")
    return _TABLE
