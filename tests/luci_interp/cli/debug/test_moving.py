import signal

import pytest

from luci_interp.kernels import Mul
from tests.luci_interp.cli.debug.models import (
    BAD_RESHAPE,
    CHAIN,
    LOOP,
    UNSUPPORTED,
    X,
    last_line,
    places,
)

END = "the end of the run"


def body(operator, trip):
    return f"{operator} in 1.body, trip {trip}"


@pytest.mark.parametrize(
    ("commands", "place"),
    [
        (["n", "n"], "2 Neg"),
        (["s", "s"], body("0 Identity", 1)),
        (["s", "", "", ""], body("0 Identity", 2)),
        (["step 3", "next"], body("0 Identity", 2)),
        (["step 3", "r"], "2 Neg"),
        (["step 99"], END),
        (["c", "back"], "2 Neg"),
        (["c", "back 2"], "1 Loop"),
        (["step 4", "back"], body("1 Add", 1)),
        (["step 2", "back"], "1 Loop"),
        (["c", "restart"], "0 Abs"),
        (["n", "p Y", "s"], body("0 Identity", 1)),
        (["b 0", "c"], "0 Abs"),
        (["b 0", "c", "c"], END),
        (["b 2", "c"], "2 Neg"),
        (["b add", "c", "c"], body("1 Add", 2)),
        (["b Add", "n", "n"], body("1 Add", 1)),
        (["b 1.body:1", "c"], body("1 Add", 1)),
        (["step 2", "b main:2", "c"], "2 Neg"),
        (["b la*", "c"], "1 Loop"),
        (["b 1", "b 2", "cl 1", "c"], "2 Neg"),
        (["b 1", "b 2", "clear", "c"], END),
    ],
)
def test_commands_lead_to_their_place(debug, commands, place):
    assert places(debug(LOOP, *commands)[-1:]) == [place]


def test_where_shows_the_callers_and_list_marks_the_place(debug):
    answers = debug(LOOP, "b 2", "n", "l", "s", "w", "b")
    assert [line.split()[:2] for line in answers[3].splitlines()[:3]] == [
        ["0", "Abs"],
        ["1", "->"],
        ["2", "B"],
    ]
    assert answers[5] == f"  1 Loop\n> {body('0 Identity', 1)}\n"
    assert answers[6] == "1  at operator 2 Neg\n"


def test_a_stop_shows_options(debug):
    assert "axis=-2" in debug("g (float[2,3] x) => (float[2,3] y) { y = Softmax<axis=-2>(x) }")[0]


def test_a_stop_shows_operands_and_attributes_that_became_operands(debug):
    stop = debug("g (float[2,3] x) => (float[3,2] y) { y = Transpose<perm=[1,0]>(x) }")[0]
    for part in ("> 0 Transpose", "= [1,0]", "float32[2,3]", "float32[3,2]"):
        assert part in stop


@pytest.mark.parametrize(("watched", "operator"), [("nan", "1 Log"), ("inf", "0 Reciprocal")])
def test_a_value_breakpoint_stops_once_where_the_value_arises(debug, watched, operator):
    model = "g (float[2] x) => (float[2] y) { a = Reciprocal(x) b = Log(a) y = Neg(b) }"
    answers = debug(model, f"b {watched}", "c", "c", x=[0, -1])
    assert places(answers[2:]) == [operator, END]


def test_an_unsupported_operator_is_passed_by_setting_its_result(debug):
    answers = debug(
        UNSUPPORTED, "c", "p X", "set Y 1", "set Y [5,6]", "c", "p", "restart", "c", x=[1, 2]
    )
    assert "It cannot run" in answers[1]
    assert last_line(answers[2]) == "[1. 2.]"
    assert last_line(answers[6]) == "[-5. -6.]"
    assert "skipped" in answers[7]
    assert places(answers[8:]) == [END]


@pytest.mark.parametrize("mend", ["set in1 [4]", "set Y [1,2,3,4]"])
def test_a_failed_check_stops_with_its_operands_and_can_be_mended(debug, mend):
    answers = debug(BAD_RESHAPE, "c", "p in1", mend, "c", "p", x=X)
    assert places(answers[1:2]) == ["0 Reshape"]
    assert "checked at" in answers[1]
    assert last_line(answers[2]) == "[3 1]"
    assert last_line(answers[5]) == "[-1. -2. -3. -4.]"


def test_a_failure_in_a_loop_is_passed_for_that_trip_only(debug):
    model = """g (float[2] x) => (float[?] y) <int64 n = {4}, bool t = {1}> {
        y = Loop(n, t) <body = b (int64 i, bool c) => (bool go, float w) {
            go = Identity(c)
            w = Gather(x, i)
        }>
    }"""
    answers = debug(model, "c", "set Y 7", "c", "set Y 8", "c", "p", x=[1, 2])
    assert places(answers[1:4:2]) == [f"1 Gather in 0.body, trip {trip}" for trip in (3, 4)]
    assert last_line(answers[6]) == "[1. 2. 7. 8.]"


@pytest.mark.parametrize(
    ("presses", "word", "place"), [(1, "Interrupted.", "2 Add"), (2, "*** interrupted", "0 Neg")]
)
def test_ctrl_c_stops_a_run_but_not_the_debugger(debug, monkeypatch, presses, word, place):
    execute, pending = Mul.execute, [signal.SIGINT] * presses

    def interrupted(kernel):
        while pending:
            signal.raise_signal(pending.pop())
        execute(kernel)

    monkeypatch.setattr(Mul, "execute", interrupted)
    answers = debug(CHAIN, "c", "w", "c", "p Y[0]", x=X)
    assert word in answers[1]
    assert places(answers[2:3]) == [place]
    assert last_line(answers[4]) == "[ -9. -18.]"


def test_an_open_batch_that_is_not_free_falls_back_to_one(debug):
    model = "g (float[N,2] x) => (float[2] y) <int64[1] s = {2}> { y = Reshape(x, s) }"
    assert places(debug(model, "c")[1:]) == [END]
