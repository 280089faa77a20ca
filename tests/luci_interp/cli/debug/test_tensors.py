import numpy as np
import onnx
import pytest

from tests.luci_interp.cli.debug.models import CHAIN, LOOP, X, last_line
from tests.support.cli import cli
from tests.support.onnx_text import parse


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("Y[0]", "[-10. -20.]"),
        ("out0[:, -1]", "[-20. -40.]"),
        ("X[...,0]", "[-1. -3.]"),
        ("in1", "10."),
        ("x[1,::-1]", "[4. 3.]"),
        ("'y'[0,1]", "-18."),
        ("a[0,5:]", "[]"),
    ],
)
def test_print(debug, words, shown):
    assert last_line(debug(CHAIN, "n", f"p {words}", x=X)[2]) == shown


def test_freed_and_future_tensors_are_shown_without_moving(debug):
    answers = debug(CHAIN, "p b[0]", "w", "c", "p a[0]", "p x[0]", "p k", x=X)
    assert "computed ahead" in answers[1]
    assert answers[2] == "> 0 Neg\n"
    assert "ahead" not in answers[4]
    assert [last_line(each) for each in answers[4:]] == ["[-1. -2.]", "[1. 2.]", "10."]
    position = answers[4].split()[0]
    assert last_line(debug(CHAIN, f"p {position}[0]", x=X)[1]) == "[-1. -2.]"


def test_a_loop_shows_the_current_trip_and_the_graph_around_it(debug):
    answers = debug(LOOP, "step 4", "p v", "p w", "p x", "p y", "set x 0", x=[-1, 2])
    assert [last_line(each) for each in answers[2:6]] == [
        "[2. 4.]",
        "[3. 6.]",
        "[-1.  2.]",
        "[-4. -8.]",
    ]
    assert "outside this subgraph" in answers[6]


def test_looking_ahead_draws_the_same_random_numbers_as_the_run(debug):
    model = "g (float[3] x) => (float[3] y) { y = RandomUniformLike(x) }"
    answers = debug(model, "p", "p", "n", "p")
    assert last_line(answers[1]) == last_line(answers[2]) == last_line(answers[4])


def test_an_alias_hides_a_name_unless_it_is_quoted(debug):
    model = "g (float[1] X) => (float[1] Y) { a = Neg(X) Y = Exp(a) }"
    answers = debug(model, "n", "p X", "p 'X'", x=[2])
    assert [last_line(each) for each in answers[2:]] == ["[-2.]", "[2.]"]


def test_stats(debug):
    model = "g (float[N] x) => (float[N] y) { y = Identity(x) }"
    lines = debug(model, "stats X", x=[*range(20), np.nan, np.inf])[1].splitlines()
    assert lines[1] == "22 values, 1 zero, 1 NaN, 1 infinite"
    assert lines[2] == f"min 0  max 19  mean 9.5  std {np.arange(20).std():.6g}"
    assert [line.split()[3] for line in lines[3:]] == ["2"] * 10


@pytest.mark.parametrize("kind", ["STRING", "BOOL", "INT4", "BFLOAT16", "FLOAT8E5M2", "UINT64"])
def test_every_kind_of_element_is_shown_and_saved(debug, kind):
    number = getattr(onnx.TensorProto, kind)
    model = f"g (float[2] x) => ({kind.lower()}[2] y) {{ y = Cast<to={number}>(x) }}"
    answers = debug(
        model, "p", "stats", "stats Y[0]", "save Y", "save Y y.pb", "set Y y.pb", x=[1, 0]
    )
    assert "***" not in "".join(answers)
    assert "2 values" in answers[2]


def test_a_sequence_is_printed_by_item(debug):
    model = "g (float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x, x) }"
    answers = debug(model, "p", "stats", "save Y y.pb", "set Y y.pb", "c", x=[1, 2])
    assert answers[1].splitlines()[1:] == ["item 0:", "  [1. 2.]", "item 1:", "  [1. 2.]"]
    assert "not a plain tensor" in answers[2]
    assert "a sequence of 2" in answers[5]


def test_explain(debug):
    model = """g (float[1,1,2] x) => (float[1,1,1] y) <float[1,1,2] w = {3, 4}, float[1] b = {5}> {
        y = Conv(x, w, b)
    }"""
    answers = debug(model, "explain Y[0,0,-1]", "explain Y[0]", "p W", "p B", x=[[[1, 2]]])
    rows = dict(line.split() for line in answers[1].splitlines()[1:])
    assert rows == {"taps": "2", "sum": "11.0", "bias": "5.0", "result": "16.0"}
    assert "name one element of [1,1,1]" in answers[2]
    assert [last_line(each) for each in answers[3:]] == ["[[[3. 4.]]]", "[5.]"]


@pytest.mark.parametrize(
    ("commands", "first_row"),
    [
        (["set X 0"], "[0. 0.]"),
        (["n", "set k 2"], "[-1. -2.]"),
        (["n", "set x 0"], "[-10. -20.]"),
        (["set b[0,1] = 100"], "[ -9. 102.]"),
        (["set Y[0] [1,2]", "set Y[0,0] 3"], "[31. 22.]"),
        (["n 2", "set a 1"], "[11. 12.]"),
        (["n", "set Y 0", "back", "restart"], "[1. 2.]"),
        (["n", "set Y 0", "unset"], "[ -9. -18.]"),
        (["set X nan"], "[nan nan]"),
        *(([f"save x f.{end}", f"set b f.{end}"], "[2. 4.]") for end in ("npy", "pb", "bin")),
    ],
)
def test_set_changes_the_output(debug, commands, first_row):
    answers = debug(CHAIN, *commands, "c", "p Y[0]", x=X)
    assert "***" not in "".join(answers)
    assert last_line(answers[-1]) == first_row


def test_a_change_in_a_loop_is_for_its_trip(debug):
    answers = debug(LOOP, "step 5", "set Y 0", "restart", "c", "p", x=[1, 2])
    assert last_line(answers[-1]) == "[-1. -2.]"


def test_a_change_reaches_what_is_computed_from_constants_alone(debug):
    model = "g (float[1] x) => (float[1] y) <float k = {2}> { a = Neg(k) b = Neg(a) y = Mul(x, b) }"
    answers = debug(model, "set a 5", "p y", "n", "set k 1", "unset 1", "c", "p", x=[1])
    assert [last_line(answers[at]) for at in (2, 7)] == ["[-5.]", "[1.]"]


def test_a_reproducer_is_refused_where_it_would_mislead(debug):
    assert "was `set`" in debug(CHAIN, "n", "set k 1", "save reproducer case")[3]
    assert "save its caller" in debug(LOOP, "s 2", "save reproducer case")[2]


def test_a_reproducer_holds_the_values_of_this_run(debug):
    debug(CHAIN, "set Y 3", "n", "save reproducer case", x=X)
    assert [node.op_type for node in onnx.load("case/model.onnx").graph.node] == ["Mul"]
    expected = onnx.load_tensor("case/test_data_set_0/output_0.pb")
    assert onnx.numpy_helper.to_array(expected).tolist() == [[30, 30], [30, 30]]
    assert cli("conformance", "case", "--backend", "onnxruntime").status == 0


@pytest.mark.parametrize(
    ("name", "typed"), [("../x", "../x"), ("\x1b[2J\n", r"\x1b[2J\n"), ("a [0] b", "a [0] b")]
)
def test_a_strange_name_stays_text(debug, tmp_path, name, typed):
    model = parse("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    model.graph.output[0].name = model.graph.node[0].output[0] = model.graph.node[0].name = name
    answers = debug(model, "l", f"b {typed}", f"p {typed}[0]", f"save {typed}", x=[1])
    assert "\x1b" not in "".join(answers)
    assert "Breakpoint 1" in answers[2]
    assert last_line(answers[3]) == "-1."
    (saved,) = tmp_path.glob("1_*.npy")
    assert saved.stem.replace("_", "").isalnum()
    assert np.load(saved).tolist() == [-1]


def test_a_value_from_a_file_that_may_not_be_raw_gives_a_warning(debug):
    np.float32([5, 6]).tofile("x.mat")
    text = "g (float[2] x) => (float[2] y) { y = Neg(x) }"
    _, changed, shown = debug(text, "set x = x.mat", "print x")
    assert "warning: x.mat: is read as raw bytes" in changed
    assert "[5. 6.]" in shown
