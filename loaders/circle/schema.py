"""Samsung's generated bindings, and the names of their enums' values."""

import struct
from functools import cache
from typing import Any, NamedTuple

from circle_schema.v0_10 import circle

from luci_interp.core import DataType


@cache
def binding(name: str) -> Any:
    """A class of the schema. `Tensor` reads in place; `TensorT` is an object to edit and pack."""
    return getattr(getattr(circle, name.removesuffix("T")), name)


def enum_names(enum: str) -> dict[int, str]:
    return {code: name for name, code in vars(binding(enum)).items() if not name.startswith("_")}


OPERATOR_NAMES = enum_names("BuiltinOperator")
OPERATOR_CODES = {name: code for code, name in OPERATOR_NAMES.items()}
# TFLite's newest types, which circle lacks or numbers otherwise.
TFLITE_TYPE_CODES = {"INT2": 19, "UINT4": 20, "FLOAT8E4M3FN": 21, "FLOAT8E5M2": 22}
TYPE_NAMES = {code: name for name, code in TFLITE_TYPE_CODES.items()} | enum_names("TensorType")
ELEMENT_TYPES = {
    code: DataType[name] for code, name in TYPE_NAMES.items() if name in DataType.__members__
}
TYPE_CODES = {element_type: code for code, element_type in ELEMENT_TYPES.items()}

# ONE writes schema version 0, and TFLite loads no other than this.
TFLITE_VERSION = 3
# An operator code above this one is stored in the newer, wider field.
WIDE_OPERATOR_CODE = 127


class OperatorKind(NamedTuple):
    name: str
    is_custom: bool

    @property
    def label(self) -> str:
        """The name, marked if a custom operator would otherwise pass for a builtin."""
        is_ambiguous = self.is_custom and (self.name in OPERATOR_CODES or not self.name)
        return f"CUSTOM({self.name})" if is_ambiguous else self.name


def format_in(content: memoryview) -> str:
    return "circle" if bytes(content[4:8]) == b"CIR0" else "tflite"


def operator_kind(narrow: int, wide: int, custom: bytes | None, format: str) -> OperatorKind:
    """What an operator code stands for, from its older and its newer number."""
    # TFLite's maximum of the two fields would read circle's negative codes as ADD.
    if format == "tflite" and narrow > 0:
        number = max(narrow, wide)
    else:
        number = wide if narrow in (0, WIDE_OPERATOR_CODE) else narrow
    name = OPERATOR_NAMES.get(number, f"BUILTIN_{number}")
    is_custom = name == "CUSTOM"
    return OperatorKind(text(custom) if is_custom else name, is_custom)


def unpack_all(view: Any, table: str) -> list[Any]:
    """The objects of a vector that is named after its table, such as a `Model`'s "Buffer"s."""
    item, count = getattr(view, f"{table}s"), getattr(view, f"{table}sLength")()
    return [binding(f"{table}T").InitFromObj(item(at)) for at in range(count)]


def number_at(table: Any, slot: int, layout: str = "<I") -> int:
    """A field that the bindings lack, 0 if it is left out."""
    offset = table.Offset(4 + 2 * slot)
    return int(struct.unpack_from(layout, table.Bytes, table.Pos + offset)[0]) if offset else 0


def text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def ints(vector: Any) -> tuple[int, ...]:
    return () if vector is None else tuple(vector.tolist())
