"""What operators compute. Knows no file format.

Each kernel class, its params class and what those are made of can be imported from here.
They are loaded at the first such import, so that a program that needs none starts quickly.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from luci_interp.kernels._exports import *  # noqa: F403
else:

    def _public_classes() -> dict[str, type]:
        module = importlib.import_module(f"{__name__}._exports")
        return {name: value for name, value in vars(module).items() if isinstance(value, type)}

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return sorted(_public_classes())
        # Python asks here first for a submodule too, perhaps while `_exports` is importing it.
        if name[:1].isupper() and name in (exports := _public_classes()):
            return exports[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *_public_classes()})
