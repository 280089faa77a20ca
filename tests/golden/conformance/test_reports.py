"""One run with every kind of outcome, seen in every format."""

import json
import os
import re
import shlex
from xml.etree import ElementTree

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from luci_interp.golden.conformance import formats
from luci_interp.golden.conformance.results import ConformanceReport, Mismatch, Result
from tests.golden.conformance.support import X, driver, negation
from tests.support.browser import browser  # noqa: F401
from tests.support.cli import cli

FORMATS = ("json", "junit", "markdown", "html")
BAD = {
    "wrong": ("fail", "differs in 1 of 6 values"),
    "damaged": ("error", "the case cannot be read"),
    "crash": ("error", "command crashed (Killed)"),
    "hang": ("error", "command took over 3 s"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("run")
    for name in ("right", "crash", "hang", "declined"):
        negation(root / "suite" / name, format="circle")
    negation(root / "suite" / "wrong", -X + (X == 5) * X.dtype.type(0.25))
    (negation(root / "suite" / "damaged") / "model.onnx").write_bytes(b"\x08\xff")
    words = [word for name in FORMATS for word in (f"--{name}", root / f"report.{name}")]
    backends = ["--backend", "luci-interp", "--command", driver(root)]
    outcome = cli("conformance", root / "suite", *backends, "--timeout", 3, *words)
    assert outcome.status == 1
    (root / "report.text").write_text(outcome.out)
    return root


def text_of(folder, format):
    return (folder / f"report.{format}").read_text()


@pytest.mark.parametrize("name", BAD)
def test_each_failure_is_in_each_format(folder, name):
    verdict, message = BAD[name]
    cases = json.loads(text_of(folder, "json"))["cases"]
    [case] = [c for c in cases if (c["name"], c["backend"]) == (name, "command")]
    assert case["verdict"] == verdict
    assert message in case["message"]

    suites = ElementTree.fromstring(text_of(folder, "junit"))
    [element] = suites.find(f"testsuite[@name='command']/testcase[@name='{name}']")
    assert element.tag == {"fail": "failure", "error": "error"}[verdict]
    assert message in element.get("message")

    titles = {
        "text": f"{verdict}  {name} on command\n",
        "markdown": f"### {verdict}: {name} on command\n\n",
        "html": f">{verdict}</strong> {name} on command</h3>\n",
    }
    for format, title in titles.items():
        assert re.search(f"{re.escape(title)}.*{re.escape(message)}", text_of(folder, format))


def test_totals_count_unsupported_apart(folder):
    assert json.loads(text_of(folder, "json"))["totals"] == {
        "luci-interp": {"pass": 4, "fail": 1, "error": 1, "unsupported": 0},
        "command": {"pass": 1, "fail": 1, "error": 3, "unsupported": 1},
    }
    suite = ElementTree.fromstring(text_of(folder, "junit"))[1]
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("6131")


def test_junit_has_only_the_attributes_that_jenkins_takes(folder):
    counts = {"name", "tests", "failures", "errors"}
    # From junit-10.xsd of its xUnit plugin.
    allowed = {tag: {"type", "message"} for tag in ("failure", "error", "skipped")} | {
        "testsuites": counts,
        "testsuite": counts | {"skipped"},
        "properties": set(),
        "property": {"name", "value"},
        "testcase": {"name", "classname"},
    }
    for element in ElementTree.fromstring(text_of(folder, "junit")).iter():
        assert set(element.attrib) <= allowed[element.tag]
    assert re.search(r"^command .* 1 +1 +3 +1$", text_of(folder, "text"), re.MULTILINE)
    assert " | 1 | 1 | 3 | 1 |\n" in text_of(folder, "markdown")


@pytest.mark.parametrize("format", ["text", *FORMATS])
def test_each_format_has_the_values_the_rerun_and_the_platform(folder, format):
    for part in ("-4.75", "-5.0", f"conformance {folder}/suite/wrong", os.uname().sysname, "numpy"):
        assert part in text_of(folder, format)


def test_the_rerun_command_repeats_the_failure(folder):
    cases = json.loads(text_of(folder, "json"))["cases"]
    [rerun] = [c["rerun"] for c in cases if (c["name"], c["backend"]) == ("crash", "command")]
    outcome = cli(*shlex.split(rerun)[1:])
    assert outcome.status == 1
    assert re.search("1 case of .*: 1 error", outcome.out)


def shown(page, selector):
    return [e.text for e in page.find_elements(By.CSS_SELECTOR, selector) if e.is_displayed()]


def test_the_page_filters(folder, browser):  # noqa: F811
    browser.get((folder / "report.html").as_uri())
    assert shown(browser, "#matrix tbody th") == ["NEG", "Neg", "(none)"]
    assert len(shown(browser, "article")) == 6
    Select(browser.find_element(By.ID, "verdict")).select_by_visible_text("error")
    assert shown(browser, "#matrix tbody th") == ["NEG", "(none)"]
    Select(browser.find_element(By.ID, "backend")).select_by_visible_text("luci-interp")
    assert shown(browser, "#matrix tbody th") == ["(none)"]
    Select(browser.find_element(By.ID, "backend")).select_by_visible_text("any")
    browser.find_element(By.ID, "words").send_keys("Float32 hang")
    assert shown(browser, "article h3") == ["ERROR hang on command"]
    assert shown(browser, "#shown") == ["1 of 3 rows"]


def test_the_page_reads_without_javascript(folder, browser):  # noqa: F811
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    browser.get((folder / "report.html").as_uri())
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    assert [len(shown(browser, s)) for s in ("#filter", "#matrix tbody tr", "article")] == [0, 3, 6]
    assert not re.search(r"src=|href=\"(?!#|data:)", text_of(folder, "html"))


def test_names_stay_text():
    name = '"><script>x</script>|\x1b[2J\n\udc80'
    mismatch = Mismatch(name, [0], name, name)
    result = Result(name, "command", [name], "bool", "fail", name, None, None, [mismatch], name)
    report = ConformanceReport([name], {"command": name}, {}, 1, 1, [result], baseline={})
    assert json.loads(formats.to_json(report))["cases"][0]["name"] == name
    assert len(ElementTree.fromstring(formats.to_junit(report)).findall(".//failure")) == 1
    assert "\x1b" not in formats.to_text(report)
    assert formats.to_html(report).count("<script>") == 1
    prose = [line for line in formats.to_markdown(report).splitlines() if line[:4] != "    "]
    assert "<script>" not in "".join(prose)
    assert len(re.findall(r"(?<!\\)\|", prose[-1])) == 4
