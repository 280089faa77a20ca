"""Make a model of a torch module that suits its conversion, and find the paths that it misses.

A module's graph holds only for inputs that take the example's path through its Python code. A
converter that traced the module has the same blind spot, so the module itself is asked elsewhere.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from luci_interp.core import Array, CheckError, DataType, LuciError, Model, Trait, Value
from luci_interp.core.graph import Origin
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.analysis.pairing import Pairing, reordered
from luci_interp.golden.compare.checking import compare_sample
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.compare.flips import check_sample
from luci_interp.golden.data import Sample, Samples, has_open_axes
from luci_interp.golden.data.ports import position_of
from luci_interp.golden.data.second_sample import second_sample
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.values import is_float
from luci_interp.golden.probe.base import MOST_TENSOR_BYTES
from luci_interp.golden.probe.referee import faulty_layers
from luci_interp.golden.runtimes.side import Side
from luci_interp.golden.runtimes.torch_values import with_torch_values
from luci_interp.golden.verify.options import Question
from luci_interp.golden.verify.origins import Departure
from luci_interp.golden.verify.torch_decoders import takes_tokens
from luci_interp.loaders.torch.assumptions import Axis, assumes_values, departure
from luci_interp.loaders.torch.modules import ModuleReader

_LARGEST_SIZE, _ORDINARY = 4096, 255.0
# For each line that inputs may leave the path at: how many are tried, and how many exported.
_MOST_TRIED, _MOST_EXPORTED = 6, 2


class MissedPath(NamedTuple):
    # Of the module as it was exported on the sample.
    comparison: Comparison
    sample: Sample
    departure: Departure


class ModuleSource:
    def __init__(self, module: Any, converted: Model | None, question: Question) -> None:
        self._reader = reader = ModuleReader(module, question.inputs)
        self._question = question
        # Those that the converted model leaves open, and those on which the samples differ.
        self._free = dict(self._open_axes(converted)) if converted else {}
        self._axes = {**reader.varying_axes, **self._free}
        self.model = reader.read(reader.example, self._axes)

    def _open_axes(self, converted: Model) -> Iterator[tuple[Axis, str | None]]:
        """With the converted model's names for them, where the example bears those out."""
        example, named = self._reader.example, dict[str, int]()
        if takes_tokens(converted) and not any(map(is_float, example)):
            # It has no cache, so it is given a longer text at each step.
            for at, value in enumerate(example):
                names = ("batch", "length")[-value.ndim :] if value.ndim in (1, 2) else ()
                yield from (((at, axis), name) for axis, name in enumerate(names))
            return
        if not has_open_axes(converted):
            return
        outline = self._reader.outline(example, self._reader.varying_axes)
        pairing = Pairing(outline, converted, self._question.channels_last)
        links, text = list(pairing.inputs), pairing.text.converted.roles
        for tokens in (
            each for each in pairing.inputs if text.carried and each.converted == text.tokens
        ):
            # Positions that the converted model works out for itself are as long as the tokens.
            links += [
                replace(tokens, source=at)
                for at, value in enumerate(example)
                if value.shape == example[tokens.source].shape
                if all(each.source != at for each in pairing.inputs)
            ]
        for link in links:
            theirs, own = converted.inputs[link.converted].type, example[link.source].shape
            sizes = theirs.shape if theirs and theirs.shape is not None else (None,) * len(own)
            order = pairing.input_order(link) if link in pairing.inputs else None
            for axis, size in zip(reordered(range(len(own)), order), sizes):
                if isinstance(size, str) and size.isidentifier():
                    is_true = named.setdefault(size, own[axis]) == own[axis]
                    yield (link.source, axis), size if is_true else None
                elif not isinstance(size, int):
                    yield (link.source, axis), None

    def missed_path(
        self, comparison: Comparison, samples: Samples, compare: Callable[[Model], Comparison]
    ) -> MissedPath | None:
        """Inputs that take another path and show a fault, where the first sample shows none."""
        if not (self.model.native.assumptions or assumes_values(self.model)):
            return None
        # A copy has sessions of its own, which keep the warnings of these runs out of the report.
        comparison = replace(comparison)
        tried, exported = Counter[object](), Counter[object]()
        # Repeated positions and masks would be no text.
        is_decoder = bool(comparison.pairing.text.settled)
        made = () if self._question.quick or is_decoder else self._made_up(samples[0].values)
        for position, sample in enumerate(itertools.chain(samples, made)):
            is_given, origin = position < len(samples), departure(self.model, sample.values)
            if origin is None or exported[origin] >= _MOST_EXPORTED:
                continue
            if not is_given and tried[origin] >= _MOST_TRIED:
                continue
            differs = _differs(comparison, sample.values)
            tried[origin] += differs is not None and not is_given
            if differs:
                exported[origin] += 1
                with suppress(LuciError):
                    other = compare(self._reader.read(sample.values, self._axes))
                    if self._fails(other, sample.values):
                        if self._fails(comparison, samples[0].values):
                            return None
                        return self._explained(other, sample, origin, is_given)
        return None

    def _explained(
        self, other: Comparison, sample: Sample, origin: Origin, is_given: bool
    ) -> MissedPath:
        if is_given:
            other.pairing.notes.append(
                f"The first sample agrees. The figures are those of {sample.name}, on which the "
                "module takes another path."
            )
        is_baked_in = origin.line and self._keeps_to_example(other, sample.values)
        found = Departure(None if is_given else sample.name, origin if is_baked_in else None)
        return MissedPath(other, sample, found)

    def _keeps_to_example(self, comparison: Comparison, inputs: list[Value]) -> bool:
        """Whether the converted model does what the first graph would, if that checked nothing."""
        graph = self.model.graph
        unchecked = replace(graph, nodes=tuple(n for n in graph.nodes if not n.has(Trait.ASSUMES)))
        first = with_torch_values(replace(self.model, graphs=(unchecked, *self.model.graphs[1:])))
        pairing = Pairing(first, comparison.converted, comparison.pairing.channels_last)
        baked = Comparison(pairing, Side(first, comparison.settings))
        try:
            baked.sessions.reference.sample(inputs)
        except CheckError:
            return compare_sample(comparison, inputs).breakdown is not None
        except LuciError:
            return False
        return not self._fails(baked, inputs)

    def _fails(self, comparison: Comparison, inputs: list[Value]) -> bool:
        result = check_sample(comparison, inputs)
        if not comparison.is_lossy or any(found.mismatch for found in result.measures):
            return result.clearly_fails
        alone = Samples(1, [Sample("", inputs)].__getitem__)
        second = second_sample(comparison.source, inputs, alone, self._question, True)
        return bool(faulty_layers(comparison, [inputs, second]))

    def _made_up(self, example: Sequence[Value]) -> Iterator[Sample]:
        arrays = list(map(np.asarray, example))
        yield from self._at_other_sizes(arrays)
        if assumes_values(self.model):
            yield from self._of_other_values(arrays)

    def _at_other_sizes(self, arrays: list[Array]) -> Iterator[Sample]:
        """Axes that are alike in the example may have to stay so, and those of one name must."""
        fixed = {position_of(self.model, key) for key in self._question.shape}
        free = sorted(each for each in self._free if each[0] not in fixed)
        size_of = {(at, axis): arrays[at].shape[axis] for at, axis in free}

        def named_like(axes: list[Axis]) -> tuple[Axis, ...]:
            names = {self._free[each] for each in axes} - {None}
            return tuple(each for each in free if each in axes or self._free[each] in names)

        groups = dict.fromkeys(
            named_like([other for other in free if key(other) == key(axis)])
            for key in (lambda a: (a[1], size_of[a]), size_of.__getitem__)
            for axis in free
        )
        assumptions = self.model.native.assumptions
        for group in groups:
            own, marks = size_of[group[0]], set[int]()
            for each in assumptions:
                marks |= each.marks if set(each.axes.values()) & set(group) else set()
            near = (mark + step for mark in sorted(marks) for step in (1, 0, -1))
            for size in dict.fromkeys((own + 1, own - 1, 2 * own, *near, 1, own + 32)):
                if 0 < size <= max(_LARGEST_SIZE, 2 * own) and size != own:
                    values = list(arrays)
                    for at, axis in group:
                        values[at] = values[at].take(np.arange(size), axis, mode="wrap")
                    first = group[0][0]
                    shape = format_shape(values[first].shape)
                    yield Sample(f"'{self.model.inputs[first].name}' of shape {shape}", [*values])

    def _of_other_values(self, arrays: list[Array]) -> Iterator[Sample]:
        for at, (info, x) in enumerate(zip(self.model.inputs, arrays)):
            for words, changed in _other_values(x) if x.size else ():
                values: list[Value] = [*arrays]
                values[at] = np.asarray(changed, x.dtype)
                yield Sample(f"'{info.name}' {words}", values)


def _other_values(x: Array) -> Iterator[tuple[str, Array]]:
    """Integers may be indices, so they stay between 0 and the example's. Masks end in padding."""
    if is_float(x):
        real = x.astype(np.float64)
        yield from (("negated", -real), ("made positive", abs(real)), ("made negative", -abs(real)))
        for factor in (8, 1 / 8, 64, -64, 1e-3):
            yield f"times {factor:g}", (real * factor).clip(-_reach(real), _reach(real))
        yield "at zero", np.zeros_like(real)
        return
    padded = x.copy()
    padded.reshape(-1, *x.shape[-1:])[..., -1:] = 0
    yield "ending in zeros", padded
    yield "at its greatest", np.full_like(x, max(x.max(), 1) if x.dtype == bool else x.max())
    if x.size == 1 or x.max() > 1:
        yield "at zero", np.zeros_like(x)


def _reach(real: Array) -> float:
    return max(_ORDINARY, float(abs(real).max()))


def _differs(comparison: Comparison, inputs: list[Value]) -> bool | None:
    """At first sight. None if the module does not take the inputs, or gives NaN for them."""
    sessions = comparison.sessions
    # The scores come from the graph, whose path these inputs leave.
    targets = [each for each in comparison.targets if not each.is_scores]
    try:
        feed = comparison.pairing.converted_inputs(inputs)
        golden = comparison.reference.open(each.source.output for each in targets).sample(inputs)
        views = [target.source.view(golden) for target in targets]
        if not all(np.isfinite(view).all() for view in views):
            return None
    except LuciError:
        return None
    try:
        with sessions.subject.bounded(MOST_TENSOR_BYTES):
            actual = sessions.subject.sample(feed)
    except LuciError as error:
        return True if isinstance(error, CheckError) else None
    return not all(
        comparison.measure(target, actual, golden, _tolerance(view)).agrees
        for target, view in zip(targets, views)
    )


def _tolerance(view: Array) -> Tolerance:
    return Tolerance.fixed(view, DataType.from_numpy(view.dtype)) if is_float(view) else Tolerance()
