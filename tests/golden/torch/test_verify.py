"""`verify` and `debug` from PyTorch. Most conversions are traces, which are quick to make."""

import copy
import io
import json
import warnings

import pytest
import torch
import torch.ao.quantization.fx._decomposed
from torch import nn

import luci_interp as luci
from luci_interp.testing import assert_equivalent
from tests.loaders.torch import modules
from tests.loaders.torch.modules import Stack, line_of
from tests.support.cli import assert_refused, cli

X = torch.rand(3, 4, generator=torch.Generator().manual_seed(0))
WRONG = (0.1, 0.3)


def traced(module, *example, opens=False):
    file, axes = io.BytesIO(), {"x": {0: "rows"}} if opens else None
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module, example or (X,), file, dynamo=False, input_names=["x"], dynamic_axes=axes
        )
    return file.getvalue()


def place(report):
    assert report.verdict == "fail", report
    return report.findings[0].module, report.findings[0].source_line


def test_a_right_conversion_passes_at_other_sizes_too():
    report = assert_equivalent(Stack().eval(), traced(Stack(), opens=True), [[X]])
    assert (report.golden, report.source.path, report.warnings) == ("torch", "<Stack>", [])
    assert report.coverage.shapes > 1
    assert not report.coverage.unchecked


def test_a_fault_names_its_module_and_line(tmp_path):
    report = luci.verify(Stack().eval(), traced(Stack(WRONG)), [[X - 1]], reproducer=tmp_path / "r")
    assert place(report) == ("blocks.1", line_of("slope"))
    assert "leaky_relu(y, self.slope)" in str(report)
    assert (tmp_path / "r" / "model.onnx").exists()


def test_a_file_is_a_source_for_verify_and_debug(tmp_path):
    source, converted, saved = (tmp_path / name for name in ("m.pt2", "m.onnx", "r.json"))
    torch.export.save(torch.export.export(Stack(), (X,)), source)
    converted.write_bytes(traced(Stack(WRONG)))
    assert_refused(cli("verify", source, converted), "--trust")
    outcome = cli("verify", source, converted, "--trust", "--json", saved)
    assert outcome.status == 1
    assert json.loads(saved.read_text())["findings"][0]["module"] == "blocks.1"
    outcome = cli(
        "debug", converted, "--against", source, "--trust", "-c", "continue", "-c", "quit"
    )
    assert "LeakyRelu" in outcome.out
    assert luci.verify(source, trust=True).verdict == "pass"


def test_an_onnx_source_has_the_exporters_lines():
    pytest.importorskip("onnxscript")
    with warnings.catch_warnings(action="ignore"):
        source = torch.onnx.export(Stack().eval(), (X,), dynamo=True, verbose=False).model_proto
    assert place(luci.verify(source, traced(Stack(WRONG)))) == ("blocks.1", line_of("slope"))


@pytest.mark.parametrize(
    ("module", "line"),
    [(modules.ByLength, "length"), (modules.Reshaping, "reshape"), (modules.BySize, "size")],
)
def test_a_trace_that_bakes_in_a_size_fails_at_its_line(module, line):
    report = luci.verify(module().eval(), traced(module(), opens=True), [[X]])
    assert place(report) == ("", line_of(line))


def test_a_trace_of_a_fixed_size_may_bake_it_in():
    assert_equivalent(modules.ByLength().eval(), traced(modules.ByLength()), [[X]])


def test_a_trace_that_bakes_in_a_branch_fails_and_a_script_passes():
    module = nn.Sequential(modules.Gate(), Stack()).eval()
    assert place(luci.verify(module, traced(module), [[X]])) == ("0", line_of("branch"))
    assert luci.verify(module, traced(module), [[X]], quick=True).verdict == "pass"
    assert luci.verify(module, traced(module), [[X], [-X]], quick=True).verdict == "fail"
    with warnings.catch_warnings(action="ignore"):
        scripted = torch.jit.script(module)
    assert_equivalent(module, traced(scripted), [[X], [-X]])


def test_a_plain_fault_is_not_put_down_to_a_branch():
    module, wrong = (
        nn.Sequential(Stack(slopes), modules.Gate()).eval() for slopes in ((0.1, 0.2), WRONG)
    )
    assert place(luci.verify(module, traced(wrong), [[X - 1]]))[1] == line_of("slope")


def test_a_fault_of_torch_export_shows():
    module = nn.Sequential(Stack(), modules.Sly(), nn.Tanh()).eval()
    exported = torch.export.export(module, (X,))
    report = luci.verify(module, exported, [[X]])
    assert place(report)[0] == "1"
    assert "torch.export gives other results than the module" in str(report)
    assert_equivalent(module, traced(module), [[X]])


def test_state_that_the_conversion_lacks_fails_at_the_second_step():
    report = luci.verify(modules.Counting().eval(), traced(modules.Counting()), [[X]])
    assert (report.verdict, report.witness) == ("fail", "step 2 of a run that keeps its state")


def test_the_callers_module_inputs_and_random_numbers_are_left_alone():
    module, x = nn.Sequential(modules.Running(), nn.BatchNorm1d(4)), X.clone()
    before, random = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    report = luci.verify(module, None, [[x]])
    assert (report.verdict, report.coverage.steps) == ("pass", 8)
    assert any("training mode" in each for each in report.warnings)
    assert module.training
    assert all(torch.equal(value, before[name]) for name, value in module.state_dict().items())
    assert torch.equal(x, X)
    assert torch.equal(torch.get_rng_state(), random)


def test_verify_goes_on_past_an_unmapped_operator():
    class Same(Stack):
        def forward(self, x):
            return self.blocks(x.cummax(0).values)

    class Spelt(Stack):
        def forward(self, x):
            return self.blocks(torch.stack([x[: row + 1].amax(0) for row in range(3)]))

    report = assert_equivalent(Same().eval(), traced(Spelt()), [[X]])
    assert any("aten.cummax" in each for each in report.warnings)
    report = luci.verify(Same().eval(), traced(Spelt(WRONG)), [[X - 2]])
    assert place(report) == ("blocks.1", line_of("slope"))


def test_a_module_that_cannot_be_exported_is_judged_by_its_outputs():
    module = modules.ThroughNumPy().eval()
    report = assert_equivalent(module, traced(modules.Doubling()), [[X]])
    assert any("torch.export cannot trace it" in each for each in report.warnings)
    assert luci.verify(module, traced(Stack()), [[X]]).verdict == "fail"


def test_a_quantized_graph_is_a_source_and_a_subject():
    dense = Stack().blocks[0].dense.eval()
    program, other = torch.export.export(modules.Quantized(dense), (X,)), copy.deepcopy(dense)
    other.bias.data += 0.5
    assert_equivalent(program)
    assert assert_equivalent(dense, program, [[X], [X - 1]]).mode == "lossy"
    assert_equivalent(program, traced(dense))
    assert luci.verify(program, traced(other)).verdict == "fail"


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_16_bit_module_is_a_source(dtype):
    module, x = Stack().eval().to(dtype), (X - 1).to(dtype)
    assert_equivalent(module, traced(Stack().to(dtype), x), [[x]])
    report = luci.verify(module, traced(Stack((0.1, 0.9)).to(dtype), x), [[x]])
    assert place(report) == ("blocks.1", line_of("slope"))


def test_workers_get_the_module():
    assert_equivalent(Stack().eval(), traced(Stack()), [[X], [X + 1]], jobs=2, quick=True)
