"""Try repairs on the suspects. Only one that restores agreement becomes a cause."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, LuciError, Trait
from luci_interp.golden.align import lanes as lanes_of
from luci_interp.golden.align.lanes import SAMPLES, Lanes
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.locate.frontier import Breach
from luci_interp.golden.locate.repairs import Repair, far_proposals, proposals
from luci_interp.golden.locate.repairs.fits import LeastSquares, fit_order
from luci_interp.golden.numerics.arrangement import ranked
from luci_interp.golden.numerics.values import as_float64, is_float, relative_error
from luci_interp.golden.report.records import MOST_SUSPECTS

_MOST_TRIED_OPERATIONS = 24
# Errors as shares of the witness's norm.
_BEYOND_DOUBT, _CLEARLY_BETTER = 0.02, 0.3


class _Success(NamedTuple):
    # The witness's error as a share of its norm, plus 1 if it agrees only in another axis order.
    doubt: float
    position: int
    repair: Repair


def ranked_suspects(walk: Walk, breach: Breach) -> list[int]:
    """With no cause known: what weighs, then what computes, then what only moves, then the rest."""

    # A long stretch means that a size went wrong early in it, so weights are no likelier there.
    is_short = len(breach.inside) <= MOST_SUSPECTS

    def rank(at: int) -> int:
        operation = walk.operations[at]
        if not walk.varying.intersection((*operation.reads, *operation.writes)):
            return 3
        return (
            0
            if is_short and operation.has(Trait.WEIGHS)
            else 1 + operation.has(Trait.MOVES | Trait.CONVERTS)
        )

    inside = sorted(breach.inside, key=rank)
    return [
        *(at for at in inside if rank(at) < 3),
        *breach.before,
        *(at for at in inside if rank(at) == 3),
    ]


class Trials:
    def __init__(self, walk: Walk, breach: Breach) -> None:
        self._walk, self._breach = walk, breach
        self._suspects = ranked_suspects(walk, breach)[:_MOST_TRIED_OPERATIONS] + breach.after[:8]
        # One that was replaced or passed over already cannot be mended again.
        self._suspects = [at for at in self._suspects if not walk.is_patched(at)]
        self._unmended: dict[int, dict[int, Lanes]] = {}
        self._paths: dict[tuple[int, int], list[int]] = {}
        arrays = lanes_of.numbers(walk.lanes(breach.witness))
        # The floor is for a first sample that the fault does not touch.
        self._good_enough = max(0.9 * self._rough_error(arrays[0]), 1e-4) if arrays else np.inf

    def find_repair(self) -> tuple[int, Repair] | None:
        """The first that works. If rounding leaves room for doubt, the one that works best."""
        walk, breach = self._walk, self._breach
        if breach.witness_anchor is None and breach.witness not in walk.goals:
            return None
        best = self._best_of(self._proposals())
        # These are costly, so they wait for a sign that the axis order is what is wrong.
        if best and (best.doubt >= 1 or best.repair.operation.before):
            far = self._best_of(far_proposals(walk, breach))
            best = far if far and far.doubt < 1 else best
        return best and (best.position, best.repair)

    def _best_of(self, candidates: Iterable[tuple[int, Repair]]) -> _Success | None:
        best: _Success | None = None
        expected = self._breach.witness_anchor
        for at, repair in candidates:
            anchor = self._agreement(at, repair.operation)
            if anchor is None:
                continue
            # Agreeing in another axis order may only pass the fault on.
            is_turned = expected is not None and anchor.arrangement != expected.arrangement
            doubt = anchor.error + is_turned
            if best is None or doubt < _CLEARLY_BETTER * best.doubt:
                best = _Success(doubt, at, repair)
            if doubt < _BEYOND_DOUBT:
                break
        return best

    def _proposals(self) -> Iterator[tuple[int, Repair]]:
        walk, breach = self._walk, self._breach
        yield from proposals(walk, breach, self._suspects)
        likeliest = sorted(self._suspects, key=lambda at: fit_order(walk.operations[at]))
        for fit in (
            LeastSquares.factors,
            LeastSquares.biases,
            LeastSquares.shifts,
            LeastSquares.results,
        ):
            for at in likeliest:
                is_last = breach.tensor in walk.operations[at].writes[:1]
                if (fitter := self._fitter(at)) and (is_last or fit is not LeastSquares.results):
                    yield from ((at, repair) for repair in fit(fitter, walk.operations[at]))

    def _fitter(self, at: int) -> LeastSquares | None:
        """Fits go by the first tensor that differs, before later layers have mixed its channels."""
        walk, breach = self._walk, self._breach
        tensor, anchor = breach.tensor, breach.counterpart
        if at in breach.after:
            tensor = breach.witness
            anchor = breach.witness_anchor or self._judged(lanes_of.numbers(walk.lanes(tensor)))
        if anchor is None or at in breach.before:
            return None
        golden = np.stack(walk.matcher.golden(anchor))
        return (
            LeastSquares(golden, partial(self._stacked, at, tensor)) if is_float(golden) else None
        )

    def _stacked(self, at: int, tensor: int, operation: Operation) -> Array | None:
        arrays = self._outcome(at, operation, tensor, SAMPLES)
        return None if arrays is None else as_float64(np.stack(arrays))

    def _agreement(self, at: int, operation: Operation) -> Anchor | None:
        witness = self._breach.witness
        glance = self._outcome(at, operation, witness, 1)
        if glance is None or self._rough_error(glance[0]) > self._good_enough:
            return None
        anchor = self._judged(self._outcome(at, operation, witness, None))
        return anchor if anchor is not None and anchor.agrees else None

    def _counterpart(self, array: Array) -> Anchor | None:
        """The witness's, for this value of it. Only an output's arrangement is fixed."""
        walk, breach = self._walk, self._breach
        if breach.witness_anchor is None:
            return walk.goal(breach.witness, array.shape) if breach.witness in walk.goals else None
        source = breach.witness_anchor.source
        if array.shape != breach.witness_anchor.arrangement.target:
            return None
        options = ranked(walk.reference.array(source), array)
        nearest = [option for distance, option in options if distance == options[0][0]]
        is_as_before = breach.witness_anchor.arrangement in nearest
        return Anchor(source, breach.witness_anchor.arrangement if is_as_before else nearest[0])

    def _rough_error(self, first_sample: Array) -> float:
        anchor = self._counterpart(first_sample)
        if anchor is None:
            return np.inf
        golden = anchor.arrangement.apply(self._walk.reference.array(anchor.source))
        return relative_error(first_sample, golden)

    def _judged(self, arrays: list[Array] | None) -> Anchor | None:
        anchor = self._counterpart(arrays[0]) if arrays else None
        if arrays is None or anchor is None:
            return None
        return self._walk.matcher.judge(self._breach.witness, arrays, anchor)

    def _is_futile(self, at: int, values: dict[int, Lanes]) -> bool:
        """Whether the repair changes nothing, or gives a shape that its readers would broadcast."""
        walk = self._walk
        if at not in self._unmended:
            self._unmended[at] = walk.evaluate(walk.operations[at], {}, SAMPLES)
        tensor = walk.operations[at].writes[0]
        old, new = lanes_of.numbers(self._unmended[at][tensor]), lanes_of.numbers(values[tensor])
        if old is None or new is None or len(values) > 1:
            return False
        if old[0].shape == new[0].shape:
            # The first sample is the one that fails worst.
            return bool(np.array_equal(old[0], new[0]))
        readers = [walk.operations[each] for each in walk.program.readers[tensor]]
        return tensor in walk.anchors and any(each.has(Trait.ELEMENTWISE) for each in readers)

    def _outcome(
        self, at: int, operation: Operation, tensor: int, count: int | None
    ) -> list[Array] | None:
        """The tensor with the operation at `at` replaced, or None if that cannot be computed."""
        walk = self._walk
        if (at, tensor) not in self._paths:
            producer = walk.program.producer
            self._paths[at, tensor] = walk.program.upstream(
                [tensor], lambda t: producer.get(t, -1) >= at
            )
        try:
            values = walk.evaluate(operation, {}, count)
            if count == 1 and self._is_futile(at, values):
                return None
            for later, lanes in walk.forward(values, self._paths[at, tensor], count):
                if later == tensor:
                    return lanes_of.numbers(lanes)
        # A repair's own reshapes fail as NumPy's errors, not as a kernel's.
        except (LuciError, ValueError):
            return None
        return lanes_of.numbers(values[tensor]) if tensor in values else None
