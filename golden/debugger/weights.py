"""The source's values for a constant of the converted model, such as a layer's weights."""

from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, Node, TensorType, Trait
from luci_interp.golden.align.operation import Constant, Operation
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.region import Region
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.numerics.arrangement import arrangements
from luci_interp.golden.numerics.values import is_float, real_values, relative_error

# Beside these, an operator's weights are the source's own. Others may have been folded into them.
_FOLDS_NOTHING = Trait.COPIES | Trait.CONVERTS | Trait.PADS | Trait.ACTIVATES
# As a share of their norm: constants this near are the same ones, whatever stands beside them.
_NEAR = 0.05


class Original(NamedTuple):
    name: str
    # Real, and in the layout of the converted model's constant.
    values: Array
    grid: TensorType | None


def original_of_constant(walk: Walk, tensor: int) -> Original | None:
    """None if no layer with a counterpart reads it, or if other constants were folded into it."""
    program = walk.program
    for region in walk.regions() if tensor in program.constants else ():
        for operation in region.subject.operations:
            for ours, grid in _as_read(program, operation, tensor):
                if found := _nearest(region, operation, ours, grid):
                    return found
    return None


def _as_read(
    program: Program, operation: Operation, tensor: int
) -> list[tuple[Constant, TensorType | None]]:
    """The constant in real values, with the grid of its codes, if the operation reads it."""
    graph, stored = program.graph, program.constants[tensor]
    decoded = [n.writes[0] for n in graph.readers[tensor] if _decodes(n, tensor)]
    if not {tensor, *decoded}.intersection(operation.node.reads):
        return []
    if is_float(stored.array) or stored.quantization:
        declared = graph.tensors[tensor].type
        return [(stored, declared if declared and declared.is_quantized else None)]
    # ONNX's codes have their scales in other operands, which the float twin has applied.
    return [
        (each, each.grid)
        for each in operation.constants.values()
        if each.grid and each.array.shape == stored.array.shape
    ]


def _decodes(node: Node, tensor: int) -> bool:
    return node.has(Trait.DECODES) and node.reads[0] == tensor


def _nearest(
    region: Region, reader: Operation, ours: Constant, grid: TensorType | None
) -> Original | None:
    real, source = real_values(ours.array, grid), region.reference
    tried = [
        (relative_error(real, values), _name(source.program, operation, at), values)
        for operation in source.operations
        for at, constant in operation.constants.items()
        if constant.array.size == real.size > 0
        for theirs in [_real(constant)]
        if is_float(theirs)
        for values in (each.apply(theirs) for each in arrangements(theirs.shape, real.shape))
    ]
    if not tried:
        return None
    error, name, values = min(tried, key=lambda each: each[0])
    working = [
        [each for each in side.operations if not each.has(_FOLDS_NOTHING)]
        for side in (region.subject, source)
    ]
    is_plain = working[0] == [reader] and sum(not each.has(Trait.ADDS) for each in working[1]) <= 1
    return Original(name, values, grid) if is_plain or error <= _NEAR else None


def _real(constant: Constant) -> Array:
    quantization = constant.quantization
    return np.asarray(quantization.dequantize(constant.array)) if quantization else constant.array


def _name(program: Program, operation: Operation, position: int) -> str:
    operands = operation.node.operands
    tensor = operands[position] if position < len(operands) else None
    return str(operation.node) if tensor is None else program.name(tensor)
