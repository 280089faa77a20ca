"""A reference interpreter that verifies converted ONNX, circle and TFLite models."""

from luci_interp.core import (
    AffineQuantization,
    CheckError,
    DataType,
    InputError,
    Kernel,
    LuciError,
    Model,
    ModelError,
    Tensor,
    TensorType,
    UnsupportedError,
    check,
)
from luci_interp.core.interpreter import Interpreter
from luci_interp.loaders import load

__all__ = [
    "AffineQuantization",
    "CheckError",
    "DataType",
    "InputError",
    "Interpreter",
    "Kernel",
    "LuciError",
    "Model",
    "ModelError",
    "Tensor",
    "TensorType",
    "UnsupportedError",
    "check",
    "load",
]
