"""A reference interpreter that verifies converted ONNX, circle and TFLite models."""

# Every name is imported on first use, so that the command starts quickly and can be interrupted.
import importlib

# Type checkers know the name; `typing` itself takes a while to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from luci_interp.core import (
        AffineQuantization,
        Arity,
        CheckError,
        DataType,
        InputError,
        Kernel,
        LuciError,
        Model,
        ModelError,
        Tensor,
        TensorType,
        Trait,
        UnsupportedError,
        check,
    )
    from luci_interp.core.context import Limits
    from luci_interp.core.domains import Index, Within
    from luci_interp.core.interpreter import Interpreter
    from luci_interp.core.scalar_type import ScalarType
    from luci_interp.golden.report.report import Report
    from luci_interp.golden.verify.entry import verify
    from luci_interp.kernels.elementwise.ascend import cast_to
    from luci_interp.loaders import load
    from luci_interp.loaders.custom import custom_operator

__all__ = [
    "AffineQuantization",
    "Arity",
    "CheckError",
    "DataType",
    "Index",
    "InputError",
    "Interpreter",
    "Kernel",
    "Limits",
    "LuciError",
    "Model",
    "ModelError",
    "Report",
    "ScalarType",
    "Tensor",
    "TensorType",
    "Trait",
    "UnsupportedError",
    "Within",
    "cast_to",
    "check",
    "custom_operator",
    "load",
    "verify",
]

# The other names are `core`'s.
_HOMES = {
    "Index": "core.domains",
    "Interpreter": "core.interpreter",
    "Limits": "core.context",
    "Report": "golden.report.report",
    "ScalarType": "core.scalar_type",
    "Within": "core.domains",
    "cast_to": "kernels.elementwise.ascend",
    "custom_operator": "loaders.custom",
    "load": "loaders",
    "verify": "golden.verify.entry",
}
_SUBMODULES = ("backend", "core", "kernels", "loaders", "testing")


def __getattr__(name: str) -> "Any":
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in __all__:
        home = importlib.import_module(f"{__name__}.{_HOMES.get(name, 'core')}")
        return globals().setdefault(name, getattr(home, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
