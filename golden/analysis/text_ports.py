"""Two decoders of one network may take other inputs: with a cache or none, with positions or none.

Ports that only one of them has stay unpaired. The source's then hold just what the text implies,
and the converted model's are made from the text.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from luci_interp.core import InputError, Model, TensorInfo, Value
from luci_interp.core.feeds import find_port
from luci_interp.golden.data.cursor import Entry
from luci_interp.golden.data.followers import Place
from luci_interp.golden.data.ports import ports_of
from luci_interp.golden.data.roles import Role, Roles, can_carry, roles_of
from luci_interp.golden.data.samples import DataOptions
from luci_interp.golden.data.shapes import axis_keys, choose_shapes

Fits = Callable[[TensorInfo, TensorInfo], bool]
# The positions of ports in the source, and in the converted model.
Sides = tuple[set[int], set[int]]


class TextPorts:
    def __init__(
        self,
        source: Model,
        converted: Model,
        fits: Fits,
        carry: Mapping[str, str],
        held: Mapping[int, Value],
    ) -> None:
        """`carry` names an input for an output, in either model.

        `held` are values for inputs of the converted model, whatever the sample is.
        """
        self._held = held
        models = source, converted
        given = _carried(models, carry)
        self.source, self.converted = a, b = [
            Entry(model, roles_of(model, carried)) for model, carried in zip(models, given)
        ]
        are_decoders = None not in (a.roles.tokens, b.roles.tokens) and bool(
            a.roles.carried or b.roles.carried
        )
        # Whether one's cache can be fed to the other.
        self.shares_cache = not are_decoders or _are_alike(a, b, fits)
        self.pairs: dict[str, dict[int, int]] = {"input": {}, "output": {}}
        self.unpaired: dict[str, Sides] = {"input": (set(), {*held}), "output": (set(), set())}
        if are_decoders and (not self.shares_cache or (a.roles.carried and b.roles.carried)):
            self._pair_by_role(fits)

    def _pair_by_role(self, fits: Fits) -> None:
        a, b = self.source.roles, self.converted.roles
        assert a.tokens is not None
        assert b.tokens is not None
        pairs = {a.tokens: b.tokens}
        has_fixed_cache = any(each.carried and not each.growing for each in (a, b))
        for ours, role in a.followers.items():
            if role in (Role.MASK, Role.BIAS) and has_fixed_cache and not self.shares_cache:
                continue
            alike = (at for at in b.of_kind(role) if at not in pairs.values())
            infos = self.source.model.inputs[ours], self.converted.model.inputs
            theirs = next((at for at in alike if fits(infos[0], infos[1][at])), None)
            pairs |= {} if theirs is None else {ours: theirs}
        self.pairs["input"] = pairs
        if a.logits is not None and b.logits is not None:
            self.pairs["output"] = {a.logits: b.logits}
        for side, (roles, paired) in enumerate(((a, {*pairs}), (b, {*pairs.values()}))):
            self.unpaired["input"][side].update(roles.followers.keys() - paired)
            if not self.shares_cache:
                self.unpaired["input"][side].update(roles.carried)
                # A source without a cache may still give the one that a first step leaves.
                if b.carried and (a.carried or not b.growing):
                    self.unpaired["output"][side].update(roles.carried.values())

    def settle(self, inputs: Mapping[int, int], outputs: Mapping[int, int]) -> None:
        """Once all ports are paired: what one model carries, the other does with its own."""
        if self.shares_cache:
            back = [{b: a for a, b in pairs.items()} for pairs in (inputs, outputs)]
            self.source = _carrying_like(self.source, self.converted.roles, *back)
            self.converted = _carrying_like(self.converted, self.source.roles, inputs, outputs)
        ours = next((a for a, b in outputs.items() if b == self.converted.roles.logits), None)
        if self.source.roles.logits is None and ours is not None:
            self.source = replace(self.source, roles=replace(self.source.roles, logits=ours))
        theirs = outputs.get(-1 if self.source.roles.logits is None else self.source.roles.logits)
        if theirs is not None:
            roles = replace(self.converted.roles, logits=theirs)
            self.converted = replace(self.converted, roles=roles)
        if self.source.roles.carried:
            self.unpaired["input"][0].update(self.source.roles.followers.keys() - inputs.keys())
        if any(self.unpaired["input"]):
            self.source = replace(self.source, roles=replace(self.source.roles, is_strict=True))

    @property
    def gives_last_alone(self) -> bool:
        """Whether the converted model has the logits of the last token, and the source of all."""
        source, converted = map(_gives_every_position, (self.source, self.converted))
        is_decoder = bool(self.converted.roles.carried) and self.converted.width is None
        return is_decoder and source and not converted and self.source.width is None

    @property
    def width(self) -> int | None:
        """The one number of tokens on which the models can be compared, if there is but one."""
        return self.converted.width or self.source.width or (1 if self.gives_last_alone else None)

    @property
    def settled(self) -> set[int]:
        """The source's inputs that must hold what the text implies, as a decoder's positions do."""
        roles = self.source.roles
        if roles.is_strict:
            return {*roles.followers, *roles.carried}
        free = roles.of_kind(Role.HAS_CACHE, *[Role.MASK] * bool(roles.growing))
        # A lone token may stand anywhere in a fixed cache, if no mask has to agree with that.
        is_lone = self.source.width == len(roles.followers) == 1 and not roles.growing
        free += roles.of_kind(Role.POSITIONS) if is_lone else []
        return roles.followers.keys() - free if roles.carried else set()

    def made_inputs(self, values: Sequence[Value]) -> dict[int, Value]:
        """The converted model's own, for a sample of the source."""
        made, (model, roles) = (
            self.unpaired["input"][1],
            (self.converted.model, self.converted.roles),
        )
        if made == self._held.keys():
            return dict(self._held)
        assert self.source.roles.tokens is not None
        assert roles.tokens is not None
        batch, width = np.atleast_2d(np.asarray(values[self.source.roles.tokens])).shape[:2]
        past = self.source.past_of(values)
        if past and not self.shares_cache:
            raise InputError(f"{model.name}: keeps another kind of cache, so it must start empty")
        found: dict[int, Value] = {**self.converted.followers(batch, Place(past, width, width))}
        if not self.shares_cache:
            ports = ports_of(model, DataOptions(roles=replace(roles, starts_empty=True)))
            keys = axis_keys(ports[roles.tokens])
            given = {keys[0]: batch} if keys[1:] and not isinstance(keys[0], int) else {}
            shapes = choose_shapes(model, ports, False, given)
            for at in roles.carried:
                declared = ports[at].tensor_type(model.name)
                found[at] = declared.nearest(np.zeros(shapes[at], np.float32))
        return {at: found[at] for at in made}


def _carried(models: Sequence[Model], carry: Mapping[str, str]) -> list[dict[int, int]]:
    found: list[dict[int, int]] = [{} for _ in models]
    for output, input in carry.items():
        errors = []
        for model, carried in zip(models, found):
            try:
                out, at = find_port(model, output, "output"), find_port(model, input, "input")
            except InputError as error:
                errors.append(error)
                continue
            a, b = model.outputs[out].type, model.inputs[at].type
            if not can_carry(a, b):
                raise InputError(f"--carry: output '{output}' is {a}, but input '{input}' is {b}")
            if carried.setdefault(at, out) != out:
                raise InputError(f"--carry: two outputs go to the input '{input}'")
        if len(errors) == len(models):
            raise errors[0]
    return found


def _are_alike(a: Entry, b: Entry, fits: Fits) -> bool:
    """Whether each has an input for every part of the other's cache, whatever it calls that."""
    if a.roles.carried and b.roles.carried and bool(a.roles.growing) != bool(b.roles.growing):
        return False
    for one, other in ((a, b), (b, a)):
        taken = {other.roles.tokens, *other.roles.followers}
        free = [info for at, info in enumerate(other.model.inputs) if at not in taken]
        for info in (one.model.inputs[at] for at in one.roles.carried):
            match = next((each for each in free if fits(info, each)), None)
            if match is None:
                return False
            free.remove(match)
    return True


def _carrying_like(
    entry: Entry, other: Roles, inputs: Mapping[int, int], outputs: Mapping[int, int]
) -> Entry:
    model = entry.model
    carried = {
        inputs[at]: outputs[out]
        for at, out in other.carried.items()
        if at in inputs and out in outputs
        if can_carry(model.outputs[outputs[out]].type, model.inputs[inputs[at]].type)
    } | dict(entry.roles.carried)
    roles = entry.roles if carried == entry.roles.carried else roles_of(model, carried)
    if roles.tokens is not None and roles.carried:
        told = {inputs[at]: role for at, role in other.followers.items() if at in inputs}
        roles = replace(roles, followers={**told, **roles.followers})
    return Entry(model, roles)


def _gives_every_position(entry: Entry) -> bool:
    declared = None if entry.roles.logits is None else entry.model.outputs[entry.roles.logits].type
    return declared is None or declared.shape is None or declared.shape[-2:-1] != (1,)
