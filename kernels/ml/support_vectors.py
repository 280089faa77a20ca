"""Support vector machines, laid out as libsvm does."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, Array, check
from luci_interp.kernels.ml.scores import (
    PostTransform,
    Predictor,
    both_sides,
    check_count,
    check_shared_score,
)

# libsvm's bounds on pairwise probabilities and on the search that couples them.
_LEAST_PROBABILITY = 1e-7
_COUPLING_TOLERANCE = 0.005
_COUPLING_SWEEPS = 100


class SvmKernel(StrEnum):
    LINEAR = "LINEAR"
    POLY = "POLY"
    RBF = "RBF"
    SIGMOID = "SIGMOID"


@dataclass(frozen=True)
class SvmParams:
    # The number of support vectors of each class. With none, the coefficients weigh the features.
    vector_counts: tuple[int, ...] = ()
    kernel: SvmKernel = SvmKernel.LINEAR
    gamma: float = 0.0
    coef0: float = 0.0
    degree: float = 0.0
    post_transform: PostTransform = PostTransform.NONE
    # A regressor then gives only a sign.
    is_one_class: bool = False


class _Svm(Predictor[SvmParams]):
    """The operands begin with x, the coefficients, rho and the support vectors."""

    def check_vectors(self) -> int:
        """The number of support vectors."""
        counts = self.params.vector_counts
        check(min(counts, default=0) >= 0, f"vector counts {list(counts)} are negative")
        rows, features = self.check_batch()
        if sum(counts):
            check_count(self.inputs[3], sum(counts) * features, "values of support vectors")
            self.context.limits.check_bytes(rows * sum(counts) * 8, "the kernel matrix")
        return sum(counts)

    def similarities(self) -> Array:
        """Of each row to each support vector; without those, the features themselves."""
        x, params = self.batch(), self.params
        if not sum(params.vector_counts):
            return x
        vectors = self.inputs[3].data.reshape(sum(params.vector_counts), x.shape[1])
        if params.kernel == SvmKernel.RBF:
            from scipy.spatial.distance import cdist

            return np.asarray(
                np.exp(-params.gamma * cdist(x, vectors, "sqeuclidean").astype(x.dtype))
            )
        products: Array = x @ vectors.T
        if params.kernel == SvmKernel.LINEAR:
            return products
        shifted = params.gamma * products + params.coef0
        return shifted**params.degree if params.kernel == SvmKernel.POLY else np.tanh(shifted)


class SVMRegressor(_Svm):
    """The weighted sum of a row's similarities to the support vectors, plus rho."""

    takes = Arity(3, optional=1)

    def configure(self) -> None:
        self.resize_outputs(1)
        check_count(self.inputs[1], self.check_vectors() or self.check_batch()[1], "coefficients")
        check_count(self.inputs[2], 1, "values of rho")

    def execute(self) -> None:
        scores = self.similarities() @ self.inputs[1].data[:, None] + self.inputs[2].data
        if self.params.is_one_class:
            scores = np.where(scores > 0, 1.0, -1.0)
        self.output.write_rounded(self.params.post_transform.apply(scores))


class SVMClassifier(_Svm):
    """The label that wins most contests between two classes, and the scores.

    The last operands are the labels and, to score by probability, Platt's A and B for each pair.
    """

    takes = Arity(5, optional=2)
    gives = Arity(2)

    def configure(self) -> None:
        _, coefficients, rho, _, labels, slopes, offsets = self.inputs
        classes = scores = labels.size
        pairs = classes * (classes - 1) // 2
        if vectors := self.check_vectors():
            counts = len(self.params.vector_counts)
            check(counts == classes > 1, f"{counts} vector counts do not suit {classes} classes")
            check_count(coefficients, (classes - 1) * vectors, "coefficients")
            check_count(rho, pairs, "values of rho")
            if slopes.is_omitted:
                scores = max(pairs, 2)
                if classes == 2:
                    check_shared_score(self.params.post_transform)
            else:
                check_count(slopes, pairs, "values of prob_a")
                check_count(offsets, pairs, "values of prob_b")
        else:
            check_count(coefficients, classes * self.check_batch()[1], "coefficients")
            check(rho.size > 0, "needs a value of rho")
        self.resize_outputs(scores, labels)

    def execute(self) -> None:
        _, coefficients, rho, _, labels, _, _ = self.inputs
        if sum(self.params.vector_counts):
            merits, scores = self._hold_contests()
        else:
            weights = coefficients.data.reshape(labels.size, -1)
            merits = scores = self.batch() @ weights.T + rho.data[0]
        self.outputs[0].write(labels.data[merits.argmax(axis=1)])
        self.outputs[1].write_rounded(self.params.post_transform.apply(scores))

    def _hold_contests(self) -> tuple[Array, Array]:
        """Each class's votes, and the scores."""
        _, coefficients, rho, _, labels, slopes, offsets = self.inputs
        classes = labels.size
        ends = np.cumsum(self.params.vector_counts)[:-1]
        similarities = np.split(self.similarities(), ends, axis=1)
        weights = np.split(coefficients.data.reshape(classes - 1, -1), ends, axis=1)
        # [row, class, rival]: what a class's vectors add to its contest with each other class.
        shares = np.stack([near @ weight.T for near, weight in zip(similarities, weights)], axis=1)
        first, second = np.triu_indices(classes, 1)
        margins = shares[:, first, second - 1] + shares[:, second, first] + rho.data
        votes = np.zeros((len(margins), classes), np.int64)
        np.add.at(votes, (np.arange(len(votes))[:, None], np.where(margins > 0, first, second)), 1)
        if slopes.is_omitted:
            return votes, both_sides(margins) if classes == 2 else margins
        chances = PostTransform.LOGISTIC.apply(-(margins * slopes.data + offsets.data))
        chances = chances.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        beats = np.zeros((len(votes), classes, classes), chances.dtype)
        beats[:, first, second], beats[:, second, first] = chances, 1 - chances
        return votes, _couple(beats)


def _couple(beats: Array) -> Array:
    """Class probabilities from pairwise ones, by the second method of Wu, Lin and Weng (2004).

    It minimizes p.Q.p one class at a time. Its early stop is part of the result that models expect.
    """
    rows, classes, _ = beats.shape
    form = -beats * beats.swapaxes(1, 2)
    form[:, range(classes), range(classes)] = np.square(beats).sum(axis=1)
    chances = np.full((rows, classes), 1 / classes, beats.dtype)

    def residuals() -> Array:
        slope = np.einsum("rij,rj->ri", form, chances)
        return np.asarray((slope * chances).sum(axis=1, keepdims=True) - slope)

    for _ in range(_COUPLING_SWEEPS):
        is_open = np.abs(residuals()).max(axis=1) >= _COUPLING_TOLERANCE / classes
        if not is_open.any():
            break
        for at in range(classes):
            chances[:, at] += is_open * residuals()[:, at] / form[:, at, at]
            chances /= chances.sum(axis=1, keepdims=True)
    return chances
