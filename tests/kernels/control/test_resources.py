import numpy as np
import pytest

import luci_interp as luci
from luci_interp.kernels.control.resources import HashtableLookup, ReadVariable
from luci_interp.loaders.circle.builder import CircleBuilder
from luci_interp.loaders.circle.schema import TYPE_CODES, binding
from tests.support.circle_models import assert_matches_litert, circle_operator, result
from tests.support.kernels import random_array, run_kernel

X = np.float32([1, -2])
VECTOR = result(np.float32, (2,))


def handle(builder, operator, options):
    tensor = builder.tensor(result(np.int32, (1,)))
    builder.graph.tensors[tensor].type = binding("TensorType").RESOURCE
    builder.operator(operator, [], [tensor], options)
    return tensor


def accumulator(is_initialized=True):
    builder, name = CircleBuilder(), ("VarHandleOptions", {"sharedName": "sum", "container": ""})
    if is_initialized:
        builder.operator("CALL_ONCE", [], [], ("CallOnceOptions", {"initSubgraphIndex": 1}))
    variable = handle(builder, "VAR_HANDLE", name)
    x, old, new = (builder.tensor(VECTOR) for _ in range(3))
    builder.operator("READ_VARIABLE", [variable], [old])
    builder.operator("ADD", [old, x], [new], ("AddOptions", {}))
    builder.operator("ASSIGN_VARIABLE", [variable, new], [])
    builder.finish_graph([x], [new])
    start = builder.tensor(VECTOR, 10 * X)
    builder.operator("ASSIGN_VARIABLE", [handle(builder, "VAR_HANDLE", name), start], [])
    builder.finish_graph([], [])
    return builder.to_bytes("tflite")


def test_a_variable_is_set_up_once_and_lasts_until_reset():
    assert_matches_litert(accumulator(), [X])
    interpreter = luci.Interpreter(luci.load(accumulator()))
    assert [interpreter.run([X])[0][0] for _ in range(3)] == [11, 12, 13]
    interpreter.reset_state()
    assert interpreter.run([X])[0][0] == 11


def test_reading_needs_an_assigned_variable():
    with pytest.raises(luci.CheckError, match="'sum' has not been assigned"):
        luci.Interpreter(luci.load(accumulator(False))).run([X])
    with pytest.raises(luci.CheckError, match="handle of a variable"):
        run_kernel(ReadVariable, X)


def test_a_table_matches_litert():
    builder = CircleBuilder()

    def constant(array):
        return builder.tensor(result(array.dtype, array.shape), array)

    types = {"keyDtype": luci.DataType.STRING, "valueDtype": luci.DataType.INT64}
    options = {"tableId": 3} | {name: TYPE_CODES[kind] for name, kind in types.items()}
    table = handle(builder, "HASHTABLE", ("HashtableOptions", options))
    keys, wanted = (constant(np.array(list(text), object)) for text in ("bab", "abz"))
    for values in ([1, 2, 3], [4, 5, 6]):
        builder.operator("HASHTABLE_IMPORT", [table, keys, constant(np.int64(values))], [])
    found, size = builder.tensor(result(np.int64, (3,))), builder.tensor(result(np.int64, (1,)))
    builder.operator("HASHTABLE_FIND", [table, wanted, constant(np.int64([-1]))], [found])
    builder.operator("HASHTABLE_SIZE", [table], [size])
    builder.finish_graph([], [found, size])
    assert_matches_litert(builder.to_bytes("tflite"), [])


def test_lookup_matches_litert_and_needs_sorted_keys(rng):
    wanted, keys, values = np.int32([7, 0, -3, 99]), np.int32([-3, 2, 7]), random_array(rng, (3, 2))
    outputs = [result(np.float32), result(np.uint8)]
    assert_matches_litert(*circle_operator("HASHTABLE_LOOKUP", [wanted, keys, values], outputs))
    with pytest.raises(luci.CheckError, match="rising order"):
        run_kernel(HashtableLookup, wanted, keys[::-1], values)


def projection(rng, x, kind, *weights):
    inputs, options = (
        [random_array(rng, (4, 6)), x, *weights],
        ("LSHProjectionOptions", {"type": kind}),
    )
    return circle_operator("LSH_PROJECTION", inputs, [result(np.int32)], options)


@pytest.mark.parametrize("width", [1, 3, 4, 12, 13, 28])
def test_lsh_projection_matches_litert(rng, width):
    x = random_array(rng, (5, width), np.uint8)
    assert_matches_litert(*projection(rng, x, 1))
    assert_matches_litert(*projection(rng, x, 2, random_array(rng, 5)))


def test_lsh_projection_of_long_rows_is_refused(rng):
    content, feed = projection(rng, np.zeros((2, 8), np.int32), 1)
    with pytest.raises(luci.UnsupportedError, match="rows of over 28 bytes"):
        luci.Interpreter(luci.load(content)).run(feed)
