import shutil

import numpy as np
import onnx
import pytest

import luci_interp as luci
from luci_interp.golden.output.shares import percent
from tests.golden.lossy.support import INPUTS, classifier, outputs, quantized
from tests.support.cli import assert_refused, cli
from tests.support.pairs import first_suspect, graph
from tests.support.shared_data import DATA, needs_shared_data

SOURCE = classifier(outlier=50)
LABELS = outputs(SOURCE).argmax(1)
# The one class that the source never picks.
LABELS[:3] = 1


@pytest.fixture(scope="module")
def coarse(tmp_path_factory):
    return quantized(SOURCE, tmp_path_factory.mktemp("coarse") / "q.onnx")


@pytest.fixture
def verify(tmp_path, monkeypatch, coarse):
    monkeypatch.chdir(tmp_path)
    onnx.save(SOURCE, "a.onnx")
    onnx.save(coarse, "b.onnx")
    np.save("x.npy", INPUTS)
    return lambda *flags: cli("verify", "a.onnx", "b.onnx", "--quick", *flags)


def test_choices_fail_on_twenty_samples_of_the_users_and_gates_replace_that(coarse):
    def report(inputs, **gates):
        return luci.verify(SOURCE, coarse, inputs, quick=True, **gates)

    is_kept = outputs(coarse).argmax(1) == outputs(SOURCE).argmax(1)
    kept, flipped = INPUTS[is_kept], INPUTS[~is_kept]
    with_flips = {n: [[np.concatenate([kept[: 20 - n], flipped[:n]])]] for n in (2, 3)}
    assert report(with_flips[2]).verdict == "pass"
    assert report(with_flips[2], min_top1=0.95).verdict == "fail"
    failed = report(with_flips[3])
    assert (failed.verdict, "same top choice in 85.0%" in failed.summary) == ("fail", True)
    assert [each.sample for each in failed.flipped] == [f"sample 0[{at}]" for at in (17, 18, 19)]
    assert report(with_flips[3], min_top1=0.85).verdict == "pass"
    assert report(with_flips[3], min_sqnr=0).verdict == "pass"
    few = report([[np.concatenate([kept[:14], flipped[:5]])]], labels=np.zeros(19))
    assert (few.verdict, "it takes 20 samples" in few.summary) == ("pass", True)


def test_a_poor_figure_on_generated_inputs_stands_in_the_headline(coarse):
    report = luci.verify(SOURCE, coarse, samples=40, quick=True)
    assert report.verdict == "pass"
    assert "far from" in report.summary
    assert "--inputs" in report.summary
    assert "matches" not in report.summary
    rough = luci.verify(*offset_by(100, 0.7), quick=True, range={"x": (-2, 2)})
    assert (rough.verdict, 10 < rough.outputs[0].sqnr_db < 20) == ("pass", True)
    assert ("roughly like" in rough.summary, "--inputs" in rough.summary) == (True, True)


def offset_by(offset, scale, last="y = Neg(d)", result="float[N,12] y"):
    """Rounding that is fine beside the offset, and coarse beside what is left without it."""
    body = "m = Add(x, k)  {}  d = Sub(r, k)  " + last
    signature, k = f"(float[N,12] x) => ({result})", np.float32(offset)
    rounding = "q = QuantizeLinear(m, s)  r = DequantizeLinear(q, s)"
    source = graph(signature, body.format("r = Identity(m)"), k=k)
    return source, graph(signature, body.format(rounding), k=k, s=np.float32(scale))


@pytest.mark.parametrize(("step", "verdict"), [(1.0, "pass"), (1.2, "fail")])
def test_an_output_that_is_no_choice_fails_under_ten_decibels(step, verdict):
    # A step of s leaves unit noise at 10 log(12 / s²) dB. Most greatest values move either way.
    report = luci.verify(*offset_by(200, step), [[INPUTS]], quick=True)
    assert (report.verdict, report.outputs[0].top1_agreement < 0.9) == (verdict, True)


def test_a_class_that_the_model_picks_itself_is_a_choice():
    pair = offset_by(200, 1.0, "y = ArgMax<axis=1, keepdims=0>(d)", "int64[N] y")
    report = luci.verify(*pair, [[INPUTS]], labels=INPUTS.argmax(1), quick=True)
    expected = np.mean(outputs(pair[1]) == INPUTS.argmax(1))
    assert (report.verdict, report.accuracy.source, report.accuracy.converted) == (
        "fail",
        1,
        expected,
    )


def test_labels_in_every_form_give_one_accuracy(verify, coarse, tmp_path):
    right = np.mean(outputs(coarse).argmax(1) == LABELS)
    expected = f"Accuracy: 95.0% in the source, {percent(right)} in the converted model."
    np.save("y.npy", LABELS)
    np.save("hot.npy", np.eye(6)[LABELS])
    np.savez("both.npz", x=INPUTS, labels=LABELS)
    np.savez("unnamed.npz", INPUTS, labels=LABELS)
    np.savez("more.npz", x=INPUTS, truth=LABELS, ids=np.arange(60))
    rows = "".join(f'"a {at}.png",{each}\r\n' for at, each in enumerate(LABELS))
    (tmp_path / "y.csv").write_text(f"file,class\r\n{rows}\r\n", "utf-8-sig")
    for each in set(LABELS):
        for root, name in (("numbered", str(each)), ("named", "abcdef"[each])):
            (tmp_path / root / name).mkdir(parents=True)
            np.save(tmp_path / root / name / "rows.npy", INPUTS[each == LABELS])
    for flags in (
        "--inputs x.npy --labels y.npy",
        "--inputs x.npy --labels hot.npy --shape x=1x12",
        "--inputs x.npy --labels y.csv",
        "--inputs both.npz",
        "--inputs unnamed.npz --labels unnamed.npz",
        "--inputs more.npz --labels truth",
        "--inputs x.npy --labels more.npz:truth",
        "--labels numbered",
        "--inputs named --labels named",
    ):
        outcome = verify(*flags.split())
        assert expected in outcome.out, flags
        assert "is not an input" not in outcome.err
    shutil.rmtree("named/b")
    assert_refused(verify("--labels", "named"), "has 5 folders, but the model has 6 classes")
    first = verify("--inputs", "x.npy", "--labels", "y.npy", "--shape", "x=1x12", "--samples", 4)
    assert "Accuracy: 25.0% in the source" in first.out
    labelled, drop = ("--inputs", "both.npz", "--max-accuracy-drop"), 100 * (0.95 - right)
    assert (verify(*labelled, drop).status, verify(*labelled, drop - 0.5).status) == (0, 1)


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (LABELS[:59], "has 59 labels, but the inputs are 60 samples"),
        (np.tile(LABELS, 2), "has 120 labels, but the inputs are 60 samples"),
        (LABELS + 1, "has the class 6, but those of 'y' are 0 to 5"),
        (LABELS + 0.5, "the classes' numbers"),
        (np.array(["cat"] * 60), "the classes' numbers"),
    ],
)
def test_labels_that_do_not_fit_are_refused(verify, labels, words):
    np.save("y.npy", labels)
    assert_refused(verify("--inputs", "x.npy", "--labels", "y.npy"), "y.npy", words)


def test_flags_that_lack_what_they_need_are_refused(verify):
    np.save("y.npy", LABELS)
    assert_refused(verify("--labels", "y.npy"), "--inputs")
    assert_refused(verify("--inputs", "x.npy", "--labels", "none.npy"), "none.npy")
    np.savetxt("y.csv", [["label", "file"], ["3", "a.png"]], "%s", ",")
    assert_refused(verify("--inputs", "x.npy", "--labels", "y.csv"), "line 2", "must end in")
    assert_refused(verify("--max-accuracy-drop", 1), "needs --labels")
    assert_refused(verify("--min-top1", 95), "from 0 to 1")
    assert_refused(verify("--inputs", "x.npy", "--labels", "y.npy", "--json", "y.npy"), "y.npy")


def test_no_share_is_rounded_to_all_or_none():
    shares = (1, 0.996, 0.9996, 0.99996, 0.0002, 0)
    assert [*map(percent, shares)] == ["100%", "99.6%", "99.96%", "99.996%", "0.02%", "0%"]


def in_halves(signature, body, **constants):
    """The body has {in} and {out} where the converted model casts to float16 and back."""
    casts = {"in": "Cast<to=10>", "out": "Cast<to=1>"}
    source = graph(signature, body.format_map(dict.fromkeys(casts, "Cast<to=1>")), **constants)
    return source, graph(signature, body.format_map(casts), **constants)


def test_float16_fails_under_twenty_decibels_on_generated_inputs():
    def pair(offset):
        body = "m = Add(x, k)  h = {in}(m)  r = {out}(h)  y = Sub(r, k)"
        return in_halves("(float[4,8] x) => (float[4,8] y)", body, k=np.float32(offset))

    assert luci.verify(*pair(10)).verdict == "pass"
    assert luci.verify(*pair(700)).verdict == "fail"
    assert luci.verify(*pair(700), min_sqnr=10).verdict == "pass"


def test_the_one_sample_that_float16_ruins_names_the_layer():
    body = "[up] m = Add(x, k)  h = {in}(m)  r = {out}(h)  y = Sub(r, k)"
    pair = in_halves("(float[1,12] x, float[1] k) => (float[1,12] y)", body)
    samples = [[x[None], np.float32([9000 * (at == 2)])] for at, x in enumerate(INPUTS)]
    report = luci.verify(*pair, samples, quick=True)
    assert (report.verdict, report.findings[0].source_nodes) == ("fail", ["up"])
    assert min(each.cost_sqnr_db for each in report.layers if each.cost_rank) < 10


def test_a_normalization_in_float16_is_not_failed_on_inputs_that_are_all_but_equal():
    body = "h = {in}(x)  g = {in}(k)  n = LayerNormalization<epsilon=1e-12>(h, g)  y = {out}(n)"
    pair = in_halves("(float[4,8] x) => (float[4,8] y)", body, k=np.ones(8, np.float32))
    assert luci.verify(*pair).verdict == "pass"


def test_positions_that_are_counted_in_float16_fail_on_a_long_axis():
    body = """s = Shape(x)  n = Gather(s, zero)  p = Range(zero, n, one)  f = Cast<to=1>(p)
        a = Mul(f, rate)  h = {in}(a)  w = {out}(h)  c = Cos(w)  y = Mul(x, c)"""
    constants = {"zero": np.int64(0), "one": np.int64(1), "rate": np.float32(0.9)}
    report = luci.verify(*in_halves("(float[T] x) => (float[T] y)", body, **constants))
    assert (report.verdict, "[4098]" in report.witness) == ("fail", True)


@needs_shared_data
def test_rotary_angles_in_float16_fail_where_they_are_taken():
    folder = DATA / "hard/half_rotary_angle"
    for inputs in (None, folder / "witness.npz"):
        report = luci.verify(folder / "source.onnx", folder / "converted.onnx", inputs)
        assert first_suspect(report) in (1, 2)


@pytest.mark.parametrize(
    ("name", "classes", "verdict", "is_warned_of"),
    [
        ("y", 8, "fail", False),
        ("embedding", 8, "pass", False),
        ("y", 100, "pass", True),
        ("logits", 100, "fail", False),
    ],
)
def test_class_scores_are_told_from_an_embedding(name, classes, verdict, is_warned_of):
    body = f"m = Add(x, k)  {{}}  d = Sub(r, k)  {name} = MatMul(d, w)"
    signature, k, w = (
        f"(float[N,12] x) => (float[N,{classes}] {name})",
        np.float32(100),
        (12, classes),
    )
    rounding = "q = QuantizeLinear(m, s)  r = DequantizeLinear(q, s)"
    source = graph(signature, body.format("r = Identity(m)"), k=k, w=w)
    converted = graph(signature, body.format(rounding), k=k, w=w, s=np.float32(0.9))
    report = luci.verify(source, converted, [[INPUTS]], quick=True)
    assert report.outputs[0].sqnr_db > 10
    assert report.outputs[0].top1_agreement < 0.9
    assert (report.verdict, "--min-top1" in str(report.warnings)) == (verdict, is_warned_of)


@pytest.mark.parametrize(("step", "verdict"), [(2.2, "pass"), (16, "fail")])
def test_what_a_fitting_range_takes_of_real_values_is_a_cost_unless_it_is_all(step, verdict):
    pair = offset_by(200 * step, step)
    assert luci.verify(*pair, [[INPUTS]], min_sqnr=-10, quick=True).verdict == verdict
