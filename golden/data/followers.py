"""The positions, lengths and masks that go with some tokens."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, DataType, Model, Shape, TensorType
from luci_interp.core.tensor_type import OpenShape
from luci_interp.golden.data.roles import Role, Roles, declared_shape

# What hides a score. Twice as much is still finite.
_HIDDEN, _HIDDEN_IN_FLOAT16 = -1e30, -30000.0


class Place(NamedTuple):
    """Where a run stands in the text."""

    # How many tokens the cache holds, and how many are fed.
    past: int
    width: int
    # How many of those are no padding.
    real: int


def follower(role: Role, declared: TensorType, shape: Shape, place: Place, in_place: bool) -> Array:
    """`in_place`: a token's row in the cache is its position, and not counted from the end."""
    past, width, count = place
    values: Array | int
    if role is Role.POSITIONS:
        # One number for several tokens is where they start.
        values = past + np.arange(width) if shape[-1:] == (width,) else past
    elif role in (Role.MASK, Role.BIAS):
        keys = np.arange(shape[-1]) - (0 if in_place else shape[-1] - width - past)
        seen = (keys >= 0) & (keys < past + count)
        has_queries = len(shape) > 2 or (len(shape) == 2 and role is Role.BIAS)
        if has_queries and shape[-2] == width:
            seen = seen & (keys <= past + np.arange(width)[:, None])
        hidden = _HIDDEN if declared.element_type is DataType.FLOAT32 else _HIDDEN_IN_FLOAT16
        values = seen if role is Role.MASK else np.where(seen, 0, hidden)
    else:
        counts = {Role.PAST: past, Role.LAST: past + count - 1, Role.TOTAL: past + width}
        values = counts.get(role, past > 0)
    return declared.nearest(np.broadcast_to(values, shape).copy())


def past_in(model: Model, roles: Roles, shapes: Sequence[Shape], width: int) -> int:
    """How many old tokens inputs of these shapes have. Beside a sliding cache, the mask tells."""
    masks = roles.of_kind(Role.MASK, Role.BIAS) if roles.carried else []
    told = (shapes[at][-1] - width for at in masks if _is_open(declared_shape(model, at)))
    grown = (shapes[at][axis] for at, axis in roles.growing.items())
    return max((0, *(grown if roles.growing else told)))


def _is_open(shape: OpenShape) -> bool:
    return not isinstance(shape[-1], int)


def follower_shape(model: Model, position: int, role: Role, batch: int, place: Place) -> Shape:
    declared = declared_shape(model, position)
    sizes = [1] * len(declared)
    if role in (Role.MASK, Role.BIAS):
        sizes[-2:] = [place.width, place.past + place.width][-len(sizes) :]
        sizes[:1] = [batch] if sizes[1:] else sizes[:1]
    elif role is Role.POSITIONS and sizes:
        sizes[-2:] = [batch, place.width][-len(sizes) :]
    elif role in (Role.PAST, Role.LAST) and sizes:
        sizes[0] = batch
    return tuple(given if isinstance(given, int) else size for given, size in zip(declared, sizes))


def writes_in_place(model: Model, roles: Roles, mask: int) -> bool:
    """A mask that is longer than a cache of a fixed size covers that, and then the new tokens."""
    length = declared_shape(model, mask)[-1:]
    return not roles.growing and any(
        length and length[0] in declared_shape(model, at)[1:] for at in roles.carried
    )
