"""Legal operators that LiteRT runs with no error, but to wrong values."""

from collections.abc import Callable
from typing import Any, NamedTuple

from luci_interp.core import DataType, Graph, Model, Node, TensorType
from luci_interp.core.data_type import QUANTIZED, QUANTIZED_8
from luci_interp.kernels.common.block_quantization import BlockQuantization
from luci_interp.loaders.circle.schema import OPERATOR_CODES, binding
from luci_interp.loaders.files import content_of

F32, U8, I8, I16 = DataType.FLOAT32, DataType.UINT8, DataType.INT8, DataType.INT16
I4, I2 = DataType.INT4, DataType.INT2

# The types of weights that it reads rightly, by operator and by the type of the input.
_WEIGHT_TYPES = {
    "CONV_2D": {F32: {F32, U8, I8, I4}, U8: {U8}, I8: {I8, I4}, I16: {I8, I4}},
    "DEPTHWISE_CONV_2D": {F32: {F32, I8}, U8: {U8}, I8: {I8, I4}, I16: {I8}},
    "TRANSPOSE_CONV": {F32: {F32, I8}, U8: {U8}, I8: {I8}, I16: {I8}},
    "FULLY_CONNECTED": {F32: {F32, U8, I8, I4, I2}, U8: {U8}, I8: {I8, I4, I2}, I16: {I8, I4, I2}},
    "BATCH_MATMUL": {F32: {F32, I8}, I8: {I8}, I16: {I8, I16}},
    "PRELU": {F32: {F32}, U8: {U8}, I8: {I8}, I16: {I8}},
}
# The types that it takes for quantized, with a scale of zero if the file gives none.
_ALWAYS_QUANTIZED = {
    **dict.fromkeys(("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "PRELU"), QUANTIZED),
    **dict.fromkeys(("DIV", "EQUAL", "NOT_EQUAL", "MEAN", "SUM"), QUANTIZED),
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D"), QUANTIZED),
    "MUL": QUANTIZED_8,
}
_DIAGONAL_TYPES = QUANTIZED | {F32, DataType.INT32, DataType.UINT32, DataType.INT64}
_SPARSE_OPERANDS = {("DENSIFY", 0), ("FULLY_CONNECTED", 1)}


class _Site(NamedTuple):
    graph: Graph
    node: Node
    # The bindings' `SubGraph`.
    stored: Any

    def input(self, position: int) -> TensorType | None:
        inputs = self.node.inputs
        index = inputs[position] if position < len(inputs) else None
        return None if index is None else self.graph.tensors[index].type


def known_fault(model: Model) -> str | None:
    """The first node whose results in LiteRT are not to be trusted, and why."""
    root = binding("Model").GetRootAs(content_of(model.origin), 0)
    for position, graph in enumerate(model.graphs):
        stored = root.Subgraphs(position)
        for node in graph.nodes:
            for rule in _RULES:
                if fault := rule(_Site(graph, node, stored)):
                    return f"{node} {fault}"
    return None


def circle_only_node(model: Model) -> str | None:
    """The first node whose operator TFLite lacks."""
    nodes = (node for node in model.all_nodes() if OPERATOR_CODES.get(node.operator, 0) < 0)
    return next((f"{node} exists only in circle" for node in nodes), None)


def _sparse_constant(site: _Site) -> str | None:
    for position, index in enumerate(site.node.inputs):
        is_understood = (site.node.operator, position) in _SPARSE_OPERANDS
        if index is not None and not is_understood and site.stored.Tensors(index).Sparsity():
            return "has a sparse operand, which it reads as dense"
    return None


def _weights(site: _Site) -> str | None:
    operator = site.node.operator
    x, weights = site.input(2 if operator == "TRANSPOSE_CONV" else 0), site.input(1)
    if x is None or weights is None or x.element_type not in _WEIGHT_TYPES.get(operator, {}):
        return None
    kinds = f"{weights.element_type} weights under {x.element_type} input"
    if weights.element_type not in _WEIGHT_TYPES[operator][x.element_type]:
        return f"has {kinds}, which it misreads"
    if (quantization := weights.quantization) is None or isinstance(
        quantization, BlockQuantization
    ):
        return None
    is_hybrid, is_unsigned = x.element_type is F32, weights.element_type is U8
    is_convolution = "CONV" in operator
    if quantization.is_per_channel:
        has_channels = not is_unsigned if is_convolution else is_hybrid
        if not (has_channels or operator == "FULLY_CONNECTED"):
            return f"has per-channel {kinds}, whose scales it misreads"
    elif is_hybrid and operator == "DEPTHWISE_CONV_2D" and (weights.shape or ())[-1:] != (1,):
        return f"has {kinds} with one scale, where it reads one for each channel"
    is_symmetric = is_hybrid or quantization.is_per_channel or (is_convolution and not is_unsigned)
    if is_symmetric and any(quantization.zero_point):
        return f"has {kinds} with a zero point, which it ignores"
    return None


def _blocks(site: _Site) -> str | None:
    table = site.input(1) if site.node.operator == "EMBEDDING_LOOKUP" else None
    blocks = table.quantization if table else None
    if not (isinstance(blocks, BlockQuantization) and blocks.is_by_size):
        return None
    if blocks.zero_points is not None:
        return "has blocks with zero points, which it ignores"
    if DataType.from_numpy(blocks.scales.dtype) is not DataType.FLOAT16:
        return f"has {blocks.scales.dtype} scales for its blocks, which it reads as float16"
    return None


def _float16_constant(site: _Site) -> str | None:
    for position, index in enumerate(site.node.inputs):
        declared, is_replaced = site.input(position), index not in site.node.operands
        # Our kernel got a float32 copy in its place.
        if is_replaced and declared and declared.element_type is DataType.FLOAT16:
            return "mixes float32 with a float16 constant, which it reads as float32"
    return None


def _element_type(site: _Site) -> str | None:
    operator, x = site.node.operator, site.input(0)
    if x is None:
        return None
    if x.element_type in _ALWAYS_QUANTIZED.get(operator, ()) and not x.is_quantized:
        return f"has plain {x.element_type} input, which it takes for quantized"
    if operator in ("MATRIX_DIAG", "MATRIX_SET_DIAG") and x.element_type not in _DIAGONAL_TYPES:
        return f"has {x.element_type} input, which it reads as float32"
    shape = site.input(1) if operator == "RESHAPE" else None
    if shape and shape.element_type is DataType.INT64:
        return "has an int64 shape operand, which it ignores"
    return None


def _bidirectional(site: _Site) -> str | None:
    operator, params, x = site.node.operator, site.node.params, site.input(0)
    if not operator.startswith("BIDIRECTIONAL") or params is None or x is None:
        return None
    if operator.endswith("LSTM"):
        if params.merges_outputs and not params.time_major and (x.shape or ())[:1] != (1,):
            return "merges the outputs of a batch-major batch, which it misplaces"
    elif params.time_major:
        if (weights := site.input(1)) and weights.is_quantized:
            return "is hybrid and time-major, and it would run the sequence once for each step"
    elif site.input(9) and not site.input(10):
        return "is batch-major with an unweighted auxiliary input, which it ignores"
    return None


_RULES: tuple[Callable[[_Site], str | None], ...] = (
    _sparse_constant,
    _weights,
    _blocks,
    _float16_constant,
    _element_type,
    _bidirectional,
)
