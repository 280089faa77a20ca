"""The classifiers and regressors of ai.onnx.ml."""

import numpy as np
import pytest
from onnx import numpy_helper

import luci_interp as luci
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.oracles import in_onnxruntime

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
KERNELS = ["LINEAR", "POLY", "RBF", "SIGMOID"]
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]
X = np.ones((2, 3), np.float32)


def predictor(operator, x, opset=1, **attributes):
    outputs = 2 if operator.endswith("Classifier") else 1
    return onnx_operator(
        operator, x, opset=opset, outputs=outputs, domain="ai.onnx.ml", **attributes
    )


def run(proto, feed):
    return luci.Interpreter(luci.load(proto)).run(feed)


def floats(rng, count):
    return random_array(rng, count).tolist()


def old_forest(rng, votes, targets, trees=4, positive=False):
    """Full trees of depth 3, on 3 features with whole splits so that ties occur."""
    ids = list(range(15)) * trees
    leaves = [(t, i, target) for t in range(trees) for i in range(7, 15) for target in targets]
    weights = rng.random(len(leaves)) / trees if positive else rng.standard_normal(len(leaves))
    return {
        "nodes_treeids": [tree for tree in range(trees) for _ in range(15)],
        "nodes_nodeids": ids,
        "nodes_featureids": rng.integers(0, 3, len(ids)).tolist(),
        "nodes_modes": [f"BRANCH_{rng.choice(MODES)}" if i < 7 else "LEAF" for i in ids],
        "nodes_values": rng.integers(-1, 2, len(ids)).astype(float).tolist(),
        "nodes_truenodeids": [2 * i + 1 if i < 7 else 0 for i in ids],
        "nodes_falsenodeids": [2 * i + 2 if i < 7 else 0 for i in ids],
        "nodes_missing_value_tracks_true": rng.integers(0, 2, len(ids)).tolist(),
        f"{votes}_treeids": [leaf[0] for leaf in leaves],
        f"{votes}_nodeids": [leaf[1] for leaf in leaves],
        f"{votes}_ids": [leaf[2] for leaf in leaves],
        f"{votes}_weights": weights.tolist(),
    }


def rows(rng, dtype=np.float32):
    x = rng.integers(-2, 3, (40, 3)).astype(dtype)
    if x.dtype.kind == "f":
        x[rng.random(x.shape) < 0.1] = np.nan
    return x


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize(("opset", "targets", "dtype"), [(1, 1, np.float32), (3, 3, np.float64)])
def test_tree_regressor(rng, aggregate, opset, targets, dtype):
    forest = old_forest(rng, "target", range(targets))
    options = {"aggregate_function": aggregate, "base_values": floats(rng, targets)}
    assert_matches_onnxruntime(
        *predictor(
            "TreeEnsembleRegressor", rows(rng, dtype), opset, n_targets=targets, **forest, **options
        )
    )


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_tree_classifier(rng, transform, dtype):
    options = {"classlabels_strings": list("abc"), "base_values": floats(rng, 3)}
    options |= old_forest(rng, "class", range(3))
    assert_matches_onnxruntime(
        *predictor("TreeEnsembleClassifier", rows(rng, dtype), post_transform=transform, **options)
    )


def two_classes(rng, voted, transform, base, positive=False):
    options = old_forest(rng, "class", [voted], positive=positive)
    options |= {"classlabels_int64s": [5, 7], "post_transform": transform, "base_values": base}
    return predictor("TreeEnsembleClassifier", rows(rng), **options)


@pytest.mark.parametrize("positive", [True, False])
@pytest.mark.parametrize(
    ("voted", "transform", "base"),
    [
        *[(0, transform, base) for transform in ("NONE", "LOGISTIC") for base in (None, [0.1])],
        *[(1, transform, None) for transform in TRANSFORMS],
    ],
)
def test_two_classes_that_share_one_tree_score(rng, positive, voted, transform, base):
    assert_matches_onnxruntime(*two_classes(rng, voted, transform, base, positive))


@pytest.mark.parametrize(
    ("voted", "transform", "base", "form"),
    [
        (0, "SOFTMAX", None, "SOFTMAX"),
        (0, "SOFTMAX_ZERO", None, "SOFTMAX_ZERO"),
        (0, "PROBIT", None, "PROBIT"),
        (0, "NONE", [0.1, 0.2], "these base values"),
        (1, "NONE", [0.1], "these base values"),
    ],
)
def test_unsettled_forms_of_two_classes_are_refused(rng, voted, transform, base, form):
    with pytest.raises(luci.UnsupportedError, match=f"two classes is not supported with {form}"):
        run(*two_classes(rng, voted, transform, base))


def test_votes_for_both_of_two_classes_give_the_label_with_the_top_score(rng):
    options = old_forest(rng, "class", [0, 1])
    proto, feed = predictor(
        "TreeEnsembleClassifier", rows(rng), classlabels_int64s=[5, 7], **options
    )
    # Its labels are 0 and 1, by the sign of the second score.
    _, expected = in_onnxruntime(luci.load(proto)).run(feed)
    assert_agrees(run(proto, feed), [np.int64([5, 7])[expected.argmax(axis=1)], expected])


def new_forest(**changes):
    return {
        "n_targets": 2,
        "tree_roots": [0, 1],
        "nodes_featureids": [0, 1, 2],
        "nodes_modes": numpy_helper.from_array(np.array([6, 1, 6], np.uint8)),
        "nodes_splits": numpy_helper.from_array(np.zeros(3, np.float32)),
        "membership_values": numpy_helper.from_array(np.float32([1, -2, np.nan, 2, np.nan])),
        "nodes_truenodeids": [0, 2, 2],
        "nodes_trueleafs": [1, 0, 1],
        "nodes_falsenodeids": [1, 3, 4],
        "nodes_falseleafs": [1, 1, 1],
        "leaf_targetids": [0, 1, 0, 1, 1],
        "leaf_weights": numpy_helper.from_array(np.float32([1, -2, 3, 4, -5])),
    } | changes


@pytest.mark.parametrize("code", range(4))
def test_tree_ensemble_with_sets(rng, code):
    forest = new_forest(aggregate_function=code, post_transform=3 * (code % 2))
    assert_matches_onnxruntime(*predictor("TreeEnsemble", rows(rng), 5, **forest))


def test_transform_1_is_softmax_although_onnxruntime_takes_it_for_logistic(rng):
    x = rows(rng)
    plain, soft = (
        run(*predictor("TreeEnsemble", x, 5, **new_forest(post_transform=code)))[0]
        for code in (0, 1)
    )
    np.testing.assert_allclose(soft, np.exp(plain) / np.exp(plain).sum(1, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_featureids": [0, 1, 3]}, "feature 3 is outside 0 to 2"),
        ({"nodes_featureids": [0, 1]}, "lists differ in length"),
        ({"leaf_targetids": [0, 1, 0, 1, -1]}, "target -1 is outside"),
        ({"tree_roots": [7]}, "node 7 is outside"),
        ({"nodes_falsenodeids": [1, 3, 9]}, "false branch leads nowhere"),
        ({"nodes_falsenodeids": [1, 1, 4], "nodes_falseleafs": [1, 0, 1]}, "has a cycle"),
        ({"membership_values": None}, "there are 0 sets"),
    ],
)
def test_a_damaged_forest_is_refused(changes, message):
    with pytest.raises(luci.LuciError, match=message):
        run(*predictor("TreeEnsemble", X, 5, **new_forest(**changes)))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_linear_models(rng, transform):
    options = {
        "coefficients": floats(rng, 12),
        "intercepts": floats(rng, 4),
        "post_transform": transform,
    }
    x = random_array(rng, (5, 3))
    assert_matches_onnxruntime(*predictor("LinearRegressor", x, targets=4, **options))
    assert_matches_onnxruntime(
        *predictor("LinearClassifier", x, classlabels_ints=[5, 6, 7, 9], **options)
    )


@pytest.mark.parametrize(
    ("operator", "options"),
    [
        ("LinearClassifier", {"coefficients": [0.3, -0.2, 0.1], "intercepts": [0.1]}),
        (
            "SVMClassifier",
            {
                "coefficients": [0.3, -0.4],
                "rho": [0.1],
                "vectors_per_class": [1, 1],
                "support_vectors": [1.0, -0.2, 0.5, 0.1, 0.7, -1.0],
                "kernel_params": [0.3, 0.0, 3.0],
            },
        ),
    ],
)
def test_two_classes_that_share_one_margin(rng, operator, options):
    def classifier(transform):
        x = random_array(rng, (20, 3))
        return predictor(operator, x, classlabels_ints=[5, 7], post_transform=transform, **options)

    assert_matches_onnxruntime(*classifier("NONE"))
    assert_matches_onnxruntime(*classifier("LOGISTIC"))
    with pytest.raises(luci.UnsupportedError, match="two classes is not supported with SOFTMAX"):
        run(*classifier("SOFTMAX"))


def test_probit_is_the_normal_quantile():
    x = np.float32([[0.5], [0.975]])
    (y,) = run(*predictor("LinearRegressor", x, coefficients=[1.0], post_transform="PROBIT"))
    np.testing.assert_allclose(y, [[0], [1.959964]], atol=1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("one_class", [0, 1])
def test_svm_regressor(rng, kernel, one_class):
    options = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0], "one_class": one_class}
    options |= {"support_vectors": floats(rng, 12), "coefficients": floats(rng, 4), "rho": [0.1]}
    assert_matches_onnxruntime(
        *predictor("SVMRegressor", random_array(rng, (9, 3)), n_supports=4, **options)
    )


@pytest.mark.parametrize("kernel", ["LINEAR", "RBF"])
@pytest.mark.parametrize("counts", [[2, 3], [2, 1, 3, 2]])
@pytest.mark.parametrize("probabilities", [False, True])
def test_svm_classifier(rng, kernel, counts, probabilities):
    classes, vectors = len(counts), sum(counts)
    pairs = classes * (classes - 1) // 2
    options = {
        "kernel_type": kernel,
        "kernel_params": [0.3, 0.0, 3.0],
        "vectors_per_class": counts,
        "support_vectors": floats(rng, vectors * 3),
        "coefficients": floats(rng, vectors * (classes - 1)),
        "rho": floats(rng, pairs),
        "classlabels_strings": list("abcd")[:classes],
    }
    if probabilities:
        options |= {"prob_a": floats(rng, pairs), "prob_b": floats(rng, pairs)}
    assert_matches_onnxruntime(*predictor("SVMClassifier", random_array(rng, (9, 3)), **options))


def test_svms_without_support_vectors_are_linear(rng):
    x, options = random_array(rng, (9, 3)), {"kernel_params": [0.0, 0.0, 0.0]}
    assert_matches_onnxruntime(
        *predictor("SVMRegressor", x, coefficients=floats(rng, 3), rho=[0.5], **options)
    )
    options |= {"coefficients": floats(rng, 9), "rho": [0.5] * 3, "classlabels_ints": [3, 4, 5]}
    assert_matches_onnxruntime(*predictor("SVMClassifier", x, **options))


@pytest.mark.parametrize(
    ("operator", "attributes", "message"),
    [
        ("LinearRegressor", {"coefficients": [1.0]}, "needs 3 coefficients, not 1"),
        ("LinearRegressor", {"coefficients": [1.0] * 3, "intercepts": [1.0] * 2}, "1 intercepts"),
        ("LinearClassifier", {"coefficients": [1.0]}, "lacks the attribute 'classlabels_strings'"),
        ("SVMRegressor", {"coefficients": [1.0], "n_supports": 1}, "3 values of support vectors"),
        ("SVMRegressor", {"coefficients": [1.0] * 3}, "1 values of rho"),
    ],
)
def test_weights_that_do_not_fit_are_refused(operator, attributes, message):
    with pytest.raises(luci.LuciError, match=message):
        run(*predictor(operator, X, **attributes))
