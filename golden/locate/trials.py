"""Try repairs on the suspects. Only one that restores agreement becomes a cause."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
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
from luci_interp.golden.locate.patience import Patience
from luci_interp.golden.locate.recheck import Recheck
from luci_interp.golden.locate.repairs import Kind, Repair, far_kind, kinds
from luci_interp.golden.locate.repairs.fits import LeastSquares, fit_order
from luci_interp.golden.numerics.arrangement import Arrangement, ranked
from luci_interp.golden.numerics.values import as_float64, is_float, relative_error
from luci_interp.golden.output.text import progress
from luci_interp.golden.report.records import MOST_SUSPECTS

_MOST_TRIED_OPERATIONS, _MOST_RIVALS, _MOST_RECHECKS = 24, 8, 32
# Errors as shares of the witness's norm.
_BEYOND_DOUBT, _CLEARLY_BETTER, _ROUNDING = 0.02, 0.3, 1e-5

# An operation's position, its repair, and the repair's rivals.
_Proposal = tuple[int, Repair, Sequence[Kind]]


class Success(NamedTuple):
    # The witness's error as a share of its norm, plus 1 if it agrees only in another axis order.
    doubt: float
    position: int
    repair: Repair
    # The kinds among which to look for a repair that is as good.
    rivals: Sequence[Kind]

    @property
    def claim(self) -> tuple[int, str]:
        return self.position, self.repair.cause()


def ranked_suspects(walk: Walk, breach: Breach) -> list[int]:
    """With no cause known: what weighs, then what computes, then what only moves, then the rest."""

    # A long stretch means that a size went wrong early in it, so weights are no likelier there.
    is_short = len(breach.inside) <= MOST_SUSPECTS

    def rank(at: int) -> int:
        operation = walk.operations[at]
        tensors = (*operation.reads, *operation.writes)
        if operation.has(Trait.MEASURES) or walk.varying.isdisjoint(tensors):
            return 3
        # Its main result agrees, and only a lesser one has no counterpart.
        if operation.writes[1:] and operation.writes[0] in walk.anchors:
            return 2
        # Weights that let nothing of the input through.
        if operation.has(Trait.WEIGHS) and walk.varying.isdisjoint(operation.writes):
            return -1
        return (
            0
            if is_short and operation.has(Trait.WEIGHS)
            else 1 + operation.has(Trait.MOVES | Trait.CONVERTS)
        )

    inside = sorted(breach.inside, key=rank)
    return [
        *repeaters(walk, breach),
        *(at for at in inside if rank(at) < 3),
        *breach.before,
        *(at for at in inside if rank(at) == 3),
    ]


def _each(kind: Kind, positions: Iterable[int], rivals: Sequence[Kind]) -> Iterator[_Proposal]:
    return ((at, repair, rivals) for at in positions for repair in kind(at))


def repeaters(walk: Walk, breach: Breach) -> list[int]:
    """Operations that seem to agree only because they give another operand's values again."""
    read = {t for at in breach.inside for t in walk.operations[at].reads if t in walk.anchors}
    source = walk.reference.program
    lost = [t for at in breach.lost for t in source.operations[at].reads]
    seen, found = set(), []
    for tensor in sorted(
        read & walk.program.producer.keys(), key=walk.program.producer.__getitem__
    ):
        counterpart = walk.anchors[tensor].source
        if counterpart in seen and lost.count(counterpart) == 1 and not walk.is_only_moved(tensor):
            found.append(walk.program.producer[tensor])
        seen.add(counterpart)
    return found


class Trials:
    def __init__(
        self,
        walk: Walk,
        breach: Breach,
        recheck: Recheck,
        refuted: Container[tuple[int, str]],
        patience: Patience,
    ) -> None:
        """`refuted` are the claims that the model's outputs have not borne out."""
        self._walk, self._breach, self._recheck, self._refuted = walk, breach, recheck, refuted
        self._rechecks_left, self._patience = _MOST_RECHECKS, patience
        likeliest = ranked_suspects(walk, breach)[:_MOST_TRIED_OPERATIONS]
        self._suspects = list(dict.fromkeys(likeliest + breach.after[:8]))
        # One that was replaced or passed over already cannot be mended again.
        self._suspects = [at for at in self._suspects if not walk.is_patched(at)]
        self._unmended: dict[int, dict[int, Lanes]] = {}
        self._paths: dict[tuple[int, int], list[int]] = {}
        arrays = lanes_of.numbers(walk.lanes(breach.witness))
        # The floor is for a first sample that the fault does not touch.
        self._good_enough = max(0.9 * self._rough_error(arrays[0]), 1e-4) if arrays else np.inf

    def find_repair(self) -> Success | None:
        """The first that works. If rounding leaves room for doubt, the one that works best."""
        walk, breach = self._walk, self._breach
        if breach.witness_anchor is None and breach.witness not in walk.goals:
            return None
        best = self._best_of(progress(self._proposals(), None, " repairs", "finding the cause"))
        # These are costly, so they wait for a sign that the axis order is what is wrong.
        if best and (best.doubt >= 1 or best.repair.operation.before):
            kind = far_kind(walk, breach)
            far = self._best_of(_each(kind, breach.far, [kind]))
            best = far if far and far.doubt < 1 else best
        return best

    def equals(self, best: Success) -> list[int]:
        """Other operations at which a repair of the same kind works as well."""
        found = []
        # A repair that blames another operation knows which one it is.
        others = [at for at in self._suspects if at != best.position and best.repair.blamed is None]
        for at in others[:_MOST_RIVALS]:
            other = self._best_of(each for kind in best.rivals for each in _each(kind, [at], ()))
            # One that there was no time to rule out stays a rival.
            if self._patience.ran_out or (
                other and _CLEARLY_BETTER * other.doubt <= max(best.doubt, _ROUNDING)
            ):
                found.append(at)
        return found

    def _best_of(self, candidates: Iterable[_Proposal]) -> Success | None:
        best: Success | None = None
        breach = self._breach
        for at, repair, rivals in candidates:
            if not self._patience.lasts():
                break
            anchor = self._agreement(at, repair.operation)
            if anchor is None:
                continue
            # Agreeing in another axis order may only pass the fault on.
            old = breach.witness_anchor.arrangement if breach.witness_anchor else anchor.arrangement
            is_turned = old != anchor.arrangement and old.target == anchor.arrangement.target
            found = Success(anchor.error + is_turned, at, repair, rivals)
            is_better = best is None or found.doubt < _CLEARLY_BETTER * best.doubt
            if not is_better or found.claim in self._refuted or self._agrees_unmended(at):
                continue
            self._rechecks_left -= 1
            holds = partial(self._recheck.mends, at, breach.witness, anchor)
            if holds(repair.operation) and not (repair.unless and holds(repair.unless)):
                best = found
            if self._rechecks_left <= 0 or (best and best.doubt < _BEYOND_DOUBT):
                break
        return best

    def _agrees_unmended(self, at: int) -> bool:
        """A trial passes over anchors. If one of those was false, any change seems to help."""
        arrays = self._outcome(at, self._walk.operations[at], self._breach.witness, None)
        anchor = self._judged(arrays)
        expected = self._breach.witness_anchor or anchor
        return bool(
            anchor and expected and anchor.agrees and anchor.arrangement == expected.arrangement
        )

    def _proposals(self) -> Iterator[_Proposal]:
        walk, breach = self._walk, self._breach
        for kind in kinds(walk, breach, self._recheck.open_axes):
            yield from _each(kind, self._suspects, [kind])
        likeliest = sorted(self._suspects, key=lambda at: fit_order(walk.operations[at]))
        fits = [
            partial(self._fitted, fit)
            for fit in (LeastSquares.factors, LeastSquares.biases, LeastSquares.shifts)
        ]
        for kind in fits:
            yield from _each(kind, likeliest, fits)
        last = [at for at in likeliest if breach.tensor in walk.operations[at].writes[:1]]
        yield from _each(partial(self._fitted, LeastSquares.results), last, ())

    def _fitted(
        self, fit: Callable[[LeastSquares, Operation], Iterator[Repair]], at: int
    ) -> Iterator[Repair]:
        if fitter := self._fitter(at):
            yield from fit(fitter, self._walk.operations[at])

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
        if anchor is None or not anchor.agrees:
            return None
        is_telling = is_float(glance[0]) and not self._walk.is_choice(witness)
        return anchor if is_telling or self._mends_scores(at, operation) else None

    def _mends_scores(self, at: int, operation: Operation) -> bool:
        """Many wrong scores give the right choice, so they must be the source's too."""
        walk, tensor = self._walk, self._breach.tensor
        if at in self._breach.after or tensor == self._breach.witness:
            return True
        arrays = self._outcome(at, operation, tensor, None)
        if arrays is None or not is_float(arrays[0]):
            return True
        return walk.match(tensor, arrays, walk.near[tensor]) is not None

    def _counterpart(self, array: Array) -> Anchor | None:
        """The witness's, for this value of it. Only an output's arrangement is fixed."""
        walk, breach = self._walk, self._breach
        if breach.witness_anchor is None:
            return walk.goal(breach.witness, array.shape) if breach.witness in walk.goals else None
        source = breach.witness_anchor.source
        if array.shape != breach.witness_anchor.arrangement.target:
            # A repair may give back the axes of size 1 that the fault took.
            plain = Arrangement.transposing(array.shape, tuple(range(array.ndim)))
            return (
                Anchor(source, plain) if self._regains_axes(breach.witness_anchor, array) else None
            )
        options = ranked(walk.reference.array(source), array)
        nearest = [option for distance, option in options if distance == options[0][0]]
        is_as_before = breach.witness_anchor.arrangement in nearest
        return Anchor(source, breach.witness_anchor.arrangement if is_as_before else nearest[0])

    def _regains_axes(self, anchor: Anchor, array: Array) -> bool:
        old = anchor.arrangement
        return array.shape == old.origin and len(old.origin) != len(old.target) and old.is_reshape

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
        anchor = walk.anchors.get(tensor)
        if anchor is None or (
            new[0].size == old[0].size and self._is_sources_shape(anchor, new[0])
        ):
            return False
        return any(each.has(Trait.ELEMENTWISE) for each in readers)

    def _is_sources_shape(self, anchor: Anchor, array: Array) -> bool:
        """Whether the source holds the anchor's elements in this shape too, at another rank."""
        reference = self._walk.reference
        kin = (t for t, root in reference.family.items() if root == reference.family[anchor.source])
        is_other_rank = array.ndim != len(anchor.arrangement.target)
        return is_other_rank and any(reference.shapes.get(t) == array.shape for t in kin)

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
