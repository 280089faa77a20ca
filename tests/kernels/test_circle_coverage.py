"""Every builtin is mapped or refused, and every quantized one that we run is held to LiteRT."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.golden.runtimes.base import RunError
from luci_interp.loaders.circle.registry import table
from luci_interp.loaders.circle.schema import OPERATOR_CODES
from tests.support.circle_models import circle_operator, result
from tests.support.circle_samples import Sampler
from tests.support.kernels import assert_agrees
from tests.support.oracles import in_litert

SAMPLED = sorted(Sampler(np.random.default_rng(0), np.float32).samples())

# test_recipes.py and test_stateful.py have these, with each kind of weights.
WEIGHTED = """BATCH_MATMUL BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN CONV_2D
    DEPTHWISE_CONV_2D FULLY_CONNECTED LSTM RNN SVDF TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM
    UNIDIRECTIONAL_SEQUENCE_RNN"""
# LiteRT does no quantized arithmetic for these.
UNQUANTIZED = """ASSIGN_VARIABLE BITCAST BROADCAST_ARGS CALL_ONCE COMPLEX_ABS CONV_3D
    CONV_3D_TRANSPOSE EMBEDDING_LOOKUP_SPARSE FAKE_QUANT HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT
    HASHTABLE_LOOKUP HASHTABLE_SIZE IF IMAG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LSH_PROJECTION
    MULTINOMIAL NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 RANDOM_STANDARD_NORMAL RANDOM_UNIFORM
    RANGE READ_VARIABLE REAL REDUCE_ALL REDUCE_ANY REDUCE_WINDOW RFFT2D SKIP_GRAM VAR_HANDLE
    STABLEHLO_COMPOSITE WHILE"""
# LiteRT works on the bits of the codes, which means nothing for the values.
BITWISE = {"BITWISE_XOR", "RIGHT_SHIFT"}
# What we run and LiteRT does not. Each shares its recipe with a type or an operator that it has.
OURS_ALONE = {
    "uint8": "DENSIFY FLOOR_DIV FLOOR_MOD ZEROS_LIKE",
    "int8": "DENSIFY REVERSE_SEQUENCE ZEROS_LIKE",
    "int16": """ARG_MAX ARG_MIN DENSIFY DEPTH_TO_SPACE ONE_HOT PRELU RELU_0_TO_1 RELU_N1_TO_1
        SCATTER_ND SPACE_TO_DEPTH SPARSE_TO_DENSE WHERE ZEROS_LIKE""",
}


def litert_has(model):
    """It finds its kernels before it looks at the operands."""
    try:
        in_litert(model).run([])
    except RunError as error:
        return "Didn't find op" not in str(error) and "unresolved" not in str(error)
    return True


@pytest.mark.parametrize("operator", sorted(OPERATOR_CODES.keys() - table().keys() - {"CUSTOM"}))
def test_a_builtin_without_a_mapping_is_refused_by_name(operator):
    model = luci.load(circle_operator(operator, [], [result(np.float32)])[0])
    name, _, reason = model.unsupported[0].unsupported.partition(": ")
    assert name == f"{operator} is not supported"
    assert reason or not litert_has(model)


def test_each_mapped_builtin_of_tflite_is_sampled_or_accounted_for():
    mapped = {operator for operator in table() if OPERATOR_CODES[operator] >= 0}
    assert mapped - set(SAMPLED) == {*WEIGHTED.split(), *UNQUANTIZED.split()}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
@pytest.mark.parametrize("operator", SAMPLED)
def test_a_quantized_operator_matches_litert_or_both_refuse_it(rng, operator, dtype):
    content, feed = Sampler(rng, dtype).model(operator)
    model = luci.load(content)
    try:
        ours = luci.Interpreter(model).run(feed)
    except luci.LuciError:
        ours = None
    if ours is not None and operator not in OURS_ALONE[dtype.__name__].split():
        assert_agrees(ours, in_litert(model).run(feed))
    elif operator not in BITWISE:
        with pytest.raises(RunError):
            in_litert(model).run(feed)
