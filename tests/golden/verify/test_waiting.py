"""While a fault is being located: the early verdict, the bound, Ctrl-C and lack of memory."""

import json
import sys

import pytest

import luci_interp as luci
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.locate.trials import Trials
from luci_interp.golden.verify import verification
from tests.support.cli import assert_refused, cli
from tests.support.pairs import CONVERTED, FAULTY, SOURCE, first_suspect


def raising(error):
    def method(*given):
        raise error

    return method


def test_a_failure_is_printed_once_and_before_it_is_located(monkeypatch):
    expected, printed, examine = luci.verify(SOURCE, FAULTY), [], verification.examine
    monkeypatch.setattr(
        verification, "examine", lambda *all: printed.append(sys.stdout.getvalue()) or examine(*all)
    )
    outcome = cli("verify", SOURCE, FAULTY)
    assert printed[0].startswith("FAIL  ")
    assert outcome.out == f"{expected}\n"


def test_a_search_out_of_time_keeps_the_place_and_names_the_flag():
    report = luci.verify(SOURCE, FAULTY, search_time=0)
    assert first_suspect(report) in (2, 3)
    assert report.findings[0].cause is None
    assert any("--search-time" in note for note in report.notes)
    assert not any("--search-time" in note for note in luci.verify(SOURCE, FAULTY).notes)


@pytest.mark.parametrize(("where", "is_located"), [(Trials, True), (Walk, False)])
def test_ctrl_c_after_the_verdict_still_writes_the_reports(
    monkeypatch, tmp_path, where, is_located
):
    name = "find_repair" if is_located else "advance"
    monkeypatch.setattr(where, name, raising(KeyboardInterrupt))
    stored, page = tmp_path / "report.json", tmp_path / "report.html"
    outcome = cli("verify", SOURCE, FAULTY, "--json", stored, "--html", page)
    report = json.loads(stored.read_text())
    assert (outcome.status, report["verdict"]) == (130, "fail")
    assert bool(report["findings"]) == ("First fault" in outcome.out) == is_located
    assert "was interrupted" in page.read_text()


def test_ctrl_c_before_a_verdict_gives_none(monkeypatch, tmp_path):
    monkeypatch.setattr(Walk, "advance", raising(KeyboardInterrupt))
    outcome = cli("verify", SOURCE, CONVERTED, "--json", tmp_path / "report.json")
    assert (outcome.status, outcome.out, list(tmp_path.iterdir())) == (130, "", [])


def test_running_out_of_memory_says_what_was_held_and_what_to_try(monkeypatch):
    monkeypatch.setattr(Walk, "advance", raising(MemoryError))
    assert_refused(cli("verify", SOURCE, CONVERTED), "ran out of memory while holding", "--quick")
    outcome = cli("verify", SOURCE, FAULTY)
    assert (outcome.status, outcome.out[:4]) == (1, "FAIL")
    assert "locating the fault ran out of memory" in outcome.err


def test_the_help_leads_with_a_few_flags():
    lines = cli("verify", "--help").out.splitlines()
    flags = [line.split()[0] for line in lines if line.startswith("  -")]
    assert flags[:4] == ["--inputs", "--shape", "--html", "--json"]
    assert len(flags) == len(set(flags))
