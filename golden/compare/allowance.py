"""How far a sample's results may differ, from how much the source itself rounds on it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from luci_interp.core import (
    Array,
    DataType,
    LuciError,
    UnsupportedError,
    Value,
)
from luci_interp.golden.analysis.reductions import (
    quantizes_in_operators,
)
from luci_interp.golden.analysis.scores import find_scores
from luci_interp.golden.compare.comparison import Comparison, Outlet, Target, Values
from luci_interp.golden.compare.noise import Jitter
from luci_interp.golden.compare.slack import Slack, rounds_to_codes, step_of
from luci_interp.golden.numerics.blocks import blocks_of
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.trace import Trace
from luci_interp.golden.numerics.values import (
    as_native_float,
    difference,
    flatten,
    is_float,
    largest,
)

# One run shows a small tensor's noise only by luck, so it gets more of them.
_NOISE_RUNS_SMALL, _NOISE_RUNS_LARGE, _SMALL = 12, 2, 1000
# No further run could widen a tolerance by this much.
_HOPELESS_EXCESS = 1e4
# The largest error of codes has short tails, so it needs less margin than that of floats.
_SLACK_MULTIPLE = 3


class Noise:
    """Our run of the source against our float64 run."""

    def __init__(
        self, comparison: Comparison, inputs: Sequence[Value], golden: Values, actual: Values
    ) -> None:
        self._comparison, self._inputs, self._golden = comparison, inputs, golden
        self._runs: list[Values] = []
        # The float64 views, by outlet.
        self._exact: Trace | None = None
        self.warnings: list[str] = []
        if comparison.is_lossy and quantizes_in_operators(comparison.source):
            return
        try:
            self._runs.append(self._our_run(actual))
            self._exact = self._exact_views()
        except LuciError as error:
            reason = "unsupported" if isinstance(error, UnsupportedError) else "refused"
            self.warnings = [f"the tolerance is a fixed one, as the source is {reason}: {error}"]
        else:
            if not (comparison.is_lossy or comparison.shares_graph):
                cautions = comparison.sessions.source.cautions
                self.warnings = [f"in the source, {each.text}" for each in cautions]

    def _our_run(self, actual: Values) -> Values:
        """One of the two sides may be that already."""
        comparison = self._comparison
        if comparison.sessions.reference is comparison.sessions.source:
            return self._golden
        is_subject = comparison.source is comparison.converted and comparison.shares_graph
        return actual if is_subject else comparison.sessions.source.sample(self._inputs)

    def _exact_views(self) -> Trace:
        """Each is put away as soon as it is computed, as they take twice the room of the rest."""
        session, views = self._comparison.sessions.source_in_float64, Trace()
        tensors = session.model.graph.tensors
        waiting = [each.source for each in self._comparison.targets]
        values: dict[int, Value] = {
            t: tensors[t].constant for t in session.wanted if tensors[t].constant is not None
        }
        needed = Counter(t for outlet in waiting for t in set(outlet.needs))
        for written in session.writes(self._inputs):
            if needed[written.tensor]:
                values[written.tensor] = written.value
                for outlet in [each for each in waiting if values.keys() >= set(each.needs)]:
                    waiting.remove(outlet)
                    views[_key(outlet)] = outlet.view(values)
                    needed.subtract(set(outlet.needs))
                values = {t: value for t, value in values.items() if needed[t]}
        for outlet in waiting:
            views[_key(outlet)] = outlet.view(dict.fromkeys(outlet.needs) | values)
        return views

    @property
    def first_run(self) -> Values:
        return self._runs[0]

    def tolerance(self, target: Target) -> Tolerance:
        side = target.source
        stored = flatten(self._golden[side.scores.tensor if side.scores else side.output])[1]
        if not is_float(stored):
            return Tolerance()
        element_type = self._element_type(target, stored)
        # A float64 source shows nothing of what float32 does to it.
        if self._exact is None or element_type.numpy != stored.dtype:
            return Tolerance.fixed(side.view(self._golden), element_type)
        exact = np.asarray(self._exact[_key(side)])
        noise = _greatest_errors(map(side.view, self._runs), exact)
        if noise is None:
            return Tolerance.fixed(side.view(self._golden), element_type)
        # A squashed output may be tiny, but runtimes approximate it on the scale of 1.
        is_squashed = not side.scores and find_scores(side.model.graph, side.output) is not None
        found = Tolerance.from_noise(exact, noise, element_type, float(is_squashed))
        return found.for_rewritten_kernels(exact) if self._comparison.backend else found

    def _element_type(self, target: Target, stored: Array) -> DataType:
        """The narrower of the two sides': TFLite has next to no float64."""
        declared = target.converted.model.graph.tensors[target.converted.output].type
        ours = DataType.from_numpy(stored.dtype)
        is_single = declared is not None and declared.element_type is DataType.FLOAT32
        is_narrowed = ours is DataType.FLOAT64 and (is_single or self._comparison.drops_float64)
        return DataType.FLOAT32 if is_narrowed else ours

    def run_again(self, target: Target, excess: float = 0) -> bool:
        """Take another look at the noise, with other runtimes' errors put in, if one is due."""
        size = flatten(self._golden[target.source.output])[1].size
        most = _NOISE_RUNS_SMALL if size < _SMALL else _NOISE_RUNS_LARGE
        if self._exact is None or len(self._runs) > (most if excess < _HOPELESS_EXCESS else 1):
            return False
        self._runs.append(self._runs[0])
        # A disturbed run may take a path that the model cannot follow.
        with suppress(LuciError):
            jitter = Jitter(len(self._runs))
            self._runs[-1] = self._comparison.sessions.source.sample(self._inputs, jitter, jitter)
        return True

    def disputes_golden(self) -> bool:
        for target in self._comparison.targets if self._runs else ():
            ours, golden = target.source.view(self._runs[0]), target.source.view(self._golden)
            if ours.shape != golden.shape:
                return True
            while self.tolerance(target).uncapped().excess(ours, golden) > 1:
                if not self.run_again(target):
                    return True
        return False


class CoarseNoise(Noise):
    """With how far the outputs move when each layer is off by what its runtime may do to it."""

    def __init__(
        self, comparison: Comparison, inputs: Sequence[Value], golden: Values, actual: Values
    ) -> None:
        super().__init__(comparison, inputs, golden, actual)
        self._precision = comparison.subject.runtime.precision()
        self._disturbed: list[Values] = []
        self._disturb()

    def tolerance(self, target: Target) -> Tolerance:
        side, graph = target.source, target.source.model.graph
        tensor = side.scores.tensor if side.scores else side.output
        expected, producer = side.view(self._golden), graph.producers.get(tensor)
        if expected.dtype == object:
            return Tolerance()
        views = (
            view for run in self._disturbed if (view := side.view(run)).shape == expected.shape
        )
        noise = np.max([np.abs(difference(view, expected)) for view in (expected, *views)], axis=0)
        if is_float(flatten(self._golden[tensor])[1]):
            own, kind = super().tolerance(target).uncapped(), self._precision
            if not noise.any():
                return own
            coarse = Tolerance.from_noise(expected, noise, kind).uncapped()
            return Tolerance(max(own.rtol, coarse.rtol), max(own.atol, coarse.atol), "model")
        steps = bool(producer and rounds_to_codes(graph, producer, tensor)) * (
            2 if side.scores else 1
        )
        atol = steps * step_of(graph, tensor) * (1 + 1e-6) + _SLACK_MULTIPLE * largest(noise)
        return Tolerance(0, atol, "model") if atol else Tolerance()

    def run_again(self, target: Target, excess: float = 0) -> bool:
        if is_due := super().run_again(target, excess):
            self._disturb()
        return is_due

    def _disturb(self) -> None:
        spared = self._comparison.source.graph.outputs
        slack = Slack(len(self._runs), self._precision, spared)
        with suppress(LuciError):
            self._disturbed.append(
                self._comparison.sessions.source.sample(self._inputs, slack, slack)
            )


def _key(outlet: Outlet) -> tuple[int, int]:
    return outlet.output, id(outlet.scores)


def _greatest_errors(views: Iterator[Array], exact: Array) -> Array | None:
    """For each element. None if no view has the shape."""
    errors, wide = None, as_native_float(exact)
    for view in (as_native_float(each) for each in views if each.shape == exact.shape):
        errors = np.zeros(wide.shape) if errors is None else errors
        for block in blocks_of(wide.shape):
            errors[block] = np.maximum(errors[block], np.abs(difference(view[block], wide[block])))
    return errors
