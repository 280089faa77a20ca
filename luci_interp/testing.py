"""`verify` for pytest."""

from __future__ import annotations

from typing import Any

from luci_interp.golden.data import Inputs
from luci_interp.golden.report.report import Report
from luci_interp.golden.verify.entry import verify
from luci_interp.loaders import ModelSource

__all__ = ["assert_equivalent"]


def assert_equivalent(
    source: ModelSource, converted: ModelSource | None = None, inputs: Inputs = None, **options: Any
) -> Report:
    """Raise `AssertionError`, with the report as its message, unless `verify` passes.

    An inconclusive comparison does not pass. The options are `verify`'s keywords.
    """
    __tracebackhide__ = True
    report = verify(source, converted, inputs, **options)
    if report.verdict != "pass":
        raise AssertionError(str(report))
    return report
