import numpy as np
import pytest

import luci_interp as luci
from luci_interp.loaders.onnx import registry
from tests.support.onnx_models import assert_matches_onnxruntime
from tests.support.onnx_text import function, interpreter_of, parse

X = np.float32([[1, -2], [-3, 4]])
LEAKY = function(
    "leaky <slope: float = 0.5> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"
)


def main(body):
    return f"g (float[2,2] x) => (float[?,?] y) {{ {body} }}"


@pytest.mark.parametrize(
    "text",
    [
        main("t = local.leaky(x) y = local.leaky<slope=3.0>(t)") + LEAKY,
        main("t = local.f(x) y = local.f<k=3.0>(t)")
        + function("f <k> (a) => (b) { b = LeakyRelu<alpha: float = @k>(a) }"),
        main("y = local.f<k=3.0>(x)")
        + function("f <k> (x) => (y) { y = local.leaky<slope: float = @k>(x) }")
        + LEAKY,
        main('top = Constant<value_float=2.0>() y = local.f(x, "", top)')
        + function("f (a, low, high) => (b) { b = Clip(a, low, high) }"),
        main("y = local.f:second(x)")
        + function("f (a) => (b) { b = Abs(a) }", header='overload: "first",')
        + function("f (a) => (b) { b = Neg(a) }", header='overload: "second",'),
        main("y = local.f<k=3.0>(x)")
        + function("""f <k> (a) => (b) {
            c = Constant<value = bool {1}>()
            b = If(c) <then_branch = t () => (p) { p = LeakyRelu<alpha: float = @k>(a) },
                       else_branch = e () => (q) { q = Neg(a) }> }"""),
    ],
    ids=["default", "absent", "nested", "omitted input", "overload", "subgraph"],
)
def test_a_call_matches_onnxruntime_and_is_one_step(text):
    assert_matches_onnxruntime(parse(text), [X])
    interpreter = interpreter_of(text)
    assert [step.node for step in interpreter.steps([X])] == list(interpreter.model.nodes)


def test_an_output_may_be_left_out():
    proto = parse(main("t, y = local.f(x)") + function("f (a) => (b, c) { b = Abs(a) c = Neg(b) }"))
    proto.graph.node[0].output[0] = ""
    np.testing.assert_array_equal(luci.Interpreter(luci.load(proto)).run([X])[0], -abs(X))


def test_a_function_has_its_own_opsets():
    text = main("y = local.f(x)") + function("f (a) => (b) { b = Softmax<axis=0>(a) }", opset=11)
    np.testing.assert_allclose(interpreter_of(text).run([X])[0], np.exp(X) / np.exp(X).sum(), 1e-6)


def test_recursion_is_refused():
    text = main("y = local.f(x)") + function("f (a) => (b) { b = local.h(a) }")
    with pytest.raises(luci.ModelError, match=r"operator 0 f: .* function f calls itself"):
        interpreter_of(text + function("h (a) => (b) { b = local.f(a) }"))


def test_endless_nesting_is_refused():
    chain = (function(f"f{at} (a) => (b) {{ b = local.f{at + 1}(a) }}") for at in range(400))
    with pytest.raises(luci.ModelError, match="too deeply"):
        interpreter_of(main("y = local.f0(x)") + "".join(chain))


def test_a_standard_body_may_be_written_in_a_later_opset(monkeypatch):
    monkeypatch.delitem(registry.table(), ("", "Relu"))
    assert_matches_onnxruntime(parse(main("y = Relu(x)"), opset=14), [X])


def test_an_unsupported_node_in_a_body_makes_the_call_unsupported():
    text = main("t = local.f(x) y = local.leaky(t)") + LEAKY
    model = interpreter_of(text + function("f (a) => (b) { b = local.Odd(a) }")).model
    assert [node.unsupported for node in model.unsupported] == [
        "in the body of f, local.Odd is not supported (give it a kernel with --plugin)"
    ]
    assert model.graphs[model.nodes[1].params.graph].nodes[0].operator == "LeakyRelu"


def test_a_failure_in_a_body_names_the_call():
    text = main("y = local.f(x)") + function("f (a) => (b) { b = Softmax<axis=5>(a) }")
    with pytest.raises(luci.CheckError, match="operator 0 f: Softmax in its body: axis 5"):
        interpreter_of(text).run([X])


def test_a_call_is_random_if_its_body_is():
    text = main("t = local.f(x) y = local.leaky(t)") + LEAKY
    model = interpreter_of(text + function("f (a) => (b) { b = RandomNormalLike(a) }")).model
    assert [node.kernel.is_random for node in model.nodes] == [True, False]


@pytest.mark.parametrize(
    "call", ["Elu(t)", "Elu<alpha=2.0>(t)", 'Gelu<approximate="tanh">(t)', "Clip(t, k)"]
)
@pytest.mark.parametrize("is_nested", [False, True])
def test_an_unmapped_operator_runs_by_its_standard_body(monkeypatch, call, is_nested):
    monkeypatch.delitem(registry.table(), ("", call.replace("<", "(").partition("(")[0]), False)
    body = f"t = Neg(x) k = Constant<value_float=0.0>() y = {call}"
    text = (
        main("y = local.f(x)") + function(f"f (x) => (y) {{ {body} }}") if is_nested else main(body)
    )
    assert_matches_onnxruntime(parse(text), [X])
    assert len(interpreter_of(text).model.graphs) >= 2 + is_nested
