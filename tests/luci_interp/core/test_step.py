import numpy as np
import pytest

from luci_interp.core import InputError, UnsupportedError
from tests.support.onnx_text import interpreter_of

X = np.array([[1, 2]], np.float32)
MODEL = "g (float[1,2] x) => (float[1,1] y) <float[2,1] w = {3, 4}> { a = Neg(x) y = Gemm(a, w) }"


def test_skip_stands_in_for_one_turn_only():
    interpreter = interpreter_of(MODEL)
    for step in interpreter.steps([X], before=True):
        if step.node.index == 0 and not step.has_run:
            step.skip([X])
    assert interpreter.read_output(0) == 11
    assert interpreter.run([X])[0] == -11


def test_a_skip_in_an_abandoned_run_is_forgotten():
    interpreter = interpreter_of(MODEL)
    steps = interpreter.steps([X], before=True)
    next(steps).skip([X])
    assert interpreter.run([X])[0] == -11


def test_skip_refuses_what_it_cannot_do():
    steps = interpreter_of(MODEL).steps([X], before=True)
    with pytest.raises(InputError, match="1 result"):
        next(steps).skip([X, X])
    with pytest.raises(InputError, match="has run"):
        next(steps).skip([X])


def test_explain_works_after_the_run_has_moved_on():
    negation, product = interpreter_of(MODEL).steps([X])
    assert dict(product.explain((0, 0)))["result"] == "-11.0"
    with pytest.raises(UnsupportedError, match="no convolution"):
        negation.explain((0, 0))
