"""Fill the templates of a web page."""

from __future__ import annotations

from collections.abc import Callable
from importlib.resources import files
from typing import TYPE_CHECKING

from luci_interp.golden.output.text import printable

if TYPE_CHECKING:
    import jinja2


def page_template(package: str, **filters: Callable[..., str]) -> jinja2.Template:
    """The package's `page.html`. Every value that it shows is escaped."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(package) / name).read_text("utf-8")),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= filters
    return environment.get_template("page.html")


def _as_text(value: object) -> object:
    """Spell out control characters and lone surrogates in all but the templates' own markup."""
    return value if hasattr(value, "__html__") else printable(value)
