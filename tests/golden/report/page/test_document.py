from html.parser import HTMLParser
from importlib.resources import files

import pytest

import luci_interp
from luci_interp.golden.output.text import printable
from luci_interp.golden.report.neighbourhood import Neighbourhood, Step
from luci_interp.golden.report.page import notebook_html, render_page
from luci_interp.golden.report.page.document import MOST_ILLUSTRATED
from luci_interp.golden.report.records import Coverage, Finding
from tests.golden.report.page.reports import layer, report


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self.text += data

    def values(self, *names):
        return [value for name, value in self.attributes if name in names]


def test_a_real_fault_is_told_first_and_the_page_needs_no_other_file():
    examples = files("luci_interp.examples")
    found = luci_interp.verify(examples / "model.onnx", examples / "faulty.circle", layers=True)
    page, finding = Parsed(render_page(found)), found.findings[0]
    told = [
        found.summary,
        "First fault",
        finding.cause,
        finding.description,
        found.next_command,
        "Converted - golden",
        "Max error",
        "Error by layer",
        found.layers[-1].operator,
        found.source.sha256,
        found.converted.sha256,
        f"numpy {found.versions['numpy']}",
    ]
    places = [page.text.index(each) for each in told]
    assert places == sorted(places)
    targets = {f"#{name}" for name in page.values("id")}
    links = {link for link in page.values("href", "src") if not link.startswith("data:")}
    assert links
    assert links <= targets


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("<script>alert(1)</script>", None),
        ('"><img src=x onerror=alert(1)>', None),
        ("</title></svg>{{ 7 * 7 }}&amp;", None),
        ("../x", None),
        ("层/é", None),
        ("\x1b[31mred\n", r"\x1b[31mred\n"),
        ("lone\udc80\u202e", r"lone\udc80\u202e"),
    ],
)
def test_names_stay_text(name, shown):
    markup = render_page(report(name))
    page, plain = Parsed(markup), Parsed(render_page(report("harmless")))
    assert page.tags == plain.tags
    # The list of inputs is shown as JSON, which has escapes of its own.
    assert page.text.count(shown or name) >= plain.text.count("harmless") - 1
    assert markup.replace("\n", "").isprintable()
    assert Parsed(notebook_html(report(name))).tags == ["p", "b", "iframe"]


def test_a_notebook_gets_no_style_and_no_id():
    outer = Parsed(notebook_html(report()))
    assert outer.text == "FAIL logits differs"
    assert not outer.values("id", "class")
    assert "First fault" in Parsed(*outer.values("srcdoc")).text


def test_only_lossy_layers_have_the_columns_of_quantization():
    lossy = [layer(0, cost_rank=1, clipped=0.125, collapsed_channels=3)]
    with_them, without = (Parsed(render_page(report(layers=e))).text for e in (lossy, [layer(0)]))
    for words in ("Cost rank", "Clipped", "12.50%", "Zeroed channels"):
        assert words in with_them
        assert words not in without


def test_a_report_of_nothing_says_so():
    empty = {name: [] for name in ("outputs", "layers", "findings", "notes", "warnings")}
    page = Parsed(render_page(report(verdict="inconclusive", converted=None, **empty)))
    assert page.text.split()[0] == "INCONCLUSIVE:"
    assert "No layers were compared" in page.text
    assert not {"table", "svg", "img"} & set(page.tags)


def test_a_fault_in_no_operator_is_told_without_pictures():
    page = Parsed(render_page(report(findings=[Finding([], [], None, "outputs are swapped")])))
    assert "the model's inputs or outputs" in page.text
    assert "Cause" not in page.text
    assert "img" not in page.tags


def test_thousands_of_layers_and_many_findings_make_a_small_page(rng):
    layers = [layer(at, own) for at, own in enumerate(rng.lognormal(-16, 1, 2000))]
    markup = render_page(report(layers=layers, findings=report().findings * 50))
    page = Parsed(markup)
    assert len(markup.encode()) < 800_000
    assert "sum1999" in page.text
    assert page.tags.count("article") == 50
    assert page.tags.count("details") == MOST_ILLUSTRATED
    assert f"Only the first {MOST_ILLUSTRATED} tensors are drawn" in page.text


def drawn(name):
    steps = [Step(at, name, "[2]", name, name, "suspect", tuple(range(at))) for at in range(2)]
    return Finding([], [], None, "", neighbourhood=Neighbourhood(steps, steps, {0: 0}, 1, 1))


@pytest.mark.parametrize(
    "name", ["</title></svg><script>alert(1)</script>", "\x1b[31m\udc80{{ 7 }}"]
)
def test_names_in_the_graphs_stay_text(name):
    markup, plain = (render_page(report(findings=[drawn(each)])) for each in (name, "harmless"))
    assert Parsed(markup).tags == Parsed(plain).tags
    assert printable(name) in Parsed(markup).text
    assert markup.replace("\n", "").isprintable()


def test_latent_findings_and_coverage_stand_right_under_the_headline():
    latent, coverage = [drawn("rare")], Coverage(5, 3, 1, [4])
    page = Parsed(
        render_page(report(verdict="pass", findings=[], latent=latent, coverage=coverage))
    )
    told = ["Covered: 4 of 5 operators", "Latent", "first to differ", "Warnings"]
    places = [page.text.index(each) for each in told]
    assert places == sorted(places)


def test_a_latent_finding_that_fails_is_told_once():
    failure = report()
    page = Parsed(render_page(report(findings=failure.findings, latent=failure.findings)))
    assert page.tags.count("article") == 1
