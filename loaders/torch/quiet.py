"""Keep torch's own reports out of ours."""

import io
import logging
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr


@contextmanager
def quietly() -> Iterator[None]:
    """While it traces, torch warns of its own internals, and prints graphs when it fails."""
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)


def in_one_line(error: BaseException) -> str:
    first = re.split(r"\n|\. (?=[A-Z])", str(error).strip())[0]
    return f"{type(error).__name__}: {textwrap.shorten(first, 240)}".removesuffix(": ").rstrip(".")
