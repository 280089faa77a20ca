"""The table from a builtin operator to the function that translates it."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from luci_interp.core import Kernel, UnsupportedError
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.schema import OPERATOR_CODES
from luci_interp.loaders.translation import KernelSpec, import_mappings

Translator: TypeAlias = Callable[[CircleNode], KernelSpec]

_TABLE: dict[str, Translator] = {}

# Why we leave out the operators whose names start so.
_REASONS = {
    "BCQ_": "the order of its bits and planes has no confirmed definition",
    "RUN_MODEL": "it runs another file, compiled for an NPU",
    "STABLEHLO_": "the StableHLO operators are another instruction set",
    "DELEGATE": "it stands for code that is not in the file",
    "CALL": "LiteRT has no kernel for it either",
    "CONCAT_EMBEDDINGS": "LiteRT has no kernel for it either",
    "PLACEHOLDER_": "it only marks a code that is stored in another field",
    "BUILTIN_": "it is newer than the schema that we know",
}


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


def find(operator: str) -> Translator:
    if operator not in table():
        reasons = [reason for start, reason in _REASONS.items() if operator.startswith(start)]
        raise UnsupportedError(": ".join([f"{operator} is not supported", *reasons]))
    return table()[operator]
