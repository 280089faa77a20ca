"""What a release wrote still opens. The files in stored/ are version 1, and are never rewritten."""

import json
from pathlib import Path

import pytest

from tests.golden.conformance.support import conformance, verdicts
from tests.support.cli import cli
from tests.support.pairs import FAULTY, SOURCE

STORED = Path(__file__).with_name("stored")


def keys(value, path=""):
    """Each key by its path, with the type of its value where that is not null."""
    if isinstance(value, list):
        return {key for item in value for key in keys(item, path)}
    if not isinstance(value, dict):
        kind = "number" if type(value) in (int, float) else type(value).__name__
        return set() if value is None else {f"{path}: {kind}"}
    return {each for key, item in value.items() for each in (f"{path}.{key}", *keys(item, key))}


def read(path):
    return json.loads(path.read_text())


def test_a_verify_report_keeps_its_keys_and_their_types(tmp_path):
    flags = ["--samples", 2, "--range", "image=-1:1", "--atol", 1e-4, "--min-cosine", 0.5]
    assert cli("verify", SOURCE, FAULTY, *flags, "--json", tmp_path / "new.json").status == 1
    old, new = read(STORED / "verify.json"), read(tmp_path / "new.json")
    assert keys(old) - keys(new) == set()
    for key in ("format_version", "verdict", "mode", "golden", "samples", "seed"):
        assert new[key] == old[key]
    assert old["settings"].items() <= new["settings"].items()


def test_a_conformance_report_keeps_its_keys_and_serves_as_a_baseline(tmp_path):
    old = read(STORED / "conformance.json")
    outcome, new = conformance(
        tmp_path, STORED / "cases", "--baseline", STORED / "conformance.json"
    )
    assert keys(old) - keys(new) == set()
    assert (outcome.status, new["regressions"], new["notes"]) == (0, [], [])
    assert verdicts(new) == verdicts(old)


@pytest.mark.parametrize(
    ("name", "verdict"),
    [("onnx_exact", "pass"), ("circle_within_atol", "pass"), ("circle_wrong", "fail")],
)
def test_a_case_keeps_its_verdict(tmp_path, name, verdict):
    assert verdicts(conformance(tmp_path, STORED / "cases" / name)[1]) == {name: verdict}
