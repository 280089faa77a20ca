"""Small ONNX models with branches, loops and functions. Each keyword is a place for a fault."""

import numpy as np
from onnx import numpy_helper

from tests.support.onnx_text import function, parse
from tests.support.pairs import weights

SIGNATURE = "g (float[4,16] x) => (float[4,16] y)"


def model(text, **constants):
    """`w` and `v` are seeded weights. A constant that the text does not name is left out."""
    proto = parse(text)
    words = set(text.replace("(", " ").replace(")", " ").replace(",", " ").split())
    given = {"w": weights("w", (16, 16)), "v": weights("v", (16, 16))} | constants
    proto.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(array), name)
        for name, array in given.items()
        if name in words
    )
    return proto


def branching(first="Tanh", second="Relu", test="c = Greater(s, limit)", limit=0.0, **constants):
    """Operator 3 takes its first branch if the inputs' mean is over the limit."""
    return model(
        f"""{SIGNATURE} {{
            h = Softsign(x)  s = ReduceMean<keepdims=0>(x)  {test}
            y = If(c) <
                then_branch = t () => (float[4,16] p) {{
                    m = MatMul(h, w)  a = {first}(m)  p = MatMul(a, v)
                }},
                else_branch = e () => (float[4,16] q) {{ n = MatMul(h, v)  q = {second}(n) }}
            >
        }}""",
        limit=np.float32(limit),
        **constants,
    )


def looping(activation="Tanh", trips=3, after="Softsign", **constants):
    """A recurrence in operator 0, whose states are summed."""
    return model(
        f"""{SIGNATURE} {{
            last, states = Loop(trips, , x) <
                body = b (int64 i, bool go, float[4,16] h)
                    => (bool on, float[4,16] k, float[4,16] s) {{
                    m = MatMul(h, w)  a = {activation}(m)  k = Add(a, x)
                    s = Identity(a)  on = Identity(go)
                }}
            >
            mean = ReduceMean<keepdims=0>(states, axes)  z = Add(mean, last)  y = {after}(z)
        }}""",
        trips=np.int64(trips),
        axes=np.int64([0]),
        **constants,
    )


def counting(step=1, test="Less"):
    """A loop that stops by its body's condition."""
    return model(
        f"""{SIGNATURE} {{
            count, y = Loop(, yes, zero, x) <
                body = b (int64 i, bool go, int64 n, float[4,16] h)
                    => (bool on, int64 j, float[4,16] a) {{
                    m = MatMul(h, w)  a = Tanh(m)  j = Add(n, step)  on = {test}(j, end)
                }}
            >
        }}""",
        yes=np.True_,
        zero=np.int64(0),
        step=np.int64(step),
        end=np.int64(5),
    )


def scanning(activation="Tanh", directions=(1, 1)):
    return model(
        f"""g (float[4,16] x) => (float[16] last, float[16,4] y) {{
            last, y = Scan(start, x) <
                num_scan_inputs = 1, scan_input_directions = [{directions[0]}],
                scan_output_axes = [-1], scan_output_directions = [{directions[1]}],
                body = b (float[16] h, float[16] row) => (float[16] a, float[16] s) {{
                    m = MatMul(h, w)  z = Add(m, row)  a = {activation}(z)  s = Neg(a)
                }}
            >
        }}""",
        start=np.ones(16, np.float32),
    )


def calling(activation="Tanh"):
    body = function(f"Layer (p, k) => (q) {{ m = MatMul(p, k)  q = {activation}(m) }}")
    return model(f"{SIGNATURE} {{ a = Relu(x)  y = local.Layer(a, w) }} {body}")


def place(report, finding=0):
    assert report.verdict == "fail", report
    first = report.findings[finding].suspects[0]
    return first.path, first.index
