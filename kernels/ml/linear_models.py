"""Linear classifiers and regressors."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array
from luci_interp.kernels.ml.scores import (
    PostTransform,
    Predictor,
    both_sides,
    check_count,
    check_shared_score,
)


@dataclass(frozen=True)
class LinearModelParams:
    post_transform: PostTransform = PostTransform.NONE
    # Only for a regressor.
    targets: int = 1


class LinearRegressor(Predictor[LinearModelParams]):
    """x @ coefficients.T + intercepts, the coefficients being given row after row."""

    takes = Arity(2, optional=1)

    def check_weights(self, scores: int) -> None:
        coefficients, intercepts = self.inputs[1:3]
        check_count(coefficients, scores * self.check_batch()[1], "coefficients")
        if not intercepts.is_omitted:
            check_count(intercepts, scores, "intercepts")
        self._scores = scores

    def configure(self) -> None:
        self.resize_outputs(self.params.targets)
        self.check_weights(self.params.targets)

    def scores(self) -> Array:
        x, (coefficients, intercepts) = self.batch(), self.inputs[1:3]
        scores: Array = x @ coefficients.data.reshape(self._scores, x.shape[1]).T
        return scores if intercepts.is_omitted else scores + intercepts.data

    def execute(self) -> None:
        self.output.write_rounded(self.params.post_transform.apply(self.scores()))


class LinearClassifier(LinearRegressor):
    """The label with the best linear score, and the scores. Two classes may share one score."""

    takes = Arity(4)
    gives = Arity(2)

    def configure(self) -> None:
        labels = self.inputs[3]
        self.resize_outputs(labels.size, labels)
        is_shared = labels.size == 2 and self.inputs[1].size == self.check_batch()[1]
        if is_shared:
            check_shared_score(self.params.post_transform)
        self.check_weights(1 if is_shared else labels.size)

    def execute(self) -> None:
        labels, transform = self.inputs[3].data, self.params.post_transform
        merits = scores = self.scores()
        if scores.shape[1] < labels.size:
            merits = both_sides(scores)
            # Untransformed, onnxruntime takes the score for a probability, but not for the label.
            scores = np.hstack([1 - scores, scores]) if transform == PostTransform.NONE else merits
        self.outputs[0].write(labels[merits.argmax(axis=1)])
        self.outputs[1].write_rounded(transform.apply(scores))
