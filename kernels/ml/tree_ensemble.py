"""Decision forests. All rows go down all trees at once, one level at a time."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import NamedTuple

import numpy as np

from luci_interp.core import Arity, Array, DataType, UnsupportedError, check
from luci_interp.core.errors import fail
from luci_interp.kernels.common.operands import widen
from luci_interp.kernels.ml.scores import PostTransform, Predictor, both_sides, check_shared_score

# Bounds the temporaries: rows are taken in blocks that give about this many votes.
_VOTES_AT_ONCE = 1 << 20


class Branch(IntEnum):
    """A node's test of its feature against its split, by TreeEnsemble's codes."""

    LEQ = 0
    LT = 1
    GTE = 2
    GT = 3
    EQ = 4
    NEQ = 5
    MEMBER = 6


# Whether each test holds for a feature that is unordered, below, at or above the split.
_HOLDS = np.array(
    [[0, 1, 1, 0], [0, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 1], [0, 0, 1, 0], [1, 1, 0, 1], [0] * 4],
    bool,
)


class Aggregate(StrEnum):
    """In the order of TreeEnsemble's codes."""

    AVERAGE = "AVERAGE"
    SUM = "SUM"
    MIN = "MIN"
    MAX = "MAX"


class Forest(NamedTuple):
    """The operands after x. A link is a node's position, or ~position of a leaf."""

    roots: Array
    # One for each node.
    features: Array
    tests: Array
    splits: Array
    true_links: Array
    false_links: Array
    missing_is_true: Array
    # One for each vote. A leaf may cast any number.
    vote_leaves: Array
    vote_targets: Array
    vote_weights: Array
    # The sets of the MEMBER nodes in their order, each ended by NaN.
    members: Array
    # What is added to each target's score.
    base_values: Array


@dataclass(frozen=True)
class TreeEnsembleParams:
    targets: int
    aggregate: Aggregate = Aggregate.SUM
    post_transform: PostTransform = PostTransform.NONE


class TreeEnsembleRegressor(Predictor[TreeEnsembleParams]):
    """Aggregate, for each target, the votes of the leaves that a row reaches."""

    takes = Arity(1 + len(Forest._fields))

    def configure(self) -> None:
        self.check_forest()
        self.resize_outputs(self.params.targets)

    def check_forest(self) -> None:
        forest = Forest(
            *(widen(tensor.data) for tensor in self.inputs[1 : 1 + len(Forest._fields)])
        )
        nodes, targets = forest.features.size, self.params.targets
        check(
            {part.shape for part in forest[1:7]} == {(nodes,)}, "the nodes' lists differ in length"
        )
        check(len({part.shape for part in forest[7:10]}) == 1, "the leaves' lists differ in length")
        _check_range(forest.features, self.check_batch()[1], "feature")
        _check_range(forest.tests, len(Branch), "mode")
        _check_range(forest.vote_targets, targets, "target")
        links = np.concatenate([forest.roots, forest.true_links, forest.false_links])
        _check_range(links[links >= 0], nodes, "node")
        bases = forest.base_values.size
        check(bases in (0, 1, targets), f"{bases} base values do not suit {targets} targets")
        self._forest = forest
        self._vote_order = np.argsort(forest.vote_leaves, kind="stable")
        self._vote_counts = np.bincount(forest.vote_leaves, minlength=-links.min(initial=0))
        self._memberships = _memberships(forest)

    def execute(self) -> None:
        self.output.write_rounded(self.params.post_transform.apply(self.scores()))

    def scores(self) -> Array:
        forest = self._forest
        x = widen(np.atleast_2d(self.inputs[0].data))
        dtype = np.result_type(forest.vote_weights, x if x.dtype.kind == "f" else np.float32)
        votes_per_row = forest.roots.size * self._vote_counts.max(initial=1)
        step = max(1, _VOTES_AT_ONCE // max(1, int(votes_per_row)))
        scores = np.zeros((len(x), self.params.targets), dtype)
        for start in range(0, len(x), step):
            self._count_votes(self._descend(x[start : start + step]), scores[start : start + step])
        if self.params.aggregate == Aggregate.AVERAGE:
            scores /= forest.roots.size
        return scores + forest.base_values if forest.base_values.size else scores

    def _descend(self, x: Array) -> Array:
        """The leaf that each row reaches in each tree."""
        forest, trees = self._forest, self._forest.roots.size
        links = np.tile(forest.roots, len(x))
        active = np.flatnonzero(links >= 0)
        for _ in range(forest.features.size):
            if not active.size:
                break
            nodes = links[active]
            values, splits = x[active // trees, forest.features[nodes]], forest.splits[nodes]
            relation = (values < splits) + 2 * (values == splits) + 3 * (values > splits)
            holds = _HOLDS[forest.tests[nodes], relation]
            holds |= np.isnan(values) & (forest.missing_is_true[nodes] != 0)
            if self._memberships.size:
                holds |= np.isin(nodes + 1j * values, self._memberships)
            links[active] = np.where(holds, forest.true_links[nodes], forest.false_links[nodes])
            active = active[links[active] >= 0]
        check(not active.size, "a tree has a cycle")
        return ~links.reshape(len(x), trees)

    def _count_votes(self, leaves: Array, scores: Array) -> None:
        counts = self._vote_counts[leaves].ravel()
        ends = self._vote_counts.cumsum()[leaves].ravel()
        votes = self._vote_order[
            np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())
        ]
        rows = np.repeat(np.arange(leaves.size) // max(1, leaves.shape[1]), counts)
        cells = rows * self.params.targets + self._forest.vote_targets[votes]
        weights, flat = self._forest.vote_weights[votes].astype(scores.dtype), scores.reshape(-1)
        if self.params.aggregate in (Aggregate.MIN, Aggregate.MAX):
            # A target with no vote stays 0.
            flat[cells] = weights
            extreme = np.minimum if self.params.aggregate == Aggregate.MIN else np.maximum
            extreme.at(flat, cells, weights)
        else:
            np.add.at(flat, cells, weights)


class TreeEnsemble(TreeEnsembleRegressor):
    """A regressor whose scores have the input's type."""

    types = frozenset({DataType.FLOAT16, DataType.FLOAT32, DataType.FLOAT64})

    def configure(self) -> None:
        self.check_forest()
        self.output.resize((self.check_batch()[0], self.params.targets), like=self.inputs[0])


class TreeEnsembleClassifier(TreeEnsembleRegressor):
    """The label with the most weight, and the scores. The last operand is the labels.

    With two classes, converters vote for one alone and mean the second. The specification does
    not say how to read that score, so we do as onnxruntime does: it is a probability if no weight
    is negative, and else a margin.
    """

    takes = Arity(2 + len(Forest._fields))
    gives = Arity(2)

    def configure(self) -> None:
        self.check_forest()
        voted = np.unique(self._forest.vote_targets)
        self._sole_class = int(voted[0]) if (self.params.targets, voted.size) == (2, 1) else None
        if self._sole_class == 0:
            check_shared_score(self.params.post_transform)
        bases = self._forest.base_values.size
        # onnxruntime would drop a base value, or the votes.
        if (self._sole_class == 0 and bases > 1) or (self._sole_class == 1 and bases):
            raise UnsupportedError(
                "one score for two classes is not supported with these base values"
            )
        self.resize_outputs(self.params.targets, self.inputs[-1])

    def execute(self) -> None:
        transform, scores = self.params.post_transform, self.scores()
        winners = scores.argmax(axis=1)
        if self._sole_class is not None:
            score = scores[:, [self._sole_class]]
            is_probability = self._forest.vote_weights.min() >= 0
            winners = (score[:, 0] > (0.5 if is_probability else 0)).astype(np.intp)
            if self._sole_class == 0:
                sums_to_one = is_probability and transform == PostTransform.NONE
                scores = np.hstack([1 - score, score]) if sums_to_one else both_sides(score)
        self.outputs[0].write(self.inputs[-1].data[winners])
        self.outputs[1].write_rounded(transform.apply(scores))


def _check_range(values: Array, count: int, role: str) -> None:
    outside = values[(values < 0) | (values >= count)]
    if outside.size:
        fail(f"{role} {outside[0]} is outside 0 to {count - 1}")


def _memberships(forest: Forest) -> Array:
    """Each pair of a node and a member of its set, as one complex number to search for."""
    owners = np.flatnonzero(forest.tests == Branch.MEMBER)
    is_end = np.isnan(forest.members)
    sets = is_end.cumsum()[~is_end]
    count = is_end.sum() + (is_end.size > 0 and not is_end[-1])
    check(count == owners.size, f"{owners.size} nodes test membership, but there are {count} sets")
    return np.asarray(owners[sets] + 1j * forest.members[~is_end])
