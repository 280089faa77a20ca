"""Read a tensor and a slice from what the user typed. Nothing is evaluated."""

import difflib
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from types import EllipsisType
from typing import TypeAlias

from luci_interp.core import Graph, InputError, LuciError, Node, Shape, Tensor, TensorInfo
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.debugger.session import Scope, Stop
from luci_interp.golden.output.names import distinctly_shortened, shortened
from luci_interp.golden.output.text import printable
from luci_interp.kernels.linear.linear import Linear

Subscript: TypeAlias = tuple[int | slice | EllipsisType, ...]

_NAME_WIDTH = 32
_QUOTED = re.compile(r"""(['"])(.*?)\1(?=$|[\s\[])""")
_WORD = re.compile(r"[^\s\[]*")
_INTEGER = r"\s*([+-]?[0-9]{1,18})?\s*"
_ITEM = re.compile(f"{_INTEGER}(?:(:){_INTEGER}(?::{_INTEGER})?)?")


@dataclass(frozen=True)
class Mention:
    scope: Scope
    # Its position in the graph's tensors.
    tensor: int
    index: Subscript = ()

    @property
    def info(self) -> TensorInfo:
        return self.scope.graph.tensors[self.tensor]

    def __str__(self) -> str:
        return f"#{self.tensor} '{short_name(self.scope.graph, self.info.name)}'"

    def selection(self, shape: Shape) -> tuple[int | slice, ...]:
        """One item for each axis, checked against the shape, with no negative integer."""
        items = [item for item in self.index if not isinstance(item, EllipsisType)]
        if len(items) > len(shape):
            raise InputError(
                f"{self} is {format_shape(shape)}, which takes no {len(items)} indices"
            )
        gap = self.index.index(...) if ... in self.index else len(items)
        items[gap:gap] = [slice(None)] * (len(shape) - len(items))
        for axis, (item, size) in enumerate(zip(items, shape)):
            if isinstance(item, int) and not -size <= item < size:
                raise InputError(f"index {item} is outside axis {axis} of {format_shape(shape)}")
        return tuple(i % size if isinstance(i, int) else i for i, size in zip(items, shape))


def short_name(graph: Graph, name: str) -> str:
    """Of one of the graph's tensors or nodes, and unlike that of any other."""
    return _short_names(graph).get(name) or shortened(name, _NAME_WIDTH)


@cache
def _short_names(graph: Graph) -> dict[str, str]:
    names = [info.name for info in graph.tensors] + [node.name for node in graph.nodes]
    return distinctly_shortened(names, _NAME_WIDTH)


def aliases_of(scope: Scope) -> dict[str, int]:
    """Short names for the node's operands and results; at the end, for the model's."""
    node = scope.node
    ports = scope.graph if node is None else node
    found: dict[str, int | None] = {}
    if ports.inputs:
        first = node.operands[0] if node and node.operands else None
        found["X"] = first if first in ports.inputs and first is not None else ports.inputs[0]
    found |= _weights_and_bias(node) if node else {}
    found["Y"] = next(iter(ports.outputs), None)
    found |= {f"in{at}": tensor for at, tensor in enumerate(ports.inputs)}
    found |= {f"out{at}": tensor for at, tensor in enumerate(ports.outputs)}
    return {alias: tensor for alias, tensor in found.items() if tensor is not None}


def _weights_and_bias(node: Node) -> dict[str, int | None]:
    if node.kernel is not None and issubclass(node.kernel, Linear):
        operands = {Tensor(): tensor for tensor in node.operands}
        # A node with too few operands has no such roles, and fails when it runs.
        with suppress(LuciError):
            kernel = node.kernel(list(operands), [None], node.params)
            return {"W": operands.get(kernel.weights), "B": operands.get(kernel.bias)}
    return {}


def names_in(stop: Stop) -> dict[str, list[Mention]]:
    """By the name as it is shown. An inner graph's names hide those around it."""
    names: dict[str, list[Mention]] = {}
    for scope in stop.scopes:
        own: dict[str, list[Mention]] = {}
        for tensor, info in enumerate(scope.graph.tensors):
            if info.name:
                own.setdefault(printable(info.name), []).append(Mention(scope, tensor))
        names |= own
    return names


def read_reference(stop: Stop, text: str) -> tuple[Mention, str]:
    """The tensor that the text begins with, and the words after it. No text means `Y`."""
    found, rest = _read_tensor(stop, text or "Y")
    if not rest.startswith("["):
        return found, rest.strip()
    inside, bracket, rest = rest[1:].partition("]")
    if not bracket:
        raise InputError("the [ has no ]")
    return Mention(found.scope, found.tensor, _read_index(inside)), rest.strip()


def _read_tensor(stop: Stop, text: str) -> tuple[Mention, str]:
    names, scope = names_in(stop), stop.scope
    if quoted := _QUOTED.match(text):
        return _named(quoted[2], names, []), text[quoted.end() :]
    word, aliases = _WORD.findall(text)[0], aliases_of(scope)
    # A name may have spaces and brackets of its own.
    whole = (n for n in names if text.startswith(n) and text[len(n) : len(n) + 1] in ("", " ", "["))
    word = max([word, *whole], key=len)
    rest = text[len(word) :]
    if word in aliases:
        return Mention(scope, aliases[word]), rest
    if re.fullmatch(r"#[0-9]{1,18}", word):
        count = len(scope.graph.tensors)
        if int(word[1:]) >= count:
            raise InputError(f"there is no tensor {word}; this graph has {count}, from #0 on")
        return Mention(scope, int(word[1:])), rest
    return _named(word, names, list(aliases)), rest


def _named(name: str, names: dict[str, list[Mention]], aliases: list[str]) -> Mention:
    if name not in names:
        close = difflib.get_close_matches(name, names, 1)
        hint = (
            f"did you mean '{close[0]}'?"
            if close
            else f"give a name, a #position or {', '.join(aliases[:6]) or 'an alias'}"
        )
        raise InputError(f"there is no tensor '{name}'; {hint}")
    if len(names[name]) > 1:
        positions = ", ".join(f"#{each.tensor}" for each in names[name][:8])
        raise InputError(f"{len(names[name])} tensors are named '{name}': {positions}")
    return names[name][0]


def _read_index(text: str) -> Subscript:
    words = text.strip().removesuffix(",").split(",") if text.strip() else []
    items = tuple(map(_read_item, words))
    if items.count(...) > 1:
        raise InputError("a slice may have only one ...")
    return items


def _read_item(word: str) -> int | slice | EllipsisType:
    if word.strip() == "...":
        return ...
    found = _ITEM.fullmatch(word)
    if not found or not word.strip():
        raise InputError(f"'{word.strip()}' is not like 3, -1, 2:5, ::2 or ...")
    if not found[2]:
        return int(found[1])
    start, end, stride = (number and int(number) for number in found.group(1, 3, 4))
    if stride == 0:
        raise InputError("the step of a slice cannot be 0")
    return slice(start, end, stride)
