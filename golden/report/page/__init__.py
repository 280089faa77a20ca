"""A report as one self-contained web page."""

from luci_interp.golden.report.page.document import notebook_html, render_page

__all__ = ["notebook_html", "render_page"]
