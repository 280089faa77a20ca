"""A report for the terminal, and as Markdown, JSON, JUnit and HTML."""

import json
import re
from collections.abc import Iterable, Sequence
from xml.etree import ElementTree

from luci_interp.golden.conformance.results import VERDICTS, ConformanceReport, Result, Tally
from luci_interp.golden.output.templates import page_template
from luci_interp.golden.output.text import coloured, counted, printable, table

_FAILURES_ON_TERMINAL = 20
_TOTALS = ("backend", "version", *VERDICTS)
_REGRESSIONS = ("regression", "backend", "before", "now")


def _totals(report: ConformanceReport) -> list[list[object]]:
    totals = report.totals.items()
    return [[name, report.backends[name], *tally.counts.values()] for name, tally in totals]


def _environment(report: ConformanceReport) -> str:
    return ", ".join(f"{name} {value}" for name, value in report.environment.items())


def _evidence(result: Result) -> list[str]:
    worst = Tally([result]).worst_error
    lines = [result.message + (f" (worst error {worst})" if worst else "")]
    return [printable(line) for line in (*lines, *result.mismatches, f"Rerun: {result.rerun}")]


def to_text(report: ConformanceReport) -> str:
    word = "PARTIAL" if report.is_partial else report.verdict.upper()
    parts = [
        f"{coloured(word, report.verdict)}  {printable(report.headline)}",
        table(_totals(report), _TOTALS),
    ]
    listed = report.failures
    if report.baseline is not None:
        regressed = {(found.name, found.backend) for found in report.regressions}
        listed = [r for r in report.results if (r.name, r.backend) in regressed]
        parts += [table(report.regressions, _REGRESSIONS)] if regressed else []
    elif report.verdict == "inconclusive":
        listed = report.results[:1] if not report.is_partial else []
    for result in listed[:_FAILURES_ON_TERMINAL]:
        title = printable(f"{result.name} on {result.backend}")
        title = f"{coloured(result.verdict, result.verdict)}  {title}"
        parts.append("\n  ".join([title, *_evidence(result)]))
    if (more := len(listed) - _FAILURES_ON_TERMINAL) > 0:
        parts.append(f"And {more:,} more: --html, --markdown, --json and --junit list them all.")
    return "\n\n".join([*parts, *map(printable, report.notes), _environment(report)])


def _escaped(text: object) -> str:
    """An underscore inside a word means nothing to Markdown, and names are full of them."""
    return re.sub(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def _markdown_table(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join(f"| {' | '.join(map(_escaped, line))} |" for line in lines)


def _cell(tally: Tally) -> str:
    return f"{tally} ({tally.worst_error})" if tally.worst_error else str(tally)


def to_markdown(report: ConformanceReport) -> str:
    parts = [
        "# Conformance report",
        f"**{report.verdict.upper()}** {_escaped(report.headline)}",
        _markdown_table(_totals(report), _TOTALS),
        *map(_escaped, [*report.notes, _environment(report)]),
    ]
    if report.regressions:
        parts += ["## Regressions", _markdown_table(report.regressions, _REGRESSIONS)]
    if report.failures:
        parts.append("## Failures")
    for result in report.failures:
        parts.append(f"### {result.verdict}: {_escaped(f'{result.name} on {result.backend}')}")
        parts.append("\n".join(f"    {line}" for line in _evidence(result)))
    rows = ([row.subject, row.type, *map(_cell, row.tallies)] for row in report.matrix())
    parts += ["## Operators", _markdown_table(rows, ["operator", "type", *report.backends])]
    return "\n\n".join(parts) + "\n"


def to_json(report: ConformanceReport) -> str:
    return json.dumps(report.to_dict(), indent=1, allow_nan=False) + "\n"


def to_junit(report: ConformanceReport) -> str:
    root = ElementTree.Element("testsuites", name="luci-interp conformance")
    for backend, tally in report.totals.items():
        suite = _element(root, "testsuite", name=backend)
        properties = _element(suite, "properties")
        facts = {"version": report.backends[backend], "partial": json.dumps(report.is_partial)}
        for name, value in (facts | dict(report.environment)).items():
            _element(properties, "property", name=name, value=value)
        for result in tally.results:
            classname = f"{backend}.{result.subject}"
            case = _element(suite, "testcase", classname=classname, name=result.name)
            if result.verdict != "pass":
                tag = {"fail": "failure", "error": "error"}.get(result.verdict, "skipped")
                _element(case, tag, message=result.message).text = "\n".join(_evidence(result))
        if report.is_partial:
            # A CI server would otherwise show a cut-off run as green.
            case = _element(suite, "testcase", classname=backend, name="(partial run)")
            missed = counted(report.planned - report.finished, "case")
            _element(case, "error", message=f"partial: {missed} did not run")
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        for attribute, tag in tags.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    # Jenkins' schema has it on each suite only.
    del root.attrib["skipped"]
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _element(parent: ElementTree.Element, tag: str, **attributes: str) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {k: printable(v) for k, v in attributes.items()})


def to_html(report: ConformanceReport) -> str:
    anchors = {(r.name, r.backend): f"case-{at}" for at, r in enumerate(report.results)}
    return page_template(__package__).render(
        report=report, verdicts=VERDICTS, anchors=anchors, tally=Tally
    )
