"""Circle's tensors as ours."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Any

from luci_interp.core import (
    AffineQuantization,
    Array,
    CheckError,
    DataType,
    ModelError,
    Shape,
    TensorInfo,
    TensorType,
    UnsupportedError,
    check,
)
from luci_interp.core.tensor_type import OpenShape
from luci_interp.kernels.quantized.ggml import BLOCK_LAYOUTS
from luci_interp.loaders.circle import quantization
from luci_interp.loaders.circle.constants import ConstantReader
from luci_interp.loaders.circle.schema import ELEMENT_TYPES, TYPE_NAMES, ints, text
from luci_interp.loaders.circle.storage import BlockDetails

# NumPy's own limit.
_HIGHEST_RANK = 64


class Role(Enum):
    """What its graph does with a tensor."""

    INPUT = auto()
    RESULT = auto()
    # Read, and written by nothing: a constant or a variable.
    STORED = auto()
    # The same, but read by custom operators alone, which may use it as working memory.
    SCRATCH = auto()
    UNUSED = auto()

    @property
    def is_computed(self) -> bool:
        return self in (Role.INPUT, Role.RESULT)


class TensorReader:
    """Tensors are `TensorT` objects, which `tensor_at` gives by position.

    `warn` takes a tensor's name and what is suspect about it. `marks_ranks` is whether a tensor
    with no shape is a scalar only if it says so.
    """

    def __init__(
        self,
        constants: ConstantReader,
        format: str,
        warn: Callable[[str, str], None],
        tensor_at: Callable[[int], Any],
        marks_ranks: bool,
    ) -> None:
        self._constants = constants
        self._format = format
        self._warn = warn
        self._tensor_at = tensor_at
        self._marks_ranks = marks_ranks

    def read(self, tensor: Any, role: Role) -> TensorInfo:
        name = text(tensor.name)
        type_name = TYPE_NAMES.get(tensor.type, str(tensor.type))
        if type_name in ("RESOURCE", "VARIANT"):
            return TensorInfo(name, container=type_name.lower())
        if self._format == "circle" and tensor.compressionType:
            raise UnsupportedError("HUFFMAN and other compression is not supported")
        quantization.refuse_details(tensor.quantization, self._format)
        try:
            return self._read(tensor, role, type_name, partial(self._warn, name))
        except (CheckError, ValueError) as error:
            cause = error.cause if isinstance(error, CheckError) else error
            raise ModelError(f"tensor '{name}' is damaged: {cause}") from error

    def _read(
        self, tensor: Any, role: Role, type_name: str, warn: Callable[[str], None]
    ) -> TensorInfo:
        shape = ints(tensor.shape)
        check(len(shape) <= _HIGHEST_RANK, f"it has {len(shape)} axes")
        is_variable = bool(tensor.isVariable) and role is not Role.RESULT
        is_stored = not (role.is_computed or is_variable)
        if type_name in BLOCK_LAYOUTS and is_stored and tensor.sparsity is None:
            warn(f"is expanded from {type_name}; ggml's kernels also quantize the other operand")
            element_type = DataType.FLOAT32
        else:
            element_type = _element_type(tensor.type, type_name)
        constant = self._constants.read(tensor, element_type, shape) if is_stored else None
        if not is_stored and self._constants.stored_bytes(tensor).size:
            kind = "variable" if is_variable else role.name.lower()
            warn(f"has data, which is ignored: no {kind} takes its value from the file")
        axes = _open_shape(shape, ints(tensor.shapeSignature) if role.is_computed else (), warn)
        is_unranked = self._marks_ranks and role.is_computed and not (axes or tensor.hasRank)
        declared = TensorType(
            element_type,
            None if is_unranked else axes,
            self._quantization(tensor, element_type, role, constant is not None, warn),
        )
        is_variable |= role is Role.SCRATCH and constant is None
        if is_variable and declared.quantization:
            low, high = element_type.integer_range
            start = declared.quantization.zero_point[0]
            check(low <= start <= high, f"it cannot start at its zero point, {start}")
        sample_shape = tuple(1 if size < 0 else size for size in shape)
        name, recorded = text(tensor.name), _recorded_range(tensor.quantization)
        return TensorInfo(name, declared, constant, is_variable, sample_shape, None, recorded)

    def _quantization(
        self,
        tensor: Any,
        element_type: DataType,
        role: Role,
        is_constant: bool,
        warn: Callable[[str], None],
    ) -> AffineQuantization | None:
        stored = tensor.quantization
        if stored is not None and isinstance(stored.details, BlockDetails):
            if not (is_constant and element_type.is_integer):
                raise UnsupportedError(
                    "blockwise quantization is supported only for constant codes"
                )
            return quantization.read_blocks(stored.details, ints(tensor.shape), self._constant_at)
        if not quantization.has_scales(stored, element_type):
            return None
        if role is Role.UNUSED:
            return quantization.read_leniently(stored)
        return quantization.read_quantization(
            stored, element_type, ints(tensor.shape), is_constant, self._format, warn
        )

    def _constant_at(self, index: int) -> Array:
        tensor = self._tensor_at(index)
        # Its own quantization could lead back to it.
        tensor.quantization = None
        constant = self.read(tensor, Role.STORED).constant
        if constant is None:
            raise UnsupportedError("blockwise quantization needs constant scales and zero points")
        return constant


def _element_type(code: int, type_name: str) -> DataType:
    if code in ELEMENT_TYPES:
        return ELEMENT_TYPES[code]
    if type_name in BLOCK_LAYOUTS:
        raise UnsupportedError(f"type {type_name} is supported only for dense constants")
    reason = ": the format gives no layout for its data" if type_name.startswith("MX") else ""
    raise UnsupportedError(f"type {type_name} is not supported{reason}")


def _open_shape(shape: Shape, signature: Shape, warn: Callable[[str], None]) -> OpenShape:
    fits = len(signature) == len(shape) and all(
        axis < 0 or axis == size for axis, size in zip(signature, shape)
    )
    if signature and not fits:
        warn("has a shape signature that contradicts its shape")
    # Runtimes allocate by the shape; the signature only says which axes may change.
    if len(signature) != len(shape):
        signature = shape = shape or signature
    return tuple(None if min(axis, size) < 0 else size for axis, size in zip(signature, shape))


def _recorded_range(stored: Any) -> tuple[float, float] | None:
    ends = () if stored is None else (stored.min, stored.max)
    if not ends or any(end is None or len(end) != 1 for end in ends):
        return None
    return float(stored.min[0]), float(stored.max[0])
