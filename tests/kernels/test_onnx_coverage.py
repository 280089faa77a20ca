"""Every version of every standard operator is mapped, and held to onnxruntime if that runs it."""

import re
from collections import defaultdict
from functools import cache
from itertools import islice

import numpy as np
import onnx
import pytest
from onnxruntime.capi._pybind_state import get_all_opkernel_def

import luci_interp as luci
from luci_interp.golden.conformance.suites import node_cases
from luci_interp.golden.runtimes.base import RunError
from luci_interp.loaders.onnx import registry
from luci_interp.loaders.onnx.graph import find_schema
from tests.kernels.ml.test_predictors import old_forest, predictor, rows
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.onnx_text import parse
from tests.support.oracles import in_onnxruntime

OLDEST_OPSETS = {"": 7, registry.ML: 1}
CASES_OF_EACH = 3

# Where onnxruntime departs from the standard (docs/runtimes.md), or draws random numbers.
DEPARTURES = re.compile(
    r"qk_matmul_bias_\dd_mask_causal|averagepool_1d_dilations_same|FLOAT(16)?_to_U?INT[24]"
    r"|mvn_zero_variance|onehot_(negative|out_of_range)|training_dropout"
    # It takes this reduction of a later opset for none.
    r"|scatter(_elements|nd)_mean"
)
# No node case fits these opsets. The tests below, or those of the operator's family, have them.
HANDMADE = {
    **dict.fromkeys(("Clip", "DepthToSpace", "Loop", "MaxRoiPool", "Multinomial", "Pad"), (7,)),
    **dict.fromkeys(("RandomNormal", "RandomNormalLike", "Slice", "TopK", "Upsample"), (7,)),
    **dict.fromkeys(("RandomUniform", "RandomUniformLike"), (7,)),
    **dict.fromkeys(("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp"), (7, 11, 13)),
    **dict.fromkeys(("ReduceMean", "ReduceSumSquare"), (7, 11, 13)),
    **dict.fromkeys(("ReduceSum", "Squeeze", "Unsqueeze"), (7, 11)),
    **dict.fromkeys(("ConcatFromSequence", "SequenceAt", "SequenceConstruct"), (11,)),
    **dict.fromkeys(("SequenceEmpty", "SequenceErase", "SequenceLength"), (11,)),
    **dict.fromkeys(("CastMap", "CategoryMapper", "DictVectorizer", "FeatureVectorizer"), (1,)),
    **dict.fromkeys(("Imputer", "LabelEncoder", "LinearClassifier", "LinearRegressor"), (1,)),
    **dict.fromkeys(("Normalizer", "OneHotEncoder", "SVMClassifier", "SVMRegressor"), (1,)),
    **dict.fromkeys(("Scaler", "ZipMap"), (1,)),
    **dict.fromkeys(("TreeEnsembleClassifier", "TreeEnsembleRegressor"), (1, 3)),
    "Optional": (15,),
    "Resize": (10, 11),
    "RoiAlign": (10,),
}


def schemas(domain, operator, first=1, last=None):
    """By opset, from the oldest that we support."""
    newest = registry.NEWEST_OPSETS[domain]
    opsets = range(max(first, OLDEST_OPSETS[domain]), min(last or newest, newest) + 1)
    return {opset: found for opset in opsets if (found := find_schema(domain, operator, opset))}


@pytest.mark.parametrize("domain", OLDEST_OPSETS)
def test_each_standard_operator_has_a_mapping_or_a_body_in_each_opset(domain):
    operators = {s.name for s in onnx.defs.get_all_schemas_with_history() if s.domain == domain}
    assert operators
    assert not [
        (operator, opset)
        for operator in operators
        for opset, schema in schemas(domain, operator).items()
        if not registry.find(domain, operator, opset)
        if not (schema.has_function or schema.has_context_dependent_function)
    ]


def onnxruntime_versions():
    """(domain, operator, opset) for the first opset of each version that it has a kernel for."""
    versions = set()
    for kernel in get_all_opkernel_def():
        domain, operator, (first, last) = kernel.domain, kernel.op_name, kernel.version_range
        if kernel.provider == "CPUExecutionProvider" and domain in OLDEST_OPSETS:
            # An open range stands for its first version alone.
            is_open = last > registry.NEWEST_OPSETS[domain]
            for schema in schemas(domain, operator, first, last).values():
                if schema.since_version == first or not is_open:
                    opset = max(schema.since_version, OLDEST_OPSETS[domain])
                    versions.add((domain, operator, opset))
    return sorted(versions)


@cache
def cases_by_operator():
    found = defaultdict(list)
    for case in node_cases():
        nodes = onnx.load_from_string(case.content).graph.node
        if len(nodes) == 1 and not DEPARTURES.search(case.name):
            found[nodes[0].op_type].append(case)
    return found


def restamped_runs(domain, operator, opset):
    """Each node case that onnxruntime runs under this opset: its model, inputs and results."""
    for case in cases_by_operator()[operator]:
        proto = onnx.load_from_string(case.content)
        if has_later_reduction(proto.graph.node[0], opset):
            continue
        del proto.opset_import[:]
        imports = {"": 21, domain: opset}
        proto.opset_import.extend(onnx.helper.make_opsetid(*entry) for entry in imports.items())
        # An older version may give another shape.
        for output in proto.graph.output:
            output.ClearField("type")
        feed = case.stored.data_sets[0].inputs
        try:
            onnx.checker.check_node(proto.graph.node[0], context_of(proto))
            model = luci.load(proto)
            yield model, feed, in_onnxruntime(model).run(feed)
        except (onnx.checker.ValidationError, RunError):
            continue


def has_later_reduction(node, opset):
    """Such a node is invalid, which onnx's checker does not see."""
    is_extreme = any(attribute.s in (b"max", b"min") for attribute in node.attribute)
    is_mean = any(attribute.s == b"mean" for attribute in node.attribute)
    return node.op_type.startswith("Scatter") and (
        (is_extreme and opset < 18) or (is_mean and opset < 29)
    )


def context_of(proto):
    context = onnx.checker.C.CheckerContext()
    context.ir_version = proto.ir_version
    context.opset_imports = {entry.domain: entry.version for entry in proto.opset_import}
    return context


@pytest.mark.parametrize(("domain", "operator", "opset"), onnxruntime_versions())
def test_each_version_that_onnxruntime_runs_matches_it(domain, operator, opset):
    runs = list(islice(restamped_runs(domain, operator, opset), CASES_OF_EACH))
    assert runs or opset in HANDMADE.get(operator, ())
    for model, feed, expected in runs:
        assert_agrees(luci.Interpreter(model).run(feed), expected, rtol=1e-3)


def test_depth_to_space_before_it_had_modes(rng):
    x = random_array(rng, (2, 8, 3, 2))
    assert_matches_onnxruntime(*onnx_operator("DepthToSpace", x, opset=7, blocksize=2))


def test_the_first_loop():
    text = """g (int64 n, bool go, float[2] x) => (float[2] y, float[?, 2] steps) {
        y, steps = Loop (n, go, x) <body = b (int64 i, bool c, float[2] v)
                => (bool d, float[2] w, float[2] s) {
            d = Identity (c)
            w = Add (v, x)
            s = Neg (v)
        }>
    }"""
    assert_matches_onnxruntime(parse(text, 7), [np.array(3), np.array(True), np.float32([1, -2])])


def test_a_tree_classifier_with_its_weights_in_a_tensor(rng):
    options = old_forest(rng, "class", range(3)) | {"classlabels_int64s": [4, 5, 6]}
    weights = onnx.numpy_helper.from_array(np.float64(options.pop("class_weights")))
    options["class_weights_as_tensor"] = weights
    x = rows(rng, np.float64)
    assert_matches_onnxruntime(*predictor("TreeEnsembleClassifier", x, 3, **options))


DRAWS = 20_000


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes"),
    [
        ("RandomNormal", [], {"shape": [DRAWS], "mean": 3.0, "scale": 2.0}),
        ("RandomNormalLike", [np.zeros(DRAWS)], {"mean": 3.0, "scale": 2.0}),
        ("RandomUniform", [], {"shape": [DRAWS], "low": 1.0, "high": 5.0}),
        ("RandomUniformLike", [np.zeros(DRAWS)], {"low": 1.0, "high": 5.0}),
        ("Multinomial", [np.float32([[0, 2, 1]])], {"sample_size": DRAWS}),
    ],
)
def test_the_first_random_operators_draw_from_the_same_distribution(operator, inputs, attributes):
    proto, feed = onnx_operator(operator, *inputs, opset=7, seed=1.0, **attributes)
    model = luci.load(proto)
    (ours,), (theirs,) = luci.Interpreter(model).run(feed), in_onnxruntime(model).run(feed)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    # Over five standard errors of each difference.
    assert (ours.mean(), ours.std()) == pytest.approx((theirs.mean(), theirs.std()), rel=0.05)
