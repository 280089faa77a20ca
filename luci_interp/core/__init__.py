"""Types, tensors, graphs and the interpreter. Knows no operator and no file format."""

from luci_interp.core.data_type import DataType
from luci_interp.core.errors import (
    CheckError,
    InputError,
    LuciError,
    ModelError,
    UnsupportedError,
    check,
)
from luci_interp.core.graph import Graph, Node, TensorInfo
from luci_interp.core.kernel import Arity, Kernel
from luci_interp.core.model import Model
from luci_interp.core.tensor import Tensor
from luci_interp.core.tensor_type import AffineQuantization, Array, Shape, TensorType, Value
from luci_interp.core.traits import Trait

__all__ = [
    "AffineQuantization",
    "Arity",
    "Array",
    "CheckError",
    "DataType",
    "Graph",
    "InputError",
    "Kernel",
    "LuciError",
    "Model",
    "ModelError",
    "Node",
    "Shape",
    "Tensor",
    "TensorInfo",
    "TensorType",
    "Trait",
    "UnsupportedError",
    "Value",
    "check",
]
