import numpy as np

from luci_interp.kernels.ml import features
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import ML, maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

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
