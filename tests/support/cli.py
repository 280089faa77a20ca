"""Run the command line in this process."""

import contextlib
import io
from typing import NamedTuple

from luci_interp.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def cli(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, out.getvalue(), err.getvalue())


def assert_refused(outcome, *parts):
    """Exit status 2, and one line that has each of the parts."""
    assert outcome.status == 2
    assert outcome.err.count("\n") == 1
    assert "a fault in luci-interp" not in outcome.err
    for part in parts:
        assert str(part) in outcome.err
