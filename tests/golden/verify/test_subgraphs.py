"""`verify` inside branches, loops and functions."""

import json

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

import luci_interp as luci
from luci_interp.golden.align import unrolling
from luci_interp.kernels.elementwise.activations import Tanh
from scripts.faults.inside.circle_shells import CircleShells
from scripts.faults.inside.onnx_shells import OnnxShells
from tests.support.cli import cli
from tests.support.control_flow import (
    SIGNATURE,
    branching,
    calling,
    counting,
    looping,
    model,
    place,
    scanning,
)
from tests.support.onnx_text import function
from tests.support.pairs import CONVERTED, FAULTY, SOURCE, Editable, first_suspect, weights
from tests.support.shared_data import DATA, needs_shared_data

NOISE = np.random.default_rng(3).standard_normal((6, 4, 16), np.float32)
LOW, HIGH = [[x - 0.5] for x in NOISE[:3]], [[x + 0.5] for x in NOISE[3:]]
FAULTS = {
    "first branch": (branching(), branching(first="Sigmoid"), ("3.then_branch", 1)),
    "second branch": (branching(), branching(second="Elu"), ("3.else_branch", 1)),
    "loop": (looping(), looping("Sigmoid"), ("0.body", 1)),
    "long loop": (looping(trips=20), looping("Sigmoid", trips=20), ("0.body", 1)),
    "scan": (scanning(), scanning("Sigmoid"), ("0.body", 2)),
    "function": (calling(), calling("Sigmoid"), ("1.Layer", 1)),
}


def saved(folder, *models):
    paths = [folder / f"{name}.onnx" for name in ("source", "converted")]
    for each, path in zip(models, paths):
        onnx.save(each, path)
    return paths


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_once_by_its_path_with_its_cause(name):
    source, converted, expected = FAULTS[name]
    report = luci.verify(source, converted, LOW + HIGH)
    assert place(report) == expected
    (finding,) = report.findings
    assert "wrong operator" in finding.cause
    assert f"operator {expected[1]} {finding.suspects[0].operator} in {expected[0]}" in str(report)
    rows = [(each["path"], each["index"]) for each in json.loads(report.to_json())["layers"]]
    assert expected in rows
    assert len(set(rows)) == len(rows)


def test_a_fault_after_a_long_faulty_loop_is_found_too():
    report = luci.verify(looping(trips=20), looping("Sigmoid", 20, after="Tanh"))
    assert [place(report, 0), place(report, 1)] == [("0.body", 1), ("", 3)]


def test_a_nan_is_traced_into_its_branch():
    report = luci.verify(branching(), branching(first="Sqrt"), HIGH)
    assert "the first NaN arises at operator 1 Sqrt in 3.then_branch" in report.warnings


def test_a_loop_is_aligned_with_a_source_that_has_none():
    def step(h, k):
        return f"m{k} = MatMul({h}, w)  {k} = Tanh(m{k})"

    trips = "  ".join(map(step, "xabcd", "abcdy"))
    source = model(f"{SIGNATURE} {{ {trips} }}")
    assert luci.verify(source, counting()).verdict == "pass"
    converted = counting()
    converted.graph.node[0].attribute[0].g.node[1].op_type = "Softsign"
    assert place(luci.verify(source, converted)) == ("0.body", 1)


def test_one_sample_that_alone_takes_its_branch_is_enough():
    source, converted = branching(limit=3), branching(first="Sigmoid", limit=3)
    assert place(luci.verify(source, converted, [[NOISE[0] + 4]])) == ("3.then_branch", 1)


@pytest.mark.parametrize(
    ("source", "converted", "expected", "effect"),
    [
        (branching(), branching(limit=1), ("", 2), "3 If takes the other branch"),
        (branching(), branching(test="c = Less(s, limit)"), ("", 2), "takes the other branch"),
        (looping(), looping(trips=2), ("", 0), "0 Loop stops after trip 2"),
        (looping(), looping(trips=4), ("", 0), "0 Loop goes on after trip 3"),
        (counting(), counting(test="LessOrEqual"), ("0.body", 3), "goes on after trip 5"),
        (counting(), counting(step=2), ("0.body", 2), "stops after trip 3"),
    ],
)
def test_a_wrong_condition_is_blamed_and_not_what_it_leads_to(source, converted, expected, effect):
    report = luci.verify(source, converted, HIGH)
    assert place(report) == expected
    (finding,) = report.findings
    assert effect in finding.description


def swapped(proto):
    for attribute in proto.graph.node[-1].attribute:
        attribute.name = "then_branch" if attribute.name == "else_branch" else "else_branch"
    return proto


def test_swapped_branches_under_the_opposite_condition_are_no_fault():
    converted = swapped(branching(first="Sigmoid", test="c = LessOrEqual(s, limit)"))
    report = luci.verify(branching(), converted, HIGH)
    assert (place(report), len(report.findings)) == (("3.else_branch", 1), 1)


@pytest.mark.parametrize(("factor", "verdict"), [(1 + 2**-23, "pass"), (1.01, "fail")])
def test_a_choice_inside_a_body_may_flip_between_scores_within_the_tolerance(factor, verdict):
    def choosing(k):
        body = function("Pick (p, k) => (q) { s = Mul(p, k)  q = ArgMax<axis=1>(s) }")
        text = f"g (float[3,2] x) => (int64[3,1] y) {{ y = local.Pick(x, k) }} {body}"
        return model(text, k=np.float32([1, k]))

    tied = [[np.float32([[1, 1], [3, 2], [1, 5]])], [np.float32([[1, 2], [3, 2], [6, 5]])]]
    report = luci.verify(choosing(1), choosing(factor), tied, quick=True)
    assert report.verdict == verdict
    assert any("ArgMax in 0.Pick flips" in each for each in report.warnings) == (verdict == "pass")


def test_the_approximations_inside_a_function_count_as_noise():
    body = function("F (a) => (b) { b = Elu<alpha=2.0>(a) }")
    text = f"g (float[2,300] x) => (float[2,300] y) {{ t = Mul(x, k)  y = local.F(t) }} {body}"
    assert luci.verify(model(text, k=np.float32(0.01))).verdict == "pass"


@pytest.mark.parametrize("name", ["first branch", "loop", "scan", "function"])
def test_our_own_fault_inside_is_named_and_reproduced(name, monkeypatch, tmp_path):
    source, _, expected = FAULTS[name]
    with monkeypatch.context() as patch:
        patch.setattr(Tanh, "compute", lambda self, x: np.tanh(x) * 1.01)
        report = luci.verify(source, inputs=HIGH, reproducer=tmp_path / "case")
        assert (place(report), len(report.findings)) == (expected, 1)
    assert [node.operator for node in luci.load(tmp_path / "case/model.onnx").nodes] == ["Tanh"]
    assert cli("conformance", tmp_path / "case").status == 0


@pytest.mark.parametrize("name", ["first branch", "loop", "scan", "function"])
def test_a_reproducer_fails_until_it_is_mended(name, tmp_path):
    luci.verify(*FAULTS[name][:2], HIGH, reproducer=tmp_path / "case")
    assert cli("conformance", tmp_path / "case").status == 1
    piece = onnx.load(tmp_path / "case/model.onnx")
    (wrong,) = (node for node in piece.graph.node if node.op_type == "Sigmoid")
    wrong.op_type = "Tanh"
    onnx.save(piece, tmp_path / "case/model.onnx")
    assert cli("conformance", tmp_path / "case").status == 0


@pytest.mark.parametrize(("name", "address"), [("loop", "0.body:1"), ("function", "1")])
def test_the_debugger_stops_at_the_fault(name, address, tmp_path):
    source, converted = saved(tmp_path, *FAULTS[name][:2])
    assert f'"break {address}"' in luci.verify(source, converted).next_command
    for where in (address, "diverge"):
        commands = ("-c", f"break {where}", "-c", "continue", "-c", "diff", "-c", "quit")
        out = cli("debug", converted, "--against", source, *commands).out
        assert "Fault 1" in out
        assert "DIFFERS" in out


def test_a_loop_that_gathers_a_sequence_is_judged_inside():
    gathering = model(
        f"""{SIGNATURE} {{
            none = SequenceEmpty()
            all = Loop(trips, , none) <
                body = b (int64 i, bool go, seq(float[1,16]) had)
                    => (bool on, seq(float[1,16]) has) {{
                    at = Unsqueeze(i, axes)  row = Gather(x, at)  a = Tanh(row)
                    has = SequenceInsert(had, a)  on = Identity(go)
                }}
            >
            y = ConcatFromSequence<axis=0>(all)
        }}""",
        trips=np.int64(4),
        axes=np.int64([0]),
    )
    alone = luci.verify(gathering, layers=True, quick=True)
    assert (alone.verdict, alone.warnings) == ("pass", [])
    wrong = onnx.ModelProto.FromString(gathering.SerializeToString().replace(b"Tanh", b"Sinh"))
    assert place(luci.verify(gathering, wrong)) == ("1.body", 2)


def test_the_page_names_the_subgraph(tmp_path):
    luci.verify(*FAULTS["loop"][:2], html=tmp_path / "page.html")
    assert "operator 1 Sigmoid in 0.body" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("shell", ["branch", "loop"])
def test_circle_subgraphs_are_aligned_with_an_onnx_source(shell, tmp_path):
    source, _ = getattr(OnnxShells(SOURCE.read_bytes()), shell)()
    right, path = getattr(CircleShells(CONVERTED.read_bytes()), shell)()
    wrong, _ = getattr(CircleShells(FAULTY.read_bytes()), shell)()
    assert luci.verify(source, right, quick=True).verdict == "pass"
    report = luci.verify(source, wrong, reproducer=tmp_path / "case")
    assert place(report) == (path, first_suspect(luci.verify(SOURCE, FAULTY)))
    assert cli("conformance", tmp_path / "case").status == 1


def test_a_while_that_stops_early_is_blamed_in_its_condition():
    source, _ = OnnxShells(SOURCE.read_bytes()).loop()
    converted = Editable(CircleShells(CONVERTED.read_bytes()).loop()[0])
    converted.graph = converted.model.subgraphs[2]
    converted.constant(0, 1, np.int32)[...] = 2
    assert place(luci.verify(source, converted.to_bytes())) == ("subgraph 2", 0)


def test_litert_shows_the_operators_of_a_subgraph():
    pytest.importorskip("ai_edge_litert")
    content, path = CircleShells(CONVERTED.read_bytes()).loop()
    report = luci.verify(content, layers=True)
    assert report.verdict == "pass"
    inside = {layer.index for layer in report.layers if layer.path == path}
    assert inside >= set(range(len(luci.load(CONVERTED).nodes)))


# Quantized


@pytest.fixture
def quantize(tmp_path):
    def dynamically(proto):
        path, options = tmp_path / "quantized.onnx", {"EnableSubgraph": True}
        quantization.quantize_dynamic(proto, path, extra_options=options)
        quantized = onnx.load(path)
        assert b"MatMulInteger" in quantized.SerializeToString()
        return quantized

    return dynamically


@pytest.mark.parametrize("build", [branching, looping])
def test_a_quantized_subgraph_passes_alone_and_against_its_source(build, quantize):
    converted = quantize(build())
    alone = luci.verify(converted, inputs=LOW + HIGH, layers=True)
    assert alone.verdict == "pass"
    assert {layer.verdict for layer in alone.layers if layer.path} == {"pass"}
    assert luci.verify(build(), converted, LOW + HIGH).verdict == "pass"


def test_each_branch_that_a_sample_took_is_judged(quantize):
    """The fault moves its one sample less than rounding moves the others."""
    small = weights("w", (16, 16)) / 1000
    source, converted = branching(w=small), quantize(branching(w=small.T.copy()))
    report = luci.verify(source, converted, LOW * 12 + HIGH[:1], quick=True)
    assert place(report)[0].endswith("then_branch")


def test_a_wrong_condition_fails_a_lossy_model(quantize):
    report = luci.verify(branching(), quantize(branching(limit=1)), HIGH)
    assert report.verdict == "fail"
    assert report.findings[0].suspects[0].operator == "Greater"


def test_rounding_may_take_a_lossy_model_into_the_other_branch():
    source = branching(limit=0.52, test="r = Identity(s)  c = Greater(r, limit)")
    rounding = "k = QuantizeLinear(s, step)  r = DequantizeLinear(k, step)  c = Greater(r, limit)"
    converted = branching(limit=0.52, test=rounding, step=np.float32(0.1))
    inputs = [[x - x.mean() + mean] for x, mean in zip(NOISE, np.float32([0.53, 0.54, 0.9, 0.2]))]
    report = luci.verify(source, converted, inputs, quick=True)
    assert (report.verdict, "under the 10 needed" in report.outputs[0].note) == ("fail", True)
    assert (report.findings, "may have changed a branch" in str(report)) == ([], True)
    assert luci.verify(source, converted, inputs, quick=True, min_sqnr=-20).verdict == "pass"


@pytest.mark.parametrize(("step", "verdict"), [(1 / 16, "pass"), (1 / 400, "fail")])
def test_a_range_in_a_loop_is_judged_on_all_trips_together(step, verdict):
    """The first trip's values are far smaller than the range's step."""

    def growing(rounding):
        return model(
            f"""{SIGNATURE} {{
                small = Mul(x, tiny)
                y = Loop(trips, , small) <body = b (int64 i, bool go, float[4,16] h)
                    => (bool on, float[4,16] k) {{
                        m = MatMul(h, w)  {rounding}  a = Tanh(r)  k = Add(a, x)  on = Identity(go)
                }}>
            }}""",
            tiny=np.float32(0.05),
            trips=np.int64(4),
            step=np.float32(step),
            zero=np.int8(0),
        )

    converted = growing("q = QuantizeLinear(m, step, zero)  r = DequantizeLinear(q, step, zero)")
    report = luci.verify(growing("r = Identity(m)"), converted, quick=True)
    assert report.verdict == verdict
    assert len(report.findings) == (verdict == "fail")


def test_quantized_trips_past_the_bound_are_not_blamed(quantize, monkeypatch):
    monkeypatch.setattr(unrolling, "_MOST_NODES", 20)
    report = luci.verify(looping(trips=8), quantize(looping(trips=8)), quick=True)
    assert report.verdict != "fail"


@needs_shared_data
def test_a_subgraph_that_reads_its_codes_on_another_scale_fails():
    source, converted = (
        CircleShells((DATA / f"nets/anomaly_{kind}/model.tflite").read_bytes()).branch()[0]
        for kind in ("float", "int8")
    )
    assert luci.verify(source, converted, quick=True).verdict == "pass"
    edited = Editable(converted)
    edited.result(0).quantization.scale = edited.result(0).quantization.scale * 2
    assert place(luci.verify(source, edited.to_bytes(), quick=True)) == ("", 0)


def test_outputs_swapped_inside_a_branch_are_blamed_there():
    def choosing(results):
        ports = ", ".join(f"float[2,3] {name}" for name in results)
        branch = f"t () => ({ports}) {{ a = Sin(x)  b = Cos(x) }}"
        other = "e () => (float[2,3] c, float[2,3] d) { c = Neg(x)  d = Abs(x) }"
        body = f"""s = ReduceMax<keepdims=0>(x)  k = Greater(s, limit)
            y, z = If(k) <then_branch = {branch}, else_branch = {other}>"""
        signature = "g (float[2,3] x) => (float[2,3] y, float[2,3] z)"
        return model(f"{signature} {{ {body} }}", limit=np.float32(-100))

    report = luci.verify(choosing("ab"), choosing("ba"))
    assert place(report)[0] == "2.then_branch"
    assert "swapped" in report.findings[0].cause
