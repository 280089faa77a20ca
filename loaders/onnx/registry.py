"""The table from an ONNX operator and opset to the function that translates it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeAlias

from onnx import AttributeProto

from luci_interp.core import Kernel
from luci_interp.loaders.custom import STANDARD_DOMAINS, find_kernel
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
    # A user's kernel replaces one of ours only if it names the domain.
    custom = find_kernel(operator, domain)
    if custom is None and not versions and domain not in STANDARD_DOMAINS:
        custom = find_kernel(operator)
    if custom is not None:
        return partial(_translate_custom, custom)
    return None if since is None else versions[since]


def _translate_custom(kernel: type[Kernel[Any]], node: OnnxNode) -> KernelSpec:
    readers: dict[int, Callable[[str], Any]] = {
        AttributeProto.INT: node.int,
        AttributeProto.FLOAT: node.float,
        AttributeProto.STRING: node.text,
        AttributeProto.TENSOR: node.tensor,
        AttributeProto.SPARSE_TENSOR: node.sparse_tensor,
        AttributeProto.INTS: lambda name: list(node.ints(name)),
        AttributeProto.FLOATS: lambda name: list(node.floats(name)),
        AttributeProto.STRINGS: lambda name: list(node.texts(name)),
    }
    # An attribute of another kind stays unread, which makes the node unsupported.
    params = {a.name: readers[a.type](a.name) for a in node.proto.attribute if a.type in readers}
    return KernelSpec(kernel, params)
