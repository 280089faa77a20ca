"""Classification losses. Each takes scores [N, C, ...], labels [N, ...] and class weights [C]."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Trait, check
from luci_interp.core.data_type import FLOATS, INDICES
from luci_interp.core.domains import Index
from luci_interp.kernels.common.operands import check_same_type, check_shape, resolve_indices, widen
from luci_interp.kernels.normalization.softmax import LogSoftmax


class LossReduction(StrEnum):
    NONE = "none"
    SUM = "sum"
    # The sum of the losses over the sum of their weights.
    MEAN = "mean"


@dataclass(frozen=True)
class LossParams:
    reduction: LossReduction = LossReduction.MEAN
    # A label whose samples count for nothing.
    ignore_index: int | None = None


class NegativeLogLikelihoodLoss(Kernel[LossParams]):
    """Minus the weighted score of each sample's own class."""

    takes = Arity(2, optional=1)
    types = FLOATS
    traits = Trait.BLENDS
    domains = {1: Index(table=0, axis=1)}

    def configure(self) -> None:
        scores, labels, weights = self.inputs
        self.check_type(scores)
        self.check_type(labels, INDICES, "labels")
        check_same_type(scores, weights)
        check(scores.rank >= 2, f"the scores must have at least rank 2, not {scores.rank}")
        check(scores.shape[1], "the scores have no classes")
        check_shape(labels, scores.shape[:1] + scores.shape[2:], "the labels")
        if not weights.is_omitted:
            check_shape(weights, scores.shape[1:2], "the weights")
        is_reduced = self.params.reduction is not LossReduction.NONE
        self.output.resize(() if is_reduced else labels.shape, like=scores)

    def execute(self) -> None:
        self.write_loss(widen(self.inputs[0].data))

    def write_loss(self, scores: Array) -> None:
        _, labels, class_weights = self.inputs
        counts = labels.data != self.params.ignore_index
        classes = resolve_indices(np.where(counts, labels.data, 0), scores.shape[1])
        weights = counts.astype(scores.dtype)
        if not class_weights.is_omitted:
            weights *= widen(class_weights.data)[classes]
        own_scores = np.take_along_axis(scores, classes[:, None], axis=1)[:, 0]
        loss = np.where(counts, -own_scores * weights, 0)
        if self.params.reduction is not LossReduction.NONE:
            loss = loss.sum()
        if self.params.reduction is LossReduction.MEAN:
            loss = loss / weights.sum()
        self.output.write_rounded(loss)


class SoftmaxCrossEntropyLoss(NegativeLogLikelihoodLoss):
    """The same loss of the scores' log softmax, which it also gives."""

    gives = Arity(1, optional=1)

    def configure(self) -> None:
        super().configure()
        if not self.outputs[1].is_omitted:
            self.outputs[1].resize(self.inputs[0].shape, like=self.inputs[0])

    def execute(self) -> None:
        scores = self.inputs[0]
        log_probabilities = LogSoftmax([scores], [None]).compute(widen(scores.data))
        self.write_loss(log_probabilities)
        if not self.outputs[1].is_omitted:
            self.outputs[1].write_rounded(log_probabilities)
