import math
import re

import pytest

from luci_interp.golden.report.page.plot import plot_layers
from tests.golden.report.page.reports import layer


def dots(plot):
    return [(float(x), float(y)) for x, y in re.findall(r"M(\S+) ([\d.]+)h", plot.own)]


def test_each_error_lies_on_the_line_that_names_it():
    errors = {"1e-7": 1e-7, "1e-4": 1e-4, "1e-2": 1e-2, "0": 0.0, "∞": math.inf}
    plot = plot_layers([layer(at, own) for at, own in enumerate(errors.values())])
    lines = {tick.label: tick.at for tick in plot.y_ticks}
    assert dots(plot) == list(zip([10, 30, 50, 70, 90], map(lines.get, errors)))
    assert lines["∞"] < lines["1e-2"] < lines["1e-7"] < lines["0"]
    assert lines["1e-4"] == pytest.approx(0.6 * lines["1e-2"] + 0.4 * lines["1e-7"], abs=0.1)


@pytest.mark.parametrize("errors", [[0.0], [math.nan], [1.0], [5e-324, 1e308], [0.0, math.inf]])
def test_any_errors_fit_in_the_plot(errors):
    plot = plot_layers([layer(0, own, allowed_error=None, inherited_error=None) for own in errors])
    assert [0 <= y <= 100 for _, y in dots(plot)] == [True] * len(errors)
    assert 1 <= len(plot.y_ticks) <= 11


def test_a_missing_figure_leaves_a_gap():
    plot = plot_layers([layer(0), layer(1, None, allowed_error=None), layer(2), layer(3)])
    assert [x for x, _ in dots(plot)] == [12.5, 62.5, 87.5]
    assert plot.allowed == "M0 0H25M50 0H75V0H100"


def test_layers_that_do_not_pass_are_marked():
    plot = plot_layers([layer(3), layer(5, 0.1, "warning"), layer(8, None, "fail")])
    assert [(mark.layer.index, mark.y) for mark in plot.marks] == [(5, 0), (8, None)]
    assert [tick.label for tick in plot.x_ticks] == ["3", "5", "8"]


def test_no_figures_make_no_plot():
    assert plot_layers([layer(0, None, allowed_error=None, inherited_error=None)]) is None
