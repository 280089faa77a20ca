"""An unrolled model computes what onnxruntime makes of the whole one."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.golden.align import unrolling
from luci_interp.golden.align.route import Fork, Trips, route_of
from luci_interp.golden.align.unrolling import OffRouteError, unroll
from luci_interp.golden.runtimes.base import Settings
from luci_interp.golden.runtimes.side import Side
from tests.support.control_flow import branching, calling, counting, looping, scanning
from tests.support.oracles import in_onnxruntime

X = np.random.default_rng(0).standard_normal((4, 16), np.float32) + 1
MODELS = {
    "first branch": branching(),
    "second branch": branching(limit=5),
    "trip count": looping(),
    "condition": counting(),
    "scan": scanning(),
    "forward scan": scanning(directions=(0, 0)),
    "function": calling(),
}


def route(model):
    return route_of(model, Side(model, Settings("tflite")).interpret().events([X]))


def assert_computes_as(flat, model):
    expected = in_onnxruntime(model, model.graph.outputs).run([X])
    for actual, golden in zip(luci.Interpreter(flat).run([X]), expected, strict=True):
        np.testing.assert_allclose(actual, golden, 1e-5, 1e-5, strict=True)


@pytest.mark.parametrize("name", MODELS)
def test_no_subgraph_is_left(name):
    model = luci.load(MODELS[name])
    flat = unroll(model, route(model))
    assert not any(node.has(luci.core.Trait.CALLS) for node in flat.nodes)
    assert_computes_as(flat, model)


@pytest.mark.parametrize("name", ["trip count", "condition", "scan", "forward scan"])
def test_the_trips_past_the_bound_stay_one_operator(name, monkeypatch):
    monkeypatch.setattr(unrolling, "_MOST_NODES", 8)
    model = luci.load(MODELS[name])
    flat = unroll(model, route(model))
    assert sum(node.has(luci.core.Trait.CALLS) for node in flat.nodes) == 1
    assert sum(node.operator == "MatMul" for node in flat.nodes) in (1, 2)
    assert_computes_as(flat, model)


def test_it_follows_the_route_whatever_its_condition_says():
    flat = unroll(luci.load(branching()), (Fork(False, ()),))
    assert_computes_as(flat, luci.load(branching(limit=5)))


def test_a_scan_cannot_be_led_past_some_of_its_slices():
    flat = unroll(luci.load(scanning()), (Trips(((),) * 3),))
    with pytest.raises(luci.LuciError, match="3 trips"):
        luci.Interpreter(flat).run([X])


@pytest.mark.parametrize("other", [(), (Trips(()),), (Fork(True, ()),) * 2])
def test_the_route_of_another_structure_is_refused(other):
    with pytest.raises(OffRouteError):
        unroll(luci.load(branching()), other)
