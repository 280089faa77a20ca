"""A region whose two sides take the same values, and the judging of their results."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, CheckError, DataType, LuciError, TensorType, Trait, Value
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.region import Region, Stretch
from luci_interp.golden.align.rounding import step_of
from luci_interp.golden.align.twin import Twin
from luci_interp.golden.compare.comparison import Comparison, Target
from luci_interp.golden.compare.noise import after_cast, in_single_range
from luci_interp.golden.numerics.describe import describe_error
from luci_interp.golden.numerics.tolerance import Tolerance, typical
from luci_interp.golden.numerics.values import as_float64, difference, flatten, is_float, largest
from luci_interp.golden.probe.ordinary import real_range

# Values for a rig's free entries, by the source's tensors and in their layouts.
Probe = Mapping[int, Array]

# A share of a result that no wrong operator stays under on values chosen to break it.
_NEGLIGIBLE = 5e-5
# The error of a polynomial that stands for a function, and what runtimes may flush to zero.
_APPROXIMATION, _TINY = 1e-6, 1e-30
# A few dozen roundings of float32.
_NUDGE = 4e-6
_NUDGED_RUNS, _DITHERED_RUNS = 4, 2
_DITHER_MULTIPLE = 6


class _Results(NamedTuple):
    actual: Array
    golden: Array


@dataclass(frozen=True, eq=False)
class Rig:
    region: Region
    # The counterparts of those of the subject's entries that follow the inputs.
    links: Mapping[int, Anchor]
    # What all the entries hold for the first sample.
    subject_sample: Mapping[int, Value]
    reference_sample: Mapping[int, Value]
    # The source's tensors that a probe sets.
    free: list[int]

    @property
    def name(self) -> str:
        return self.region.reference.program.name(self.region.anchor.source)

    @property
    def sample(self) -> dict[int, Array]:
        return {tensor: np.asarray(self.reference_sample[tensor]) for tensor in self.free}

    @cached_property
    def operations(self) -> list[Operation]:
        return [*self.region.subject.operations, *self.region.reference.operations]

    def storable(self, probe: Probe) -> dict[int, Array]:
        """Within what the subject's own entries can hold."""
        fitted = dict(probe)
        for tensor, link in self.links.items():
            if link.source in fitted:
                own = DataType.from_numpy(np.asarray(self.subject_sample[tensor]).dtype)
                value = fitted[link.source]
                grid = self.region.subject.program.grids.get(tensor)
                if (grid and is_float(value)) or not (own.is_float or own.numpy == value.dtype):
                    limits = real_range(grid or TensorType(own, None))
                    fitted[link.source] = np.asarray(np.clip(as_float64(value), *limits)).astype(
                        value.dtype
                    )
        return fitted

    def entries(self, probe: Probe) -> tuple[dict[int, Value], dict[int, Value]]:
        """The subject's and the reference's."""
        subject = dict(self.subject_sample)
        for tensor, link in self.links.items():
            if link.source in probe:
                dtype = np.asarray(subject[tensor]).dtype
                subject[tensor] = link.arrangement.apply(probe[link.source]).astype(
                    dtype, copy=False
                )
        return subject, {**self.reference_sample, **probe}

    def difference_on(self, probe: Probe) -> str | None:
        """How the sides differ. None, too, if the source gives no result for these values."""
        return self.result_difference_on(probe)

    def inner_targets(self, probe: Probe, comparison: Comparison) -> list[Target]:
        """What must be compared besides the outputs, to see that difference."""
        return []

    def result_difference_on(self, probe: Probe) -> str | None:
        subject, reference = self.entries(probe)
        try:
            golden = self._result(self.region.reference, reference)
        except LuciError:
            return None
        try:
            actual = self._result(self.region.subject, subject)
        except CheckError as error:
            return f"the converted model cannot run ({error.cause})"
        if not (isinstance(actual, np.ndarray) and isinstance(golden, np.ndarray)):
            (kind, actual), (wanted, golden) = flatten(actual), flatten(golden)
            if kind != wanted:
                return f"'{self.name}' is {wanted}, but here {kind}"
        found = self._comparable(actual, golden)
        if found.actual.shape == found.golden.shape:
            if np.array_equal(*found):
                return None
            if golden.dtype == object:
                return f"'{self.name}' has other text"
            judge = self._beyond_rounding if self._is_lossy else self._beyond_noise
            wrong = self._beyond(found, self._floor(found.golden))
            if not (wrong.any() and (wrong & judge(subject, reference, found)).any()):
                return None
            found = found._replace(actual=np.where(np.isfinite(as_float64(found.golden)), *found))
        return describe_error(self.name, *found)

    @property
    def _is_lossy(self) -> bool:
        return isinstance(self.region.subject.program, Twin)

    def _result(self, stretch: Stretch, entries: Mapping[int, Value], draw: int = 0) -> Value:
        def activated(operation: Operation, tensor: int, value: Value) -> Value:
            return stretch.program.activated(tensor, [value])[0]

        return stretch.run(entries, draw=draw, after=activated)[stretch.result]

    def _comparable(self, actual: Value, golden: Value) -> _Results:
        """In the subject's layout, and within its range, which may stand for an activation."""
        arrangement, subject = self.region.anchor.arrangement, self.region.subject
        actual, golden = flatten(actual)[1], flatten(golden)[1]
        golden = arrangement.apply(golden) if golden.shape == arrangement.origin else golden
        golden = as_float64(golden) if is_float(actual) and not is_float(golden) else golden
        grid = subject.program.grids.get(subject.result)
        if grid and grid.is_quantized and is_float(actual):
            actual, golden = (np.clip(each, *real_range(grid)) for each in (actual, golden))
        return _Results(np.asarray(actual), np.asarray(golden))

    def _floor(self, golden: Array) -> Tolerance:
        if not is_float(golden):
            return Tolerance()
        least = _NEGLIGIBLE * typical(np.abs(as_float64(golden)))
        is_approximate = any(each.has(Trait.APPROXIMATED) for each in self.operations)
        return Tolerance(_NEGLIGIBLE, max(least, _APPROXIMATION * is_approximate, _TINY), "fixed")

    @staticmethod
    def _beyond(found: _Results, tolerance: Tolerance) -> Array:
        """Where the source is not finite, nothing is wrong."""
        # Most probes agree with room to spare, which is quick to see.
        if (
            found.golden.dtype.kind == "f"
            and np.abs(found.actual - found.golden).max() <= tolerance.atol
        ):
            return np.zeros((), bool)
        is_defined = np.isfinite(as_float64(found.golden))
        return np.asarray(~(tolerance.ratios(*found) <= 1) & is_defined)

    def _beyond_rounding(
        self, subject: Mapping[int, Value], reference: Mapping[int, Value], found: _Results
    ) -> Array:
        """A lossy model may be off by what rounding its constants otherwise would do."""
        shift = 0.0
        for draw in (
            range(1, _DITHERED_RUNS + 1) if any(each.rounds for each in self.operations) else ()
        ):
            other = self._comparable(
                self._result(self.region.subject, subject, draw),
                self._result(self.region.reference, reference, draw)
                if self._source_rounds
                else found.golden,
            )
            for a, b in zip(other[: 1 + self._source_rounds], found):
                shift = max(shift, largest(difference(a, b)) if a.shape == b.shape else np.inf)
        stretch, floor = self.region.subject, self._floor(found.golden)
        step = step_of(stretch.program.grids.get(stretch.result), np.abs(found.golden).max())
        share = 2.0**-6 if any(each.has(Trait.CONVERTS) for each in self.operations) else 0
        allowed = floor.atol + _DITHER_MULTIPLE * shift + step
        return self._beyond(found, Tolerance(floor.rtol + share, allowed, "fixed"))

    @cached_property
    def _source_rounds(self) -> bool:
        return any(each.rounds for each in self.region.reference.operations)

    def _beyond_noise(
        self, subject: Mapping[int, Value], reference: Mapping[int, Value], found: _Results
    ) -> Array:
        """NaN and infinity count as they are. Any other difference must remain in float64."""
        # An overflow that a later clamp makes finite again is no rounding.
        is_single = found.actual.dtype != np.float64
        exact = self._comparable(
            _precise(self.region.subject, subject, _overflowing if is_single else None),
            _precise(self.region.reference, reference),
        )
        if not (exact.actual.shape == exact.golden.shape == found.golden.shape):
            return np.ones(found.golden.shape, bool)
        nudged = [
            self._comparable(exact.actual, each).golden
            for each in _nudged(self.region.reference, reference)
        ]
        if any(each.shape != found.golden.shape for each in nudged):
            return np.zeros(found.golden.shape, bool)
        noise = np.max(
            [np.abs(difference(each, exact.golden)) for each in (found.golden, *nudged)], 0
        )
        if not is_float(found.golden):
            return np.asarray(self._beyond(exact, Tolerance()) & (noise == 0))
        floor = self._floor(found.golden)
        if any(each.has(Trait.DECIDES) for each in self.operations):
            # Where a choice flips the noise is huge, which must not excuse the other elements.
            is_beyond = np.abs(difference(*exact)) > 2 * noise
        else:
            is_beyond = np.True_
            spread = Tolerance.from_noise(exact.golden, noise / 3, DataType.FLOAT32).uncapped_atol
            floor = replace(floor, atol=floor.atol + spread)
        overflows = ~np.isfinite(as_float64(found.actual))
        return np.asarray((self._beyond(exact, floor) & is_beyond) | overflows)


def _precise(
    stretch: Stretch,
    entries: Mapping[int, Value],
    change: Callable[[Operation, Array], Array] | None = None,
) -> Value:
    """In float64, with the model's own casts kept."""

    def after(operation: Operation, tensor: int, value: Value) -> Value:
        if not (isinstance(value, np.ndarray) and value.dtype == np.float64):
            return value
        value = after_cast(operation.node, operation.declared.get(tensor), value)
        return change(operation, value) if change else value

    return stretch.run(entries, stretch.program.precise_executor, after=after)[stretch.result]


def _overflowing(operation: Operation, value: Array) -> Array:
    return in_single_range(value)


def _nudged(stretch: Stretch, entries: Mapping[int, Value]) -> Iterator[Value]:
    """Runs in which each result that float32 cannot hold exactly is a little off."""

    def nudge(random: np.random.Generator, sign: int, operation: Operation, value: Array) -> Array:
        is_inexact = value != value.astype(np.float32)
        if operation.has(Trait.APPROXIMATED | Trait.NORMALIZES):
            is_inexact = np.True_
        elif operation.has(
            Trait.COPIES | Trait.JOINS | Trait.PADS | Trait.SELECTS | Trait.RECTIFIES
        ):
            return value
        return np.asarray(value * (1 + sign * _NUDGE * is_inexact * random.random(value.shape)))

    for run in range(_NUDGED_RUNS):
        yield _precise(stretch, entries, partial(nudge, np.random.default_rng(run), (-1) ** run))
