"""Exported programs and modules, loaded and run. The expected values are torch's."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim, export
from torch.utils import _pytree as pytree

import luci_interp as luci
from luci_interp.core.feeds import as_array
from tests.loaders.torch import modules
from tests.support.cli import assert_refused, cli


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def assert_same(found, results, tolerance=1e-5):
    expected = [as_array(each) for each in pytree.tree_leaves(results) if each is not None]
    for actual, wanted in zip(found, expected, strict=True):
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(
            *(x.astype(float) for x in (actual, wanted)), tolerance, tolerance
        )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("torch") / "model.pt2"
    shapes = [{0: Dim("rows", max=6)}]
    torch.export.save(export(modules.Stack(), (torch.ones(3, 4),), dynamic_shapes=shapes), path)
    return path


def test_a_file_is_read_only_with_trust(saved):
    assert_refused(cli("run", saved), "model.pt2", "--trust")
    with pytest.raises(luci.InputError, match="trust=True"):
        luci.load(saved.read_bytes())
    x = torch.randn(5, 4)
    assert_same(luci.Interpreter(luci.load(saved, trust=True)).run({"x": x}), modules.Stack()(x))


def test_the_commands_take_a_file(saved, tmp_path):
    listing = cli("inspect", saved, "--trust").out
    assert all(
        part in listing for part in ("PyTorch", "aten.linear", "Every operator is supported")
    )
    assert "float32[2,4]" in cli("run", saved, "--trust").out
    assert_refused(cli("run", saved, "--trust", "--shape", "x=7x4"), "at most 6 on axis 0 of 'x'")
    assert_refused(
        cli("extract", saved, tmp_path / "a", "--trust", "--nodes", "0"), "cannot be cut"
    )


def test_a_file_loads_without_the_classes_of_its_results(tmp_path):
    @dataclasses.dataclass
    class Result:
        sine: torch.Tensor
        absent: None = None

    class Wrapping(nn.Module):
        def forward(self, x):
            return Result(x.sin())

    torch.export.register_dataclass(Result, serialized_type_name="elsewhere.Result")
    torch.export.save(export(Wrapping(), (torch.ones(3),)), tmp_path / "m.pt2")
    pytree._deregister_pytree_node(Result)
    report = luci.verify(tmp_path / "m.pt2", trust=True)
    assert (report.verdict, report.outputs[0].name) == ("pass", "sine")
    assert "elsewhere.Result" not in pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE


def test_a_damaged_file_is_refused_in_one_line(saved, tmp_path):
    content = saved.read_bytes()
    (damaged := tmp_path / "damaged.pt2").write_bytes(content.replace(b'"graph"', b'"grape"'))
    assert_refused(cli("inspect", damaged, "--trust"), "damaged.pt2", "cannot read it")


def test_a_checkpoint_is_told_how_to_export(tmp_path):
    for is_archive in (True, False):
        torch.save({}, tmp_path / "w.pt", _use_new_zipfile_serialization=is_archive)
        assert_refused(cli("run", tmp_path / "w.pt"), "torch.export.export(", "torch.export.save(")


def test_nodes_know_their_module_and_line(saved):
    origins = {n.name: n.origin for n in luci.load(saved, trust=True).nodes}
    assert origins["linear_1"] == (
        "blocks.1.dense",
        modules.line_of("dense"),
        "y = self.dense(x)  # dense",
    )
    assert origins["leaky_relu"][:2] == ("blocks.0", modules.line_of("slope"))


def test_keywords_nested_values_and_open_axes():
    def sample(length):
        x, first, mask = torch.randn(3, 1, length)
        return {"mask": mask, "x": x, "pair": (first, torch.ones(2)), "doubles": True}

    module = modules.Nested()
    model = luci.load(module, inputs=[sample(4), sample(6)])
    assert [each.name for each in model.inputs] == ["x", "pair_0", "pair_1", "mask"]
    assert [each.name for each in model.outputs] == ["sum", "rest_0", "rest_2", "rest_3"]
    s = sample(9)
    assert_same(luci.Interpreter(model).run([s["x"], *s["pair"], s["mask"]]), module(**s))


def test_a_mutated_buffer_is_state():
    module, steps = modules.Running(), torch.randn(3, 2, 4)
    interpreter = luci.Interpreter(luci.load(export(module, (steps[0].clone(),))))
    for _ in range(2):
        twin = copy.deepcopy(module)
        for x in steps:
            assert_same(interpreter.run([x]), twin(x.clone()))
        interpreter.reset_state()
    assert module.total.tolist() == [1] * 4


def test_both_branches_of_a_cond_run():
    module, x = modules.Choosing(), torch.rand(3)
    interpreter = luci.Interpreter(luci.load(export(module, (x,))))
    assert_same(interpreter.run([x]), x.sin())
    assert_same(interpreter.run([-x]), -x * 3 + 1)


def test_a_module_is_read_along_the_branch_that_its_weights_choose():
    module, x = nn.Sequential(nn.Linear(4, 4), modules.Gate()).eval(), torch.ones(1, 4)
    for bias in (9, -9):
        nn.init.constant_(module[0].bias, bias)
        assert_same(luci.Interpreter(luci.load(module, inputs=[[x]])).run([x]), module(x))


def test_an_unmapped_operator_is_refused_by_name():
    model = luci.load(modules.Climbing(), inputs=[[torch.ones(1, 4)]])
    with pytest.raises(luci.UnsupportedError, match=r"aten\.cummax is not supported"):
        luci.Interpreter(model).run([torch.ones(1, 4)])


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 4e-3), (torch.bfloat16, 3e-2)])
def test_16_bit_floats(dtype, tolerance):
    module = nn.Sequential(nn.Conv1d(2, 3, 2), nn.GELU(), nn.LayerNorm(4), nn.Softmax(1)).to(dtype)
    x = torch.randn(1, 2, 5).to(dtype)
    assert_same(luci.Interpreter(luci.load(export(module, (x,)))).run([x]), module(x), tolerance)


class Layers(nn.Module):
    """Layers that torch takes apart, and sizes that are computed at run time."""

    def __init__(self):
        super().__init__()
        self.image = nn.Sequential(
            nn.ConvTranspose2d(2, 4, 2, 2),
            nn.InstanceNorm2d(4),
            nn.PReLU(4),
            nn.Upsample(scale_factor=1.5, mode="bilinear"),
            nn.Conv2d(4, 4, 2, padding="same", padding_mode="reflect"),
            nn.AdaptiveAvgPool2d((None, 4)),
        )
        self.encoder = nn.Linear(4, 4)

    def forward(self, x):
        y = self.encoder(self.image(x).flatten(1, 2))
        y[:, 1::2] = torch.arange(y.shape[1])[1::2, None] / y.shape[1] ** 0.5
        return y[y > 0].sum(), torch.einsum("bij,bkj->bik", y, y).roll(1, 1).std(1)


def test_a_network_runs_at_other_sizes_than_its_example():
    module, x = Layers().eval(), torch.randn(3, 2, 5, 3)
    shapes = [{0: Dim.AUTO, 2: Dim.AUTO}]
    model = luci.load(export(module, (torch.randn(2, 2, 4, 3),), dynamic_shapes=shapes))
    assert_same(luci.Interpreter(pickle.loads(pickle.dumps(model))).run([x]), module(x), 1e-4)


def test_a_module_needs_an_example_that_suits_it():
    for inputs, complaint in (
        (None, "needs example inputs"),
        ([[torch.ones(4)] * 2], "does not suit forward"),
        ([[torch.ones(5)]], "cannot run on the example: RuntimeError"),
    ):
        with pytest.raises(luci.InputError, match=f"<Stack>: .*{complaint}"):
            luci.load(modules.Stack(), inputs=inputs)
