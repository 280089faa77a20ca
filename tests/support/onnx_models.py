"""Small ONNX models, checked against onnxruntime."""

import numpy as np
from onnx import helper, numpy_helper

import luci_interp as luci
from tests.support.kernels import assert_agrees
from tests.support.oracles import in_onnxruntime


def declare(name, array):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
    )


def onnx_model(nodes, inputs, outputs, constants=None, opset=21, domains=None):
    """`inputs` and `constants` map names to arrays; `outputs` lists names."""
    graph = helper.make_graph(
        nodes,
        "graph",
        [declare(name, array) for name, array in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(a), name) for name, a in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid(*entry) for entry in {"": opset, **(domains or {})}.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def onnx_operator(operator, *inputs, opset=21, outputs=1, domain="", constant=(), **attributes):
    """A model of one node, and its feed. None omits an input; `constant` lists positions."""
    names = ["" if x is None else f"x{at}" for at, x in enumerate(inputs)]
    arrays = {name: np.asarray(x) for name, x in zip(names, inputs) if name}
    constants = {names[at]: arrays.pop(names[at]) for at in constant if names[at]}
    results = [f"y{at}" for at in range(outputs)]
    node = helper.make_node(operator, names, results, domain=domain, **attributes)
    versions = {"opset": 21, "domains": {domain: opset}} if domain else {"opset": opset}
    return onnx_model([node], arrays, results, constants, **versions), list(arrays.values())


def assert_matches_onnxruntime(proto, feed, **tolerance):
    model = luci.load(proto)
    assert_agrees(luci.Interpreter(model).run(feed), in_onnxruntime(model).run(feed), **tolerance)
