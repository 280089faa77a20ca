"""Random inputs that suit what the model does with them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import ml_dtypes
import numpy as np

from luci_interp.core import Array, DataType, Model, Shape, TensorType, Trait, Value
from luci_interp.core.feeds import refusal
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.data.followers import Place, follower, past_in, writes_in_place
from luci_interp.golden.data.ports import Port, by_position, check_size, ports_of
from luci_interp.golden.data.roles import Role, Roles, table_rows, text_axis
from luci_interp.golden.data.samples import DataOptions, Sample, Samples
from luci_interp.golden.data.shapes import choose_shapes
from luci_interp.golden.data.uses import Use, use_of

DEFAULT_COUNT = 4
_SEQUENCE_LENGTH = 3
# Integers of no known use stay small, so that sums and products of them do not overflow.
_SMALL = 9
_LEAST_DIVISOR = 0.25
_WORDS = ("", "a", "The", "the", "cat", "sat", "on mats", "Monday", "42", "naïve")


@dataclass(frozen=True)
class _Recipe:
    type: TensorType
    shape: Shape
    use: Use
    container: str
    may_be_absent: bool
    # What every sample has, where the other inputs' sizes settle it.
    settled: Array | None = None


def generated_samples(model: Model, options: DataOptions) -> Samples:
    roles = options.roles_in(model)
    ports = ports_of(model, replace(options, roles=roles))
    shapes = dict(zip(model.graph.inputs, choose_shapes(model, ports, options.stored_sizes)))
    ranges = by_position(model, options.range)
    recipes = [_recipe(model, port, shapes, ranges.get(port.position)) for port in ports]
    notes = {}
    for port, recipe in zip(ports, recipes):
        item_bytes = recipe.type.element_type.numpy.itemsize
        check_size(recipe.shape, item_bytes, options.limits, f"{model.name}: {port}")
        if recipe.type.shape is None:
            notes[port.name] = (
                f"input '{port.name}' declares no shape, so it gets "
                f"{format_shape(recipe.shape)}; choose one with --shape"
            )
    for at, value in _settled_by_text(model, roles, recipes):
        recipes[at] = replace(recipes[at], settled=None if at in ranges else value)
    make = partial(_sample, recipes, options.seed)
    return Samples(options.samples or DEFAULT_COUNT, make, notes)


def _recipe(
    model: Model, port: Port, shapes: dict[int, Shape], given: tuple[float, float] | None
) -> _Recipe:
    if port.type is None:
        raise refusal(model, f"{port} cannot be generated; give it with --inputs")
    tensor = model.graph.inputs[port.position]
    if given is None:
        counts = port.type.element_type.is_integer and not port.type.is_quantized
        use = use_of(model, tensor, counts, shapes)
    elif _can_hold(port.type, *given):
        use = Use(*given)
    else:
        raise refusal(model, f"{port} cannot hold the range {given[0]:g}:{given[1]:g}")
    is_tested = any(node.has(Trait.MEASURES) for node in model.graph.readers[tensor])
    may_be_absent = is_tested and port.container.startswith("optional")
    return _Recipe(port.type, shapes[tensor], use, port.container, may_be_absent)


def _settled_by_text(
    model: Model, roles: Roles, recipes: list[_Recipe]
) -> Iterator[tuple[int, Array]]:
    """Positions count on from the cache, which holds nothing unless it has been given a length."""
    if roles.tokens is None:
        return
    text = recipes[roles.tokens].shape
    width = text[text_axis(text)]
    past = past_in(model, roles, [each.shape for each in recipes], width)
    is_fixed = len(roles.growing) < len(roles.carried)
    for at, role in roles.followers.items():
        recipe = recipes[at]
        # Only first steps are padded, and only where the cache makes room for that.
        is_padded = len(recipe.shape) <= 2 and not (past or is_fixed or roles.is_strict)
        is_drawn = role is Role.MASK and (is_padded if roles.carried else not roles.is_strict)
        if not (is_drawn or (role is Role.HAS_CACHE and not roles.starts_empty)):
            place, in_place = Place(past, width, width), writes_in_place(model, roles, at)
            value = follower(role, recipe.type, recipe.shape, place, in_place)
            rows = None if roles.carried else table_rows(model, at)
            yield at, value % rows if role is Role.POSITIONS and rows else value
    for at in roles.carried if roles.starts_empty and not past else ():
        yield at, recipes[at].type.nearest(np.zeros(recipes[at].shape, np.float32))


def _can_hold(declared: TensorType, low: float, high: float) -> bool:
    kind = declared.element_type
    if kind is DataType.STRING or not (low <= high and math.isfinite(high - low)):
        return False
    if kind.is_float or kind.is_complex:
        return max(-low, high) <= float(ml_dtypes.finfo(kind.numpy).max)
    least, most = (0, 1) if kind is DataType.BOOL else kind.integer_range
    return declared.is_quantized or least <= math.ceil(low) <= math.floor(high) <= most


def _sample(recipes: list[_Recipe], seed: int, index: int) -> Sample:
    values = [
        _value(recipe, np.random.default_rng([seed, index, position]), index)
        for position, recipe in enumerate(recipes)
    ]
    return Sample(f"sample {index}", values)


def _value(recipe: _Recipe, rng: np.random.Generator, index: int) -> Value:
    if recipe.settled is not None:
        return recipe.settled.copy()
    if recipe.may_be_absent and index % 2:
        return None
    if "sequence" in recipe.container:
        return [_array(recipe, rng, index) for _ in range(_SEQUENCE_LENGTH)]
    return _array(recipe, rng, index)


def _array(recipe: _Recipe, rng: np.random.Generator, index: int) -> Array:
    kind, shape, use = recipe.type.element_type, recipe.shape, recipe.use
    if kind is DataType.STRING:
        return np.array(rng.choice(_WORDS, shape), object)
    if kind is DataType.BOOL and not (use.is_mask or math.isfinite(use.high)):
        values = _flags(shape, rng, index)
    elif use.is_mask:
        is_of_text = math.prod(shape[1:-1]) == 1
        values = _padded(shape, rng) if is_of_text else _mask(shape, rng)
    elif recipe.type.is_quantized:
        values = _quantized_reals(recipe.type, shape, use, rng)
    elif kind.is_complex:
        values = np.asarray(_reals(shape, use, rng) + 1j * _reals(shape, use, rng))
    elif kind is DataType.FLOAT8E8M0:
        values = _reals(shape, use & Use(low=0.05), rng)
    elif kind.is_float:
        values = _reals(shape, use, rng)
    else:
        values = _integers(kind, shape, use, rng)
    return recipe.type.nearest(np.asarray(values))


def _reals(shape: Shape, use: Use, rng: np.random.Generator) -> Array:
    if math.isfinite(use.high):
        return rng.uniform(use.low, use.high, shape)
    values = rng.standard_normal(shape)
    if math.isfinite(use.low):
        return np.abs(values) + use.low
    return values + np.copysign(_LEAST_DIVISOR, values) if use.is_divisor else values


def _quantized_reals(
    declared: TensorType, shape: Shape, use: Use, rng: np.random.Generator
) -> Array:
    """Spread evenly over the valid part of what the codes can stand for."""
    assert declared.quantization is not None
    scale, zero_point = declared.quantization.broadcast(len(shape))
    least, most = ((code - zero_point) * scale for code in declared.element_type.integer_range)
    # Half a step more keeps a positive value from rounding to zero.
    wanted_low = np.maximum(use.low, scale * 0.51) if 0 < use.low < use.high else use.low
    low, high = np.clip(wanted_low, least, most), np.clip(use.high, least, most)
    values = low + (high - low) * rng.random(shape)
    if use.is_divisor:
        return np.where(np.abs(values) < scale, np.where(most > 0, scale, -scale), values)
    return np.asarray(values)


def _integers(kind: DataType, shape: Shape, use: Use, rng: np.random.Generator) -> Array:
    if use.exact is not None and shape == (len(use.exact),):
        return np.array(use.exact)
    if use.coordinates and shape and shape[-1] <= len(use.coordinates):
        return rng.integers(0, np.maximum(use.coordinates[: shape[-1]], 1), shape)
    least, most = (0, 1) if kind is DataType.BOOL else kind.integer_range
    if kind.bits > 8 and not math.isfinite(use.high):
        use = replace(use, low=max(use.low, -_SMALL), high=max(use.low, 0) + _SMALL)
    low = math.ceil(min(max(use.low, least), most))
    high = max(math.floor(min(use.high, most)), low)
    wide = np.uint64 if kind is DataType.UINT64 else np.int64
    values = rng.integers(low, high, shape, wide, endpoint=True)
    return np.where(values == 0, wide(1), values) if use.is_divisor else values


def _padded(shape: Shape, rng: np.random.Generator) -> Array:
    """As a tokenizer pads: on the right. The last row has but one zero, to reach far."""
    rows, length = math.prod(shape[:-1]), math.prod(shape[-1:])
    counts = rng.integers(max(length // 2, 1), max(length, 2), rows)
    counts[-1:] = max(length - 1, 1)
    return np.reshape(np.arange(length) < counts[:, None], shape)


def _mask(shape: Shape, rng: np.random.Generator) -> Array:
    """Each row starts with a one, so that attention has something to see, and has a zero."""
    rows = rng.random((math.prod(shape[:-1]), math.prod(shape[-1:]))) < 0.75
    rows[:, :1] = True
    if rows.shape[1] > 1:
        rows[np.arange(len(rows)), rng.integers(1, rows.shape[1], len(rows))] = False
    return rows.reshape(shape)


def _flags(shape: Shape, rng: np.random.Generator, index: int) -> Array:
    """A single flag alternates, so that both branches of an If run."""
    if math.prod(shape) <= 1:
        return np.full(shape, index % 2 == 0)
    if shape[-1] == 1:
        return _flags(shape[:-1], rng, index)[..., None]
    return rng.permuted(_mask(shape, rng), axis=-1)
