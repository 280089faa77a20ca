"""Generated inputs that suit a transformer, and sizes that a model insists on."""

import numpy as np
import onnx
import pytest

import luci_interp as luci
from luci_interp.golden.data import DataOptions, open_samples
from tests.golden.data.models import model_of, tensor
from tests.support.cli import assert_refused, cli
from tests.support.decoders import decoder
from tests.support.pairs import graph


def first_sample(proto, **options):
    model = luci.load(proto)
    values = open_samples(model, None, DataOptions(**options))[0].values
    return dict(zip((info.name for info in model.inputs), values))


def test_a_first_step_has_an_empty_cache_a_padded_mask_and_positions_from_zero():
    sample = first_sample(decoder())
    mask, (batch, length) = sample["attention_mask"], sample["input_ids"].shape
    assert sample["past_key_values.1.value"].shape == (batch, 2, 0, 16)
    assert sample["position_ids"].tolist() == [list(range(length))] * batch
    assert mask.shape == (batch, length)
    assert mask[:, 0].all()
    assert (np.diff(mask) <= 0).all()


def test_a_mask_whose_sum_is_a_length_is_still_a_mask():
    assert set(first_sample(decoder(fused=True))["attention_mask"].flat) == {0, 1}


@pytest.mark.parametrize("name", ["mask_length", "new", "past + 1", "unk__7"])
@pytest.mark.parametrize(
    "given", [{"past_key_values.0.key": (2, 2, 5, 16)}, {"attention_mask": (2, 8)}]
)
def test_a_mask_covers_the_cache_and_the_tokens_whatever_its_axis_is_called(name, given):
    model = decoder()
    model.graph.input[1].type.tensor_type.shape.dim[1].dim_param = name
    sample = first_sample(model, shape={"input_ids": (2, 3), **given})
    assert sample["attention_mask"].tolist() == [[1] * 8] * 2
    assert sample["position_ids"].tolist() == [[5, 6, 7]] * 2
    assert sample["past_key_values.1.key"].shape == (2, 2, 5, 16)


def test_the_size_of_a_caches_heads_comes_from_its_attention():
    model = onnx.shape_inference.infer_shapes(decoder(fused=True))
    for port in model.graph.input[2:]:
        port.type.tensor_type.shape.dim[3].dim_param = "kv_cache_dim"
    assert first_sample(model)["past_key_values.0.key"].shape[3] == 16


@pytest.mark.parametrize(
    ("formula", "size"),
    [("2*n + 1", 19), ("n - 2", 7), ("(n//2)", 4), ("floor(n/2) + 1", 5), ("Min(4, n)", 4)],
)
def test_an_axis_follows_its_formula(formula, size):
    model = model_of({"a": tensor("f4", [1, "n"]), "b": tensor("f4", [1, formula])})
    sample = open_samples(model, None, DataOptions(shape={"a": (1, 9)}))[0]
    assert sample.values[1].shape == (1, size)


def frames():
    body = "a = Conv<strides=[2], pads=[1,1]>(x, w)  y = Add(a, places)"
    return graph("(float[n,c,t] x) => (float[n,4,m] y)", body, w=(4, 5, 3), places=(4, 150))


def patches():
    body = "a = Conv<strides=[4,4]>(x, w)  b = Flatten(a)  y = MatMul(b, head)"
    return graph("(float[n,1,h,w] x) => (float[n,3] y)", body, w=(2, 1, 4, 4), head=(2 * 81, 3))


@pytest.mark.parametrize(("make", "shape"), [(frames, "[1,5,300]"), (patches, "[1,1,36,36]")])
def test_the_one_size_that_a_model_takes_is_found(make, shape):
    report = luci.verify(make(), quick=True)
    assert report.verdict == "pass"
    assert f"ran with the shapes {shape}" in report.warnings[0]


@pytest.mark.parametrize("command", ["run", "verify"])
def test_a_model_that_runs_at_no_guessed_size_lists_the_guesses(command, tmp_path):
    model = graph("(float[n,t] x) => (float[n] y)", "y = Gather<axis=1>(x, far)", far=9000)
    onnx.save(model, tmp_path / "m.onnx")
    assert_refused(cli(command, tmp_path / "m.onnx"), "9000", "guessed as x=2x7", "--shape")


def test_a_sliding_cache_has_the_size_of_its_window():
    model = decoder(fused=True, window=10)
    for node in model.graph.node:
        if node.op_type == "GroupQueryAttention":
            node.attribute.append(onnx.helper.make_attribute("sliding_window_cache", 1))
    assert first_sample(model)["past_key_values.0.key"].shape[2] == 10
    report = luci.verify(decoder(cache=None, window=10), model)
    assert (report.verdict, report.warnings, report.coverage.steps) == ("pass", [], 8)
