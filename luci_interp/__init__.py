"""A reference interpreter that verifies converted ONNX, circle and TFLite models."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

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
from luci_interp.loaders import load
from luci_interp.loaders.custom import custom_operator

if TYPE_CHECKING:
    from luci_interp.golden.report.report import Report
    from luci_interp.golden.verify.entry import verify
    from luci_interp.kernels.elementwise.ascend import cast_to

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

# Imported on first use, so that `import luci_interp` stays quick.
_LAZY = {
    "Report": "golden.report.report",
    "cast_to": "kernels.elementwise.ascend",
    "verify": "golden.verify.entry",
}
_SUBMODULES = ("backend", "kernels", "testing")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _LAZY:
        return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
