"""Whether a tensor of the converted model is one of the source's, and which."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from luci_interp.core import Array, TensorType, Trait
from luci_interp.golden.align.lanes import ROUNDING_DRAWS, SAMPLES
from luci_interp.golden.align.rounding import clamped_forms, rounding_excess
from luci_interp.golden.align.source_run import SourceRun
from luci_interp.golden.numerics.arrangement import Arrangement, ranked
from luci_interp.golden.numerics.values import difference, is_float, rms
from luci_interp.kernels.movement.identity import Identity

_MOST_JUDGED = 4
_AS_GOOD = 1.5


@dataclass(frozen=True)
class Anchor:
    """A tensor's counterpart in the source."""

    source: int
    arrangement: Arrangement
    # The error as a multiple of what is allowed. Up to 1 agrees.
    excess: float = 0.0
    # Root mean squares, as shares of the source's.
    error: float = 0.0
    allowed: float = 0.0
    # What is allowed is about as large as the tensor's movement between samples.
    is_weak: bool = False

    @property
    def agrees(self) -> bool:
        return self.excess <= 1


class Matcher:
    """For an exact conversion, where only the source's rounding noise excuses a difference."""

    lane_count = SAMPLES
    # How far a fingerprint, and then a few elements, may be off for a full comparison to follow.
    fingerprint_slack, probe_slack = 0.01, 0.1

    def __init__(self, reference: SourceRun) -> None:
        self.reference = reference

    def find(self, tensor: int, arrays: Sequence[Array], near: int) -> Anchor | None:
        """`near` is the position in the source of the latest counterpart upstream."""
        judged = (self.judge(tensor, arrays, guess) for guess in self.guesses(arrays, near))
        agreeing = (each for each in judged if each.agrees)
        found = next(agreeing, None)
        if found is None:
            return None
        # A slight step, such as adding an epsilon, agrees with its own operand too. Putting that
        # in would take the step back, and later layers may not agree without it.
        if found.error and self.reference.position(found.source) <= near:
            found = next((each for each in agreeing if _AS_GOOD * each.error < found.error), found)
        return self.settle(tensor, self._in_turn(tensor, arrays, found, near))

    def _in_turn(self, tensor: int, arrays: Sequence[Array], found: Anchor, near: int) -> Anchor:
        """Two trips of a loop may give the same values. Taking the wrong one loses the thread."""
        due = self.reference.next_visit(found.source, near)
        if due == found.source:
            return found
        other = self.judge(tensor, arrays, replace(found, source=due))
        return other if other.agrees and other.error <= _AS_GOOD * found.error else found

    def guesses(self, arrays: Sequence[Array], near: int) -> Iterable[Anchor]:
        return (guess for _, guess in self._probed(arrays, near))

    def _probed(self, arrays: Sequence[Array], near: int) -> Iterator[tuple[float, Anchor]]:
        for source in self.reference.proposals(arrays, near, self.fingerprint_slack):
            for distance, arrangement in ranked(self.reference.array(source), arrays[0])[:3]:
                if distance <= self.probe_slack:
                    yield distance, Anchor(source, arrangement)

    def golden(self, anchor: Anchor) -> list[Array]:
        """The counterpart's values, in the converted tensor's layout."""
        lanes = range(SAMPLES)
        return [anchor.arrangement.apply(self.reference.array(anchor.source, at)) for at in lanes]

    def judge(self, tensor: int, arrays: Sequence[Array], anchor: Anchor) -> Anchor:
        if arrays[0].shape != anchor.arrangement.target:
            return replace(anchor, excess=math.inf, error=math.inf)
        golden, actual = np.array(self.golden(anchor)), np.array(arrays[:SAMPLES])
        scale = rms(golden) or 1
        error = difference(actual, golden)
        tolerance = self.reference.tolerance(anchor.source)
        excess, allowed = tolerance.excess(actual, golden), tolerance.atol + tolerance.rtol * scale
        if excess > 1 and is_float(actual):
            excess, allowed = self.explain(tensor, arrays, error, excess, allowed)
        size = rms(error) if np.isfinite(error).all() else math.inf
        is_weak = not is_float(actual) or 3 * allowed > rms(difference(golden[0], golden[1]))
        return replace(
            anchor, excess=excess, error=size / scale, allowed=allowed / scale, is_weak=is_weak
        )

    def explain(
        self, tensor: int, arrays: Sequence[Array], error: Array, excess: float, allowed: float
    ) -> tuple[float, float]:
        """The excess and the allowed error, once all that may excuse a difference is counted."""
        return excess, allowed

    def settle(self, tensor: int, anchor: Anchor) -> Anchor:
        return anchor


class LossyMatcher(Matcher):
    """For the float twin of a lossy model, whose rounded constants excuse a difference too."""

    lane_count = SAMPLES * (1 + ROUNDING_DRAWS)
    fingerprint_slack, probe_slack = 0.3, 0.6

    def __init__(self, reference: SourceRun, grids: dict[int, TensorType]) -> None:
        super().__init__(reference)
        self._grids = grids

    def find(self, tensor: int, arrays: Sequence[Array], near: int) -> Anchor | None:
        for form in (*self._clamped(tensor, arrays), arrays):
            if found := super().find(tensor, form, near):
                return found
        return None

    def _clamped(self, tensor: int, arrays: Sequence[Array]) -> Iterator[list[Array]]:
        """A quantized source's twin has no tensor from before an activation that it folded."""
        if self.reference.program.grids:
            yield from clamped_forms(arrays, self._grids.get(tensor))

    def guesses(self, arrays: Sequence[Array], near: int) -> Iterable[Anchor]:
        """Neighbours in the source may agree too, so the nearest comes first."""
        probed = sorted(self._probed(arrays, near), key=lambda pair: pair[0])
        return [guess for _, guess in probed[:_MOST_JUDGED]]

    def judge(self, tensor: int, arrays: Sequence[Array], anchor: Anchor) -> Anchor:
        judged = super().judge(tensor, arrays, anchor)
        if judged.agrees or math.isinf(judged.error):
            return judged
        for form in self._clamped(tensor, arrays):
            if (clamped := super().judge(tensor, form, anchor)).agrees:
                return clamped
        # An output must be its very counterpart, though its range may stand in for an activation.
        for earlier in self._before_folded_activations(tensor, anchor.source):
            if super().judge(tensor, arrays, replace(anchor, source=earlier)).agrees:
                return replace(judged, excess=0, error=0)
        return judged

    def explain(
        self, tensor: int, arrays: Sequence[Array], error: Array, excess: float, allowed: float
    ) -> tuple[float, float]:
        by_rounding, explained = rounding_excess(arrays, error, self._grids.get(tensor))
        return min(excess, by_rounding), max(allowed, explained)

    def settle(self, tensor: int, anchor: Anchor) -> Anchor:
        """Quantizers drop a Relu or Clip whose work the tensor's range does. Move past those."""
        program = self.reference.program
        while len(readers := program.readers[anchor.source]) == 1:
            after = program.operations[readers[0]].writes[0]
            if anchor.source not in self._before_folded_activations(tensor, after):
                break
            anchor = replace(anchor, source=after)
        return anchor

    def _before_folded_activations(self, tensor: int, source: int) -> list[int]:
        """The inputs of the activations that lead to `source` and that the range makes needless."""
        reference, grid = self.reference, self._grids.get(tensor)
        found: list[int] = []
        while grid and grid.quantization and not grid.quantization.is_per_channel:
            at = reference.position(source)
            operation = reference.program.operations[at]
            if at < 0 or not (operation.has(Trait.RECTIFIES) or operation.kernel is Identity):
                break
            earlier = operation.reads[0]
            before, after = (grid.nearest(reference.array(t)) for t in (earlier, source))
            if np.abs(difference(before, after)).max() > 1:
                break
            found.append(source := earlier)
        return found
