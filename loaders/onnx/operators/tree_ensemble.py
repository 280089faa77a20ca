from enum import Enum
from typing import TypeVar

import numpy as np

from luci_interp.core import Array, ModelError, UnsupportedError
from luci_interp.kernels.ml.scores import PostTransform
from luci_interp.kernels.ml.tree_ensemble import (
    Aggregate,
    Branch,
    Forest,
    TreeEnsemble,
    TreeEnsembleClassifier,
    TreeEnsembleParams,
    TreeEnsembleRegressor,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import ML, maps
from luci_interp.loaders.translation import KernelSpec

Choice = TypeVar("Choice", bound=Enum)

_TESTS = {f"BRANCH_{test.name}": test for test in Branch if test is not Branch.MEMBER}


@maps("TreeEnsemble", since=5, domain=ML)
def tree_ensemble(node: OnnxNode) -> KernelSpec:
    node.ignore("nodes_hitrates")
    features, targets = node.array("nodes_featureids"), node.array("leaf_targetids")
    roots = node.array("tree_roots")
    if (roots < 0).any():
        raise ModelError("a tree's root is negative")
    forest = Forest(
        roots,
        features,
        node.array("nodes_modes"),
        node.array("nodes_splits"),
        _links(node, "true", targets.size),
        _links(node, "false", targets.size),
        _missing_is_true(node, features.size),
        np.arange(targets.size),
        targets,
        node.array("leaf_weights"),
        _floats(node, "membership_values"),
        np.empty(0, np.float32),
    )
    params = TreeEnsembleParams(
        node.int("n_targets"),
        _by_code(node, "aggregate_function", Aggregate),
        _by_code(node, "post_transform", PostTransform),
    )
    return KernelSpec(TreeEnsemble, params, (node.input(0), *forest))


def _links(node: OnnxNode, side: str, leaves: int) -> Array:
    ids, is_leaf = node.array(f"nodes_{side}nodeids"), node.array(f"nodes_{side}leafs") != 0
    if ids.shape != is_leaf.shape or (ids < 0).any() or (ids[is_leaf] >= leaves).any():
        raise ModelError(f"a {side} branch leads nowhere")
    return np.where(is_leaf, ~ids, ids)


def _by_code(node: OnnxNode, name: str, options: type[Choice]) -> Choice:
    code = node.int(name)
    if not 0 <= code < len(options):
        raise UnsupportedError(f"{name} {code} is not supported")
    return list(options)[code]


def _missing_is_true(node: OnnxNode, count: int) -> Array:
    return np.array(node.ints("nodes_missing_value_tracks_true", ()) or [0] * count, np.int64)


def _floats(node: OnnxNode, name: str) -> Array:
    values = node.optional_array(name, f"{name}_as_tensor")
    return np.empty(0, np.float32) if values is None else values


@maps("TreeEnsembleRegressor", domain=ML)
def tree_ensemble_regressor(node: OnnxNode) -> KernelSpec:
    params = TreeEnsembleParams(
        node.int("n_targets"),
        node.choice("aggregate_function", Aggregate),
        node.choice("post_transform", PostTransform),
    )
    return KernelSpec(TreeEnsembleRegressor, params, (node.input(0), *_old_forest(node, "target")))


@maps("TreeEnsembleClassifier", domain=ML)
def tree_ensemble_classifier(node: OnnxNode) -> KernelSpec:
    labels = node.array("classlabels_strings", "classlabels_int64s")
    transform = node.choice("post_transform", PostTransform)
    params = TreeEnsembleParams(labels.size, Aggregate.SUM, transform)
    operands = (node.input(0), *_old_forest(node, "class"), labels)
    return KernelSpec(TreeEnsembleClassifier, params, operands)


def _old_forest(node: OnnxNode, votes: str) -> Forest:
    """From the form that lists leaves among the nodes, and names each by its tree and an id."""
    node.ignore("nodes_hitrates", "nodes_hitrates_as_tensor")
    trees, ids, modes = (
        node.ints("nodes_treeids"),
        node.ints("nodes_nodeids"),
        node.texts("nodes_modes"),
    )
    if unknown := set(modes) - {*_TESTS, "LEAF"}:
        raise UnsupportedError(f"node mode '{min(unknown)}' is not supported")
    links = {
        (tree, id): ~at if mode == "LEAF" else at
        for at, (tree, id, mode) in enumerate(zip(trees, ids, modes))
    }
    if not len(links) == len(trees) == len(ids) == len(modes):
        raise ModelError("the nodes' lists differ in length, or an id repeats in a tree")
    is_leaf = np.array([mode == "LEAF" for mode in modes], bool)

    def follow(owners: tuple[int, ...], name: str, unused: Array) -> Array:
        keys = list(zip(owners, node.ints(name)))
        if len(keys) != len(unused) or not all(s or k in links for k, s in zip(keys, unused)):
            raise ModelError(f"attribute '{name}' refers to a node that is not there")
        return np.array([-1 if skip else links[key] for key, skip in zip(keys, unused)], np.int64)

    children = [follow(trees, f"nodes_{side}nodeids", is_leaf) for side in ("true", "false")]
    voters = node.ints(f"{votes}_treeids")
    leaves = follow(voters, f"{votes}_nodeids", np.zeros(len(voters), bool))
    features = node.array("nodes_featureids")
    if features.shape != is_leaf.shape:
        raise ModelError("the nodes' lists differ in length")
    # A tree begins with its root.
    firsts = np.sort(np.unique(trees, return_index=True)[1])
    return Forest(
        np.where(is_leaf[firsts], ~firsts, firsts),
        np.where(is_leaf, 0, features),
        np.array([_TESTS.get(mode, 0) for mode in modes], np.uint8),
        _floats(node, "nodes_values"),
        children[0],
        children[1],
        _missing_is_true(node, len(modes)),
        # No row stops at an inner node, so a vote there is never counted.
        np.where(leaves < 0, ~leaves, leaves),
        node.array(f"{votes}_ids"),
        _floats(node, f"{votes}_weights"),
        np.empty(0, np.float32),
        _floats(node, "base_values"),
    )
