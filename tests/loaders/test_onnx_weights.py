"""Weights that are in an ONNX file itself, or in a `ModelProto`."""

import gc
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import luci_interp as luci
from luci_interp.loaders.detect import files_of
from luci_interp.loaders.onnx import in_memory
from luci_interp.loaders.onnx.outline import outline
from tests.support.kernels import assert_agrees
from tests.support.onnx_models import onnx_model
from tests.support.onnx_text import function, parse

SIZE = 1024
X = np.linspace(-1, 1, SIZE, dtype=np.float32)
EVERYWHERE = """g (float[1024] x) => (float[1024] y) <float[1] raw = {0}, float[1] listed = {0}> {
    a = Add(x, raw)  b = Add(a, listed)
    c = Constant<value = float[1] {0}>()  d = Add(b, c)
    yes = Constant<value = bool {1}>()
    e = If(yes) <
        then_branch = t () => (float[1024] r) <float[1] inner = {0}> { r = Add(d, inner) },
        else_branch = f () => (float[1024] s) { s = Identity(d) }>
    h = local.f(e)  y = local.f(h)
}""" + function("f (p) => (q) { k = Constant<value = float[1] {0}>()  q = Add(p, k) }")


@pytest.fixture
def everywhere(rng):
    """A model with weights in each place that can hold them, and its result for X."""
    proto, weights = parse(EVERYWHERE), rng.integers(-99, 99, (5, SIZE)).astype(np.float32)
    graph = proto.graph
    places = [
        *graph.initializer,
        graph.node[2].attribute[0].t,
        graph.node[5].attribute[0].g.initializer[0],
        proto.functions[0].node[0].attribute[0].t,
    ]
    for tensor, values in zip(places, weights, strict=True):
        listed = helper.make_tensor(tensor.name, TensorProto.FLOAT, [SIZE], values)
        is_listed = tensor.name == "listed"
        tensor.CopyFrom(listed if is_listed else numpy_helper.from_array(values, tensor.name))
        tensor.data_location = TensorProto.DEFAULT
    return proto, X + weights.sum(0) + weights[-1]


def assert_gives(model, expected):
    assert_agrees(luci.Interpreter(model).run([X]), [expected])


def test_weights_are_read_past_protobuf(tmp_path, everywhere):
    proto, expected = everywhere
    for shift in range(4):
        proto.producer_name = "x" * shift
        content = proto.SerializeToString()
        assert len(outline(memoryview(content))) < X.nbytes
        (tmp_path / "model.onnx").write_bytes(content)
        for source in (tmp_path / "model.onnx", content):
            model = luci.load(source)
            constants = [t.constant for g in model.graphs for t in g.tensors]
            assert all(each.flags.aligned for each in constants if each is not None)
            assert_gives(model, expected)


def test_a_loaded_model_outlives_its_file(tmp_path, everywhere):
    proto, expected = everywhere
    onnx.save(proto, path := tmp_path / "model.onnx")
    model = luci.load(path)
    assert files_of(model) == [path]
    path.write_bytes(bytes(path.stat().st_size))
    assert_gives(model, expected)


def test_damage_round_large_weights_is_refused(everywhere):
    proto, _ = everywhere
    content = proto.SerializeToString()
    for length in range(5, len(content) - X.nbytes, 499):
        with pytest.raises(luci.ModelError, match=r"cut.off"):
            luci.load(content[:length])
    proto.graph.initializer[0].dims[0] = SIZE - 1
    with pytest.raises(luci.ModelError, match=r"'raw' is damaged: .* 4092 bytes, not 4096"):
        luci.load(proto)


PEAK = """
import re, sys
from luci_interp.loaders.detect import load, preload
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
preload("onnx")
load(sys.argv[1])
before = peak()
load(sys.argv[2])
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_loading_holds_the_weights_once(tmp_path):
    for name, size in (("small", 1), ("large", 4_000_000)):
        weights = np.ones(size, np.float32)
        nodes = [
            helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(weights)),
            helper.make_node("Add", ["c", "w"], ["y"]),
        ]
        onnx.save(onnx_model(nodes, {}, ["y"], {"w": weights}), tmp_path / name)
    words = [sys.executable, "-c", PEAK, tmp_path / "small", tmp_path / "large"]
    assert 0.5 < int(subprocess.check_output(words)) / (2 * weights.nbytes) < 1.5


def test_a_proto_beyond_protobufs_limit(everywhere, monkeypatch):
    monkeypatch.setattr(in_memory, "_MOST_INLINE_BYTES", 3 * X.nbytes)
    proto, expected = everywhere
    before = proto.SerializeToString()
    model = luci.load(proto)
    graph_file, weights = map(Path, files_of(model))
    assert graph_file.stat().st_size < X.nbytes < weights.stat().st_size
    assert_gives(model, expected)
    assert luci.verify(proto, before, quick=True).verdict == "pass"
    assert (model.name, proto.SerializeToString()) == ("<onnx model>", before)
    del model
    gc.collect()
    assert not graph_file.parent.exists()


def test_a_large_proto_has_no_folder_for_external_data(everywhere, monkeypatch):
    monkeypatch.setattr(in_memory, "_MOST_INLINE_BYTES", X.nbytes)
    proto, _ = everywhere
    onnx.external_data_helper.set_external_data(proto.graph.initializer[0], "weights")
    with pytest.raises(luci.ModelError, match="load the model by its path"):
        luci.load(proto)
