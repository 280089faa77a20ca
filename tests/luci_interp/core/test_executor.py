"""What the interpreter promises to kernels, and holds them to."""

import subprocess
import sys

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.core import Arity, Graph, Kernel, Model, Node, TensorInfo, check
from luci_interp.core.context import Context
from luci_interp.core.executor import Executor
from tests.support.kernels import assert_agrees
from tests.support.onnx_text import interpreter_of

X = np.float32([1, -2])


class Copy(Kernel[None]):
    takes = Arity(1, optional=1)

    def configure(self):
        self.output.resize(self.inputs[0].shape, like=self.inputs[0])

    def execute(self):
        self.output.write(self.inputs[0].data)


def start(kernel, inputs=1):
    operands = tuple(range(inputs))
    tensors = tuple(TensorInfo(f"t{at}") for at in range(inputs + 1))
    node = Node(0, "", "TRIAL", "", operands, (inputs,), operands, kernel)
    return luci.Interpreter(Model("onnx", (Graph("", tensors, (node,), operands, (inputs,)),), b""))


def test_configure_runs_again_only_when_what_it_read_has_changed():
    seen = []

    class Counting(Copy):
        def configure(self):
            seen.append((self.inputs[0].size, self.inputs[1].data.item()))
            super().configure()

    interpreter = start(Counting, 2)
    for x, option in [(X, 0), (-X, 0), (X, 1), (X, 1), (X[:1], 1)]:
        assert_agrees(interpreter.run([x, np.array(option)]), [x])
    assert seen == [(2, 0), (2, 1), (1, 1)]


@pytest.mark.parametrize(
    ("execute", "message"),
    [
        (
            lambda self: self.output.write(np.zeros(2)),
            r"promised float32\[2\] but wrote float64\[2\]",
        ),
        (lambda self: self.output.write(X[:1]), r"but wrote float32\[1\]"),
        (lambda self: None, "did not write 't1'"),
        (lambda self: self.inputs[0].data.fill(0), "could not be computed: .*read-only"),
        (lambda self: bytearray(2**62), "ran out of memory"),
    ],
)
def test_a_kernel_that_breaks_its_promise_is_caught(execute, message):
    with pytest.raises(luci.LuciError, match=f"operator 0 TRIAL: .*{message}"):
        start(type("Faulty", (Copy,), {"execute": execute})).run([X])


def test_a_failed_check_names_the_node_the_operands_and_its_own_line():
    class Strict(Copy):
        def configure(self):
            check(self.inputs[0].rank == 3, "the input must have rank 3")

    line = Strict.configure.__code__.co_firstlineno + 1
    with pytest.raises(luci.CheckError) as caught:
        start(Strict).run([X])
    assert str(caught.value) == (
        "<onnx model>: operator 0 TRIAL: the input must have rank 3 "
        f"(operands float32[2]; checked at test_executor.py:{line})"
    )


def test_checks_survive_optimized_python():
    command = [sys.executable, "-O", "-c", "import luci_interp; luci_interp.check(0, 'still on')"]
    assert "CheckError: still on" in subprocess.run(command, capture_output=True, text=True).stderr


def test_too_many_operands_are_refused():
    with pytest.raises(luci.CheckError, match="takes 1 to 2 inputs, not 3"):
        start(Copy, 3).run([X] * 3)


def test_one_node_runs_alone_and_may_have_its_constants_replaced():
    model = interpreter_of(
        "g (float[2] x) => (y) <float w = {3}> { t = Neg(x) y = Mul(t, w) }"
    ).model
    executor, node = Executor(model, Context()), model.nodes[1]
    t, w = node.inputs
    assert_agrees(executor.evaluate(node, {t: X, w: X})[0].data, X * X)
    assert_agrees(executor.evaluate(node, {t: X})[0].data, 3 * X)
