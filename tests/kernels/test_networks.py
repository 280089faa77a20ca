"""Whole networks, tensor by tensor, against their formats' own runtimes."""

import numpy as np
import pytest

import luci_interp as luci
from tests.support.kernels import assert_agrees, random_array
from tests.support.oracles import in_litert
from tests.support.shared_data import DATA, needs_shared_data, shared

# LiteRT refuses the first and crashes on the second.
BEYOND_LITERT = ("person_int8", "svdf_8bit_state")
CUSTOM = "person_custom_op"
NETWORKS = [
    parameter
    for parameter in (*shared("nets/*/model.tflite"), *shared("pairs/*/model_int8.tflite"))
    if not any(f"/{name}/" in (parameter.id or "") for name in (*BEYOND_LITERT, CUSTOM))
]


def random_inputs(rng, model):
    return [random_array(rng, x.stored_shape, x.type.element_type.numpy) for x in model.inputs]


def all_results(model, feed):
    """By position, each tensor that an operator writes."""
    return {
        index: np.array(tensor.value)
        for step in luci.Interpreter(model).steps(feed)
        for index, tensor in zip(step.node.outputs, step.outputs)
    }


@pytest.mark.parametrize("path", NETWORKS)
def test_every_tensor_of_a_network_matches_litert(rng, path):
    model = luci.load(path)
    feed = random_inputs(rng, model)
    ours = all_results(model, feed)
    assert set(model.graph.outputs) <= ours.keys()
    assert_agrees(list(ours.values()), in_litert(model, list(ours)).run(feed))


@needs_shared_data
@pytest.mark.parametrize("name", BEYOND_LITERT)
def test_a_network_that_litert_cannot_run_gives_probabilities(rng, name):
    model = luci.load(DATA / "nets" / name / "model.tflite")
    results = all_results(model, random_inputs(rng, model))
    softmax = next(node for node in model.nodes if node.operator == "SOFTMAX").outputs[0]
    quantization = model.graph.tensors[softmax].type.quantization
    steps = results[softmax].astype(np.int64) - quantization.zero_point[0]
    assert steps.sum() * quantization.scale[0] == pytest.approx(1, abs=2 / 256)
    assert model.graph.outputs[0] in results


@needs_shared_data
def test_a_vendors_operator_is_unsupported_by_name():
    (node,) = luci.load(DATA / "nets" / CUSTOM / "model.tflite").unsupported
    assert node.operator in node.unsupported
