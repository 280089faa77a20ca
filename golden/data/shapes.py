"""Sizes for the axes that a model leaves open. They differ, so that swapped axes show."""

import math
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import count

from luci_interp.core import Model, Shape, Trait
from luci_interp.golden.data.expressions import size_of, variables
from luci_interp.golden.data.ports import PLACEHOLDER, Port
from luci_interp.golden.data.uses import required_sizes

_ALONG_TIME = re.compile(r"seq|time|len|frames", re.IGNORECASE)
_USUAL_IMAGE_SIZE = 224
OPEN_RANK_SHAPE = (2, 3)


def has_open_axes(model: Model) -> bool:
    """Whether `DataOptions.stored_sizes` is worth a try when a run fails."""
    return any(info.type is not None and not info.type.is_static for info in model.inputs)


def choose_shapes(
    model: Model,
    ports: Sequence[Port],
    stored_sizes: bool,
    given: Mapping[Hashable, int] | None = None,
) -> list[Shape]:
    """`given` has sizes for some of the `free_axes`."""
    axes = [axis_keys(port) for port in ports]
    sizes, formulas = _settled(model, ports)
    sizes |= given or {}
    convolves = any(node.has(Trait.CONVOLVES) for node in model.nodes)
    for port, keys in zip(ports, axes):
        for axis, key in enumerate(keys):
            if key not in sizes and key not in formulas:
                taken = set(sizes.values())
                sizes[key] = _size(port, keys, axis, taken, convolves, stored_sizes)
    for formula, names in formulas.items():
        for name in (name for name in names if name not in sizes):
            sizes[name] = next(size for size in count(7, 2) if size not in sizes.values())
        sizes.setdefault(formula, max(size_of(formula, sizes) or 0, 0))
    return [tuple(sizes[key] for key in keys) for keys in axes]


def free_axes(model: Model, ports: Sequence[Port]) -> list[Hashable]:
    """The keys of the axes whose sizes we are free to choose."""
    sizes, formulas = _settled(model, ports)
    keys = dict.fromkeys(key for port in ports for key in axis_keys(port))
    return [key for key in keys if key not in sizes and key not in formulas]


def _settled(
    model: Model, ports: Sequence[Port]
) -> tuple[dict[Hashable, int], dict[str, list[str]]]:
    """The sizes that the model fixes, and those that follow from others."""
    axes = [axis_keys(port) for port in ports]
    sizes: dict[Hashable, int] = {key: key for keys in axes for key in keys if isinstance(key, int)}
    for port, keys in zip(ports, axes):
        required = required_sizes(model, model.graph.inputs[port.position], len(keys))
        sizes = {keys[axis]: size for axis, size in required.items()} | sizes
    names = dict.fromkeys(key for keys in axes for key in keys if isinstance(key, str))
    formulas = {name: words for name in names if (words := variables(name))}
    # "batch-size" is no difference, but "2*half" is a product though no axis is called "half".
    return sizes, {
        name: words
        for name, words in formulas.items()
        if names.keys() >= set(words) or re.search(r"[*+]", name)
    }


def axis_keys(port: Port) -> Sequence[Hashable]:
    """Axes with one key get one size. Unnamed ones go by their place, as ids and their mask do."""
    if port.type is None or port.type.shape is None:
        return OPEN_RANK_SHAPE
    rank = len(port.type.shape)
    stored = port.stored_shape or (1,) * rank
    return [
        ((rank, at, stored[at]) if at else ()) if a is None or PLACEHOLDER.fullmatch(str(a)) else a
        for at, a in enumerate(port.type.shape)
    ]


def _size(
    port: Port,
    keys: Sequence[Hashable],
    axis: int,
    taken: set[int],
    convolves: bool,
    stored_sizes: bool,
) -> int:
    name, rank = str(keys[axis]).lower(), len(keys)
    stored = port.stored_shape[axis] if port.stored_shape else 1
    if axis == port.empty_axis:
        return 0
    if stored_sizes and port.stored_shape:
        return stored
    is_signal = port.type is not None and (
        port.type.element_type.is_float or port.type.element_type.bits <= 16
    )
    candidates: Iterator[int]
    if "batch" in name or (axis == 0 and not _ALONG_TIME.search(name)):
        candidates = count(2)
    elif stored > 1:
        candidates = count(stored, math.gcd(stored, 32))
    elif "channel" in name:
        return 3
    elif not (convolves and is_signal):
        candidates = count(7, 2) if rank < 4 else count(8, 4)
    elif rank == 4 and stored_sizes:
        return _USUAL_IMAGE_SIZE
    else:
        # A waveform, then features or an image, then a volume. Five halvings must leave no rest.
        candidates = count({2: 4096, 3: 64, 4: 64}.get(rank, 32), 32)
    return next(size for size in candidates if size not in taken)
