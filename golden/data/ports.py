"""A model's inputs, as the data sees them."""

import math
import re
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from luci_interp.core import DataType, InputError, Model, Shape, TensorInfo, TensorType
from luci_interp.core.context import Limits
from luci_interp.core.feeds import find_port, refusal
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.data.expressions import size_of, substituted, variables
from luci_interp.golden.data.roles import Role, Roles, text_axis
from luci_interp.golden.data.samples import DataOptions

Item = TypeVar("Item")

_CONTAINED_TENSOR = re.compile(r"((?:optional |sequence of )+)(\w+)\[(.*)\]")
_HIGHEST_RANK = 64
# What exporters call an axis that they know nothing of.
PLACEHOLDER = re.compile(r"unk__\d+|\?|None|-1")
_NEW, _PAST = "sequence_length", "past_sequence_length"
_KNOWN_SUMS = {"total_sequence_length": f"{_PAST} + {_NEW}"}


@dataclass(frozen=True)
class Port:
    """One input. Unlike a model, it is cheap to send to a worker."""

    position: int
    # Its own name, then those that signatures give it.
    names: tuple[str, ...]
    # Of the tensor, or of the tensors in a sequence or optional. None if the model does not say.
    type: TensorType | None
    # How a sequence, map or optional is declared.
    container: str = ""
    stored_shape: Shape | None = None
    # The axis of a cache that is empty at the first step.
    empty_axis: int | None = None

    @property
    def name(self) -> str:
        return self.names[0]

    def tensor_type(self, label: str) -> TensorType:
        """The type, for a file that holds no type of its own."""
        if self.type is None or "sequence" in self.container:
            raise InputError(f"{label}: cannot be given to {self}; use a .pb file")
        return self.type

    def __str__(self) -> str:
        return f"input '{self.name}' ({self.container or self.type or 'of no declared type'})"


def ports_of(model: Model, options: DataOptions) -> list[Port]:
    """The inputs, with the open axes that `options.shape` settles filled in."""
    ports = [
        Port(
            at, tuple(model.names_of(tensor)), _type(info), info.container or "", info.stored_shape
        )
        for at, (tensor, info) in enumerate(zip(model.graph.inputs, model.inputs))
    ]
    ports = _related(ports, options.roles_in(model))
    given = by_position(model, options.shape)
    named: dict[int | str | None, int] = {}
    for at, shape in given.items():
        declared = ports[at].type
        fits = declared is not None and declared.admits(tuple(shape))
        if declared is None or not fits or min(shape, default=0) < 0:
            raise refusal(model, f"{ports[at]} cannot have the shape {format_shape(shape)}")
        named |= {a: size for a, size in zip(declared.shape or (), shape) if isinstance(a, str)}
    named = _solved(named, ports)
    for at, port in enumerate(ports):
        if port.type is None or (port.type.shape is None and at not in given):
            continue
        axes = [
            substituted(axis, named) if isinstance(axis, str) else axis
            for axis in given.get(at, port.type.shape or ())
        ]
        if options.stored_sizes and axes and not (isinstance(axes[0], int) or port.empty_axis == 0):
            axes[0] = port.stored_shape[0] if port.stored_shape else 1
        ports[at] = replace(port, type=replace(port.type, shape=tuple(axes)))
    return ports


def _axes(port: Port) -> list[int | str | None]:
    return list((port.type and port.type.shape) or ())


def _with_axes(port: Port, axes: Sequence[int | str | None]) -> Port:
    if port.type is None or port.type.shape is None:
        return port
    return replace(port, type=replace(port.type, shape=tuple(axes)))


def _is_named(axis: object) -> bool:
    return isinstance(axis, str) and axis.isidentifier() and not PLACEHOLDER.fullmatch(axis)


def _related(ports: list[Port], roles: Roles) -> list[Port]:
    """A mask is as long as the cache and the tokens together, whatever its axis is called."""
    shapes = [_axes(port) for port in ports]
    names = {axis for shape in shapes for axis in shape}
    sums = _KNOWN_SUMS if {_PAST, _NEW} <= names else {}
    shapes = [[sums.get(str(axis), axis) for axis in shape] for shape in shapes]
    if roles.tokens is None or not (roles.growing or roles.followers):
        return list(map(_with_axes, ports, shapes))

    def tie(at: int, axis: int, name: int | str | None) -> None:
        if not isinstance(shapes[at][axis], int):
            shapes[at][axis] = name

    tokens = list(shapes[roles.tokens])
    along = text_axis(tuple(tokens))
    new = tokens[along]
    if not (isinstance(new, int) or _is_named(new)):
        new = _NEW
        for at, shape in enumerate(shapes):
            if len(shape) == len(tokens) and not _is_named(shape[along]):
                tie(at, along, new)
    lengths = (shapes[at][axis] for at, axis in roles.growing.items())
    past = next((name for name in lengths if _is_named(name) and name != new), _PAST)
    tie(roles.tokens, along, new)
    for at, axis in roles.growing.items():
        tie(at, axis, past)
        ports[at] = replace(ports[at], empty_axis=axis if roles.starts_empty else None)
    for at in roles.of_kind(Role.POSITIONS, Role.MASK, Role.BIAS):
        is_mask, rank = roles.followers[at] is not Role.POSITIONS, len(shapes[at])
        if rank:
            tie(at, -1, f"{past} + {new}" if is_mask and roles.growing else new)
        if is_mask and rank > 2:
            tie(at, -2, new)
        if along and rank in (2, 4):
            tie(at, 0, tokens[0])
    return list(map(_with_axes, ports, shapes))


def _solved(named: dict[int | str | None, int], ports: Sequence[Port]) -> dict[Any, int]:
    """A mask's given length settles the cache's, or else the number of tokens."""
    empty = {_axes(port)[port.empty_axis] for port in ports if port.empty_axis is not None}
    sizes: dict[Any, int] = dict(named)
    for formula, total in named.items():
        unknown = [name for name in variables(str(formula)) or () if name not in sizes]
        if unknown[1:]:
            sizes |= dict.fromkeys(empty.intersection(unknown), 0)
            unknown = [name for name in unknown if name not in sizes]
        if len(unknown) == 1:
            at_0, at_1 = (size_of(str(formula), sizes | {unknown[0]: n}) or 0 for n in (0, 1))
            if at_1 > at_0 <= total and (total - at_0) % (at_1 - at_0) == 0:
                sizes[unknown[0]] = (total - at_0) // (at_1 - at_0)
    return sizes


def by_position(model: Model, given: Mapping[str | int, Item]) -> dict[int, Item]:
    found = {position_of(model, key): item for key, item in given.items()}
    if len(found) < len(given):
        raise refusal(model, "an input is given twice, under two names")
    return found


def position_of(model: Model, key: str | int) -> int:
    """On a command line a position is text, so digits that name no input count as one."""
    names = {name for tensor in model.graph.inputs for name in model.names_of(tensor)}
    is_number = isinstance(key, str) and key.isdecimal() and key not in names
    return find_port(model, int(key) if is_number else key, "input")


def keys_by_name(ports: Sequence[Port], keys: Container[str]) -> list[str] | None:
    """For each input, the key that is one of its names. None unless each has its own."""
    return _distinct_keys([port.names for port in ports], keys)


def keys_by_position(ports: Sequence[Port], keys: Collection[str]) -> list[str] | None:
    """Likewise for "0", "1" or NumPy's "arr_0", "arr_1", if no key is left over."""
    spellings = [(f"{at}", f"arr_{at}") for at in range(len(ports))]
    return _distinct_keys(spellings, keys) if len(keys) == len(ports) else None


def _distinct_keys(spellings: Sequence[Sequence[str]], keys: Container[str]) -> list[str] | None:
    found = [key for names in spellings for key in [name for name in names if name in keys][:1]]
    return found if len(set(found)) == len(spellings) else None


def check_size(shape: Shape, item_bytes: int, limits: Limits, what: str) -> None:
    """Refuse an array that is too large, or that NumPy cannot describe even if it is empty."""
    if len(shape) > _HIGHEST_RANK or min(shape, default=0) < 0:
        raise InputError(f"{what} cannot have the shape {format_shape(shape)}")
    limits.check_bytes(math.prod(size or 1 for size in shape) * max(item_bytes, 1), what)


def _type(info: TensorInfo) -> TensorType | None:
    found = _CONTAINED_TENSOR.fullmatch(info.container or "")
    if found is None:
        return info.type
    words = found[3].split(",") if found[3] else []
    axes = tuple(int(a) if a.isdecimal() else None if a == "?" else a for a in words)
    return TensorType(DataType[found[2].upper()], None if words == ["..."] else axes)
