import numpy as np

from luci_interp.core import Array, DataType, ModelError, UnsupportedError
from luci_interp.kernels.ml import encoders, features, linear_models
from luci_interp.kernels.ml.scores import PostTransform
from luci_interp.kernels.ml.support_vectors import SVMClassifier, SvmKernel, SvmParams, SVMRegressor
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import ML, maps, maps_plainly
from luci_interp.loaders.onnx.tensors import element_type
from luci_interp.loaders.translation import KernelSpec, Operand

_CASTS = {"TO_FLOAT": DataType.FLOAT32, "TO_INT64": DataType.INT64, "TO_STRING": DataType.STRING}


def _both_ways(node: OnnxNode, texts: Array, numbers: Array) -> KernelSpec:
    default_text = np.array(node.text("default_string"), object)
    default_number = np.array(node.int("default_int64"), np.int64)
    operands = (node.input(0), texts, numbers, default_text, default_number)
    return KernelSpec(encoders.CategoryMapper, None, operands)


@maps("CategoryMapper", domain=ML)
def category_mapper(node: OnnxNode) -> KernelSpec:
    return _both_ways(node, node.array("cats_strings"), node.array("cats_int64s"))


@maps("LabelEncoder", domain=ML)
def class_numbering(node: OnnxNode) -> KernelSpec:
    texts = node.array("classes_strings")
    return _both_ways(node, texts, np.arange(texts.size, dtype=np.int64))


@maps("LabelEncoder", since=2, domain=ML)
def label_encoder(node: OnnxNode) -> KernelSpec:
    keys, values = (
        node.array(*(f"{side}_{kind}" for kind in ("strings", "int64s", "floats", "tensor")))
        for side in ("keys", "values")
    )
    defaults = {
        "O": node.text("default_string"),
        "i": node.int("default_int64"),
        "f": node.float("default_float"),
    }
    default = node.optional_array("default_tensor")
    if default is None:
        default = np.array(defaults.get(values.dtype.kind, 0)).astype(values.dtype)
    return KernelSpec(encoders.LabelEncoder, None, (node.input(0), keys, values, default))


@maps("OneHotEncoder", domain=ML)
def one_hot_encoder(node: OnnxNode) -> KernelSpec:
    operands = (node.input(0), node.array("cats_strings", "cats_int64s"))
    params = encoders.OneHotEncoderParams(node.flag("zeros"))
    return KernelSpec(encoders.OneHotEncoder, params, operands)


@maps("DictVectorizer", domain=ML)
def dict_vectorizer(node: OnnxNode) -> KernelSpec:
    declared = node.reader.type_of(next(iter(node.proto.input), ""))
    code = declared.map_type.value_type.tensor_type.elem_type if declared else 0
    params = encoders.DictVectorizerParams(element_type(code) if code else DataType.FLOAT32)
    operands = (node.input(0), node.array("string_vocabulary", "int64_vocabulary"))
    return KernelSpec(encoders.DictVectorizer, params, operands)


@maps("CastMap", domain=ML)
def cast_map(node: OnnxNode) -> KernelSpec:
    cast, form, length = node.text("cast_to"), node.text("map_form"), node.int("max_map")
    if cast not in _CASTS or form not in ("DENSE", "SPARSE"):
        raise UnsupportedError(f"cast '{cast}' in form '{form}' is not supported")
    params = encoders.CastMapParams(_CASTS[cast], length if form == "SPARSE" else None)
    return KernelSpec(encoders.CastMap, params)


@maps("ZipMap", domain=ML)
def zip_map(node: OnnxNode) -> KernelSpec:
    labels = node.array("classlabels_strings", "classlabels_int64s")
    return KernelSpec(encoders.ZipMap, None, (node.input(0), labels))


maps_plainly({"ArrayFeatureExtractor": features.ArrayFeatureExtractor}, domain=ML)


@maps("Binarizer", domain=ML)
def binarizer(node: OnnxNode) -> KernelSpec:
    return KernelSpec(features.Binarizer, features.BinarizerParams(node.float("threshold")))


@maps("FeatureVectorizer", domain=ML)
def feature_vectorizer(node: OnnxNode) -> KernelSpec:
    params = features.FeatureVectorizerParams(node.ints("inputdimensions"))
    return KernelSpec(features.FeatureVectorizer, params)


@maps("Imputer", domain=ML)
def imputer(node: OnnxNode) -> KernelSpec:
    imputed = node.array("imputed_value_floats", "imputed_value_int64s")
    as_float, as_integer = node.float("replaced_value_float"), node.int("replaced_value_int64")
    params = features.ImputerParams(as_float if imputed.dtype.kind == "f" else as_integer)
    return KernelSpec(features.Imputer, params, (node.input(0), imputed))


@maps("Normalizer", domain=ML)
def normalizer(node: OnnxNode) -> KernelSpec:
    params = features.NormalizerParams(node.choice("norm", features.RowNorm))
    return KernelSpec(features.Normalizer, params)


@maps("Scaler", domain=ML)
def scaler(node: OnnxNode) -> KernelSpec:
    offset = np.array(node.floats("offset", [0.0]), np.float32)
    scale = np.array(node.floats("scale", [1.0]), np.float32)
    return KernelSpec(features.Scaler, None, (node.input(0), offset, scale))


def _operands(node: OnnxNode, *optional: str) -> list[Operand]:
    return [node.input(0), node.array("coefficients"), *(_filled(node, name) for name in optional)]


def _filled(node: OnnxNode, name: str) -> Array | None:
    values = node.optional_array(name)
    return values if values is not None and values.size else None


def _labels(node: OnnxNode) -> Array:
    return node.array("classlabels_strings", "classlabels_ints")


@maps("LinearRegressor", domain=ML)
def linear_regressor(node: OnnxNode) -> KernelSpec:
    params = linear_models.LinearModelParams(
        node.choice("post_transform", PostTransform), node.int("targets")
    )
    return KernelSpec(linear_models.LinearRegressor, params, _operands(node, "intercepts"))


@maps("LinearClassifier", domain=ML)
def linear_classifier(node: OnnxNode) -> KernelSpec:
    # It tells how the model was trained.
    node.ignore("multi_class")
    params = linear_models.LinearModelParams(node.choice("post_transform", PostTransform))
    return KernelSpec(
        linear_models.LinearClassifier, params, [*_operands(node, "intercepts"), _labels(node)]
    )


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
