"""A subgraph's tensors and operators, with the field names of the bindings' objects.

Only a tensor with a rare field, and each distinct set of options, goes through the bindings.
"""
# ruff: noqa: N815

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from circle_schema.v0_10 import circle
from flatbuffers.table import Table

from luci_interp.core import Array
from luci_interp.loaders.circle.schema import binding
from luci_interp.loaders.circle.tables import Tables

_TENSORS, _OPERATORS = 0, 3


class _Quantization(NamedTuple):
    min: Array | None
    max: Array | None
    scale: Array | None
    zeroPoint: Array | None
    quantizedDimension: int
    detailsType: int = 0
    details: None = None


class _Tensor(NamedTuple):
    shape: Array | None
    type: int
    buffer: int
    name: bytes
    quantization: _Quantization | None
    isVariable: bool
    shapeSignature: Array | None
    hasRank: bool
    sparsity: None = None
    compressionType: int = 0


class Operator(NamedTuple):
    opcodeIndex: int
    inputs: Array | None
    outputs: Array | None
    builtinOptions: Any
    customOptions: Array | None
    intermediates: Array | None
    largeCustomOptionsOffset: int
    largeCustomOptionsSize: int
    builtinOptions2: Any
    has_quant_spec: bool


def tensors_of(graph: Tables, in_full: Callable[[int], Any]) -> list[Any]:
    """`in_full` gives the `TensorT` at a position."""
    tables = graph.items(_TENSORS)
    rows, records = tables.tables(4)
    quantizations: list[_Quantization | None] = [None] * len(tables)
    scales = (records.vectors(slot, "<f4") for slot in range(3))
    axes = records.numbers(6, "<i4").tolist()
    for row, *fields in zip(rows.tolist(), *scales, records.vectors(3, "<i8"), axes):
        quantizations[row] = _Quantization(*fields)
    found: list[Any] = list(
        map(
            _Tensor,
            tables.vectors(0, "<i4"),
            tables.numbers(1, np.int8).tolist(),
            tables.numbers(2, "<u4").tolist(),
            [b"" if name is None else name.tobytes() for name in tables.vectors(3, np.uint8)],
            quantizations,
            (tables.numbers(5, np.uint8) != 0).tolist(),
            tables.vectors(7, "<i4"),
            (tables.numbers(8, np.uint8) != 0).tolist(),
        )
    )
    # Sparsity, compression or external data, and scales that are not affine.
    is_rare = tables.has(6) | tables.has(10)
    is_rare[rows] |= records.has(4)
    for row in np.flatnonzero(is_rare).tolist():
        found[row] = in_full(row)
    return found


def operators_of(graph: Tables) -> list[Operator]:
    tables = graph.items(_OPERATORS)
    return list(
        map(
            Operator,
            tables.numbers(0, "<u4").tolist(),
            tables.vectors(1, "<i4"),
            tables.vectors(2, "<i4"),
            _options(tables, 4, circle.BuiltinOptions.BuiltinOptionsCreator),
            tables.vectors(5, np.uint8),
            tables.vectors(8, "<i4"),
            tables.numbers(9, "<u8").tolist(),
            tables.numbers(10, "<u8").tolist(),
            _options(tables, 12, circle.BuiltinOptions2.BuiltinOptions2Creator),
            _quant_specs(tables).tolist(),
        )
    )


def has_quant_spec(view: Any) -> bool:
    """For an `Operator` of the bindings."""
    return bool(_quant_specs(Tables.at(view))[0])


def _quant_specs(operators: Tables) -> Array:
    """The bindings lack this field of TFLite's FullyConnectedOptions."""
    (rows, options), found = operators.tables(4), np.zeros(len(operators), bool)
    tags = operators.numbers(3, np.uint8)[rows]
    is_dense = tags == binding("BuiltinOptions").FullyConnectedOptions
    found[rows[is_dense]] = options[is_dense].numbers(5, "<u4") != 0
    return found


def _options(operators: Tables, slot: int, create: Callable[[int, Table], Any]) -> list[Any]:
    """Operators whose options are the same plain numbers share one object."""
    found: list[Any] = [None] * len(operators)
    known: dict[tuple[int, int, bytes], Any] = {}
    (rows, tables), content = operators.tables(slot), operators.content
    tags = operators.numbers(slot - 1, np.uint8)[rows]
    columns = (rows, tags, tables.starts, tables.vtables, tables.sizes)
    for row, tag, start, vtable, size in zip(*(each.tolist() for each in columns)):
        key = tag, vtable, bytes(content[start + 4 : start + size])
        found[row] = known.get(key)
        if found[row] is None and (options := create(tag, Table(content, start))):
            found[row] = options
            if all(isinstance(each, int | float | None) for each in vars(options).values()):
                known[key] = options
    return found
