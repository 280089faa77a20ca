from pathlib import Path

import h5py
import numpy as np
import pytest

import luci_interp as luci
from luci_interp.loaders.circle.schema import binding
from tests.support.circle_models import Operand, circle_operator, constant, result
from tests.support.cli import assert_refused, cli

X = np.array([1, 2, 4, -8, 5], "f4")
FACTORS = {"a": [1, 1, 1, 1, 1], "b": [1, 1, 2, 1, 1]}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, factors in FACTORS.items():
        operands, outputs = [X[None], constant(np.float32(factors))], [result("f4", (1, 5))]
        Path(name).write_bytes(circle_operator("MUL", operands, outputs, format="circle")[0])
    Path("data").mkdir()
    for at in range(3):
        (X * (at + 1)).tofile(f"data/{at}")
    Path("list").write_text("data/0\ndata/1\ndata/2\n")


def test_eval_driver_ignores_surplus_bytes_but_needs_enough():
    Path("in0").write_bytes(X.tobytes() + b"\n")
    assert cli("eval-driver", "b", 1, "in", "out").status == 0
    assert np.fromfile("out0", "f4").tolist() == [1, 2, 8, -8, 5]
    assert Path("out0.shape").read_text() == "1,5"
    assert_refused(cli("eval-driver", "b", 1, "in", "in"), "would be overwritten")
    assert_refused(cli("eval-driver", "b", 2, "in", "out"), "takes 1 input")
    Path("in0").write_bytes(b"abcd")
    assert_refused(cli("eval-driver", "b", 1, "in", "out"), "in0: has 4 bytes")


def test_eval_diff_prints_each_metric():
    words = "--first_model a --second_model b --first_input_data data --second_input_data data"
    metrics = [f"--print_{m}" for m in ("mse", "mae", "mape", "mpeir", "top1_match", "top5_match")]
    options = ["--input_data_format=dir", "--dump_output_with_prefix=p"]
    lines = cli("eval-diff", *words.split(), *metrics, *options).out.splitlines()
    assert lines[2:4] == ["Evaluating 2'th data", "Mean Absolute Error (MAE)"]
    # One element of five is off by 4, 8 and 12, in ranges of 13, 26 and 39.
    assert lines[4::3] == [
        "MAE for tensor_2 is 1.6",
        "MAPE for tensor_2 is 20%",
        "MPEIR for tensor_2 is 0.307692",
        "Mean Top-1 match ratio for tensor_2 is 0",
        "Mean Top-5 match ratio for tensor_2 is 1",
        "MSE for tensor_2 is 14.9333",
    ]
    assert np.fromfile("p.1.second.output0", "f4").tolist() == [2, 4, 16, -16, 10]


@pytest.mark.parametrize(
    ("words", "least", "most"),
    [
        ("", -23.84, 23.84),
        ("--min_percentile 50 --max_percentile 100", -16, 24),
        ("--mode moving_average --moving_avg_batch 2", -16.8, 16.8),
    ],
)
def test_record_minmax(words, least, most):
    files = "--input_model b --output_model c --input_data list --input_data_format list"
    outcome = cli("record-minmax", *files.split(), *words.split())
    assert outcome.out.endswith("2'th data\nRecording finished. Number of recorded data: 3\n")
    x, factors, y = binding("ModelT").InitFromPackedBuf(Path("c").read_bytes()).subgraphs[0].tensors
    np.testing.assert_allclose([*y.quantization.min, *y.quantization.max], [least, most], 1e-6)
    np.testing.assert_allclose(x.quantization.min, [least], 1e-6)
    assert factors.quantization is None
    assert luci.Interpreter(luci.load("c")).run([X[None]])[0].tolist() == [[1, 2, 8, -8, 5]]


def test_without_data_records_are_generated():
    assert "data: 3" in cli("record-minmax", "--input_model=a", "--output_model=c").out
    assert "is 0\n" in cli("eval-diff", "--first_model=a", "--second_model=c", "--print_mae").out


@pytest.mark.parametrize("suffix", ["npy", "txt", "csv", "png", "pb", "wav", "dat"])
def test_a_listed_file_is_raw_whatever_its_suffix(suffix):
    X.tofile(f"x.{suffix}")
    np.save("real.npy", 2 * X)
    Path("list").write_text(f"x.{suffix}\nreal.npy\n")
    words = "--first_model a --second_model b --first_input_data list --second_input_data list"
    outcome = cli("eval-diff", *words.split(), "--input_data_format=list", "--print_mae")
    assert (outcome.out.splitlines()[-2], outcome.err) == ("MAE for tensor_2 is 1.2", "")


def test_each_record_starts_afresh_and_the_format_may_be_in_capitals():
    one = constant(np.ones((1, 1), "f4"))
    state = Operand(np.zeros((1, 1), "f4"), is_variable=True)
    # It adds each input to the sum of the earlier ones.
    operands = [one.array, one, one, constant(np.zeros(1, "f4")), state]
    model, _ = circle_operator("RNN", operands, [result("f4", (1, 1))], ("RNNOptions", {}))
    Path("rnn").write_bytes(model)
    with h5py.File("data.h5", "w") as file:
        file["value/0/0"] = file["value/1/0"] = one.array
    words = "--first_model rnn --second_model rnn --input_data_format H5"
    data = ["--first_input_data=data.h5", "--second_input_data=data.h5"]
    assert cli("eval-diff", *words.split(), *data, "--dump_output_with_prefix=p").status == 0
    assert [np.fromfile(f"p.1.{side}.output0", "f4") for side in ("first", "second")] == [1, 1]
    Path("rnn").write_bytes(model.replace(b"TFL3", b"CIR0"))
    words = "--input_model rnn --output_model c --input_data data.h5 --max_percentile 100"
    assert cli("record-minmax", *words.split()).status == 0
    assert luci.load("c").outputs[0].recorded_range == (1, 1)
