"""Beside the packages that a converter has brought, which may be older or named otherwise."""

import importlib.metadata
import pkgutil
import subprocess
import sys
from importlib import import_module

import numpy as np
import onnx
import pytest

import luci_interp as luci
from luci_interp.golden.runtimes.versions import installed_version
from luci_interp.loaders.onnx import tensors
from tests.support.onnx_text import parse

NEGATION = "g (float[2] x) => (float[2] y) { y = Neg(x) }"
OPTIONAL = {"ai_edge_litert", "cloudpickle", "distributed", "openvino", "sympy", "torch"}


@pytest.fixture
def _only_the_gpu_build(monkeypatch):
    """Its module is called onnxruntime too."""
    known = {name: installed_version(name) for name in ("luci-interp", "numpy", "onnx")}

    def version(name):
        if name not in (*known, "onnxruntime-gpu"):
            raise importlib.metadata.PackageNotFoundError(name)
        return known.get(name, "1.99.0")

    owners = {"onnxruntime": ["onnxruntime-gpu"]}
    monkeypatch.setattr(importlib.metadata, "version", version)
    monkeypatch.setattr(importlib.metadata, "packages_distributions", lambda: owners)
    installed_version.cache_clear()
    yield
    installed_version.cache_clear()


@pytest.mark.usefixtures("_only_the_gpu_build")
def test_onnxruntime_may_come_from_its_gpu_build():
    report = luci.verify(parse(NEGATION), quick=True)
    assert (report.verdict, report.to_dict()["versions"]["onnxruntime"]) == ("pass", "1.99.0")


def test_complex32_is_refused_by_name_where_ml_dtypes_lacks_it():
    code = """
import ml_dtypes, numpy as np
vars(ml_dtypes).pop("complex32", None)
import luci_interp as luci, luci_interp.cli.verify
print(luci.cast_to(np.float16([1]), "int8"))
luci.cast_to(np.float16([1]), "complex32")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "[1]\n"
    assert "UnsupportedError: type complex32 needs a newer ml_dtypes than 0." in done.stderr


def test_a_type_that_onnx_lacks_is_refused_by_name(monkeypatch):
    monkeypatch.delitem(tensors._ELEMENT_TYPES, 26, raising=False)
    model = luci.load(parse("g (float[2] x) => (y) { y = Cast<to=26>(x) }"))
    with pytest.raises(luci.UnsupportedError, match="type int2 needs a newer onnx than 1"):
        luci.Interpreter(model).run([np.ones(2, "f4")])


def test_an_opset_that_onnx_lacks_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(onnx.defs, "onnx_opset_version", lambda: 20)
    (node,) = luci.load(parse(NEGATION, opset=21)).unsupported
    assert node.unsupported == f"opset 21 needs a newer onnx than {onnx.__version__}"


def test_every_module_imports():
    parts = [
        import_module(f"luci_interp.{name}") for name in ("cli", "golden", "kernels", "loaders")
    ]
    missing = set()
    for part in parts:
        for module in pkgutil.walk_packages(part.__path__, f"{part.__name__}.", lambda _: None):
            # torch takes long, and has tests of its own.
            if "torch" in module.name:
                continue
            try:
                import_module(module.name)
            except ModuleNotFoundError as error:
                missing.add(error.name)
    assert missing <= OPTIONAL
