import numpy as np

from luci_interp.core import Array, DataType, UnsupportedError
from luci_interp.kernels.ml import encoders
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import ML, maps
from luci_interp.loaders.onnx.tensors import element_type
from luci_interp.loaders.translation import KernelSpec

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
