"""Fill the templates."""

import html
import json
from pathlib import PurePath

from luci_interp.golden.output.templates import page_template
from luci_interp.golden.output.text import counted, printable
from luci_interp.golden.report.lossy_text import accuracy_line, details, expected, flips_line
from luci_interp.golden.report.page.diagram import draw
from luci_interp.golden.report.page.evidence import illustrate
from luci_interp.golden.report.page.names import shorten_all
from luci_interp.golden.report.page.plot import plot_layers
from luci_interp.golden.report.page.tables import layer_columns, output_columns, step_table
from luci_interp.golden.report.records import Results
from luci_interp.golden.report.text import coverage_line
from luci_interp.loaders import FORMATS

# Pictures take up to 60 kB a finding, and a badly quantized model has hundreds of findings.
MOST_ILLUSTRATED = 20
_FILE_COLUMNS = 40

_FRAME_STYLE = "width: calc(100% - 2px); height: 44rem; border: 1px solid #8884; resize: vertical"


def render_page(report: Results) -> str:
    """A whole HTML document, which loads nothing and can be read without JavaScript."""
    return _render(report, is_framed=False)


def notebook_html(report: Results) -> str:
    """The page in a frame, which keeps its styles, ids and script apart from the notebook's."""
    # Viewers drop the frames of a notebook that they do not trust, so the verdict stands outside.
    headline = f"<p><b>{report.verdict.upper()}</b> {html.escape(printable(report.summary))}</p>"
    page = html.escape(_render(report, is_framed=True))
    return (
        f'{headline}<iframe title="luci-interp report" sandbox="allow-scripts" '
        f'style="{_FRAME_STYLE}" srcdoc="{page}"></iframe>'
    )


def _render(report: Results, is_framed: bool) -> str:
    channels_first = FORMATS[report.source.format].channels_first
    latent = [each for each in report.latent if each not in report.findings]
    findings = [*latent, *report.findings]
    shown = [(at, each.evidence) for at, each in enumerate(findings) if each.evidence]
    places = [(at, each.neighbourhood) for at, each in enumerate(findings) if each.neighbourhood]
    return page_template(__package__, counted=counted, setting=_setting).render(
        report=report,
        is_framed=is_framed,
        pictures={at: illustrate(each, channels_first) for at, each in shown[:MOST_ILLUSTRATED]},
        latent=latent,
        coverage=coverage_line(report),
        diagrams={at: draw(each) for at, each in places[:MOST_ILLUSTRATED]},
        accuracy=[line for line in (accuracy_line(report), flips_line(report)) if line],
        advice=[(each, expected(each), details(report, each)) for each in report.advice],
        sides=_sides(report),
        most_illustrated=MOST_ILLUSTRATED,
        outputs=output_columns(report.outputs + report.scores, report.samples),
        steps=step_table(report.steps),
        plot=plot_layers(report.layers),
        layers=layer_columns(report.layers),
    )


def _sides(report: Results) -> tuple[str, str]:
    if report.backend and any(each.blames == "runtime" for each in report.findings + report.latent):
        return "luci-interp", f"Backend: {report.backend}"
    if report.converted is None:
        return f"Golden: {report.golden}", "luci-interp"
    source, converted = (PurePath(each.path).name for each in (report.source, report.converted))
    short = shorten_all((source, converted), _FILE_COLUMNS)
    return f"Source: {short[source]}", f"Converted: {short[converted]}"


def _setting(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
