"""Results of constants alone are computed once, and nobody who watches can tell."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.core.context import Context
from luci_interp.core.executor import Executor, finish
from luci_interp.loaders import custom
from tests.luci_interp.core.test_executor import Copy
from tests.support.kernels import assert_agrees
from tests.support.onnx_text import interpreter_of, parse

X = np.float32([1, -2])
FOLDED = """g (float[2] x) => (y) <float[2] w = {3, 4}> {
    a = Neg(w) b = Add(a, a) y = Mul(x, b) }"""
Y = np.float32([-6, 16])


def results(interpreter):
    return [step.outputs[0].data for step in interpreter.steps([X])]


def settled(text=FOLDED):
    interpreter = interpreter_of(text)
    for _ in range(3):
        interpreter.run([X])
    return interpreter


def test_results_of_constants_are_kept_from_the_second_run_on():
    interpreter = interpreter_of(FOLDED)
    first, second, third = (results(interpreter) for _ in range(3))
    assert_agrees(third, [np.float32([-3, -4]), np.float32([-6, -8]), Y])
    assert [np.shares_memory(*pair) for pair in zip(first, second)] == [False, False, False]
    assert [np.shares_memory(*pair) for pair in zip(second, third)] == [True, True, False]


def test_readers_take_such_results_for_constants():
    steps = interpreter_of(FOLDED).steps([X])
    assert [step.inputs[-1].is_constant for step in steps] == [True, True, True]


def test_a_kept_result_is_live_only_from_its_node_to_its_last_reader():
    steps = settled().steps([X], before=True)
    live = [{t.name for t in step.live_tensors().values()} for step in steps if not step.has_run]
    assert live == [{"w", "x"}, {"w", "x", "a"}, {"w", "x", "b"}]


@pytest.mark.parametrize(
    ("name", "before_node", "expected"),
    [("w", 0, -2 * X), ("w", 1, Y), ("a", 0, Y), ("a", 1, 2 * X), ("b", 2, X)],
)
def test_an_overwrite_reaches_what_follows_it_for_one_run(name, before_node, expected):
    interpreter = settled()
    position = [info.name for info in interpreter.model.graph.tensors].index(name)
    for _ in range(2):
        for step in interpreter.steps([X], before=True):
            if step.node.index == before_node and not step.has_run:
                step.overwrite(position, np.float32([1, 1]))
        assert_agrees(interpreter.read_output(0), expected)
    for _ in range(3):
        assert_agrees(interpreter.run([X]), [Y])


def test_an_overwrite_reaches_what_a_later_kernel_configured_from():
    interpreter = settled(
        "g (float[2] x) => (y) <int64[2] w = {-1, -2}> { shape = Neg(w) y = Reshape(x, shape) }"
    )
    for step in interpreter.steps([X], before=True):
        if step.node.index == 0 and not step.has_run:
            step.overwrite(step.node.inputs[0], np.int64([-2, -1]))
    assert interpreter.read_output(0).shape == (2, 1)
    assert interpreter.run([X])[0].shape == (1, 2)


@pytest.mark.parametrize(("budget", "left"), [(0, 0), (12, 4), (20, 4)])
def test_kept_results_stay_within_the_cache_budget(budget, left):
    context = Context(cache_budget=budget)
    executor = Executor(luci.load(parse(FOLDED)), context)
    for _ in range(3):
        assert_agrees(finish(executor.run_graph(0, [X])), [Y])
    assert context.cache_budget == left


def test_random_operators_are_not_folded():
    interpreter = settled("g (float[2] x) => (y) <float[2] w = {3, 4}> { y = RandomNormalLike(w) }")
    assert not np.array_equal(interpreter.run([X]), interpreter.run([X]))


def test_a_custom_operator_is_not_folded(monkeypatch):
    monkeypatch.setattr(custom, "_KERNELS", {})
    runs = []

    @luci.custom_operator("CountsItsRuns", domain="local")
    class Counting(Copy):
        def execute(self):
            runs.append(self)
            super().execute()

    settled("g (float[2] x) => (y) <float[2] w = {3, 4}> { y = local.CountsItsRuns(w) }")
    assert len(runs) == 3
