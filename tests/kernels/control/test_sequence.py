import numpy as np
import pytest

import luci_interp as luci
from tests.support.onnx_models import assert_matches_onnxruntime
from tests.support.onnx_text import interpreter_of, parse

X = np.arange(10, dtype=np.float32).reshape(2, 5)


def program(body):
    return f"""g (float[2,5] x, int64 i) => (y) <int64[3] cuts = {{1, 0, 4}}> {{
        n = Neg(x)
        s = SequenceConstruct(x, n)
        e = SequenceEmpty()
        {body} }}"""


@pytest.mark.parametrize(
    ("body", "number"),
    [
        ("y = SequenceAt(s, i)", -1),
        ("y = SequenceErase(s, i)", -2),
        ("y = SequenceErase(s)", 0),
        *[("y = SequenceInsert(s, n, i)", position) for position in (-2, -1, 2)],
        ("y = SequenceInsert(e, x)", 0),
        ("y = SequenceLength(s)", 0),
        ("y = SplitToSequence<axis=-1>(x, i)", 2),
        ("y = SplitToSequence<axis=1>(x, cuts)", 0),
        ("y = SplitToSequence<keepdims=0>(x)", 0),
        ("y = ConcatFromSequence<axis=-1>(s)", 0),
        ("y = ConcatFromSequence<axis=-1, new_axis=1>(s)", 0),
        ("o = Optional(s) y = OptionalGetElement(o)", 0),
        ("o = Optional(x) y = OptionalHasElement(o)", 0),
    ],
)
def test_matches_onnxruntime(body, number):
    assert_matches_onnxruntime(parse(program(body)), [X, np.array(number)])


@pytest.mark.parametrize(
    ("body", "number", "message"),
    [
        ("y = SequenceAt(s, i)", 2, "position 2 is outside a sequence of 2"),
        ("y = SequenceInsert(s, x, i)", -3, "position -3 is outside"),
        ("y = SequenceErase(e)", 0, "outside a sequence of 0"),
        ("y = SequenceInsert(s, i)", 0, "float32 cannot take int64"),
        ("y = SequenceLength(x)", 0, "expected a sequence"),
        ("y = SplitToSequence(x, i)", 0, "not positive"),
        ("y = SplitToSequence(x, cuts)", 0, "do not make up an axis of size 2"),
        ("y = ConcatFromSequence<axis=0>(e)", 0, "is empty"),
        ("t = SplitToSequence<axis=1>(x, i) y = ConcatFromSequence<axis=0>(t)", 2, "do not join"),
        ("o = Optional() y = OptionalGetElement(o)", 0, "optional is empty"),
        ("y = Neg(s)", 0, "operand is a sequence of 2"),
    ],
)
def test_bad_operands_are_refused(body, number, message):
    with pytest.raises(luci.CheckError, match=message):
        interpreter_of(program(body)).run([X, number])
