import numpy as np
import pytest
from onnx.helper import make_node

import luci_interp as luci
from tests.support.onnx_models import onnx_model
from tests.support.oracles import in_onnxruntime

TRAINING = "ai.onnx.preview.training"
UNARY = "Abs Cos Exp Flatten Identity Log LogSoftmax Neg Relu Sigmoid Sin Softmax Sqrt Tanh"
AXIS = np.int64([-1])


def with_gradient(nodes, inputs, constants=None):
    names = list(inputs)
    outputs = [f"d{name}" for name in names]
    gradient = make_node("Gradient", names, outputs, domain=TRAINING, xs=names, y="y")
    return luci.load(
        onnx_model([*nodes, gradient], inputs, outputs, constants, domains={TRAINING: 1})
    )


@pytest.mark.parametrize(
    ("operator", "operands", "attributes"),
    [
        *[(name, [(2, 3)], {}) for name in UNARY.split()],
        *[(name, [(2, 1, 3), (2, 1)], {}) for name in ("Add", "Sub", "Mul", "Div", "Pow", "Sum")],
        ("Mul", [(), ()], {}),
        ("MatMul", [(2, 2, 3), (3, 2)], {}),
        ("MatMul", [(3,), (2, 3, 2)], {}),
        ("MatMul", [(3,), (3,)], {}),
        ("Gemm", [(3, 2), (4, 3), (4,)], {"transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0}),
        ("Gemm", [(2, 3), (3, 4)], {}),
        ("Transpose", [(2, 3, 2)], {"perm": [1, 2, 0]}),
        ("Reshape", [(2, 3), AXIS], {}),
        ("ReduceSum", [(2, 3), AXIS], {"keepdims": 0}),
        ("ReduceMean", [(2, 3), AXIS], {}),
        ("ReduceMean", [(2, 3)], {"keepdims": 0}),
    ],
)
def test_matches_differences_of_onnxruntime(rng, operator, operands, attributes):
    named = {f"x{at}": operand for at, operand in enumerate(operands)}
    inputs = {n: rng.uniform(0.5, 1.5, s) for n, s in named.items() if isinstance(s, tuple)}
    constants = {name: operand for name, operand in named.items() if name not in inputs}
    nodes = [make_node(operator, named, ["t"], **attributes), make_node("Mul", ["t", "t"], ["y"])]
    oracle = in_onnxruntime(luci.load(onnx_model(nodes, inputs, ["y"], constants)))
    gradients = luci.Interpreter(with_gradient(nodes, inputs, constants)).run(inputs)
    for name, gradient in zip(inputs, gradients, strict=True):
        direction = 1e-5 * rng.standard_normal(gradient.shape)
        moved = (inputs | {name: np.asarray(inputs[name] + way * direction)} for way in (1, -1))
        above, below = (oracle.run(list(feed.values()))[0].sum() for feed in moved)
        assert (gradient * direction).sum() == pytest.approx((above - below) / 2, rel=1e-5)


def test_an_operator_without_a_derivative_is_named():
    model = with_gradient([make_node("Erf", ["x"], ["y"])], {"x": np.ones(2, np.float32)})
    assert model.nodes[-1].unsupported == "the gradient through Erf is not supported"
