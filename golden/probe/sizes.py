"""Try the open axes at other sizes."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from luci_interp.core import LuciError, Shape, Value
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.analysis.pairing import reordered
from luci_interp.golden.data import open_samples
from luci_interp.golden.data.ports import ports_of
from luci_interp.golden.data.roles import text_axis
from luci_interp.golden.data.shapes import axis_keys, choose_shapes, free_axes
from luci_interp.golden.data.strides import phase_steps, slide_alike
from luci_interp.golden.probe.base import Base, Witness
from luci_interp.golden.probe.referee import Referee
from luci_interp.golden.probe.size_marks import size_marks

Sizes = Mapping[Hashable, int]

_MOST_AXES = 4
# Each costs a trial on each axis. One past the largest is past the others too.
_MOST_SMALL_MARKS, _MOST_LARGE_MARKS, _SMALL = 3, 4, 64
# Networks that halve an axis five times take only its multiples.
_STRIDE = 32
_MOST_PHASES = 12
_FEW_WEIGHTS = 1 << 20
_MOST_OUTPUT_ELEMENTS = 1 << 28


class SizeSurvey:
    def __init__(self, base: Base, referee: Referee) -> None:
        self._base, self._referee = base, referee
        self._source, self._first = base.comparison.source, base.samples[0].values
        self._ports = ports_of(self._source, base.given)
        free = free_axes(self._source, self._ports)
        self._usual: dict[Hashable, int] = {}
        for port, value in zip(self._ports, self._first):
            if isinstance(value, np.ndarray) and port.type and port.type.shape is not None:
                self._usual |= {
                    k: size for k, size in zip(axis_keys(port), value.shape) if k in free
                }
        self.notes = list(self._leave_fixed_axes())
        self._leave_text_axes()
        self._batches = {axis_keys(port)[0] for port in self._ports if len(axis_keys(port)) > 1}
        # Whether the source took each set of sizes that was tried.
        self._tried: dict[tuple[int, ...], bool] = {tuple(self._usual.values()): True}
        self._witness: Witness | None = None

    @property
    def count(self) -> int:
        return sum(self._tried.values())

    def run(self) -> Witness | None:
        usual = self._usual
        axes = list(usual)[:_MOST_AXES]
        plans: list[Sizes] = [
            {axis: size + 1 + size % 2 for axis, size in usual.items()},
            {axis: size - 1 if size >= 16 else size + 2 + size % 2 for axis, size in usual.items()},
            {axis: size + _STRIDE for axis, size in usual.items() if size >= _STRIDE},
            *self._phases(),
            dict.fromkeys(usual, 1),
        ]
        for plan in plans if usual else ():
            if not self._try(plan) or plan is plans[-1]:
                for axis in (axis for axis in axes if axis in plan):
                    self._try({axis: plan[axis]})
        if usual and not (self._witness or self._base.comparison.shares_graph):
            self._pass_marks(axes)
        return self._witness

    def _phases(self) -> Iterator[Sizes]:
        comparison = self._base.comparison
        usual = {axis: size for axis, size in self._usual.items() if axis not in self._batches}
        if not usual:
            return
        # Another runtime may slide the very same windows otherwise.
        if not comparison.shares_graph and slide_alike(self._source, comparison.converted):
            return
        steps = phase_steps(self._source) | phase_steps(comparison.converted)
        for step in sorted(steps)[:_MOST_PHASES]:
            yield {axis: size + step for axis, size in usual.items() if step <= max(size, _STRIDE)}

    def _pass_marks(self, axes: list[Hashable]) -> None:
        marks = size_marks(self._base.comparison, self._first)
        for axis in axes:
            least = dict.fromkeys(self._batches.intersection(self._usual), 1)
            ahead = [mark for mark in marks if mark + 2 > self._usual[axis]]
            small = [mark for mark in ahead if mark <= _SMALL][:_MOST_SMALL_MARKS]
            large = [mark for mark in ahead if mark > _SMALL][:_MOST_LARGE_MARKS]
            is_batch = axis in self._batches and len(axes) > 1
            # A window of 128 may take distances up to 128, so it takes 130 places to pass it.
            # A table of 512 positions can only be filled.
            for sizes in (
                [m + more for m in group for more in (2, 1, 0)]
                for group in ([] if is_batch else large, *([m] for m in small))
            ):
                any(self._try(least | {axis: size}) for size in sizes)

    def _try(self, changed: Sizes) -> bool:
        """Whether the source takes these sizes."""
        sizes = {**self._usual, **changed}
        key = tuple(sizes.values())
        if key not in self._tried and self._witness is None:
            self._tried[key] = False
            with suppress(LuciError):
                inputs = self._inputs(sizes)
                differs = self._referee.screen(inputs) if self._has_room_for(inputs) else None
                self._tried[key] = differs is not None
                if differs is not None and (differs or self._hides_differences(inputs)):
                    self._witness = self._referee.confirm(
                        self._described(inputs), inputs, is_like_a_sample=True
                    )
        return self._tried.get(key, True)

    def _has_room_for(self, inputs: list[Value]) -> bool:
        """Outputs grow with the inputs, and a comparison holds several copies of all of them."""
        usual = sum(int(each.sum.counts[0]) for each in self._base.totals) / len(self._base.samples)
        sizes = (
            [x.size for x in sample if isinstance(x, np.ndarray)]
            for sample in (inputs, self._first)
        )
        growth = min((new / old for new, old in zip(*sizes) if old), default=1)
        return growth <= 1 or usual * growth <= _MOST_OUTPUT_ELEMENTS

    def _hides_differences(self, inputs: list[Value]) -> bool:
        """A lossy model's rounding may. A small one's layers are always worth comparing."""
        comparison = self._base.comparison
        if not comparison.is_lossy:
            return False
        weights = sum(
            info.constant.size
            for info in comparison.source.graph.tensors
            if info.constant is not None
        )
        return weights <= _FEW_WEIGHTS or self._odd_sizes(inputs) > self._usual_odd_sizes

    def _odd_sizes(self, inputs: list[Value]) -> int:
        """How many of the subject's tensors have a size that none of the source's has."""
        comparison = self._base.comparison
        runs = (
            comparison.sessions.source.writes(inputs),
            comparison.sessions.subject.writes(comparison.pairing.converted_inputs(inputs)),
        )
        source, subject = (
            Counter(w.array.size for w in run if w.array is not None) for run in runs
        )
        return sum(count for size, count in subject.items() if size not in source)

    @cached_property
    def _usual_odd_sizes(self) -> int:
        return self._odd_sizes(self._first)

    def _inputs(self, sizes: Sizes) -> list[Value]:
        base, shapes = (
            self._base,
            choose_shapes(self._source, self._ports, False, {**self._fixed, **sizes}),
        )
        roles = base.comparison.pairing.text.source.roles
        resized = [_resized(value, shape) for value, shape in zip(self._first, shapes)]
        if base.is_real_data and not (roles.followers or roles.growing):
            return resized
        given: dict[str | int, Shape] = {
            at: shape for at, shape in enumerate(shapes) if self._source.inputs[at].type
        }
        data = replace(
            base.data,
            shape=given,
            samples=1,
            stored_sizes=False,
            seed=base.data.seed + len(self._tried),
        )
        made = open_samples(self._source, None, replace(data, mean=None, std=None))[0].values
        # Repeating a mask would leave holes in it, and an empty cache has nothing to repeat.
        kept = set(range(len(made))) - {*roles.followers, *roles.growing}
        return [resized[at] if base.is_real_data and at in kept else x for at, x in enumerate(made)]

    def _described(self, inputs: list[Value]) -> str:
        shapes = [
            f"'{port.name}' of shape {format_shape(value.shape)}"
            for port, value, usual in zip(self._ports, inputs, self._first)
            if isinstance(value, np.ndarray) and value.shape != np.shape(usual)  # type: ignore[arg-type]
        ]
        return " and ".join(shapes[:2])

    def _leave_fixed_axes(self) -> Iterator[str]:
        pairing = self._base.comparison.pairing
        self._fixed: dict[Hashable, int] = {}
        for link in pairing.inputs:
            port, declared = self._ports[link.source], pairing.converted.inputs[link.converted].type
            keys = reordered(list(enumerate(axis_keys(port))), pairing.input_order(link))
            for (axis, key), size in zip(keys, declared.shape or () if declared else ()):
                if isinstance(size, int) and key in self._usual:
                    self._fixed[key] = self._usual.pop(key)
                    # A decoder with a cache of its own takes a longer text in several steps.
                    if not pairing.text.shares_cache:
                        continue
                    yield (
                        f"Axis {axis} of '{port.name}' is open in the source, "
                        f"but fixed at {size} in the converted model."
                    )

    def _leave_text_axes(self) -> None:
        """A made-up cache suits only a model that keeps the same, and a fixed one may overflow."""
        pairing = self._base.comparison.pairing
        roles, theirs = pairing.text.source.roles, pairing.text.converted.roles
        held = [] if pairing.compares_cache else list(roles.growing.items())
        is_bounded = theirs.carried and not theirs.growing and not pairing.text.shares_cache
        if roles.tokens is not None and (is_bounded or pairing.text.gives_last_alone):
            held.append((roles.tokens, text_axis(np.shape(np.asarray(self._first[roles.tokens])))))
        for key in (axis_keys(self._ports[at])[axis] for at, axis in held):
            if key in self._usual:
                self._fixed[key] = self._usual.pop(key)


def _resized(value: Value, shape: Shape) -> Value:
    """Cut or repeated along each axis, so that a user's sample keeps its kind of values."""
    if isinstance(value, np.ndarray) and value.ndim == len(shape) and value.size:
        for axis, size in enumerate(shape):
            value = np.take(value, np.arange(size), axis, mode="wrap")
    return value
