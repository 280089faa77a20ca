"""Prove that an edit changed what a model computes, without asking `verify`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

import luci_interp
from luci_interp import LuciError
from luci_interp.core import Array, Model

from ..cases import Witness
from ..pairs import real_values
from .hosts import Host
from .ports import draw_steps
from .trials import Trial

_LEAST_CHANGE = 1e-3
_LEAST_LOSSY_CHANGE = 0.1


class Prover:
    """Compares edited models with their host, whose outputs it remembers."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self._expected: dict[str, list[Array] | None] = {}

    def find(
        self, edited: bytes, trials: Iterable[Trial], watched: Any = ...
    ) -> tuple[Witness | None, float]:
        """The first trial that shows a change, and the change as a share of the largest output."""
        host, model = self.host, luci_interp.load(edited)
        least = _LEAST_LOSSY_CHANGE if host.is_lossy else _LEAST_CHANGE
        for trial in filter(self._applies, trials):
            steps = draw_steps(host.ports, trial, host.is_lossy)
            if trial.description not in self._expected:
                self._expected[trial.description] = self._right_outputs(steps)
            if (expected := self._expected[trial.description]) is None:
                continue
            actual = self._run(model, steps)
            changes = [_change(*both, watched) for both in zip(expected, actual or ())]
            if (change := max(changes, default=np.inf)) > least:
                return Witness(trial.description, trial.is_ordinary, steps), change
        return None, 0.0

    def _applies(self, trial: Trial) -> bool:
        is_usual = not (trial.fills or trial.sizes)
        return is_usual or any(port.is_changed_by(trial) for port in self.host.ports)

    def _right_outputs(self, steps: list[list[Array]]) -> list[Array] | None:
        """None also where a lossy host is itself far from its source, which proves nothing."""
        outputs = self._run(self.host.model, steps)
        if outputs is None or not self.host.is_lossy:
            return outputs
        exact = luci_interp.Interpreter(luci_interp.load(self.host.source)).run(steps[0])
        is_near = all(_change(*both, ...) <= _LEAST_LOSSY_CHANGE for both in zip(exact, outputs))
        return outputs if is_near else None

    def _run(self, model: Model, steps: list[list[Array]]) -> list[Array] | None:
        """The last step's outputs. None if the model cannot run, or gives NaN or infinity."""
        interpreter = luci_interp.Interpreter(model)
        try:
            *_, outputs = (interpreter.run(self.host.feed(inputs)) for inputs in steps)
        except LuciError:
            return None
        values = [real_values(codes, info.type) for codes, info in zip(outputs, model.outputs)]
        return values if all(np.isfinite(each).all() for each in values) else None


def _change(before: Array, after: Array, watched: Any) -> float:
    if before.shape != after.shape:
        return np.inf
    largest = np.abs(before[watched]).max()
    return float(np.abs(after - before)[watched].max() / (largest or 1))
