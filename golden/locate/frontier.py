"""Where the two runs part: the first tensor that, put right, mends what follows."""

import itertools
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from luci_interp.core import Array, LuciError, Trait
from luci_interp.golden.align import lanes as lanes_of
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.numerics.arrangement import arrangements, ranked

# Bounds on the search from one fault: tensors to replace, counterparts for each, and operations
# to follow after each replacement.
_MOST_TRIED, _MOST_LOOKALIKES, _HORIZON = 48, 16, 24
_MOST_UPSTREAM, _FARTHEST_TRANSPOSE = 8, 40
# The products in an attention layer: four projections, the scores and the mix.
_FUSED = 6

# Unrelated tensors are about 0.7 apart.
_ALIKE = 0.5

# A tensor and its counterpart, or None for an output.
Confirmation = tuple[int, Anchor | None]


@dataclass(frozen=True)
class Breach:
    """A stretch of the converted graph that computes something else than the source's."""

    # The first tensor that has a counterpart and differs from it, where one could be found.
    tensor: int
    counterpart: Anchor | None
    # The tensor whose agreement shows that a repair works, and its counterpart. For an output,
    # None: its goal decides.
    witness: int
    witness_anchor: Anchor | None
    # Positions of operations: those that compute `tensor` from the last anchors, those just before
    # that may have left work undone, those on to the witness, and transpositions further back.
    inside: list[int]
    before: list[int]
    after: list[int]
    far: list[int]
    # Positions of the source's operations that have no counterpart here.
    lost: list[int]


class Frontier:
    def __init__(self, walk: Walk, seeds: Collection[int]) -> None:
        """`seeds` are the tensors that ought to have a counterpart, and have none."""
        self._walk, self._seeds = walk, seeds
        self._program, self._reference = walk.program, walk.reference
        self._broken = self._program.upstream(
            seeds, lambda t: self._is_loose(t) or self._is_handed_on(t)
        )
        # A choice that agrees says nothing of the steps that led to its wrong scores.
        beyond = set(seeds)
        for operation in walk.operations:
            if not beyond.isdisjoint(operation.reads):
                beyond.update(operation.writes)
        anchors = {t: anchor.source for t, anchor in walk.anchors.items() if t not in beyond}
        telling = [source for t, source in anchors.items() if not walk.is_choice(t)]
        source = self._reference.program
        self._found = {
            t
            for at in source.upstream(telling, lambda _: True)
            for t in source.operations[at].writes
        }
        self._found |= {*anchors.values(), *source.graph.inputs}
        family = self._reference.family
        families = {family.get(tensor) for tensor in self._found}
        self._rearranged = {tensor for tensor, root in family.items() if root in families}
        self._healed = self._find_healed()

    def first_breach(self, scores: dict[int, int]) -> Breach:
        """`scores` gives the source's counterpart of each seed that is not an output."""
        walk = self._walk
        tensors = [
            t for at in self._broken for t in walk.operations[at].writes if self._is_loose(t)
        ]
        # What follows from sizes alone can be no tensor of the source that follows its inputs.
        excused = self._healed | self._from_sizes_alone()
        candidates = [t for t in tensors if t in self._seeds or t not in excused]
        for tensor in candidates[:_MOST_TRIED]:
            arrays = lanes_of.numbers(walk.lanes(tensor))
            if arrays and tensor in scores:
                anchor = self._nearest(tensor, arrays, scores[tensor])
                return self._breach(tensor, anchor, tensor, anchor)
            if arrays and tensor in walk.goals:
                return self._breach(tensor, walk.goal_anchor(tensor, arrays), tensor, None)
            is_moved = walk.is_only_moved(tensor)
            if arrays and not is_moved and (found := self._confirmed_guess(tensor, arrays)):
                anchor, witness = self._best_arranged(tensor, *found)
                return self._breach(tensor, walk.matcher.judge(tensor, arrays, anchor), *witness)
        tensor = candidates[min(len(candidates), _HORIZON) - 1]
        return self._breach(tensor, None, tensor, None)

    def _is_loose(self, tensor: int) -> bool:
        return not self._walk.is_settled(tensor)

    def _is_handed_on(self, tensor: int) -> bool:
        """Whether it is an operand again, as under a mask that is never set.

        Its agreement then says nothing of that mask.
        """
        walk, at = self._walk, self._program.producer.get(tensor)
        if at is None or tensor not in walk.anchors or walk.is_patched(at):
            return False
        operation = walk.operations[at]
        given = (walk.anchors[t].source for t in operation.reads if t in walk.anchors)
        is_masking = operation.has(Trait.ELEMENTWISE) and any(map(self._is_loose, operation.reads))
        return is_masking and walk.anchors[tensor].source in given

    def _from_sizes_alone(self) -> set[int]:
        found: set[int] = set()
        for operation in self._walk.operations:
            is_measured = operation.reads and found.issuperset(operation.reads)
            if operation.has(Trait.MEASURES) or is_measured:
                found.update(operation.writes)
        return found - self._walk.varying

    def _find_healed(self) -> set[int]:
        """Tensors without a counterpart that lead to one, as the parts of a decomposition do."""
        healed: set[int] = set()
        for operation in reversed(self._walk.operations):
            hides = operation.has(Trait.SQUASHES | Trait.DECIDES) and not operation.has(
                Trait.CONVERTS
            )
            telling = (t for t in operation.writes if not self._is_handed_on(t))
            anchors = [self._walk.anchors[t] for t in telling if t in self._walk.anchors]
            is_vouched = not hides and any(not anchor.is_weak for anchor in anchors)
            if is_vouched or not healed.isdisjoint(operation.writes):
                healed.update(filter(self._is_loose, operation.reads))
        return healed

    def _nearest(self, tensor: int, arrays: list[Array], source: int) -> Anchor | None:
        if (
            source not in self._reference.shapes
            or self._reference.array(source).size != arrays[0].size
        ):
            return None
        arrangement = ranked(self._reference.array(source), arrays[0])[0][1]
        return self._walk.matcher.judge(tensor, arrays, Anchor(source, arrangement))

    def _lookalikes(self, tensor: int, arrays: list[Array]) -> list[Anchor]:
        """Guesses at the counterpart: the most alike, then those that come next in the source."""
        reference = self._reference
        sized = reference.of_size(arrays[0].size, self._walk.near[tensor])
        lost = [source for source in sized if source not in self._rearranged]
        stretch = self._walk.stretch(tensor)
        if is_fused := any(self._program.operations[at].has(Trait.FUSES) for at in stretch):
            # The source's steps for it have many tensors of this size, but few of this shape.
            lost = [each for each in lost if reference.shapes[each] == arrays[0].shape] or lost
        lost = self._of_same_origin(lost[:_MOST_LOOKALIKES], tensor) or lost[:_MOST_LOOKALIKES]
        # A tensor beyond more layers of weights than lie behind this one can fit only by chance.
        ours = _weighings(self._program, stretch) + _FUSED * is_fused
        lost = [
            each for each in lost if _weighings(reference.program, self._lost(each, tensor)) <= ours
        ]
        nearest = {source: ranked(reference.array(source), arrays[0])[0] for source in lost}
        alike = [source for source in lost if nearest[source][0] < _ALIKE]
        likeliest = sorted(alike, key=lambda source: nearest[source][0])[:3]
        guesses = [Anchor(source, nearest[source][1]) for source in likeliest]
        for source in lost[: None if is_fused else 5]:
            options = arrangements(reference.shapes[source], arrays[0].shape)
            plain = [option for option in options if option.keeps_axes] or options[:1]
            guesses += [Anchor(source, option) for option in plain[:6]]
        return list(dict.fromkeys(guesses))

    def _of_same_origin(self, sources: list[int], tensor: int) -> list[int]:
        """Those computed from what the tensor is. Another trip of a loop has lookalikes too."""
        walk, family, source = self._walk, self._reference.family, self._reference.program
        reads = (t for at in walk.stretch(tensor) for t in walk.operations[at].reads)
        origins = {family.get(walk.anchors[t].source) for t in reads if t in walk.anchors}

        def shares_origin(other: int) -> bool:
            reads = (t for at in self._lost(other, tensor) for t in source.operations[at].reads)
            return any(t in family and family[t] in origins for t in reads)

        return list(filter(shares_origin, sources))

    def _confirmed_guess(
        self, tensor: int, arrays: list[Array]
    ) -> tuple[Anchor, Confirmation] | None:
        """One that only a choice bears out may be right by chance, so any other comes first."""
        by_choice = None
        for guess in self._lookalikes(tensor, arrays):
            for witness in self._confirmations(tensor, guess):
                if not self._walk.is_choice(witness[0]):
                    return guess, witness
                by_choice = by_choice or (guess, witness)
        return by_choice

    def _confirmations(self, tensor: int, guess: Anchor) -> Iterator[Confirmation]:
        """The later tensors whose agreement is more than the guess over again."""
        family = self._reference.family
        for later, anchor in self._matches(tensor, guess):
            if later in self._walk.goals:
                yield later, None
                continue
            is_more = family[anchor.source] != family[guess.source] and not self._commutes(later)
            if is_more and self._follows(anchor.source, guess.source):
                yield later, anchor

    def _follows(self, later: int, earlier: int) -> bool:
        """Whether the source computes one from the other. Else a guess has only undone a step."""
        reference = self._reference
        source, root = reference.program, reference.family[earlier]
        start = reference.position(root)
        behind = source.upstream([later], lambda t: reference.position(t) > start)
        return any(
            reference.family.get(t) == root for at in behind for t in source.operations[at].reads
        )

    def _best_arranged(
        self, tensor: int, guess: Anchor, witness: Confirmation
    ) -> tuple[Anchor, Confirmation]:
        """Many operators agree with height and width swapped. The right order carries furthest."""
        origin, target = guess.arrangement.origin, guess.arrangement.target
        plain = [option for option in arrangements(origin, target) if option.keeps_axes][:6]
        options = list(dict.fromkeys([guess, *(Anchor(guess.source, each) for each in plain)]))
        if len(options) == 1:
            return guess, witness
        best = max(options, key=lambda option: len(list(self._matches(tensor, option))))
        other = None if best == guess else next(self._confirmations(tensor, best), None)
        return (best, other) if other else (guess, witness)

    def _matches(self, tensor: int, guess: Anchor) -> Iterator[tuple[int, Anchor]]:
        """With the guess put in, the later tensors that find a counterpart."""
        walk, near = self._walk, self._reference.position(guess.source)
        following = walk.forward({tensor: walk.as_converted(tensor, guess)}, self._broken)
        with suppress(LuciError):
            for later, lanes in itertools.islice(following, _HORIZON):
                arrays = lanes_of.numbers(lanes)
                if arrays and (anchor := walk.match(later, arrays, near)):
                    yield later, anchor

    def _commutes(self, tensor: int) -> bool:
        """Whether its operation would agree under a wrong arrangement as well."""
        operation = self._walk.operations[self._program.producer[tensor]]
        is_scalar = all(constant.array.size == 1 for constant in operation.constants.values())
        is_pointwise = operation.has(Trait.ELEMENTWISE) and len(operation.reads) == 1 and is_scalar
        return is_pointwise or operation.has(Trait.MOVES | Trait.CONVERTS)

    def _breach(
        self, tensor: int, counterpart: Anchor | None, witness: int, witness_anchor: Anchor | None
    ) -> Breach:
        walk = self._walk
        inside = walk.stretch(tensor)
        after = [at for at in walk.stretch(witness) if at not in inside]
        boundary = [t for at in inside for t in walk.operations[at].reads if t in walk.anchors]
        before = list(itertools.islice(self._leading_to(boundary, True), _MOST_UPSTREAM))
        reachable = itertools.islice(self._leading_to(boundary, False), _FARTHEST_TRANSPOSE)
        far = [
            at
            for at in reachable
            if at not in before and walk.operations[at].has(Trait.MOVES)
            if not walk.operations[at].has(Trait.RESHAPES)
        ]
        goal = walk.goals.get(tensor)
        source = counterpart.source if counterpart else goal.source if goal else None
        return Breach(
            tensor,
            counterpart,
            witness,
            witness_anchor,
            inside,
            before,
            after,
            far,
            self._lost(source, tensor),
        )

    def _leading_to(self, tensors: list[int], stops: bool) -> Iterator[int]:
        """The operations before the tensors, nearest first.

        If it `stops`, it goes on only past those that move or map single elements: a wrong axis
        order or a missing step passes through them and still finds counterparts.
        """
        seen: set[int] = set()
        queue = list(tensors)
        for tensor in queue:
            at = self._program.producer.get(tensor)
            if at is not None and at not in seen and tensor not in self._walk.pins:
                seen.add(at)
                yield at
                operation = self._walk.operations[at]
                if not stops or operation.has(Trait.MOVES | Trait.CONVERTS | Trait.ELEMENTWISE):
                    queue += [t for t in operation.reads if t in self._walk.varying]

    def _lost(self, source: int | None, tensor: int) -> list[int]:
        program = self._reference.program
        if source is not None:
            return program.upstream([source], lambda t: t not in self._found)
        start = self._walk.near[tensor] + 1
        return list(range(start, min(start + _HORIZON // 2, len(program.operations))))


def _weighings(program: Program, positions: list[int]) -> int:
    return sum(program.operations[at].has(Trait.WEIGHS) for at in positions)
