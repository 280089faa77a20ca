import math

import pytest

from luci_interp.golden.report.page import notebook_html, render_page
from tests.golden.report.page.reports import layer, report
from tests.support.browser import browser  # noqa: F401

CSS = "css selector"
OWN_ERRORS = {2: 9e-7, 9: None, 10: 1e-3, 11: math.inf, 30: 0.0, 100: 2e-10}


@pytest.fixture
def show(browser, tmp_path):  # noqa: F811
    def open_markup(markup):
        path = tmp_path / "report.html"
        path.write_text(markup, "utf-8")
        browser.get(path.as_uri())
        return browser

    # A click can return before the page has followed it.
    browser.implicitly_wait(10)
    yield open_markup
    assert browser.get_log("browser") == []


@pytest.fixture
def page(show):
    return show(render_page(report(layers=[layer(*each) for each in OWN_ERRORS.items()])))


def sorted_by(page, title):
    page.find_element("xpath", f"//table[@id='layer-table']//button[.='{title}']").click()
    return [int(cell.text) for cell in page.find_elements(CSS, "#layer-table td:first-child")]


def test_the_table_sorts_numbers_as_numbers_with_empty_cells_last(page):
    assert sorted_by(page, "Own") == [30, 100, 2, 10, 11, 9]
    assert sorted_by(page, "Own") == [11, 10, 2, 100, 30, 9]
    assert sorted_by(page, "Index") == [2, 9, 10, 11, 30, 100]
    assert sorted_by(page, "Tensor") == [2, 9, 10, 11, 30, 100]
    assert sorted_by(page, "Tensor") == [100, 30, 11, 10, 9, 2]
    assert [header.text for header in page.find_elements(CSS, "[aria-sort]")] == ["Tensor"]


def test_the_plot_names_the_layer_under_the_pointer_and_leads_to_its_row(page):
    from selenium.webdriver import ActionChains

    sorted_by(page, "Own")
    plot = page.find_element(CSS, "#plot > svg")
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", plot)
    ActionChains(page, duration=0).move_to_element_with_offset(plot, -40, 0).perform()
    assert page.find_element(CSS, "#plot output").text.startswith("10 ADD · own 1.00e-03")
    ActionChains(page).click().perform()
    assert page.find_element(CSS, "tr:target td").text == "10"


def test_a_mark_brings_its_row_of_a_long_table_into_view(show):
    layers = [layer(at, verdict="fail" if at == 1500 else "pass") for at in range(2000)]
    page = show(render_page(report(layers=layers)))
    page.find_element(CSS, "#plot a circle").click()
    row, box = (page.find_element(CSS, each) for each in ("tr:target", ".long"))
    assert row.get_attribute("id") == "layer-1500"
    assert 0 < row.rect["y"] - box.rect["y"] < box.rect["height"]


def test_long_names_do_not_widen_a_narrow_window(show):
    page = show(render_page(report("<script>" * 40)))
    page.set_window_size(500, 900)
    spill = page.execute_script(
        "const e = document.documentElement; return e.scrollWidth - e.clientWidth"
    )
    page.set_window_size(1200, 900)
    assert spill == 0


def test_in_a_notebook_the_page_sorts_and_its_links_stay_in_the_frame(show):
    page = show('<meta charset="utf-8">' + notebook_html(report()))
    page.switch_to.frame(0)
    page.find_element("link text", "Files and settings").click()
    assert page.find_element(CSS, ":target").get_attribute("id") == "run"
    sorted_by(page, "Index")
    assert sorted_by(page, "Index") == [1, 0]
