"""The scores behind an output: what goes into a final softmax, sigmoid, tanh or argmax.

Those operators can squash a gross fault to nothing, so the scores are compared as well.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Array, Graph, Node, Trait, Value
from luci_interp.golden.numerics.values import as_float64, as_native_float, largest, real_values
from luci_interp.kernels.movement.transpose import Transpose

_PASSES_ON = Trait.RESHAPES | Trait.CONVERTS | Trait.ENCODES | Trait.DECODES
# Converters are free in how they write "masked out": -1e4, the least float, or -infinity.
_MASKED, _MASKING = 500.0, 1e8
_ORDER_SLACK = 1e-5


@dataclass(frozen=True)
class Scores:
    graph: Graph
    tensor: int
    squash: Node
    # From the squashing node to the output.
    tail: tuple[Node, ...]

    @property
    def is_picked_from(self) -> bool:
        return self.squash.has(Trait.PICKS)

    @property
    def needs(self) -> list[int]:
        return [self.tensor, *(node.writes[0] for node in (self.squash, *self.tail))]

    def view(self, values: Mapping[int, Value]) -> Array:
        """The scores, laid out as the output is, with a last axis for what an argmax picks from.

        A shift that the squashing operator ignores is taken out.
        """
        params = self.squash.params
        stored = np.asarray(values[self.tensor])
        scores = as_native_float(real_values(stored, self.graph.tensors[self.tensor].type))
        if self.squash.has(Trait.PICKS):
            scores = _centred(np.moveaxis(as_float64(scores), params.axis, -1), (-1,))
        elif self.squash.has(Trait.NORMALIZES):
            axis = params.axis % scores.ndim
            axes = tuple(range(axis, scores.ndim if params.flatten else axis + 1))
            scaled = scores if params.beta == 1 else as_float64(scores) * params.beta
            scores = _centred(scaled, axes, -_MASKED)[..., None]
        else:
            scores = np.clip(scores, -_MASKED, _MASKED)[..., None]
        for node in (self.squash, *self.tail):
            if (order := _transposition(self.graph, node, scores.ndim - 1)) is not None:
                scores = scores.transpose([*order, len(order)])
            else:
                shape = np.asarray(values[node.writes[0]]).shape
                scores = scores.reshape(*shape, scores.shape[-1])
        return scores


@dataclass(frozen=True)
class InnerScores(Scores):
    """Scores behind a choice that stands anywhere, in no output's layout."""

    # Lays them out as the other model's are.
    arrange: Callable[[Array], Array] = np.ravel

    @property
    def needs(self) -> list[int]:
        return [self.tensor]

    def view(self, values: Mapping[int, Value]) -> Array:
        stored = np.asarray(values[self.tensor])
        return self.arrange(as_float64(real_values(stored, self.graph.tensors[self.tensor].type)))


def find_scores(graph: Graph, output: int) -> Scores | None:
    tail: list[Node] = []
    node = graph.producers.get(output)
    while node is not None and _passes_on(graph, node):
        tail.insert(0, node)
        node = graph.producers.get(node.reads[0])
    if node is None or not node.has(Trait.SQUASHES):
        return None
    tensor = node.reads[0]
    if node.has(Trait.PICKS):
        # Converters drop a softmax before an argmax, since it keeps the order.
        before = graph.producers.get(tensor)
        if before is not None and before.has(Trait.SQUASHES) and not before.has(Trait.PICKS):
            tensor = before.reads[0]
        if len(node.operands) > 1:
            # The axis is computed at run time: loaders put a constant one in the params.
            return None
    return Scores(graph, tensor, node, tuple(tail))


def _passes_on(graph: Graph, node: Node) -> bool:
    if node.kernel is Transpose:
        return all(graph.tensors[tensor].constant is not None for tensor in node.reads[1:])
    return bool(node.reads) and node.has(_PASSES_ON)


def _transposition(graph: Graph, node: Node, rank: int) -> list[int] | None:
    if node.kernel is not Transpose:
        return None
    if len(node.reads) == 1:
        return list(reversed(range(rank)))
    return [axis % rank for axis in np.asarray(graph.tensors[node.reads[1]].constant).tolist()]


def _centred(scores: Array, axes: tuple[int, ...], least: float = -_MASKING) -> Array:
    with np.errstate(all="ignore"):
        centred = np.asarray(scores - scores.max(axes, keepdims=True, initial=-np.inf))
    if not centred.min(initial=0) >= least:
        np.maximum(centred, least, out=centred)
    return centred


def keeps_order(actual: Array, golden: Array) -> bool:
    """Whether two views of an argmax's scores differ only by a softmax or a positive factor."""

    def shapes(scores: Array) -> Array:
        return np.asarray(scores / (largest(scores) or 1))

    def probabilities(scores: Array) -> Array:
        powers = np.exp(scores)
        return _centred(powers / powers.sum(-1, keepdims=True), (-1,))

    pairs = [(actual, golden), (actual, probabilities(golden)), (probabilities(actual), golden)]
    return any(np.allclose(shapes(a), shapes(b), rtol=0, atol=_ORDER_SLACK) for a, b in pairs)
