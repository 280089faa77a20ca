"""The table from an operator, such as "aten.add.Tensor", to the function that translates it."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias, TypeVar

from luci_interp.loaders.translation import import_mappings

# Takes an `AtenNode` and the operator's arguments in its schema's order. Gives its results.
Translator: TypeAlias = Callable[..., Any]
Function = TypeVar("Function", bound=Translator)

_TABLE: dict[str, Translator] = {}


def maps(*overloads: str, namespace: str = "aten") -> Callable[[Function], Function]:
    """An operator's default overload goes by the operator's name alone."""

    def register(translator: Function) -> Function:
        for overload in overloads:
            if _TABLE.setdefault(f"{namespace}.{overload}", translator) is not translator:
                raise ValueError(f"{overload} is mapped twice")
        return translator

    return register


@cache
def table() -> dict[str, Translator]:
    import_mappings(f"{__package__}.operators")
    return dict(_TABLE)


def name_of(target: Any) -> str:
    """Sizes are computed by Python's own functions, such as "python.floordiv"."""
    if hasattr(target, "_schema"):
        return str(target).removesuffix(".default")
    return f"{getattr(target, 'namespace', 'python')}.{getattr(target, '__name__', target)}"
