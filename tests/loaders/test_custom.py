import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers

import luci_interp as luci
from luci_interp import InputError, Kernel, UnsupportedError
from luci_interp.core import Arity
from luci_interp.loaders import custom
from luci_interp.loaders.custom import custom_operator, load_plugin
from tests.loaders.models import WEIGHTS, adding
from tests.support.circle_models import circle_operator, result
from tests.support.kernels import assert_agrees
from tests.support.onnx_models import onnx_operator


@pytest.fixture(autouse=True)
def _no_kernels(monkeypatch):
    monkeypatch.setattr(custom, "_KERNELS", {})


class Product(Kernel):
    takes = Arity(2)

    def configure(self):
        self.output.resize(self.inputs[0].shape, like=self.inputs[0])

    def execute(self):
        self.output.write(self.inputs[0].data * self.inputs[1].data)


def circle_model(name, options=None):
    builder = adding(WEIGHTS, "CUSTOM")
    builder.model.operatorCodes[0].customCode = name
    builder.model.subgraphs[0].operators[0].customOptions = options and list(options)
    return luci.load(builder.to_bytes())


def onnx_model(name, domain, **attributes):
    opset = 1 if domain else 21
    proto, _ = onnx_operator(
        name, WEIGHTS, WEIGHTS, constant=[1], domain=domain, opset=opset, **attributes
    )
    return luci.load(proto)


def run(model):
    return luci.Interpreter(model).run([WEIGHTS])[0]


def test_a_custom_operator_never_runs_as_the_builtin_of_its_name():
    with pytest.raises(UnsupportedError, match=r"CUSTOM\(ADD\): custom operator 'ADD' has no"):
        run(circle_model("ADD"))
    with pytest.raises(UnsupportedError, match=r"acme\.Add"):
        run(onnx_model("Add", "acme"))


def test_a_kernel_serves_both_formats_and_replaces_no_builtin():
    custom_operator("ADD")(custom_operator("Add")(Product))
    for model in (circle_model("ADD"), onnx_model("Add", "acme")):
        assert_agrees(run(model), WEIGHTS**2)
    for model in (luci.load(adding(WEIGHTS).to_bytes()), onnx_model("Add", "")):
        assert_agrees(run(model), WEIGHTS * 2)


def test_a_domain_narrows_what_is_served():
    custom_operator("Product", domain="acme")(Product)
    assert not onnx_model("Product", "acme").unsupported
    assert onnx_model("Product", "other").unsupported
    assert circle_model("Product").unsupported


def shared_over_and_over(depth):
    """A flexbuffer map around vectors, each of which holds the one before it twice."""
    vector = flexbuffers.Type.VECTOR << 2
    content = b"k\0\0" + bytes([2, 1, 2, vector, vector])
    content += bytes([2, 5, 6, vector, vector]) * depth
    keys = bytes([1, len(content) + 1])
    return content + keys + bytes([1, 1, 1, 9, vector, 2, flexbuffers.Type.MAP << 2, 1])


@pytest.mark.parametrize(
    ("options", "params"),
    [
        (None, {}),
        (flexbuffers.Dumps({"n": 2, "mode": "a", "axes": [1]}), {"n": 2, "mode": "a", "axes": [1]}),
        (b"\x01\x04\x01", b"\x01\x04\x01"),
        (b"not a flexbuffer", b"not a flexbuffer"),
        (shared_over_and_over(0), {"k": [[], []]}),
        (shared_over_and_over(40), shared_over_and_over(40)),
    ],
    ids=["none", "map", "number", "foreign", "shared", "vast"],
)
def test_params_from_circle_options(options, params):
    custom_operator("Product")(Product)
    assert circle_model("Product", options).nodes[0].params == params


def test_params_from_onnx_attributes():
    custom_operator("Product")(Product)
    attributes = {"n": 2, "scale": 0.5, "mode": "a", "axes": [1, 2], "names": ["b"]}
    assert onnx_model("Product", "acme", **attributes).nodes[0].params == attributes


def test_working_memory_arrives_as_zeros():
    custom_operator("Product")(Product)
    builder = adding(WEIGHTS, "Product")
    builder.model.subgraphs[0].tensors[1].buffer = 0
    assert_agrees(run(luci.load(builder.to_bytes())), np.zeros(3, np.float32))


@pytest.mark.parametrize(
    ("register", "message"),
    [
        (lambda: custom_operator(Product), "needs the operator's name"),
        (lambda: custom_operator("Add", domain=""), "standard domain"),
        (lambda: custom_operator("Add")(print), "Kernel subclass"),
        (lambda: custom_operator("Add")(Kernel), "configure and execute"),
    ],
)
def test_misuse_of_the_decorator(register, message):
    with pytest.raises(InputError, match=message):
        register()


def test_the_plugin_in_the_manual(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/custom-operators.md").read_text()
    (tmp_path / "plugin.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    load_plugin(tmp_path / "plugin.py")
    proto, _ = onnx_operator("ScaledRelu", WEIGHTS, domain="acme", opset=1, scale=2.0)
    assert_agrees(run(luci.load(proto)), np.array([3, 0, 6], np.float32))
    content, _ = circle_operator("ScaledRelu", [WEIGHTS], [result(np.float32, (3,))])
    model = pickle.loads(pickle.dumps(luci.load(content)))
    assert_agrees(run(model), np.array([1.5, 0, 3], np.float32))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "No such file or directory"),
        ("def (", "SyntaxError: invalid syntax"),
        ("\nimport no_such_module", "line 2: ModuleNotFoundError"),
        ("raise ValueError('two\\nlines')", "line 1: ValueError: two lines"),
        ("raise SystemExit(0)", "line 1: SystemExit"),
    ],
)
def test_a_broken_plugin(tmp_path, source, message):
    path = tmp_path / "plugin.py"
    if source is not None:
        path.write_text(source)
    with pytest.raises(InputError, match=f"plugin.py: the plugin cannot be loaded: {message}"):
        load_plugin(path)
