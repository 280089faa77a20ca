"""The result of `verify`, in each of its forms."""

from luci_interp.golden.report.records import Results
from luci_interp.golden.report.text import format_report


class Report(Results):
    """`str(report)` is the text that the command prints, and Jupyter shows its page."""

    def __str__(self) -> str:
        return format_report(self)

    def __repr__(self) -> str:
        return f"<Report {self.verdict}: {self.summary!r}>"

    def _repr_html_(self) -> str:
        from luci_interp.golden.report.page import notebook_html

        return notebook_html(self)
