"""Run a window of a model in the backend, fed our values, and judge what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np

from luci_interp.core import Array, LuciError, Node, Trait, Value
from luci_interp.core.context import Concern
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.compare.comparison import Comparison, Target
from luci_interp.golden.compare.flips import check_sample
from luci_interp.golden.numerics.measure import Measure
from luci_interp.golden.numerics.trace import Trace
from luci_interp.golden.runtimes.base import CrashError, Runtime
from luci_interp.golden.runtimes.pieces import Pieces, Unit
from luci_interp.golden.runtimes.shipped import ShippedSession
from luci_interp.golden.runtimes.side import Side
from luci_interp.loaders import load
from luci_interp.loaders.casts import with_casts


@dataclass
class Trial:
    units: Sequence[Unit]
    # By tensor of the whole model. Empty if the window did not run.
    measures: dict[int, Measure] = field(default_factory=dict)
    # What the backend gave for those that differ.
    wrong: dict[int, Value] = field(default_factory=dict)
    # A crash, a hang or an error. A window that it declines has neither this nor measures.
    breakdown: LuciError | None = None

    @property
    def nodes(self) -> list[Node]:
        return [node for unit in self.units for node in unit]

    @property
    def fails(self) -> bool:
        return bool(self.wrong or self.breakdown)


class _OfWindow(Comparison):
    @cached_property
    def score_targets(self) -> list[Target]:
        """Other windows end at the scores."""
        return []


class Bench:
    """For one sample, after the steps that come before it."""

    def __init__(self, comparison: Comparison, inputs: Sequence[Value], casts: str | None) -> None:
        self.comparison, self._casts = comparison, casts
        self.model, self.pieces = comparison.source, Pieces(comparison.source)
        self.runs = self.sound_runs = 0
        self._steps = [*comparison.reference.history, inputs]
        self._trace = Trace()
        for step, each in enumerate(self._steps):
            side = replace(comparison.reference, history=self._steps[:step])
            for written in side.interpret().writes(each):
                self._trace[step, written.tensor] = written.value

    def values(self, tensors: Sequence[int], step: int = -1) -> dict[int, Value]:
        """Ours, for those that are neither constants nor state."""
        step %= len(self._steps)
        return {each: self._trace[step, each] for each in tensors if (step, each) in self._trace}

    def array(self, tensor: int) -> Array:
        return np.asarray(self.values([tensor])[tensor])

    def results(self, units: Sequence[Unit]) -> list[int]:
        """Those that the rest of the model needs, and that a runtime can hand over."""
        leaving = self.pieces.leaving([node for unit in units for node in unit])
        drawn = self._by_chance(units)
        values = self.values([tensor for tensor in leaving if tensor not in drawn])
        return [t for t, value in values.items() if isinstance(value, np.ndarray) and value.size]

    def run(
        self, units: Sequence[Unit], outputs: Sequence[int] = (), runtime: Runtime | None = None
    ) -> Trial:
        trial, outputs = Trial(units), outputs or self.results(units)
        if not outputs:
            return trial
        self.runs += runtime is None
        try:
            comparison, inputs = self._window(trial.nodes, outputs, runtime)
            result = check_sample(comparison, inputs)
            # The process is a new one now, so a second crash is this window's own.
            if isinstance(result.breakdown, CrashError):
                result = check_sample(comparison, inputs)
        except LuciError:
            return trial
        if result.breakdown:
            return replace(trial, breakdown=result.breakdown)
        self.sound_runs += runtime is None
        is_defined = not any(each.kind is Concern.UNDEFINED for each in result.cautions)
        given = cast(ShippedSession, comparison.sessions.tested).latest
        for target, found in zip(comparison.targets, result.measures):
            tensor = outputs[target.link.source]
            trial.measures[tensor] = found
            if found.is_clear_failure and is_defined:
                trial.wrong[tensor] = given[target.converted.output]
        return trial

    def _window(
        self, nodes: Sequence[Node], outputs: Sequence[int], runtime: Runtime | None
    ) -> tuple[Comparison, list[Value]]:
        whole = self.comparison
        known = self.values([*self.pieces.operands(nodes), *outputs])
        piece = self.pieces.cut(nodes, outputs, known)
        model = load(piece.content, limits=whole.settings.limits)
        model = with_casts(model, self._casts) if self._casts else model
        *history, inputs = (
            [*map(self.values(piece.inputs, step).__getitem__, piece.inputs)]
            for step in range(len(self._steps))
        )
        reference = Side(model, whole.settings, history=history)
        backend = runtime or whole.backend
        return _OfWindow(
            Pairing(model, model), reference, shares_graph=True, backend=backend
        ), inputs

    @staticmethod
    def _by_chance(units: Sequence[Unit]) -> set[int]:
        reached: set[int] = set()
        for node in (node for unit in units for node in unit):
            if node.has(Trait.RANDOM) or not reached.isdisjoint(node.reads):
                reached.update(node.writes)
        return reached
