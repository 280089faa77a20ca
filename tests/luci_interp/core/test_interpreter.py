import pickle

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.core.context import Limits
from luci_interp.core.errors import LimitError
from tests.support.kernels import assert_agrees
from tests.support.onnx_text import function, interpreter_of

X = np.float32([1, -2])
CHAIN = "g (float[N] x) => (float[N] y) <float[1] w = {3}> { t = Mul(x, w) u = Neg(t) y = Abs(u) }"
PAIR = "g (float[2] a, float[2] b) => (float[2] d, float[2] s) { d = Sub(a, b) s = Add(a, b) }"
BRANCH = """g (bool c, float[2] x) => (y) {
    t = If(c) <then_branch = a () => (p) { p = Neg(x) }, else_branch = b () => (q) { q = Abs(x) }>
    y = Relu(t) }"""


def test_inputs_and_outputs_go_by_name_or_position():
    interpreter = interpreter_of(PAIR)
    assert_agrees(interpreter.run({"b": X, "a": 3 * X}), [2 * X, 4 * X])
    interpreter.write_input(1, 2 * X)
    interpreter.interpret()
    assert_agrees([interpreter.read_output("s"), interpreter.read_output(0)], [5 * X, X])


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({"a": X, "c": X}, "there is no input 'c'; the model has 'a', 'b'"),
        ({"a": X}, "input 'b' is not given"),
        ([X], r"takes 2 input\(s\), not 1"),
        ([X, X[:1]], r"'b' must be float32\[2\], not float32\[1\]"),
        ([X, X[None]], r"not float32\[1,2\]"),
        ([X.astype(np.float64), X], r"'a' must be float32\[2\], not float64\[2\]"),
        ([X, None], "'b' must be float32"),
    ],
)
def test_a_bad_feed_is_refused(feed, message):
    with pytest.raises(luci.InputError, match=message):
        interpreter_of(PAIR).run(feed)


def test_calls_out_of_order_are_refused():
    interpreter = interpreter_of(PAIR)
    with pytest.raises(luci.InputError, match="'a' has not been written"):
        interpreter.interpret()
    with pytest.raises(luci.InputError, match="before a run has finished"):
        interpreter.read_output(0)
    with pytest.raises(luci.InputError, match="there is no output 2"):
        interpreter.read_output(2)


@pytest.mark.parametrize("option", [{"precision": "half"}, {"arithmetic": "mine"}])
def test_unknown_options_are_refused(option):
    with pytest.raises(luci.InputError, match="must be"):
        interpreter_of(PAIR, **option)


def test_a_failed_run_leaves_no_output_and_spoils_no_later_one():
    interpreter = interpreter_of("g (float[N] a, float[M] b) => (y) { y = Add(a, b) }")
    interpreter.run([X, X])
    with pytest.raises(luci.CheckError, match="do not broadcast"):
        interpreter.run([X, np.ones(3, np.float32)])
    with pytest.raises(luci.InputError, match="before a run has finished"):
        interpreter.read_output(0)
    assert_agrees(interpreter.run([X, X]), [2 * X])


def test_shapes_follow_the_inputs_and_their_data():
    interpreter = interpreter_of(
        "g (string[N] x) => (y) { t, n = StringSplit(x) y = Transpose(t) }"
    )
    for lines in (["a b"], ["a b c"], ["a", "b"], ["c d"]):
        expected = np.array([line.split() for line in lines], object).T
        assert_agrees(interpreter.run([np.array(lines)]), [expected])


def test_nothing_is_shared_with_the_user():
    text = """g (float[2] x) => (a, b, w) <float[2] w = {3, 4}> {
        a = Identity(x)
        b = SequenceConstruct(x, w) }"""
    interpreter, x = interpreter_of(text), X.copy()
    interpreter.write_input("x", x)
    x[:] = 7
    for _ in range(2):
        interpreter.interpret()
        a, b, w = map(interpreter.read_output, range(3))
        assert_agrees([a, b, w], [X, [X, np.float32([3, 4])], np.float32([3, 4])])
        for array in (a, *b, w):
            array[:] = 0
    assert x.tolist() == [7, 7]


def test_observers_hear_of_inputs_operators_and_results():
    class Observer(list):
        def pre_operator_execute(self, node):
            self.append(f"pre {node.operator}")

        def post_operator_execute(self, node):
            self.append(f"post {node.operator}")

        def post_tensor_write(self, node, tensor):
            self.append((node and node.index, tensor.name, tensor.data[0]))

    interpreter, heard = interpreter_of(PAIR), Observer()
    interpreter.attach_observer(heard)
    interpreter.attach_observer(object())
    interpreter.run([3 * X, X])
    assert heard[:2] == [(None, "a", 3), (None, "b", 1)]
    assert heard[2:] == ["pre Sub", "post Sub", (0, "d", 2), "pre Add", "post Add", (1, "s", 4)]
    with pytest.raises(luci.InputError, match="already attached"):
        interpreter.attach_observer(heard)


def test_steps_enter_subgraphs_and_stay_readable():
    steps = list(interpreter_of(BRANCH).steps([np.array(True), X], before=True))
    assert [(step.node.operator, step.depth, step.has_run) for step in steps] == [
        ("If", 0, False),
        ("Neg", 1, False),
        ("Neg", 1, True),
        ("If", 0, True),
        ("Relu", 0, False),
        ("Relu", 0, True),
    ]
    assert steps[2].node.path == "0.then_branch"
    assert not steps[1].outputs[0].is_written
    assert_agrees([steps[2].inputs[0].data, steps[2].outputs[0].data], [X, -X])


@pytest.mark.parametrize(("operand", "expected"), [(0, 15), (1, 5 * abs(X))])
def test_an_overwritten_tensor_or_constant_lasts_for_one_run(operand, expected):
    interpreter = interpreter_of(CHAIN)
    interpreter.run([X])
    for step in interpreter.steps([X], before=True):
        if step.node.index == 0 and not step.has_run:
            step.overwrite(step.node.inputs[operand], np.float32([5]))
    np.testing.assert_array_equal(interpreter.read_output(0), expected)
    assert_agrees(interpreter.run([X]), [3 * abs(X)])


def test_a_later_run_ends_steps_that_were_left_halfway():
    interpreter = interpreter_of(BRANCH)
    steps = interpreter.steps([np.array(True), X])
    next(steps)
    assert_agrees(interpreter.run([np.array(True), X]), [np.float32([0, 2])])
    with pytest.raises(luci.InputError, match="a later one replaced"):
        next(steps)


def test_a_tensor_is_freed_after_its_last_reader():
    steps = interpreter_of(CHAIN).steps([X], before=True)
    live = [{t.name for t in step.live_tensors().values()} for step in steps if not step.has_run]
    assert live == [{"w", "x"}, {"w", "t"}, {"w", "u"}]


def test_only_the_first_contradicted_shape_is_reported():
    interpreter = interpreter_of(
        "g (float[2] x) => (float[3] t, float[3] y) { t = Neg(x) y = Abs(t) }"
    )
    assert_agrees(interpreter.run([X]), [-X, abs(X)])
    assert interpreter.warnings == ["operator 0 Neg: 't' is declared as [3] but computes as [2]"]


def test_a_contradicted_type_is_refused():
    with pytest.raises(luci.CheckError, match="'y' is declared as int32"):
        interpreter_of("g (float[2] x) => (int32[2] y) { y = Neg(x) }").run([X])


def test_float64_reaches_constants_functions_and_sequences():
    text = """g (float[1] x, seq(float[1]) s) => (float[1] y, float[2] z) <float big = {1e9}> {
        y = local.f(x, big)
        t = SequenceInsert(s, y)
        z = ConcatFromSequence<axis=0>(t) }"""
    text += function("f (a, b) => (d) { c = Add(a, b) d = Sub(c, b) }")
    feed = [X[:1], [X[1:]]]
    assert interpreter_of(text).run(feed)[0] == 0
    outputs = interpreter_of(text, precision="float64").run(feed)
    assert_agrees(outputs, [np.float64([1]), np.float64([-2, 1])])


def test_a_result_over_the_limit_is_refused_before_it_is_made():
    text = "g (float[1] x, int64[1] n) => (y) { y = Expand(x, n) }"
    with pytest.raises(LimitError, match=r"operator 0 Expand: .* 4,000,000,000,000 bytes"):
        interpreter_of(text).run([X[:1], [10**12]])
    with pytest.raises(LimitError, match="limit of 7"):
        interpreter_of(text, limits=Limits(tensor_bytes=7)).run([X[:1], [2]])


def test_nodes_may_come_in_any_order():
    assert_agrees(
        interpreter_of("g (float[2] x) => (y) { y = Neg(t) t = Abs(x) }").run([X]), [-abs(X)]
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Add(x, t) t = Neg(y)", "has a cycle"),
        ("y = Neg(y)", "has a cycle"),
        ("y = Neg(t)", "'t' is used, but nothing gives it a value"),
        ("y = Neg(x) y = Abs(x)", "two tensors are named 'y'"),
    ],
)
def test_a_broken_graph_is_refused(body, message):
    with pytest.raises(luci.ModelError, match=message):
        interpreter_of(f"g (float[2] x) => (y) {{ {body} }}")


def test_steps_reach_an_unsupported_node_but_a_run_does_not_start():
    interpreter = interpreter_of("g (float[2] x) => (y) { t = Neg(x) y = local.Odd(t) }")
    with pytest.raises(luci.UnsupportedError, match=r"operator 1 Odd: local\.Odd is not"):
        interpreter.run([X])
    steps = interpreter.steps([X])
    assert next(steps).node.operator == "Neg"
    with pytest.raises(luci.UnsupportedError, match="operator 1 Odd"):
        next(steps)


def test_a_model_and_an_error_survive_pickling():
    interpreter = interpreter_of(BRANCH)
    expected = interpreter.run([np.array(False), X])
    copy = pickle.loads(pickle.dumps(interpreter.model))
    assert_agrees(luci.Interpreter(copy).run([np.array(False), X]), expected)
    with pytest.raises(luci.CheckError) as caught:
        interpreter_of("g (float[2] x) => (y) { y = Softmax<axis=3>(x) }").run([X])
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
