"""Judge a runtime's outputs against a case's expected ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import ml_dtypes
import numpy as np

from luci_interp.core import Array, DataType, Model, Value
from luci_interp.core.feeds import as_array
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.conformance.cases import CaseTolerance
from luci_interp.golden.conformance.leeway import gives_codes, only_moves
from luci_interp.golden.conformance.results import Mismatch

# Without a tolerance of the case's own: relative, plus a share of the tensor's largest value.
_RTOL = 1e-4
_FLOOR = 1e-5
_MISMATCHES_SHOWN = 5


@dataclass
class Differences:
    """Collects what differs over a case's outputs and data sets."""

    tolerance: CaseTolerance | None
    # How far codes may be off if the case has no tolerance of its own.
    steps: int = 0
    problems: list[str] = field(default_factory=list)
    mismatches: list[Mismatch] = field(default_factory=list)
    max_ulp: float | None = None
    max_steps: int | None = None

    @classmethod
    def of(cls, model: Model, tolerance: CaseTolerance | None, is_optimized: bool) -> Self:
        if not is_optimized or only_moves(model):
            return cls(tolerance)
        return cls(tolerance and tolerance.for_optimized(), steps=1)

    def add(
        self, model: Model, actual: Sequence[Any], expected: Sequence[Value], where: str = ""
    ) -> None:
        if len(actual) != len(expected):
            self.problems.append(f"{where}there are {len(actual)} outputs, not {len(expected)}")
            return
        for at, index in enumerate(model.graph.outputs):
            label = f"{where}output {at} '{model.graph.tensors[index].name}'"
            self._value(label, actual[at], expected[at], gives_codes(model.graph, index))

    def _value(self, label: str, actual: Any, expected: Value, is_quantized: bool) -> None:
        if _outline(actual) != _outline(expected):
            self.problems.append(f"{label} is {_outline(actual)}, not {_outline(expected)}")
        elif isinstance(expected, list):
            for at, (ours, theirs) in enumerate(zip(actual, expected)):
                self._value(f"{label}, item {at}", ours, theirs, is_quantized)
        elif isinstance(expected, dict):
            for key, item in expected.items():
                # A map's numbers come from some runtimes as Python's own.
                typed = as_array(item)
                self._value(
                    f"{label}, key {key}", np.asarray(actual[key], typed.dtype), typed, False
                )
        elif expected is not None:
            self._tensor(label, as_array(actual), expected, is_quantized)

    def _tensor(self, label: str, actual: Array, expected: Array, is_quantized: bool) -> None:
        kind, shape = DataType.from_numpy(expected.dtype), expected.shape
        actual, expected = actual.ravel(), expected.ravel()
        with np.errstate(all="ignore"):
            if kind.is_float or kind.is_complex:
                agrees = self._floats(actual, expected, kind)
            elif kind.is_integer:
                agrees = self._integers(actual, expected, is_quantized)
            else:
                agrees = actual == expected
        wrong = np.flatnonzero(~agrees)
        if wrong.size:
            self.problems.append(f"{label} differs in {wrong.size:,} of {agrees.size:,} values")
        for at in wrong[: _MISMATCHES_SHOWN - len(self.mismatches)]:
            index = [int(axis) for axis in np.unravel_index(at, shape)]
            self.mismatches.append(Mismatch(label, index, _text(expected[at]), _text(actual[at])))

    def _floats(self, actual: Array, expected: Array, kind: DataType) -> Array:
        wide = np.complex128 if kind.is_complex else np.float64
        actual, expected = actual.astype(wide), expected.astype(wide)
        finite = np.isfinite(actual) & np.isfinite(expected)
        if finite.any():
            info = ml_dtypes.finfo(kind.numpy)
            size = np.maximum(abs(actual[finite]), abs(expected[finite]))
            _, exponent = np.frexp(np.maximum(size, float(info.smallest_normal)))
            unit = np.ldexp(float(info.eps), exponent - 1)
            ulp = abs(actual[finite] / unit - expected[finite] / unit).max()
            worst = round(float(np.nan_to_num(ulp)), 1)
            self.max_ulp = max(self.max_ulp or 0.0, worst)
        largest = abs(expected[np.isfinite(expected)]).max(initial=0)
        limit = self.tolerance or CaseTolerance(_RTOL, _FLOOR * largest)
        return np.isclose(actual, expected, limit.rtol, limit.atol, equal_nan=True)

    def _integers(self, actual: Array, expected: Array, is_quantized: bool) -> Array:
        wide = np.uint64 if expected.dtype.kind == "u" else np.int64
        actual, expected = actual.astype(wide), expected.astype(wide)
        # Unsigned, the distance is exact between any two 64-bit integers.
        steps: Array = (np.maximum(actual, expected) - np.minimum(actual, expected)).view(np.uint64)
        self.max_steps = max(self.max_steps or 0, int(steps.max(initial=0)))
        if not is_quantized:
            return np.equal(steps, 0)
        limit = self.tolerance or CaseTolerance(0, 0, steps=self.steps)
        allowed: Array | int = limit.steps
        if not limit.exact_integers:
            allowed = np.maximum(allowed, limit.atol + limit.rtol * abs(expected.astype(float)))
        return np.less_equal(steps, allowed)


def _outline(value: Any) -> str:
    if value is None:
        return "an empty optional"
    if isinstance(value, list | tuple):
        return f"a sequence of {len(value)}"
    if isinstance(value, dict):
        return f"a map of the keys {sorted(value)}"
    array = np.asarray(value)
    return f"{'string' if array.dtype.kind in 'OUST' else array.dtype}{format_shape(array.shape)}"


def _text(element: Any) -> str:
    return repr(element)[:200] if isinstance(element, str) else str(element)
