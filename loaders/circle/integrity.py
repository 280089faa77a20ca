"""Check a flatbuffer's structure before the bindings, which follow offsets blindly, read it."""

import struct
from typing import NamedTuple, TypeAlias

from luci_interp.core import ModelError
from luci_interp.loaders.circle.schema import enum_names

# Parts may be shared, so a small file can describe a vast model. Real writers share next to none.
_MOST_REUSE = 16
# No table of the schema has more fields.
_MOST_SLOTS = 20


class _Vector(NamedTuple):
    item_size: int
    # A string ends in a NUL that its length leaves out.
    padding: int = 0
    # Weights are only viewed, so sharing them costs nothing.
    is_viewed: bool = False


class _Tables(NamedTuple):
    name: str


class _Union(NamedTuple):
    """The slot before it holds the tag, which says which table this is."""

    names: dict[int, str]


_Field: TypeAlias = _Vector | _Tables | _Union | str

_TEXT, _BYTES, _WORDS = _Vector(1, padding=1), _Vector(1), _Vector(4)
_SPARSE_INDICES = _Union(enum_names("SparseIndexVector"))

# By table and slot, the fields that point elsewhere in the file. A plain string names a table.
_POINTERS: dict[str, dict[int, _Field]] = {
    "Model": {
        1: _Tables("OperatorCode"),
        2: _Tables("SubGraph"),
        3: _TEXT,
        4: _Tables("Buffer"),
        5: _WORDS,
        6: _Tables("Metadata"),
        7: _Tables("SignatureDef"),
        8: _Tables("ExternalBufferGroup"),
        9: _Tables("ExternalBuffer"),
    },
    "ExternalBufferGroup": {0: _TEXT},
    "ExternalBuffer": {4: _TEXT},
    "OperatorCode": {1: _TEXT},
    "SubGraph": {0: _Tables("Tensor"), 1: _WORDS, 2: _WORDS, 3: _Tables("Operator"), 4: _TEXT},
    "Buffer": {0: _Vector(1, is_viewed=True)},
    "Metadata": {0: _TEXT},
    "SignatureDef": {0: _Tables("TensorMap"), 1: _Tables("TensorMap"), 2: _TEXT},
    "TensorMap": {0: _TEXT},
    "Tensor": {
        0: _WORDS,
        3: _TEXT,
        4: "QuantizationParameters",
        6: "SparsityParameters",
        7: _WORDS,
        9: _Tables("VariantSubType"),
    },
    "VariantSubType": {0: _WORDS},
    "QuantizationParameters": {
        0: _WORDS,
        1: _WORDS,
        2: _WORDS,
        3: _Vector(8),
        5: _Union({1: "CustomQuantization", 2: "Blocks", 3: "Blocks"}),
    },
    # Where such a table has a fourth field, it is a vector of sizes or axes.
    "Blocks": {3: _WORDS},
    "CustomQuantization": {0: _BYTES},
    "SparsityParameters": {0: _WORDS, 1: _WORDS, 2: _Tables("DimensionMetadata")},
    "DimensionMetadata": {3: _SPARSE_INDICES, 5: _SPARSE_INDICES},
    "Int32Vector": {0: _WORDS},
    "Uint16Vector": {0: _Vector(2)},
    "Uint8Vector": {0: _BYTES},
    "Operator": {
        1: _WORDS,
        2: _WORDS,
        4: _Union(enum_names("BuiltinOptions")),
        5: _BYTES,
        7: _BYTES,
        8: _WORDS,
        12: _Union(enum_names("BuiltinOptions2")),
    },
    "BucketizeOptions": {0: _WORDS},
    "ConcatEmbeddingsOptions": {1: _WORDS, 2: _WORDS},
    "ReshapeOptions": {0: _WORDS},
    "RunModelOptions": {0: _TEXT, 1: _TEXT},
    "SqueezeOptions": {0: _WORDS},
    "StableHLOCompositeOptions": {0: _TEXT, 2: _BYTES},
    "StablehloCustomCallOptions": {0: _TEXT, 2: _TEXT, 4: _WORDS, 5: _BYTES},
    "VarHandleOptions": {0: _TEXT, 1: _TEXT},
}


def check_integrity(content: memoryview, format: str) -> None:
    """Refuse a file with a part that ends outside it, or that is far larger once unshared."""
    walk = _Walk(content, format)
    walk.table(walk.follow(0), "Model")


class _Walk:
    def __init__(self, content: memoryview, format: str) -> None:
        self._content = content
        self._format = format
        self._allowance = _MOST_REUSE * len(content)

    def table(self, start: int, name: str) -> None:
        vtable = start - self._read("<i", start)[0]
        vtable_size, size = self._read("<2H", vtable)
        self._claim(start, max(size, 4))
        pointers = _POINTERS.get(name, {})
        slot_count = min(max(vtable_size - 4, 0) // 2, _MOST_SLOTS)
        self._check_inside(vtable, vtable_size)
        slots = self._read(f"<{slot_count}H", vtable + 4)
        self._check_inside(start + max(slots, default=0), 1)
        for slot, field in pointers.items():
            if slot >= slot_count or not slots[slot]:
                continue
            if isinstance(field, _Union):
                tag = self._read("B", start + slots[slot - 1])[0] if slots[slot - 1] else 0
                field = field.names.get(tag, "")
            self._visit(self.follow(start + slots[slot]), field)

    def follow(self, pointer: int) -> int:
        return pointer + self._read("<I", pointer)[0]

    def _visit(self, start: int, field: _Vector | _Tables | str) -> None:
        if isinstance(field, str):
            self.table(start, field)
            return
        (length,) = self._read("<I", start)
        if isinstance(field, _Tables):
            self._claim(start + 4, 4 * length)
            for pointer in range(start + 4, start + 4 + 4 * length, 4):
                self.table(self.follow(pointer), field.name)
        elif field.is_viewed:
            self._check_inside(start + 4, length)
        else:
            self._claim(start + 4, length * field.item_size + field.padding)

    def _read(self, layout: str, start: int) -> tuple[int, ...]:
        self._check_inside(start, struct.calcsize(layout))
        return struct.unpack_from(layout, self._content, start)

    def _claim(self, start: int, size: int) -> None:
        self._check_inside(start, size)
        self._allowance -= size
        if self._allowance < 0:
            raise ModelError(f"is a damaged {self._format} model: its parts overlap over and over")

    def _check_inside(self, start: int, size: int) -> None:
        if start < 0 or start + size > len(self._content):
            raise ModelError(f"is a cut-off or damaged {self._format} model")
