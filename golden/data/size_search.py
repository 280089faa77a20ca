"""Find the sizes that a model insists on, from the operator that refuses others.

One of its operands grows with an open axis, and must come to a size that another operand has or
holds. We bisect for the axis that gives this, running the model only as far as that operator.
"""

import bisect
import math
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from luci_interp.core import CheckError, LuciError, Model, Node, Shape, Tensor
from luci_interp.core.interpreter import Interpreter
from luci_interp.golden.data.generated import generated_samples
from luci_interp.golden.data.ports import ports_of
from luci_interp.golden.data.samples import DataOptions
from luci_interp.golden.data.shapes import axis_keys, choose_shapes, free_axes

Sizes = Mapping[Hashable, int]

_MOST_RUNS, _MOST_OBSTACLES = 150, 3
_MOST_ELEMENTS = 1 << 22
# A constant of so few integers may be a shape.
_FEW = 6
# Strides make many sizes alike. The roundest of them is the one that is meant.
_LONGEST_STRIDE = 32


class _Stop(NamedTuple):
    """Where a run ended, after how many operators, and with what operands."""

    node: Node
    progress: int
    operands: list[Tensor]


def accepted_shapes(model: Model, options: DataOptions) -> dict[str | int, Shape] | None:
    """For all inputs. None if no such sizes are found, or if the model runs as it is."""
    with suppress(LuciError):
        return _Search(model, options).run()
    return None


class _Search:
    def __init__(self, model: Model, options: DataOptions) -> None:
        self._model, self._options, self._runs = model, options, 0
        self._ports = ports = ports_of(model, options)
        shapes, free = choose_shapes(model, ports, options.stored_sizes), free_axes(model, ports)
        keys = [axis_keys(port) for port in ports]
        self._first = {k: n for own, s in zip(keys, shapes) for k, n in zip(own, s) if k in free}
        # Each axis alone, and first those of one input together, as a picture's are.
        inner = (tuple(key for key in own if self._first.get(key)) for own in keys)
        self._groups = [*dict.fromkeys(g for g in inner if g[1:]), *((key,) for key in free)]

    def run(self) -> dict[str | int, Shape] | None:
        sizes: Sizes = self._first
        obstacle = self._stop(sizes)
        for _ in range(_MOST_OBSTACLES if obstacle else 0):
            assert obstacle is not None
            for other in self._proposals(sizes, obstacle):
                if (stop := self._stop(other)) is None:
                    return self._shapes(other)
                if stop.progress > obstacle.progress:
                    sizes, obstacle = other, stop
                    break
            else:
                break
        return None

    def _shapes(self, sizes: Sizes) -> dict[str | int, Shape]:
        shapes = choose_shapes(self._model, self._ports, self._options.stored_sizes, sizes)
        return {at: shape for at, shape in enumerate(shapes) if self._model.inputs[at].type}

    def _stop(self, sizes: Sizes, before: Node | None = None) -> _Stop | None:
        """None if the model runs to its end."""
        self._runs += 1
        shapes = self._shapes(sizes)
        if self._runs > _MOST_RUNS or max(map(math.prod, shapes.values())) > _MOST_ELEMENTS:
            raise LuciError("the search has gone too far")
        options = replace(self._options, shape=shapes, samples=1)
        inputs = generated_samples(self._model, options)[0].values
        steps, stop = (
            Interpreter(self._model, limits=options.limits).steps(inputs, before=True),
            None,
        )
        try:
            for count, step in enumerate(each for each in steps if not each.has_run):
                stop = _Stop(step.node, count, [each for each in step.inputs if each.holds_array])
                if step.node is before:
                    return stop
        except CheckError:
            return stop
        return None

    def _proposals(self, sizes: Sizes, stop: _Stop) -> Iterator[Sizes]:
        for group in self._groups:
            with suppress(LuciError):
                for size in self._solutions(sizes, group, stop):
                    yield {**sizes, **dict.fromkeys(group, size)}

    def _solutions(self, sizes: Sizes, group: tuple[Hashable, ...], stop: _Stop) -> Iterator[int]:
        @cache
        def shapes_at(size: int) -> list[Shape] | None:
            found = self._stop({**sizes, **dict.fromkeys(group, size)}, stop.node)
            return [x.shape for x in found.operands] if found and found.node is stop.node else None

        start = max(sizes[group[0]], 1)
        usual, larger = shapes_at(start), shapes_at(2 * start)
        for at, (shape, other) in enumerate(zip(usual or (), larger or ())):
            axes = [axis for axis, (a, b) in enumerate(zip(shape, other)) if a != b]

            def extent(size: int, at: int = at, axes: list[int] = axes) -> int:
                shapes = shapes_at(size)
                return math.prod(shapes[at][axis] for axis in axes) if shapes else 0

            for wanted in _wanted(stop, at, axes) if axes else ():
                high = start
                while 0 < extent(high) < wanted:
                    high *= 2
                low = high // 2 if high > start else 1
                least = bisect.bisect_left(range(high), wanted, low, key=extent)
                near = sorted(range(least, least + _LONGEST_STRIDE), key=lambda n: -math.gcd(n, 32))
                if extent(least) == wanted:
                    yield next(size for size in near if extent(size) == wanted)


def _wanted(stop: _Stop, growing: int, axes: list[int]) -> list[int]:
    """What the other operands may ask of these axes together, likeliest first."""
    own = stop.operands[growing].shape
    rest = math.prod(size for axis, size in enumerate(own) if axis not in axes)
    found: list[int] = []
    for other in (each for at, each in enumerate(stop.operands) if at != growing):
        if other.is_constant and other.rank == 1 and other.size <= _FEW and other.dtype.kind == "i":
            held = [int(size) for size in other.data if size > 0]
            found += [math.prod(held) // max(rest, 1), *held]
        else:
            beside = (axis - len(own) for axis in axes if len(own) - axis <= other.rank)
            found += [math.prod(other.shape[axis] for axis in beside), *other.shape]
            # A cache's heads share the features of a projection.
            found += [other.shape[-1] // n for n in own if other.rank and 0 < n < other.shape[-1]]
    return [size for size in dict.fromkeys(found) if size > 1]
