"""Check a flatbuffer's structure before the bindings, which follow offsets blindly, read it."""

from typing import NamedTuple, TypeAlias

import numpy as np

from luci_interp.core import Array, ModelError
from luci_interp.loaders.circle.schema import enum_names
from luci_interp.loaders.circle.tables import OutsideError, Tables, check_inside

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
    try:
        _Walk(content, format).visit(Tables.root(content), "Model")
    except OutsideError:
        raise ModelError(f"is a cut-off or damaged {format} model") from None


class _Walk:
    def __init__(self, content: memoryview, format: str) -> None:
        self._content = content
        self._format = format
        self._allowance = _MOST_REUSE * len(content)

    def visit(self, tables: Tables, name: str) -> None:
        if not len(tables):
            return
        self._claim(tables.starts, np.maximum(tables.sizes, 4))
        check_inside(self._content, tables.vtables, tables.vtable_sizes)
        for slot in range(min((tables.vtable_sizes.max() - 4) // 2, _MOST_SLOTS)):
            rows, places = tables.fields(slot)
            check_inside(self._content, places, 1)
            if rows.size and (field := _POINTERS.get(name, {}).get(slot)) is not None:
                self._follow(tables, slot, field)

    def _follow(self, tables: Tables, slot: int, field: _Field) -> None:
        if isinstance(field, str):
            self.visit(tables.tables(slot)[1], field)
        elif isinstance(field, _Union):
            rows, members = tables.tables(slot)
            tags = tables.numbers(slot - 1, np.uint8)[rows]
            for tag in set(tags.tolist()):
                self.visit(members[tags == tag], field.names.get(tag, ""))
        elif isinstance(field, _Tables):
            _, starts, lengths = tables.spans(slot)
            self._claim(starts, 4 * lengths)
            self.visit(tables.items(slot), field.name)
        elif field.is_viewed:
            check_inside(self._content, *tables.spans(slot)[1:])
        else:
            _, starts, lengths = tables.spans(slot)
            self._claim(starts, lengths * field.item_size + field.padding)

    def _claim(self, starts: Array, sizes: Array) -> None:
        check_inside(self._content, starts, sizes)
        self._allowance -= int(sizes.sum())
        if self._allowance < 0:
            raise ModelError(f"is a damaged {self._format} model: its parts overlap over and over")
