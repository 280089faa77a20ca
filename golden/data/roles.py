"""What a transformer's inputs and outputs are for: its tokens, what follows them, and its cache."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from luci_interp.core import DataType, Model, TensorType
from luci_interp.core.domains import Below, Index, IndexTuple
from luci_interp.core.tensor_type import OpenShape
from luci_interp.golden.data.tracing import arrivals, constant_at, operand_at
from luci_interp.golden.data.uses import is_used_as_mask, required_sizes


class Role(Enum):
    """An input that follows from how many tokens are old, and how many new."""

    POSITIONS = auto()
    # The number of old tokens, the position of the last new one, and the number of all.
    PAST = auto()
    LAST = auto()
    TOTAL = auto()
    # 1 for each token that may be seen; or 0 for those, to add to the scores.
    MASK = auto()
    BIAS = auto()
    # Chooses the branch that reads the cache.
    HAS_CACHE = auto()


@dataclass(frozen=True)
class Roles:
    """Inputs and outputs go by their positions."""

    # The inputs' names, which tell the graph that this is about.
    inputs: tuple[str, ...]
    # Ids, or their embeddings.
    tokens: int | None = None
    followers: Mapping[int, Role] = field(default_factory=dict)
    # For each input of the cache, the output that the next step gives it.
    carried: Mapping[int, int] = field(default_factory=dict)
    # For those that grow with the text, the axis on which they do.
    growing: Mapping[int, int] = field(default_factory=dict)
    logits: int | None = None
    # The other model works some followers out for itself, so none may be padded or altered.
    is_strict: bool = False
    # Whether generated samples are first steps.
    starts_empty: bool = True

    def of_kind(self, *kinds: Role) -> list[int]:
        return [at for at, role in self.followers.items() if role in kinds]


_CACHE = re.compile(r"past|present|cache|(?<![a-z])kv(?![a-z])")
_DIRECTION = re.compile(
    r"past_key_values?|present_key_values?(?=\.)|past|present|updated|^serving_default_|:0$"
    r"|(?<![a-z])(new|next|in|out|input|output)(?![a-z])"
)
_OF_ANOTHER_TEXT = re.compile(r"encoder|cross|pixel|image")
_TOKENS = re.compile(r"input_ids|tokens?$|token_ids")
_WHOLE_NUMBERS = {
    Role.TOTAL: r"total_seq|total_len",
    Role.LAST: r"seqlens",
    Role.PAST: r"(past|cache)_?(seq|len|ind|idx)|start_pos|write_ind|offset",
    Role.POSITIONS: r"(?<![a-z])pos(ition)?s?(?![a-z])",
}
_LENGTHWISE = re.compile(r"past|seq|len|time", re.IGNORECASE)


def roles_of(model: Model, carried: Mapping[int, int] | None = None) -> Roles:
    """`carried` adds to the outputs that the names say are carried."""
    given = carried or {}
    by_name = {at: out for at, out in _carried_by_name(model) if out not in given.values()}
    carried = by_name | dict(given)
    others = [at for at in range(len(model.inputs)) if at not in carried]
    followers = {at: role for at in others if (role := _role(model, at, bool(carried)))}
    rest = [at for at in others if at not in followers]
    tokens = _ids(model, rest)
    if tokens is None and carried and followers:
        tokens = next((at for at in rest if _holds_embeddings(model, at)), None)
    if tokens is None:
        return Roles(input_names(model), carried=carried)
    if not carried:
        followers = {at: role for at, role in followers.items() if _spans(model, at, tokens)}
    axes = {at: _growing_axis(model, at, tokens) for at in carried}
    growing = {at: axis for at, axis in axes.items() if axis is not None}
    # Where a flag alone tells the first step, the samples can take both of its branches.
    is_flagged = {*followers.values()} == {Role.HAS_CACHE}
    logits = _logits(model, tokens, carried)
    return Roles(
        input_names(model), tokens, followers, carried, growing, logits, starts_empty=not is_flagged
    )


def input_names(model: Model) -> tuple[str, ...]:
    return tuple(info.name for info in model.inputs)


def declared_shape(model: Model, position: int) -> OpenShape:
    """Of an input. Empty if the model does not say."""
    declared = model.inputs[position].type
    return (declared and declared.shape) or ()


def text_axis(shape: OpenShape) -> int:
    """Of the tokens."""
    return min(1, len(shape) - 1)


def table_rows(model: Model, position: int) -> int | None:
    """How many values of an input have a place in each table that it indexes."""
    rows = []
    for each in arrivals(model, model.graph.inputs[position], True):
        if each.is_direct and isinstance(domain := each.domain, Index | IndexTuple):
            table, tensor = (
                constant_at(each.graph, each.node, domain.table),
                operand_at(each.node, domain.table),
            )
            declared = None if tensor is None else each.graph.tensors[tensor].type
            shape = table.shape if table is not None else (declared and declared.shape) or ()
            axis = getattr(domain, "axis", 0)
            axis = getattr(each.node.params, "axis", 0) if axis is None else axis
            if -len(shape) <= axis < len(shape) and isinstance(size := shape[axis], int):
                rows.append(size - math.ceil(each.offset))
    return min(rows, default=None)


def _names(model: Model, tensor: int) -> list[str]:
    return [name.lower() for name in model.names_of(tensor)]


def _carried_by_name(model: Model) -> Iterator[tuple[int, int]]:
    def keys(tensors: Sequence[int]) -> list[set[tuple[str, ...]]]:
        return [
            {
                tuple(re.findall(r"[a-z]+|\d+", _DIRECTION.sub(" ", name)))
                for name in _names(model, tensor)
                if _CACHE.search(name)
            }
            for tensor in tensors
        ]

    outputs = keys(model.graph.outputs)
    for at, own in enumerate(keys(model.graph.inputs)):
        found = [out for out, other in enumerate(outputs) if own & other]
        if len(found) == 1 and can_carry(model.outputs[found[0]].type, model.inputs[at].type):
            yield at, found[0]


def can_carry(output: TensorType | None, into: TensorType | None) -> bool:
    """As far as the declared types tell."""
    if output is None or into is None:
        return True
    a, b = output.shape, into.shape
    fits = a is None or b is None or (len(a) == len(b) and all(map(_may_be_equal, a, b)))
    return fits and output.element_type is into.element_type


def _may_be_equal(a: object, b: object) -> bool:
    return a == b or not (isinstance(a, int) and isinstance(b, int))


def _role(model: Model, position: int, has_cache: bool) -> Role | None:
    tensor, declared = model.graph.inputs[position], model.inputs[position].type
    name, shape = " ".join(_names(model, tensor)), declared_shape(model, position)
    if declared is None or declared.shape is None or _OF_ANOTHER_TEXT.search(name):
        return None
    kind = declared.element_type
    is_real = kind.is_float or declared.is_quantized
    if "mask" in name and shape:
        is_added = is_real and len(shape) > 2 and not is_used_as_mask(model, tensor)
        return Role.BIAS if is_added else Role.MASK
    if kind is DataType.BOOL:
        return Role.HAS_CACHE if has_cache and _CACHE.search(name) else None
    if is_real or not kind.is_integer:
        return None
    role = next((role for role, words in _WHOLE_NUMBERS.items() if re.search(words, name)), None)
    if role is Role.PAST:
        # onnxruntime-genai calls the last position a past length.
        uses = (each for each in arrivals(model, tensor, True) if each.is_direct)
        role = (
            Role.LAST if any(isinstance(u.domain, Below) and not u.offset for u in uses) else role
        )
    return role if has_cache or role is Role.POSITIONS else None


def _ids(model: Model, positions: Sequence[int]) -> int | None:
    """By its name, or else as the input that indexes the largest table."""
    found = {}
    for at in positions:
        declared, shape = model.inputs[at].type, declared_shape(model, at)
        is_batch = len(shape) == 1 and "batch" in str(shape[0]).lower()
        if declared and declared.element_type.is_integer and len(shape) in (1, 2) and not is_batch:
            names = _names(model, model.graph.inputs[at])
            is_named = any(_TOKENS.search(name) for name in names)
            is_own = not any(_OF_ANOTHER_TEXT.search(name) for name in names)
            rows = 0 if declared.is_quantized else table_rows(model, at) or 0
            if is_named or rows:
                found[at] = is_own, is_named, rows
    return max(found, key=found.__getitem__, default=None)


def _holds_embeddings(model: Model, position: int) -> bool:
    declared, names = model.inputs[position].type, _names(model, model.graph.inputs[position])
    is_float = declared is not None and declared.element_type.is_float
    is_own = not any(_OF_ANOTHER_TEXT.search(name) for name in names)
    return is_float and is_own and len(declared_shape(model, position)) == 3


def _spans(model: Model, position: int, tokens: int) -> bool:
    """Whether its last axis may be as long as the text: not if another input explains it."""
    shapes = [declared_shape(model, at) for at in range(len(model.inputs))]
    own, text = shapes[position][-1:], shapes[tokens][text_axis(shapes[tokens])]
    others = (shape for at, shape in enumerate(shapes) if at != position)
    is_free = bool(own) and isinstance(own[0], str) and not any(own[0] in each for each in others)
    return own == (text,) or (is_free and not isinstance(text, int))


def _growing_axis(model: Model, position: int, tokens: int) -> int | None:
    if any(_OF_ANOTHER_TEXT.search(name) for name in _names(model, model.graph.inputs[position])):
        return None
    shape, batch = declared_shape(model, position), declared_shape(model, tokens)[0]
    required = required_sizes(model, model.graph.inputs[position], len(shape))
    axes = [
        at
        for at, size in enumerate(shape)
        if at not in required
        if not isinstance(size, int) and (size != batch or size is None or len(shape) == 1)
    ]
    named = [at for at in axes if _LENGTHWISE.search(str(shape[at]))]
    # Unnamed ones: the batch comes first, and the features of a head last.
    inner = [at for at in axes if 0 < at < len(shape) - 1] or [at for at in axes if at]
    return next(iter(named or inner[::-1]), None)


def _logits(model: Model, tokens: int, carried: Mapping[int, int]) -> int | None:
    """By its name, or else as the first output that may have a score for each token."""
    floats = {
        at: info.type.shape if info.type else None
        for at, info in enumerate(model.outputs)
        if at not in carried.values()
        and (info.type is None or info.type.element_type.is_float or info.type.is_quantized)
    }
    named = (at for at in floats if "logit" in " ".join(_names(model, model.graph.outputs[at])))
    rows = table_rows(model, tokens)
    fitting = (
        at for at, shape in floats.items() if rows and (not shape or _may_be_equal(shape[-1], rows))
    )
    return next(named, next(fitting, None))
