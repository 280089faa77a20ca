import numpy as np
import pytest

import luci_interp as luci
from luci_interp.core.context import Limits
from luci_interp.core.errors import LimitError
from luci_interp.loaders.circle.builder import CircleBuilder
from tests.support.circle_models import assert_matches_litert, result
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import assert_matches_onnxruntime
from tests.support.onnx_text import interpreter_of, parse

X = np.float32([1, -2])
YES, NO = np.array(True), np.array(False)

NESTED = """g (bool c, bool d, float[2] x) => (float[?] y) {
    t = Neg(x)
    y = If(c) <
        then_branch = a () => (float[?] p) {
            p = If(d) <then_branch = aa () => (float[?] q) { q = Concat<axis=0>(t, x) },
                       else_branch = ab () => (float[?] r) { r = Mul(x, x) }> },
        else_branch = b () => (float[?] s) { s = Identity(t) }> }"""

LOOP = """g (int64 n, bool c, float[2] x) => (float[?] grown, float[?,?] all) <int64 two = {2}> {
    grown, all = Loop(%s, x) <body = b (int64 i, bool go, float[?] v) => (bool on, float[?] w, s) {
        on = Less(i, two)
        w = Concat<axis=0>(v, x)
        f = Cast<to=1>(i)
        s = Mul(%s, f) }> }"""

SCAN = """g (float[?] h, float[?,?] x, float[?,?] z) => (float[?] last, float[?,?] all) {
    last, all = Scan(h, x, z) <num_scan_inputs = 2, %s
        body = b (float[2] s, float[2] u, float[2] v) => (float[2] t, float[2] o) {
            p = Mul(s, u)
            t = Add(p, v)
            o = Add(t, h) }> }"""


@pytest.mark.parametrize("opset", [11, 13, 21])
@pytest.mark.parametrize("conditions", [(YES, YES), (YES, NO), (NO, YES)])
def test_branches_read_names_from_any_enclosing_graph(conditions, opset):
    assert_matches_onnxruntime(parse(NESTED, opset), [*conditions, X])


@pytest.mark.parametrize(
    ("bounds", "trips", "start"),
    [("n, c", 2, YES), ("n, c", 9, YES), ('"", c', 0, YES), ('n, ""', 2, NO)],
)
def test_loop_matches_onnxruntime(bounds, trips, start):
    assert_matches_onnxruntime(parse(LOOP % (bounds, "x")), [np.array(trips), start, X])


@pytest.mark.parametrize(("trips", "start"), [(0, YES), (-1, YES), (3, NO)])
def test_no_trips_give_an_empty_scan_output_of_the_inferred_type(trips, start):
    outputs = interpreter_of(LOOP % ("n, c", "x")).run([trips, start, X])
    assert_agrees(outputs, [X, np.empty((0, 2), np.float32)])


def test_a_counted_loop_ignores_the_condition_of_its_body():
    interpreter = interpreter_of(LOOP % ('n, ""', "x"))
    assert interpreter.run([5, YES, X])[1].shape == (5, 2)
    assert "onnxruntime would stop" in interpreter.warnings[0]


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        (Limits(loop_trips=4), "4 trips"),
        (Limits(nesting=0), "nest"),
        (Limits(tensor_bytes=99), "99"),
    ],
)
def test_an_endless_loop_meets_a_limit(limits, message):
    with pytest.raises(LimitError, match=message):
        interpreter_of(LOOP % ('"", ""', "x"), limits=limits).run([0, YES, X])


def test_a_scan_output_must_keep_its_shape():
    with pytest.raises(luci.CheckError, match=r"from float32\[2\] to float32\[4\] in trip 1"):
        interpreter_of(LOOP % ("n, c", "v")).run([2, YES, X])


def test_a_condition_must_be_one_bool():
    with pytest.raises(luci.CheckError, match="must be one bool"):
        interpreter_of(NESTED.replace("bool c", "bool[2] c")).run([np.ones(2, bool), YES, X])


@pytest.mark.parametrize("opset", [11, 21])
def test_scan_follows_axes_and_directions(rng, opset):
    options = "scan_input_axes = [0, -1], scan_input_directions = [1, 0], "
    options += "scan_output_axes = [1], scan_output_directions = [1],"
    feed = [X, random_array(rng, (3, 2)), random_array(rng, (2, 3))]
    assert_matches_onnxruntime(parse(SCAN % options, opset), feed)


def test_scan_of_nothing_keeps_the_state():
    empty = np.empty((0, 2), np.float32)
    assert_agrees(interpreter_of(SCAN % "").run([X, empty, empty]), [X, empty])


def test_scanned_axes_must_have_one_length():
    with pytest.raises(luci.CheckError, match=r"differ in length: \[1, 2\]"):
        interpreter_of(SCAN % "").run([X, X[None], np.stack([X, X])])


def test_scan_8_has_a_batch_and_lengths(rng):
    text = """g (int64[2] n, float[2,2] h, float[2,3,2] x) => (float[2,2] s, float[2,3,2] y) {
        s, y = Scan(n, h, x) <num_scan_inputs = 1, directions = [1],
            body = b (float[2] a, float[2] u) => (float[2] t, float[2] o) {
                t = Add(a, u)
                o = Mul(t, u) }> }"""
    feed = [np.int64([3, 2]), random_array(rng, (2, 2)), random_array(rng, (2, 3, 2))]
    assert_matches_onnxruntime(parse(text, 8), feed)


def test_sequence_map_pairs_items_and_repeats_tensors():
    text = """g (seq(float[?]) s, seq(float[?]) t, float[1] k) => (seq(float[?]) y) {
        y = SequenceMap(s, t, k) <body = b (float[?] u, float[?] v, float[1] w) => (float[?] o) {
            o = Sum(u, v, w, k) }> }"""
    assert_matches_onnxruntime(parse(text), [[X, X[:1]], [-X * X, X], X[1:]])
    with pytest.raises(luci.CheckError, match="2 and 1 items do not pair up"):
        interpreter_of(text).run([[X, X], [X], X[1:]])


def test_flex_attention_modifiers_capture_their_own_tensors(rng):
    text = """g (float[1,2,3,4] q, float[1,1,5,4] k, float[5] bias, float gain) => (y) {
        y = ai.onnx.preview.FlexAttention(q, k, k) <
            score_mod = s (float[1,2,3,5] a) => (b) { b = Add(a, bias) },
            prob_mod = p (float[1,2,3,5] c) => (d) { d = Mul(c, gain) }> }"""
    q, k, bias, gain = feed = [random_array(rng, s) for s in ((1, 2, 3, 4), (1, 1, 5, 4), 5, ())]
    weights = np.exp(q @ k.mT / 2 + bias)
    expected = gain * weights / weights.sum(-1, keepdims=True) @ k
    assert_agrees(interpreter_of(text).run(feed), [expected])


@pytest.mark.parametrize(
    ("key_shape", "option", "message"),
    [
        ("2,3,4", "scale = 1.0", "key must have rank 4"),
        ("1,2,3,5", "scale = 1.0", "key must have shape"),
        ("1,3,3,4", "scale = 1.0", "2 query heads cannot share 3"),
        ("1,2,3,4", "softmax_precision = 6", "softmax in int32"),
        ("1,2,3,4", "score_mod = s (a) => (b) { b = Flatten(a) }", "a modifier must give"),
    ],
)
def test_flex_attention_refuses_bad_operands(key_shape, option, message):
    interpreter = interpreter_of(f"""g (float[1,2,3,4] q, float[{key_shape}] k) => (y) {{
        y = ai.onnx.preview.FlexAttention(q, k, k) <{option}> }}""")
    with pytest.raises(luci.CheckError, match=message):
        interpreter.run([np.ones(x.type.shape, np.float32) for x in interpreter.model.inputs])


def circle_while(body_graph=2):
    """Doubles a vector's length while a counter is below 3."""
    builder = CircleBuilder()

    def state():
        return [builder.tensor(result(np.int32)), builder.tensor(result(np.float32, (None,)))]

    def number(value):
        return builder.tensor(result(np.int32), np.array(value, np.int32))

    before, after = state(), state()
    options = {"condSubgraphIndex": 1, "bodySubgraphIndex": body_graph}
    builder.operator("WHILE", before, after, ("WhileOptions", options))
    builder.finish_graph(before, after)
    before, verdict = state(), [builder.tensor(result(bool))]
    builder.operator("LESS", [before[0], number(3)], verdict)
    builder.finish_graph(before, verdict)
    before, after = state(), state()
    builder.operator("ADD", [before[0], number(1)], after[:1], ("AddOptions", {}))
    builder.operator("CONCATENATION", [before[1]] * 2, after[1:], ("ConcatenationOptions", {}))
    builder.finish_graph(before, after)
    return builder.to_bytes("tflite")


@pytest.mark.parametrize("start", [0, 3])
def test_while_with_a_growing_shape_matches_litert(start):
    assert_matches_litert(circle_while(), [np.array(start, np.int32), X])


@pytest.mark.parametrize(("graph", "message"), [(0, "calls itself"), (7, "no subgraph 7")])
def test_while_with_a_bad_body_is_refused(graph, message):
    with pytest.raises(luci.CheckError, match=message):
        luci.Interpreter(luci.load(circle_while(graph))).run([0, X])


@pytest.mark.parametrize("condition", [YES, NO])
def test_circle_if_matches_litert(condition):
    builder, vector = CircleBuilder(), result(np.float32, (2,))
    flag, x, y = (builder.tensor(kind) for kind in (result(bool), vector, vector))
    options = ("IfOptions", {"thenSubgraphIndex": 1, "elseSubgraphIndex": 2})
    builder.operator("IF", [flag, x], [y], options)
    builder.finish_graph([flag, x], [y])
    for operator in ("NEG", "ABS"):
        x, y = builder.tensor(vector), builder.tensor(vector)
        builder.operator(operator, [x], [y])
        builder.finish_graph([x], [y])
    assert_matches_litert(builder.to_bytes("tflite"), [condition, X])
