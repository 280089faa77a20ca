from luci_interp.core import Array, ModelError
from luci_interp.kernels.ml.linear_models import (
    LinearClassifier,
    LinearModelParams,
    LinearRegressor,
)
from luci_interp.kernels.ml.scores import PostTransform
from luci_interp.kernels.ml.support_vectors import SVMClassifier, SvmKernel, SvmParams, SVMRegressor
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import ML, maps
from luci_interp.loaders.translation import KernelSpec, Operand


def _operands(node: OnnxNode, *optional: str) -> list[Operand]:
    return [node.input(0), node.array("coefficients"), *(_filled(node, name) for name in optional)]


def _filled(node: OnnxNode, name: str) -> Array | None:
    values = node.optional_array(name)
    return values if values is not None and values.size else None


def _labels(node: OnnxNode) -> Array:
    return node.array("classlabels_strings", "classlabels_ints")


@maps("LinearRegressor", domain=ML)
def linear_regressor(node: OnnxNode) -> KernelSpec:
    params = LinearModelParams(node.choice("post_transform", PostTransform), node.int("targets"))
    return KernelSpec(LinearRegressor, params, _operands(node, "intercepts"))


@maps("LinearClassifier", domain=ML)
def linear_classifier(node: OnnxNode) -> KernelSpec:
    # It tells how the model was trained.
    node.ignore("multi_class")
    params = LinearModelParams(node.choice("post_transform", PostTransform))
    return KernelSpec(LinearClassifier, params, [*_operands(node, "intercepts"), _labels(node)])


def _svm_params(node: OnnxNode, counts: tuple[int, ...], is_one_class: bool = False) -> SvmParams:
    numbers = node.floats("kernel_params", ()) or (0.0, 0.0, 0.0)
    if len(numbers) != 3:
        raise ModelError(f"attribute 'kernel_params' needs 3 values, not {len(numbers)}")
    gamma, coef0, degree = numbers
    kernel = node.choice("kernel_type", SvmKernel)
    transform = node.choice("post_transform", PostTransform)
    return SvmParams(counts, kernel, gamma, coef0, degree, transform, is_one_class)


@maps("SVMRegressor", domain=ML)
def svm_regressor(node: OnnxNode) -> KernelSpec:
    params = _svm_params(node, (node.int("n_supports"),), node.flag("one_class"))
    return KernelSpec(SVMRegressor, params, _operands(node, "rho", "support_vectors"))


@maps("SVMClassifier", domain=ML)
def svm_classifier(node: OnnxNode) -> KernelSpec:
    operands = _operands(node, "rho", "support_vectors")
    operands += [_labels(node), _filled(node, "prob_a"), _filled(node, "prob_b")]
    return KernelSpec(
        SVMClassifier, _svm_params(node, node.ints("vectors_per_class", ())), operands
    )
