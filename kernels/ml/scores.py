"""What the classifiers and regressors of ai.onnx.ml share."""

from enum import StrEnum
from typing import TypeVar

import numpy as np

from luci_interp.core import Array, DataType, Kernel, Tensor, UnsupportedError, check
from luci_interp.kernels.ml.features import FEATURE_TYPES, rows_and_features

Params = TypeVar("Params")

# Scores this close to 0 count as absent in SOFTMAX_ZERO.
_ZERO_SCORE = 1e-7


class PostTransform(StrEnum):
    """In the order of TreeEnsemble's codes."""

    NONE = "NONE"
    SOFTMAX = "SOFTMAX"
    LOGISTIC = "LOGISTIC"
    SOFTMAX_ZERO = "SOFTMAX_ZERO"
    PROBIT = "PROBIT"

    def apply(self, scores: Array) -> Array:
        """Transform [rows, classes]."""
        if self is PostTransform.NONE:
            return scores
        if self in (PostTransform.LOGISTIC, PostTransform.PROBIT):
            from scipy.special import expit, ndtri

            return np.asarray((expit if self is PostTransform.LOGISTIC else ndtri)(scores))
        if self is PostTransform.SOFTMAX_ZERO:
            scores = np.where(np.abs(scores) <= _ZERO_SCORE, -np.inf, scores)
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def both_sides(margin: Array) -> Array:
    """Scores for two classes from [rows, 1] for the second."""
    return np.hstack([-margin, margin])


def check_shared_score(transform: PostTransform) -> None:
    """The specification has no score for two classes, and onnxruntime drops other transforms."""
    if transform not in (PostTransform.NONE, PostTransform.LOGISTIC):
        raise UnsupportedError(f"one score for two classes is not supported with {transform}")


class Predictor(Kernel[Params]):
    """The first operand is a batch of features, and the last result their scores."""

    types = FEATURE_TYPES

    def check_batch(self) -> tuple[int, int]:
        self.check_type(self.inputs[0])
        return rows_and_features(self.inputs[0])

    def resize_outputs(self, scores: int, labels: Tensor | None = None) -> None:
        rows, _ = self.check_batch()
        check(scores > 0, "there is no class or target")
        self.outputs[-1].resize((rows, scores), DataType.FLOAT32)
        if labels is not None:
            self.outputs[0].resize((rows,), like=labels)

    def batch(self) -> Array:
        """The features as a matrix, in the scores' type."""
        x = np.atleast_2d(self.inputs[0].data)
        return x.astype(self.outputs[-1].dtype, copy=False)


def check_count(tensor: Tensor, count: int, role: str) -> None:
    size = 0 if tensor.is_omitted else tensor.size
    check(size == count, f"needs {count} {role}, not {size}")
