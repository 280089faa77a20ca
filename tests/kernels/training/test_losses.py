import numpy as np
import pytest

from luci_interp import CheckError
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.spatial import run_model, zeros

LIKELIHOOD, CROSS_ENTROPY = "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize(
    ("operator", "opset"),
    [(LIKELIHOOD, 12), (LIKELIHOOD, 13), (CROSS_ENTROPY, 12), (CROSS_ENTROPY, 13)],
)
def test_every_version_matches_onnxruntime(rng, operator, opset, reduction):
    scores, labels = random_array(rng, (3, 4, 5)), rng.integers(0, 4, (3, 5))
    weights = np.float32(rng.uniform(0.5, 2, 4))
    common = {"opset": opset, "reduction": reduction}
    assert_matches_onnxruntime(*onnx_operator(operator, scores, labels, **common))
    assert_matches_onnxruntime(
        *onnx_operator(operator, scores, labels, weights, ignore_index=2, **common)
    )


def test_an_ignored_sample_may_have_any_label_and_score():
    scores = np.float32([[-np.inf, np.nan], [-1, -3]])
    model = onnx_operator(LIKELIHOOD, scores, [-100, 1], ignore_index=-100)
    assert_agrees(run_model(*model), [np.array(3, np.float32)])


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        ((zeros(2), [0, 0]), "at least rank 2"),
        ((zeros(1, 0), [0]), "no classes"),
        ((zeros(1, 2), [0.0]), "labels of type float64"),
        ((zeros(1, 2), [0, 0]), "the labels must have shape"),
        ((zeros(1, 2), [-1]), "index -1 is out of range"),
        ((zeros(1, 2), [0], zeros(3)), "the weights must have shape"),
    ],
)
def test_bad_operands_are_refused(operands, message):
    with pytest.raises(CheckError, match=message):
        run_model(*onnx_operator(LIKELIHOOD, *operands))
