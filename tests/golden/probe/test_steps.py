import numpy as np
import pytest

import luci_interp as luci
from luci_interp.loaders.circle.builder import CircleBuilder
from tests.golden.probe.support import assert_clean, blamed, hidden_fault
from tests.kernels.control.test_resources import handle
from tests.support.circle_models import result
from tests.support.pairs import graph

VECTOR = result(np.float32, (4,))
NAME = ("VarHandleOptions", {"sharedName": "sum", "container": ""})


def accumulator(stores="sum", factor=0.5):
    """y = x + factor * state, and the state takes y."""
    builder = CircleBuilder()
    x, state, kept, y = (builder.tensor(VECTOR) for _ in range(4))
    variable = handle(builder, "VAR_HANDLE", NAME)
    builder.operator("CALL_ONCE", [], [], ("CallOnceOptions", {"initSubgraphIndex": 1}))
    builder.operator("READ_VARIABLE", [variable], [state])
    builder.operator(
        "MUL",
        [state, builder.tensor(VECTOR, np.full(4, factor, np.float32))],
        [kept],
        ("MulOptions", {}),
    )
    builder.operator("ADD", [x, kept], [y], ("AddOptions", {}))
    builder.operator("ASSIGN_VARIABLE", [variable, {"sum": y, "input": x}[stores]], [])
    builder.finish_graph([x], [y])
    zeros = builder.tensor(VECTOR, np.zeros(4, np.float32))
    builder.operator("ASSIGN_VARIABLE", [handle(builder, "VAR_HANDLE", NAME), zeros], [])
    builder.finish_graph([], [])
    return builder.to_bytes("tflite")


@pytest.mark.parametrize("golden", [None, "litert"])
def test_an_accumulator_that_stores_the_wrong_tensor_fails(golden, tmp_path):
    report = hidden_fault(
        accumulator(), accumulator("input"), golden=golden, witness=tmp_path / "w.npz"
    )
    assert (report.verdict, blamed(report)) == ("fail", "ASSIGN_VARIABLE")
    assert report.witness.startswith("step 3")
    assert luci.verify(accumulator(), accumulator("input"), tmp_path / "w.npz").verdict == "fail"


def test_steps_says_how_far_to_go():
    assert luci.verify(accumulator(), accumulator("input"), steps=2).coverage.steps == 2


def test_a_fault_on_the_way_from_the_state_is_located():
    report = hidden_fault(accumulator(), accumulator(factor=0.25))
    assert (report.verdict, blamed(report)) == ("fail", "MUL")


def test_a_right_accumulator_passes_against_itself_and_against_litert():
    assert assert_clean(accumulator(), accumulator()).coverage.steps == 8
    assert assert_clean(accumulator(), None).coverage.steps == 8


def test_state_that_the_source_lacks_is_latent_and_says_to_reset():
    source = graph("(float[4] x) => (float[4] y)", "y = Identity(x)")
    report = hidden_fault(source, accumulator())
    assert (report.verdict, blamed(report)) == ("pass", "READ_VARIABLE")
    assert "reset" in report.latent[0].description


def test_state_that_the_conversion_lost_fails():
    converted = graph("(float[4] x) => (float[4] y)", "y = Identity(x)")
    assert hidden_fault(accumulator(), converted).verdict == "fail"
