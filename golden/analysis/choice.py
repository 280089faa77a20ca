"""Whether an output is a choice among classes, and what each model chose."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, Graph, Trait
from luci_interp.golden.analysis.scores import find_scores
from luci_interp.golden.numerics.choices import Picks
from luci_interp.kernels.common.fused import Activation, fused_activation
from luci_interp.kernels.elementwise.binary import Div, Mul

# It takes so many rows to judge a model by its choices.
FEWEST_CHOICES = 20
# The lead of an embedding's greatest value, and how far chance may raise that on one row.
_USUAL_LEAD, _CHANCE_LEAD = 1.1, 2.5
# Few scores after a layer with weights are taken for classes. Among fewer, a lead tells nothing.
_FEW_CLASSES, _FEWEST_TO_LEAD = 32, 4
_NAME_OF_SCORES = re.compile("logit", re.IGNORECASE)
_NAME_OF_FEATURES = re.compile("embed|feature|hidden|latent", re.IGNORECASE)


class Choices(NamedTuple):
    """A class for each row of each sample."""

    source: Array
    converted: Array
    # None where the model gives the class itself.
    classes: int | None

    @property
    def agreement(self) -> float:
        return float(np.mean(self.source == self.converted))


def choices_of(
    graph: Graph, output: int, picks: Sequence[Picks], is_said_to_be: bool = False
) -> Choices | None:
    """None unless the graph, the values or the user say that this output is a choice."""
    if not picks:
        return None
    source, converted = (np.concatenate([each[side] for each in picks]) for side in (0, 1))
    scores, classes = find_scores(graph, output), max(each.classes for each in picks)
    squash = scores.squash if scores else None
    if classes > 1:
        is_normalized = squash is not None and squash.has(Trait.NORMALIZES)
        is_named = _NAME_OF_SCORES.search(graph.tensors[output].name)
        is_choice = (is_said_to_be or is_normalized or is_named) or (
            may_be_class_scores(graph, output, classes) and _looks_like_classes(source, picks)
        )
        return Choices(source, converted, classes) if is_choice else None
    if source.dtype.kind != "f":
        is_choice = is_said_to_be or (squash is not None and squash.has(Trait.PICKS))
        return Choices(source, converted, None) if is_choice else None
    if not is_said_to_be:
        return None
    # One score for two classes: a probability, or a logit.
    threshold = 0.5 if source.min() >= 0 and source.max() <= 1 else 0
    return Choices((source > threshold).astype(int), (converted > threshold).astype(int), 2)


def may_be_class_scores(graph: Graph, output: int, classes: int) -> bool:
    """Not if its name says otherwise, or if it may be a reconstruction of an input."""
    types = (graph.tensors[tensor].type for tensor in graph.inputs)
    is_like_an_input = any(each and each.shape and each.shape[1:] == (classes,) for each in types)
    is_named = _NAME_OF_FEATURES.search(graph.tensors[output].name)
    return _is_head(graph, output) and not (is_like_an_input or is_named)


def _is_head(graph: Graph, output: int) -> bool:
    """Whether it comes from a layer with weights, or from a mean of one, with no activation."""
    node = graph.producers.get(output)
    while node and not node.has(Trait.CONTRACTS):
        makers = (graph.producers.get(tensor) for tensor in node.reads)
        computing = [maker for maker in makers if maker and maker.reads]
        goes_on = Trait.COPIES | Trait.CONVERTS | Trait.ADDS | Trait.AVERAGES | Trait.CODED
        # Such as a division by a temperature.
        is_scaled = node.kernel in (Mul, Div) and len(computing) == 1
        node = computing[0] if computing and (node.has(goes_on) or is_scaled) else None
    return node is not None and fused_activation(node.params) is Activation.NONE


def _looks_like_classes(best: Array, picks: Sequence[Picks]) -> bool:
    """Not like an embedding, whose greatest value is no further ahead than chance puts it."""
    rows, classes = len(best), picks[0].classes
    lead = sum(each.lead for each in picks) / rows
    if classes >= _FEWEST_TO_LEAD and lead >= _USUAL_LEAD + _CHANCE_LEAD / math.sqrt(rows):
        return True
    return rows >= FEWEST_CHOICES and bool(np.ptp(best)) and classes <= _FEW_CLASSES
