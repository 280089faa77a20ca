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
from tests.loaders.torch.modules import Climbing, ClimbingByRow, Stack, line_of
from tests.support.cli import assert_refused, cli

X = torch.rand(3, 4, generator=torch.Generator().manual_seed(0))
WRONG = (0.1, 0.3)


def exported(module, *example, **options):
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, example, file, dynamo=False, **options)
    return file.getvalue()


def traced(module, x=X, opens=False):
    axes = {"x": {0: "rows"}} if opens else None
    return exported(module, x, input_names=["x"], dynamic_axes=axes)


def place(report):
    assert report.verdict == "fail", report
    return report.findings[0].module, report.findings[0].source_line


def test_a_right_conversion_passes_at_other_sizes_too():
    report = assert_equivalent(Stack().eval(), traced(Stack(), opens=True), [[X]])
    assert (report.golden, report.source.path, report.warnings) == ("torch", "<Stack>", [])
    assert report.coverage.shapes > 1
    assert not report.coverage.unchecked


def test_a_fault_names_its_module_and_line(tmp_path):
    saved = {"reproducer": tmp_path / "r", "html": tmp_path / "r.html"}
    report = luci.verify(Stack().eval(), traced(Stack(WRONG)), [[X - 1]], **saved)
    assert place(report) == ("blocks.1", line_of("slope"))
    for text in (str(report), saved["html"].read_text()):
        assert all(part in text for part in (*place(report), "leaky_relu(y, self.slope)"))
    assert (tmp_path / "r" / "model.onnx").exists()


def test_an_extra_step_goes_with_the_line_whose_result_it_spoils():
    wrong = Stack()
    wrong.blocks[1].dense = nn.Sequential(wrong.blocks[1].dense, nn.Tanh())
    report = luci.verify(Stack().eval(), traced(wrong), [[X - 1]])
    assert place(report) == ("blocks.1.dense", line_of("dense"))


def test_a_file_is_a_source_for_verify_and_debug(tmp_path):
    source, converted, saved = (tmp_path / name for name in ("m.pt2", "m.onnx", "r.json"))
    torch.export.save(torch.export.export(Stack(), (X,)), source)
    converted.write_bytes(traced(Stack(WRONG)))
    assert_refused(cli("verify", source, converted), "--trust")
    outcome = cli("verify", source, converted, "--trust", "--json", saved)
    assert (outcome.status, "--trust -c" in outcome.out) == (1, True)
    assert json.loads(saved.read_text())["findings"][0]["module"] == "blocks.1"
    outcome = cli(
        "debug", converted, "--against", source, "--trust", "-c", "break 3", "-c", "continue"
    )
    assert f"From: module blocks.1, {line_of('slope')}" in outcome.out
    assert luci.verify(source, trust=True).verdict == "pass"


@pytest.mark.parametrize(
    ("module", "line"),
    [(modules.ByLength, "length"), (modules.Reshaping, "reshape"), (modules.BySize, "size")],
)
def test_a_trace_that_bakes_in_a_size_fails_at_its_line(module, line):
    report = luci.verify(module().eval(), traced(module(), opens=True), [[X]])
    assert place(report) == ("", line_of(line))


def test_a_trace_that_bakes_in_a_value_fails_at_its_line():
    report = luci.verify(modules.ByPeak().eval(), traced(modules.ByPeak()), [[X]])
    assert place(report) == ("", line_of("peak"))
    assert "is baked in as a constant" in report.findings[0].cause


def test_a_result_that_is_no_tensor_is_left_out():
    report = luci.verify(modules.Caching().eval(), traced(Stack(WRONG)), [[X - 1]])
    assert place(report) == ("blocks.1", line_of("slope"))


def test_scores_are_compared_where_a_module_has_other_paths():
    module = nn.Sequential(modules.BySize(), nn.Softmax(1)).eval()
    report = assert_equivalent(module, traced(module, opens=True), [[X]], quick=True)
    assert len(report.scores) == 1
    assert place(luci.verify(module, traced(module, opens=True), [[X]]))[1] == line_of("size")


def test_a_trace_of_a_fixed_size_may_bake_it_in():
    assert_equivalent(modules.ByLength().eval(), traced(modules.ByLength()), [[X]])


@pytest.mark.skipif(torch.__version__ < "2.13", reason="it cannot trace a branch on values")
def test_a_trace_that_bakes_in_a_branch_fails_and_a_script_passes():
    module = nn.Sequential(modules.Gate(), Stack()).eval()
    report = luci.verify(module, traced(module), [[X]])
    assert (*place(report), report.witness) == ("0", line_of("branch"), "'input' negated")
    assert luci.verify(module, traced(module), [[X]], quick=True).verdict == "pass"
    assert luci.verify(module, traced(module), [[X], [-X]], quick=True).verdict == "fail"
    with warnings.catch_warnings(action="ignore"):
        scripted = torch.jit.script(module)
    assert_equivalent(module, traced(scripted), [[X], [-X]])


@pytest.mark.skipif(torch.__version__ < "2.13", reason="it cannot trace a branch on values")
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
    report = luci.verify(modules.Running().eval(), traced(modules.Forgetting()), [[X]])
    assert place(report) == ("", line_of("update"))
    assert "the source updates 'total' at each call" in report.findings[0].cause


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


def test_training_mode_stands_in_the_headline_of_a_failure():
    module = nn.BatchNorm1d(4)
    report = luci.verify(module, traced(copy.deepcopy(module).eval()), [[X]])
    assert (report.verdict, "training mode" in report.summary) == ("fail", True)


def test_axes_of_one_name_keep_one_size():
    axes = {"x": {0: "rows"}, "mask": {0: "rows"}}
    converted = exported(modules.Masking(), X, X, input_names=list(axes), dynamic_axes=axes)
    report = assert_equivalent(modules.Masking().eval(), converted, {"x": X, "mask": X})
    assert report.coverage.shapes > 1


def test_padded_positions_of_torchs_encoder_are_computed():
    layer = nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)
    module, padded = nn.TransformerEncoder(layer, 1).eval(), torch.tensor([[False, False, True]])
    sample = {"src": X[None], "src_key_padding_mask": padded}
    assert_equivalent(module, torch.export.export(module, (), sample), [sample], quick=True)


def test_verify_goes_on_past_an_unmapped_operator():
    report = assert_equivalent(Climbing().eval(), traced(ClimbingByRow()), [[X]])
    assert any("aten.cummax" in each for each in report.warnings)
    assert (report.outputs[0].tolerance.basis, report.coverage.unchecked) == ("model", [])
    with pytest.raises(luci.UnsupportedError, match=r"aten\.cummax"):
        luci.verify(Climbing().eval(), None, [[X]])
    report = luci.verify(Climbing().eval(), traced(ClimbingByRow(WRONG)), [[X - 2]])
    assert place(report) == ("blocks.1", line_of("slope"))


def test_a_module_that_cannot_be_exported_is_judged_by_its_outputs():
    module = modules.ThroughNumPy().eval()
    report = assert_equivalent(module, traced(modules.Doubling()), [[X]])
    assert any("torch.export cannot trace it" in each for each in report.warnings)
    assert "The fault cannot be located" in str(luci.verify(module, traced(Stack()), [[X]]))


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


def test_complex_weights_may_be_spelt_in_real_numbers():
    assert_equivalent(modules.Turning().eval(), traced(modules.TurningInParts()), [[X]])


def test_workers_get_the_module():
    samples = [[X], [X + 1]]
    assert_equivalent(Climbing().eval(), traced(ClimbingByRow()), samples, jobs=2, quick=True)
