"""Samsung's generated bindings, and the names of their enums' values."""

from __future__ import annotations

from typing import Any

from circle_schema.v0_10 import circle

from luci_interp.core import DataType


def binding(name: str) -> Any:
    """A class of the schema. `Tensor` reads in place; `TensorT` is an object to edit and pack."""
    return getattr(getattr(circle, name.removesuffix("T")), name)


def enum_names(enum: str) -> dict[int, str]:
    return {code: name for name, code in vars(binding(enum)).items() if not name.startswith("_")}


OPERATOR_NAMES = enum_names("BuiltinOperator")
OPERATOR_CODES = {name: code for code, name in OPERATOR_NAMES.items()}
TYPE_NAMES = enum_names("TensorType")
ELEMENT_TYPES = {
    code: DataType[name] for code, name in TYPE_NAMES.items() if name in DataType.__members__
}
TYPE_CODES = {element_type: code for code, element_type in ELEMENT_TYPES.items()}

# An operator code above this one is stored in the newer, wider field.
WIDE_OPERATOR_CODE = 127


def text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def ints(vector: Any) -> tuple[int, ...]:
    return () if vector is None else tuple(vector.tolist())
