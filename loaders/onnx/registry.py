"""The table from an ONNX operator and opset to the function that translates it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

from luci_interp.core import Kernel
from luci_interp.loaders.translation import KernelSpec, import_mappings

if TYPE_CHECKING:
    from luci_interp.loaders.onnx.node import OnnxNode

Translator: TypeAlias = Callable[["OnnxNode"], KernelSpec]

ML = "ai.onnx.ml"
MICROSOFT = "com.microsoft"
TRAINING = "ai.onnx.preview.training"
PREVIEW = "ai.onnx.preview"

# The mappings were written against these. A later version of an operator may mean anything.
NEWEST_OPSETS = {"": 29, ML: 5, MICROSOFT: 1, TRAINING: 1, PREVIEW: 1}

_TABLE: dict[tuple[str, str], dict[int, Translator]] = defaultdict(dict)


def maps(*operators: str, since: int = 1, domain: str = "") -> Callable[[Translator], Translator]:
    """Translate these operators from opset `since`, until a mapping with a later one."""

    def register(translator: Translator) -> Translator:
        for operator in operators:
            if _TABLE[domain, operator].setdefault(since, translator) is not translator:
                raise ValueError(f"{operator} since opset {since} is mapped twice")
        return translator

    return register


def maps_plainly(kernels: dict[str, type[Kernel[Any]]], since: int = 1, domain: str = "") -> None:
    """Map operators that have no attributes."""
    for operator, kernel in kernels.items():
        maps(operator, since=since, domain=domain)(_always(KernelSpec(kernel)))


def _always(spec: KernelSpec) -> Translator:
    return lambda node: spec


@cache
def table() -> dict[tuple[str, str], dict[int, Translator]]:
    """By (domain, operator), then by the first opset that the translator serves."""
    import_mappings(f"{__package__}.operators")
    return dict(_TABLE)


def find(domain: str, operator: str, opset: int) -> Translator | None:
    versions = table().get((domain, operator), {})
    since = max((since for since in versions if since <= opset), default=None)
    return None if since is None else versions[since]
