"""The operators of ai.onnx.ml that prepare features and labels."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import luci_interp as luci
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator

X = np.float32([[1, -2, 0], [0, 0, 0], [-4, -1, -3]])
HOLES = np.float32([[1, np.nan, 0], [np.nan, 2, 7]])
WORDS = np.array([["a", "zz"], ["é", "a"]], object)
IDS = np.int64([[0, 2], [7, 1]])
CATEGORIES = {"cats_strings": ["a", "é"], "cats_int64s": [7, 2]}


def ml(operator, inputs, attributes):
    return onnx_operator(operator, *inputs, domain="ai.onnx.ml", **{"opset": 1, **attributes})


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes"),
    [
        ("ArrayFeatureExtractor", [X, np.int64([2, 0])], {}),
        ("ArrayFeatureExtractor", [WORDS[0], np.int64([[1], [1]])], {}),
        ("Binarizer", [X], {"threshold": -1.0}),
        ("FeatureVectorizer", [X, X[:, :1]], {"inputdimensions": [2, 3]}),
        (
            "Imputer",
            [HOLES],
            {"imputed_value_floats": [4.0, 5.0, 6.0], "replaced_value_float": np.nan},
        ),
        ("Imputer", [IDS], {"imputed_value_int64s": [9], "replaced_value_int64": 7}),
        *[("Normalizer", [X], {"norm": norm}) for norm in ("MAX", "L1", "L2")],
        ("Normalizer", [IDS[1]], {"norm": "L2"}),
        ("Scaler", [X], {"offset": [1.0, 2.0, 3.0], "scale": [0.5, 2.0, -1.0]}),
        ("Scaler", [IDS], {"offset": [1.0], "scale": [0.5]}),
        ("CategoryMapper", [WORDS], CATEGORIES),
        ("CategoryMapper", [IDS], CATEGORIES),
        ("LabelEncoder", [WORDS], {"classes_strings": ["é", "a"]}),
        ("LabelEncoder", [IDS], {"classes_strings": ["é", "a"], "default_string": "?"}),
        (
            "LabelEncoder",
            [HOLES],
            {"opset": 4, "keys_floats": [np.nan, 2.0], "values_strings": ["n", "t"]},
        ),
        ("LabelEncoder", [np.array(3)], {"opset": 2, "keys_int64s": [3], "values_floats": [0.5]}),
        ("OneHotEncoder", [WORDS], {"cats_strings": ["é", "a"]}),
        ("OneHotEncoder", [X + 0.5], {"cats_int64s": [0, -1, 1]}),
        ("ZipMap", [X], {"classlabels_strings": list("abc")}),
        ("ZipMap", [X[0]], {"classlabels_int64s": [4, 2, 9]}),
    ],
)
def test_matches_onnxruntime(operator, inputs, attributes):
    assert_matches_onnxruntime(*ml(operator, inputs, attributes))


def test_the_last_of_a_repeated_key_counts():
    values = numpy_helper.from_array(np.int16([5, 6, 8]))
    attributes = {"opset": 4, "keys_int64s": [7, 2, 7], "values_tensor": values}
    proto, feed = ml("LabelEncoder", [IDS], attributes)
    assert luci.Interpreter(luci.load(proto)).run(feed)[0].tolist() == [[-1, 6], [8, -1]]


@pytest.mark.parametrize(
    ("operator", "given", "attributes"),
    [
        ("DictVectorizer", {"b": 2.5, "z": 1.0}, {"string_vocabulary": ["a", "b"]}),
        ("DictVectorizer", {4: 2.5}, {"int64_vocabulary": [4, 1, 0]}),
        ("CastMap", {3: 2.5, 1: -1.5}, {}),
        (
            "CastMap",
            {3: 2.5, 1: -1.5},
            {"cast_to": "TO_STRING", "map_form": "SPARSE", "max_map": 4},
        ),
        ("CastMap", {3: 2.5, 1: -1.5}, {"cast_to": "TO_INT64", "map_form": "SPARSE", "max_map": 5}),
    ],
)
def test_maps_match_onnxruntime(operator, given, attributes):
    proto, _ = ml(operator, [X], attributes)
    key = TensorProto.STRING if isinstance(next(iter(given)), str) else TensorProto.INT64
    value = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    proto.graph.input[0].type.CopyFrom(helper.make_map_type_proto(key, value))
    assert_matches_onnxruntime(proto, [given])


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "message"),
    [
        ("ArrayFeatureExtractor", [X, np.int64([-1])], {}, "outside 3 features"),
        ("FeatureVectorizer", [X, X[:1]], {"inputdimensions": [3, 3]}, "number of rows"),
        ("FeatureVectorizer", [X], {"inputdimensions": [3, 3]}, "do not suit 1 inputs"),
        ("Imputer", [X], {"imputed_value_int64s": [1]}, "cannot stand in"),
        ("Scaler", [X], {"scale": [1.0, 2.0]}, "2 scales do not suit 3 features"),
        ("Normalizer", [X[None]], {}, "rank 1 or 2"),
        ("OneHotEncoder", [IDS], {"cats_int64s": [0, 1, 2], "zeros": 0}, "7. is not a category"),
        ("OneHotEncoder", [IDS], CATEGORIES, "has both the attributes"),
        ("CategoryMapper", [IDS], CATEGORIES | {"cats_int64s": [1]}, "values must have shape"),
        ("ZipMap", [X], {"classlabels_int64s": [1]}, "labels must have shape"),
        ("CastMap", [X], {}, "expected a map"),
    ],
)
def test_bad_operands_are_refused(operator, inputs, attributes, message):
    proto, feed = ml(operator, inputs, attributes)
    with pytest.raises(luci.LuciError, match=message):
        luci.Interpreter(luci.load(proto)).run(feed)
