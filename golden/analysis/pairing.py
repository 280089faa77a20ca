"""Which input and output of the converted model stands for which of the source."""

from __future__ import annotations

import copy
import fnmatch
import itertools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TypeVar

import numpy as np

from luci_interp.core import Array, DataType, InputError, Model, Shape, TensorInfo, Value
from luci_interp.core.feeds import find_port
from luci_interp.core.tensor_type import OpenShape, format_shape
from luci_interp.golden.analysis.channels import Channels, find_channels
from luci_interp.golden.analysis.reductions import input_grid
from luci_interp.golden.analysis.text_ports import TextPorts
from luci_interp.golden.data.roles import roles_of
from luci_interp.golden.numerics.values import is_float, real_values
from luci_interp.kernels.common.layout import Layout

Axis = TypeVar("Axis")
# The source's axes in the converted model's order.
Order = tuple[int, ...]

_UNCHECKED = "is not in the source: unchecked"


class Reading(Enum):
    """What is known of a converted port's layout, for where the shapes allow several."""

    UNTOLD = auto()
    # The graphs show that it is the source's, or that the channels have moved to this place.
    KEPT = auto()
    CHANNELS_LAST = auto()
    CHANNELS_FIRST = auto()
    # The user has said that it is channels-last.
    FORCED = auto()


def reordered(axes: Sequence[Axis], order: Order | None) -> tuple[Axis, ...]:
    return tuple(axes) if order is None else tuple(axes[axis] for axis in order)


def layout_name(order: Order) -> str:
    return "channels-last" if order[-1] == 1 else "channels-first"


def _fits(ours: OpenShape, theirs: OpenShape) -> bool:
    return len(ours) == len(theirs) and all(
        a == b or not (isinstance(a, int) and isinstance(b, int)) for a, b in zip(ours, theirs)
    )


def find_layout(
    source: OpenShape, converted: OpenShape, reading: Reading = Reading.UNTOLD
) -> Order | None:
    """Decided by the shapes and the reading, never by what would agree. None if no layout fits."""
    rank = len(source)
    kept, last = tuple(range(rank)), (0, *range(2, rank), 1)
    first = (0, rank - 1, *range(1, rank - 1))
    by_reading = {
        Reading.FORCED: [last, first],
        Reading.CHANNELS_LAST: [last, kept, first],
        Reading.CHANNELS_FIRST: [first, kept, last],
    }
    orders = by_reading.get(reading, [kept, last, first]) if rank >= 3 else [kept]
    fitting = [order for order in orders if _fits(reordered(source, order), converted)]

    def equal_sizes(order: Order) -> int:
        return sum(
            a == b and isinstance(a, int) for a, b in zip(reordered(source, order), converted)
        )

    return max(fitting, key=equal_sizes, default=None)


def is_cube(shape: Shape) -> bool:
    """Whether it is the same in both layouts."""
    return len(shape) >= 3 and find_layout(shape, shape, Reading.FORCED) is not None


def is_identity(order: Order | None) -> bool:
    return order is None or order == tuple(range(len(order)))


@dataclass(frozen=True)
class Link:
    """A pair of inputs or of outputs, by their positions."""

    source: int
    converted: int
    reading: Reading = Reading.UNTOLD
    # An output that the next step takes in, beside others that are the model's answer.
    is_cache: bool = field(default=False, compare=False)

    @property
    def moves_channels(self) -> bool:
        return self.reading not in (Reading.UNTOLD, Reading.KEPT)


class Pairing:
    def __init__(
        self,
        source: Model,
        converted: Model,
        channels_last: Collection[str] = (),
        carry: Mapping[str, str] | None = None,
        held: Mapping[int, Value] | None = None,
    ) -> None:
        self.source, self.converted = source, converted
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.channels_last = set(channels_last)
        self.text = TextPorts(source, converted, _have_one_shape, carry or {}, held or {})
        inputs, outputs = self._pair("input"), self._pair("output")
        keeps_a_layout = any(pair.keeps_layout for pair in (*inputs, *outputs))
        self.inputs, self.outputs = (
            [pair.link(self.channels_last, keeps_a_layout) for pair in pairs]
            for pairs in (inputs, outputs)
        )
        self.inputs.sort(key=lambda link: link.converted)
        self.text.settle(*({e.source: e.converted for e in s} for s in (self.inputs, self.outputs)))
        self._mark_cache()
        # The source's outputs that need no counterpart.
        self.ignored = self.text.unpaired["output"][0]
        self._cache = [link for link in self.outputs if self._is_carried(link)]
        for name in self.channels_last.difference(self._all_names()):
            raise InputError(f"--channels-last: neither model has an input or output '{name}'")
        self._check_all_inputs_are_fed()
        self._input_orders = {link: self._input_order(link) for link in self.inputs}

    def input_order(self, link: Link) -> Order | None:
        return self._input_orders[link]

    def counting(self, names: Collection[str]) -> Pairing:
        """With only these outputs, by their names in either model. A name may have wildcards."""
        chosen: set[int] = set()
        for name in names:
            found = _outputs_named(self.source, name)
            theirs = set() if found else _outputs_named(self.converted, name)
            found |= {link.source for link in self.outputs if link.converted in theirs}
            if theirs and not found:
                raise self._refusal(f"output '{name}' has no counterpart in {self.source.name}")
            chosen |= found or {find_port(self.source, name, "output")}
        return self._keeping(chosen) if names else self

    @property
    def compares_cache(self) -> bool:
        """Whether a step of each model, fed the source's cache, shows all that the step does."""
        return self.text.shares_cache and set(self._cache) <= set(self.outputs)

    def implied_inputs(self) -> tuple[set[int], set[int]]:
        """Of each model: those that the text's length settles, if one model lacks some of them."""
        roles = self.text.source.roles
        ours = {*roles.followers, *roles.carried} if roles.is_strict else set()
        linked = {link.converted for link in self.inputs if link.source in ours}
        return ours, linked | self.text.unpaired["input"][1]

    def with_cache(self) -> Pairing:
        """With the outputs that the next step takes in, whether or not they count."""
        whole = copy.copy(self)
        whole.outputs = list(dict.fromkeys([*self.outputs, *self._cache]))
        return whole

    def of_converted(self) -> Pairing:
        """The converted model with itself, on the outputs that count here."""
        model, carried = self.converted, self.text.converted.roles.carried
        named = roles_of(model).carried
        carry = {
            model.outputs[out].name: model.inputs[at].name
            for at, out in carried.items()
            if at not in named
        }
        alone = Pairing(model, model, carry=carry)
        is_narrowed = self.ignored != self.text.unpaired["output"][0]
        return alone._keeping({link.converted for link in self.outputs}) if is_narrowed else alone

    def _keeping(self, outputs: set[int]) -> Pairing:
        narrowed = copy.copy(self)
        narrowed.outputs = [link for link in self.outputs if link.source in outputs]
        narrowed.ignored = set(range(len(self.source.outputs))) - outputs
        narrowed.warnings = [each for each in self.warnings if not each.endswith(_UNCHECKED)]
        narrowed._mark_cache()
        return narrowed

    def _is_carried(self, link: Link) -> bool:
        return link.converted in self.text.converted.roles.carried.values()

    def _mark_cache(self) -> None:
        has_answer = not all(map(self._is_carried, self.outputs))
        self.outputs = [
            replace(link, is_cache=has_answer and self._is_carried(link)) for link in self.outputs
        ]

    def converted_inputs(self, values: Sequence[Value]) -> list[Value]:
        """A sample for the source, in the converted model's order, layouts and types."""
        found = {link.converted: self._convert(link, values[link.source]) for link in self.inputs}
        found |= self.text.made_inputs(values)
        return [found[at] for at in sorted(found)]

    def unrounded_inputs(self, values: Sequence[Value]) -> list[Array | None]:
        """The real values that the converted model's inputs stand for, in its layouts."""
        found: list[Array | None] = [None] * len(self.converted.inputs)
        for link in self.inputs:
            if isinstance(value := values[link.source], np.ndarray):
                found[link.converted] = self._laid_out(link, value)
        return found

    def carry_back(self, converted: Sequence[Value], source: list[Value]) -> None:
        """Replace the source's float inputs with the converted model's real values for them."""
        for link in self.inputs:
            ours, theirs = source[link.source], converted[link.converted]
            if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray) and is_float(ours):
                order = self.input_order(link) or ()
                source[link.source] = in_source_layout(theirs, order).astype(ours.dtype, order="C")

    def implied_ranges(self) -> dict[int, tuple[float, float]]:
        """Bounds for the source's inputs, where the converted model's are quantized or flags."""
        ranges = {}
        for link in self.inputs:
            ours = self.source.inputs[link.source].type
            theirs = input_grid(self.converted.graph, self.converted.graph.inputs[link.converted])
            # A source that quantizes its input says better what it is meant for.
            own = input_grid(self.source.graph, self.source.graph.inputs[link.source])
            theirs = own if own and own.is_quantized else theirs
            if ours and theirs and theirs.element_type is DataType.BOOL is not ours.element_type:
                ranges[link.source] = (0.0, 1.0)
            elif ours and ours.element_type.is_float and theirs and theirs.quantization:
                scale, zero_point = theirs.quantization.scale[0], theirs.quantization.zero_point[0]
                low, high = (
                    scale * (code - zero_point) for code in theirs.element_type.finite_range
                )
                # A range like this was calibrated on standardized data. Filling it evenly would
                # more than double that data's spread.
                if theirs.element_type.is_integer and not (-8 < low < -2.5 and 2.5 < high < 8):
                    ranges[link.source] = (low, high)
        return ranges

    def with_inputs_swapped(self, a: int, b: int) -> Pairing:
        swapped = copy.copy(self)
        swapped.inputs = links = list(self.inputs)
        links[a], links[b] = (
            replace(links[a], source=links[b].source),
            replace(links[b], source=links[a].source),
        )
        swapped._input_orders = dict(zip(links, self._input_orders.values()))
        return swapped

    def fixed_shapes(self, sample: Sequence[Value]) -> dict[int, Shape]:
        """The sample's shapes where the converted model has fixed an axis at another size."""
        shapes: dict[int, Shape] = {}
        for link in self.inputs:
            theirs, value = self.converted.inputs[link.converted].type, sample[link.source]
            if theirs and theirs.shape is not None and isinstance(value, np.ndarray):
                order = self.input_order(link)
                back = None if order is None else tuple(np.argsort(order).tolist())
                axes = reordered(theirs.shape, back)
                free = itertools.chain(value.shape, itertools.repeat(1))
                sizes = tuple(
                    axis if isinstance(axis, int) else size for axis, size in zip(axes, free)
                )
                if link.source == self.text.source.roles.tokens and self.text.gives_last_alone:
                    sizes = (*sizes[:-1], 1)
                shapes |= {} if sizes == value.shape else {link.source: sizes}
        return shapes

    def _input_infos(self, link: Link) -> tuple[TensorInfo, TensorInfo]:
        return self.source.inputs[link.source], self.converted.inputs[link.converted]

    def _laid_out(self, link: Link, value: Array) -> Array:
        """The real values of a source's input, in the converted model's layout."""
        reals = real_values(value, self._input_infos(link)[0].type)
        order = self.input_order(link)
        # A sample of another rank is for the caller to refuse.
        return reals.transpose(order) if order and len(order) == reals.ndim else reals

    def _convert(self, link: Link, value: Value) -> Value:
        _, theirs = self._input_infos(link)
        if not isinstance(value, np.ndarray) or theirs.type is None:
            return value
        array = self._laid_out(link, value)
        stored = np.ascontiguousarray(theirs.type.nearest(array)).reshape(array.shape)
        is_rounded = theirs.type.is_quantized or (is_float(array) and is_float(stored))
        if not theirs.type.admits(stored.shape) or not (
            is_rounded or np.array_equal(stored, array)
        ):
            raise self._refusal(
                f"input '{theirs.name}' is {theirs.type}, which cannot hold this sample's "
                f"{array.dtype}{format_shape(array.shape)}"
            )
        return stored

    def _input_order(self, link: Link) -> Order | None:
        ours, theirs = self._input_infos(link)
        shapes = [info.type.shape for info in (ours, theirs) if info.type]
        ranks = [len(shape) for shape in shapes if shape is not None]
        if len(shapes) < 2 or not ranks:
            return None
        # An input of unknown rank has the other's, with every axis open.
        source, converted = ((None,) * ranks[0] if shape is None else shape for shape in shapes)
        order = find_layout(source, converted, link.reading)
        if order is None:
            raise self._refusal(
                f"input '{theirs.name}' is {theirs.type}, but the source's '{ours.name}' is "
                f"{ours.type}: they differ by more than the place of the channels"
            )
        if not is_identity(order):
            self.notes.append(
                f"Input '{ours.name}' is fed to the converted model {layout_name(order)}."
            )
        return order

    def _check_all_inputs_are_fed(self) -> None:
        fed = {link.converted for link in self.inputs} | self.text.unpaired["input"][1]
        for position, info in enumerate(self.converted.inputs):
            if position not in fed:
                raise self._refusal(f"input '{info.name}' has no counterpart in {self.source.name}")

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{self.converted.name}: {cause}")

    def _all_names(self) -> set[str]:
        return {
            name
            for model in (self.source, self.converted)
            for tensor in (*model.graph.inputs, *model.graph.outputs)
            for name in model.names_of(tensor)
        }

    def _pair(self, side: str) -> list[_Pair]:
        ours, theirs = (_ports(model, side) for model in (self.source, self.converted))
        pairs: dict[int, int] = {}
        own, made = self.text.unpaired[side]

        def by_role(left: _Ports, right: _Ports) -> dict[int, int]:
            return {a: b for a, b in self.text.pairs[side].items() if a in left and b in right}

        rules = _by_name, _by_signature, by_role, _by_bare_name, _by_number, _by_shape, _by_position
        for rule in rules:
            left = {at: port for at, port in enumerate(ours) if not (at in pairs or at in own)}
            taken = {*pairs.values(), *made}
            right = {at: port for at, port in enumerate(theirs) if at not in taken}
            found = rule(left, right)
            pairs |= found
            if rule in (_by_shape, _by_position) and len(left) > 1:
                self.notes += [
                    f"The {side} '{ours[a].info.name}' is paired with '{theirs[b].info.name}' "
                    "by shape and position."
                    for a, b in found.items()
                ]
        if side == "input":
            dropped = [port for at, port in enumerate(ours) if not (at in pairs or at in own)]
            self.warnings += [
                f"the converted model has no input for '{p.info.name}'" for p in dropped
            ]
        else:
            # The later steps check a cache.
            known = {*pairs.values(), *self.text.converted.roles.carried.values()}
            extra = [port for at, port in enumerate(theirs) if at not in known]
            self.warnings += [f"output '{p.info.name}' {_UNCHECKED}" for p in extra]
        return [_Pair(ours[a], theirs[b]) for a, b in sorted(pairs.items())]


@dataclass(frozen=True)
class _Port:
    position: int
    info: TensorInfo
    names: list[str]
    channels: Channels | None


@dataclass(frozen=True)
class _Pair:
    source: _Port
    converted: _Port

    @property
    def keeps_layout(self) -> bool:
        a, b = self.source.channels, self.converted.channels
        return a is not None and b is not None and a.layout is b.layout

    def link(self, channels_last: set[str], others_keep_layout: bool) -> Link:
        channels = self.source.channels and self.converted.channels
        if not channels_last.isdisjoint(self.source.names + self.converted.names):
            reading = Reading.FORCED
        elif self.keeps_layout:
            reading = Reading.KEPT
        # A transposition at one port, where the others have none, may be a stray one.
        elif channels is None or (channels.is_transposed and others_keep_layout):
            reading = Reading.UNTOLD
        elif channels.layout is Layout.CHANNELS_LAST:
            reading = Reading.CHANNELS_LAST
        else:
            reading = Reading.CHANNELS_FIRST
        return Link(self.source.position, self.converted.position, reading)


_Ports = dict[int, _Port]


def _ports(model: Model, side: str) -> list[_Port]:
    graph = model.graph
    return [
        _Port(at, graph.tensors[tensor], model.names_of(tensor), find_channels(graph, tensor))
        for at, tensor in enumerate(graph.inputs if side == "input" else graph.outputs)
    ]


def _outputs_named(model: Model, name: str) -> set[int]:
    names = list(enumerate(map(model.names_of, model.graph.outputs)))
    matching = (at for at, own in names if fnmatch.filter(own, name))
    return {at for at, own in names if name in own} or set(matching)


def _have_one_shape(ours: TensorInfo, theirs: TensorInfo) -> bool:
    """But for their layouts, and as far as they are declared."""
    a, b = (info.type.shape if info.type else None for info in (ours, theirs))
    return a is None or b is None or find_layout(a, b) is not None


def _by_key(left: _Ports, right: _Ports, keys: Callable[[_Port], list[str]]) -> dict[int, int]:
    """The pairs that share a key with each other and with nobody else."""
    matches = [
        (a, b) for a in left for b in right if set(keys(left[a])) & set(keys(right[b])) - {""}
    ]
    firsts, seconds = [a for a, _ in matches], [b for _, b in matches]
    return {a: b for a, b in matches if firsts.count(a) == seconds.count(b) == 1}


def _by_name(left: _Ports, right: _Ports) -> dict[int, int]:
    return _by_key(left, right, lambda port: port.names[:1])


def _by_signature(left: _Ports, right: _Ports) -> dict[int, int]:
    return _by_key(left, right, lambda port: port.names)


def _by_bare_name(left: _Ports, right: _Ports) -> dict[int, int]:
    """Without what TICO and TensorFlow add. Numbered names match by chance, so all or none."""
    decoration = re.compile(r"^.*::|^serving_default_|:0$")
    pairs = _by_key(left, right, lambda port: [decoration.sub("", name) for name in port.names])
    is_whole = len(pairs) == min(len(left), len(right))
    return pairs if is_whole and all(_likeness(left[a], right[b]) for a, b in pairs.items()) else {}


def _by_number(left: _Ports, right: _Ports) -> dict[int, int]:
    """litert-torch numbers the ports in its signature, and stores them in any order."""
    numbered = re.compile(r"(?:args|output)_(\d+)")
    found = (
        (numbered.fullmatch(name), at) for at, port in right.items() for name in port.names[1:]
    )
    pairs = {int(match[1]): at for match, at in found if match}
    is_whole = pairs.keys() == left.keys() and len(set(pairs.values())) == len(right) == len(left)
    return pairs if is_whole and all(_likeness(left[a], right[b]) for a, b in pairs.items()) else {}


def _likeness(ours: _Port, theirs: _Port) -> int:
    """2 for a fitting shape, 1 for a fitting one in another layout, else 0."""
    a, b = ours.info.type, theirs.info.type
    if a is None or b is None or a.shape is None or b.shape is None:
        return 1
    if (a.element_type.is_float or a.is_quantized) != (b.element_type.is_float or b.is_quantized):
        return 0
    order = find_layout(a.shape, b.shape)
    return 0 if order is None else 1 + is_identity(order)


def _by_shape(left: _Ports, right: _Ports) -> dict[int, int]:
    pairs: dict[int, int] = {}
    for wanted in (2, 1):
        for a in (at for at in left if at not in pairs):
            free = (at for at in right if at not in pairs.values())
            b = next((at for at in free if _likeness(left[a], right[at]) == wanted), None)
            if b is not None:
                pairs[a] = b
    return pairs


def _by_position(left: _Ports, right: _Ports) -> dict[int, int]:
    return dict(zip(left, right))


def in_source_layout(array: Array, order: Order) -> Array:
    """Any axes after those of the order stay last."""
    return array.transpose([*np.argsort(order).tolist(), *range(len(order), array.ndim)])
