import json

import pytest

import luci_interp as luci
from tests.support.cli import assert_refused, cli
from tests.support.pairs import CONVERTED, SOURCE
from tests.support.shared_data import DATA, needs_shared_data, shared

LATENT = {"int64_narrowed_to_int32", "lstm_state_kept"}


@pytest.mark.parametrize("source", shared("hard/*/source.onnx"))
def test_wrong_pairs_fail_and_right_ones_pass(source):
    name = source.parent.name
    is_right = json.loads((DATA / "hard/index.json").read_text())[name]["right"]
    report = luci.verify(source, next(source.parent.glob("converted.*")))
    assert report.verdict == ("pass" if is_right or name in LATENT else "fail")
    assert bool(report.latent) == (name in LATENT)


@needs_shared_data
def test_the_hint_opens_the_debugger_on_the_saved_witness(tmp_path):
    models = [DATA / "hard/relu_for_relu6" / name for name in ("source.onnx", "converted.onnx")]
    outcome = cli("verify", *models, "--witness", tmp_path / "w.npz")
    assert outcome.status == 1
    assert f'--inputs {tmp_path / "w.npz"} -c "break 1"' in outcome.out
    assert cli("verify", *models, "--quick").status == 0
    assert cli("verify", *models, "--quick", "--inputs", tmp_path / "w.npz").status == 1


def test_every_pass_says_what_it_covered_and_a_verdict_repeats():
    report = luci.verify(SOURCE, CONVERTED)
    assert str(report).splitlines()[1].startswith("Covered: 15 of 15 operators")
    assert report.to_dict()["coverage"]["unchecked"] == []
    assert luci.verify(SOURCE, CONVERTED).to_dict() == report.to_dict()
    quick = luci.verify(SOURCE, CONVERTED, quick=True)
    assert "the samples alone" in str(quick).splitlines()[1]
    assert len(quick.coverage.unchecked) == 15


def test_flags_that_contradict_each_other_are_refused(tmp_path):
    assert_refused(cli("verify", SOURCE, CONVERTED, "--quick", "--strict"), "--quick")
    assert_refused(cli("verify", SOURCE, CONVERTED, "--witness", tmp_path / "w.txt"), ".npz")
