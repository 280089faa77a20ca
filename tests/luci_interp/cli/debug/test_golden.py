import re
import shlex
from pathlib import Path

import onnx
import pytest

from tests.luci_interp.cli.debug.models import CHAIN, UNSUPPORTED, X, last_line, places
from tests.support.cli import cli
from tests.support.onnx_text import parse
from tests.support.shared_data import DATA, needs_shared_data

PAGE = Path(__file__).parents[4] / "docs" / "debugging.md"
AGAINST = ["--against", "model.onnx"]
FLOAT = re.compile(r"(?<![\w.])(-?\d+\.\d+(?:e[+-]\d+)?)")


def test_the_walk_through_replays(debug, examples):
    first_line, transcript = re.search(
        r"```console\n\$ (.*?)\n(.*?)```", PAGE.read_text(), re.S
    ).groups()
    _, _, model, *flags = shlex.split(first_line)
    commands = re.findall(r"^\(luci\) (.*)$", transcript, re.M)
    printed = re.split(r"^\(luci\) .*\n", transcript, flags=re.M)
    for answer, wanted in zip(debug(model, *commands, flags=flags), printed, strict=True):
        # The last digits depend on the machine, and the columns' widths on those.
        ours, theirs = (FLOAT.split(" ".join(text.split())) for text in (answer, wanted))
        assert ours[::2] == theirs[::2]
        assert [*map(float, ours[1::2])] == pytest.approx(
            [*map(float, theirs[1::2])], rel=1e-2, abs=1e-5
        )
    assert "AGREES" in printed[-2]


def test_the_hint_of_verify_leads_to_the_fault(debug, examples):
    hint = cli("verify", "model.onnx", "faulty.circle").out.split("Step through it: ")[1]
    _, _, model, *flags = shlex.split(hint)
    *_, stop, before, _, _, after = debug(model, "diff", "set Y golden", "c", "diff", flags=flags)
    assert places([stop])[0].startswith("2 PAD")
    assert "Fault 1" in stop
    assert "DIFFERS" in before
    assert "AGREES" in after or "EQUAL" in after


def test_a_reproducer_of_the_fault_fails(debug, examples):
    debug("faulty.circle", "b diverge", "c", "save reproducer case", flags=AGAINST)
    assert cli("conformance", "case").status == 1


def test_a_right_conversion_does_not_diverge(debug, examples):
    greeting, refusal, diff = debug("model.circle", "b diverge", "diff", flags=AGAINST)
    assert "no faulty operator" in greeting
    assert "no operator diverges" in refusal
    assert "EQUAL" in diff


def test_a_fault_that_this_sample_hides_is_listed_as_such(debug):
    source = "g (float[64] x) => (float[64] y) { y = Relu(x) }"
    onnx.save(parse(source), "model.onnx")
    greeting = debug(source.replace("Relu", "Abs"), flags=AGAINST, x=range(64))[0]
    assert "1 fault, at 0 Abs, though the outputs agree on this sample" in greeting


def test_diff_gives_coordinates_in_the_whole_tensor(debug):
    commands = [
        "diff",
        "set Y[1,0] 0",
        "set Y[0,1] nan",
        "diff",
        "diff Y[1:,::-1]",
        "p Y[1] golden",
        "set Y[1] golden",
        "p Y[1]",
    ]
    answers = debug(CHAIN, *commands, flags=["--against", "m.onnx"], x=X)
    assert "of onnxruntime\nEQUAL" in answers[1]
    assert "DIFFERS: 2 of 4 values" in answers[4]
    assert [line.split()[0] for line in answers[4].splitlines()[-2:]] == ["[0,1]", "[1,0]"]
    assert last_line(answers[5]).split() == ["[1,0]", "0", "-3", "3.00e+00"]
    assert last_line(answers[6]) == last_line(answers[8]) == "[-3. -4.]"


def test_the_golden_carries_a_run_past_an_unsupported_operator(debug):
    onnx.save(parse(UNSUPPORTED.replace("local.Mystery", "Abs")), "model.onnx")
    answers = debug(UNSUPPORTED, "b diverge", "set Y golden", "c", "diff", flags=AGAINST)
    assert "could not be compared" in answers[1]
    assert "EQUAL" in answers[4]


@needs_shared_data
def test_a_real_converter_fault(debug):
    folder = DATA / "pairs" / "tf_mobile"
    answers = debug(
        folder / "wrong_12.tflite",
        "b diverge",
        "c",
        "diff",
        flags=["--against", folder / "model.onnx"],
    )
    assert answers[1] == "Breakpoint 1 at operator 12 PAD\n"
    assert "13 MAX_POOL_2D" in answers[3]
    assert "DIFFERS" in answers[3]


@needs_shared_data
def test_an_int8_network_against_its_float_original(debug):
    int8, original = (
        DATA / "nets" / f"anomaly_{kind}" / "model.tflite" for kind in ("int8", "float")
    )
    commands = [
        "p Y[0,0]",
        "p Y[0,0] real",
        "explain Y[0,0]",
        "diff",
        "stats",
        "set Y[0,0] 0.0",
        "p Y[0,0]",
    ]
    _, code, real, explained, diff, stats, _, zero = debug(
        int8, *commands, flags=["--against", original]
    )
    scale, zero_point = map(float, re.search(r"scale (\S+), zero point (-?\d+)", code).groups())
    assert float(last_line(real)) == pytest.approx(
        (int(last_line(code)) - zero_point) * scale, 1e-5
    )
    assert re.search(rf"multiplier.*clamp.*result +{last_line(code)}\n.*golden", explained, re.S)
    assert "steps" in diff
    assert "DIFFERS" not in diff
    assert "codes" in stats
    assert int(last_line(zero)) == zero_point
