"""What a right runtime that is built for speed may do to a result, beyond float32's rounding."""

from collections.abc import Collection

import ml_dtypes
import numpy as np

from luci_interp.core import Array, DataType, Graph, Node, Trait
from luci_interp.core.frame import Frame
from luci_interp.golden.numerics.values import is_float, largest, rms
from luci_interp.golden.runtimes.interpreter import Written
from luci_interp.kernels.reduction.pooling import MaxPool

# The share of a layer's codes that is a step off. That is as much error as rounding itself makes.
_SHARE_OFF = 0.1
_STEPS_OF_INT8 = 127


def rounds_to_codes(graph: Graph, node: Node, tensor: int) -> bool:
    """Whether the node rounds this result to a grid, so that it may be a step off."""
    declared = graph.tensors[tensor].type
    if not (declared and declared.is_quantized):
        return node.has(Trait.GIVES_CODES) and tensor == node.writes[0]
    only_copies = node.has(Trait.COPIES | Trait.PADS | Trait.JOINS | Trait.SELECTS)
    grids = {each.quantization for t in node.reads if (each := graph.tensors[t].type)} - {None}
    return not ((only_copies or node.kernel is MaxPool) and grids == {declared.quantization})


def step_of(graph: Graph, tensor: int) -> float:
    """One code, in the units in which the tensor is compared."""
    declared = graph.tensors[tensor].type
    return max(declared.quantization.scale) if declared and declared.quantization else 1.0


def is_hybrid(graph: Graph, node: Node) -> bool:
    """A layer of integer weights may round its float input to 8 bits, in a way of its own."""
    if node.has(Trait.ROUNDS_INSIDE):
        return True
    data, *others = [each for each in node.operands if each is not None] or [0]
    is_product = node.has(Trait.CONTRACTS) or any(graph.tensors[t].is_variable for t in others)
    return is_product and any(_is_coded(graph, t) for t in others) and not _is_coded(graph, data)


def hybrid_share(node: Node, frame: Frame) -> float:
    """How much of its input's norm such a layer may lose."""
    if not is_hybrid(frame.graph, node):
        return 0
    x = frame.tensor(node.operands[0])
    if not (x.holds_array and is_float(x.data)):
        return 0
    return largest(x.data) / (rms(x.data) or 1) / _STEPS_OF_INT8 / 2


def _is_coded(graph: Graph, tensor: int) -> bool:
    declared, producer = graph.tensors[tensor].type, graph.producers.get(tensor)
    if producer and producer.reads and producer.has(Trait.DECODES | Trait.MOVES):
        return producer.has(Trait.CODED) or _is_coded(graph, producer.reads[0])
    return bool(declared and declared.is_quantized)


class Slack:
    """Disturbs a run as such a runtime would. The codes of `spared` stay as they are."""

    def __init__(self, seed: int, precision: DataType, spared: Collection[int] = ()) -> None:
        self._random, self._spared = np.random.default_rng(seed), spared
        is_narrow = precision is not DataType.FLOAT32
        self._unit = float(ml_dtypes.finfo(precision.numpy).eps) / 2 if is_narrow else 0

    def __call__(self, written: Written) -> None:
        node, result, graph = written.node, written.array, written.frame.graph
        if result is None or not result.size:
            return
        kind = DataType.from_numpy(result.dtype)
        tensor, declared = written.tensor, graph.tensors[written.tensor].type
        if kind.is_integer:
            # In a narrow precision, even the codes that come in are not exact.
            is_rounded = (
                rounds_to_codes(graph, node, tensor)
                if node
                else self._unit and declared and declared.is_quantized
            )
            if is_rounded and (graph.path or tensor not in self._spared):
                written.replace(self._stepped(result, kind))
        elif kind.is_float:
            readers = (each for each in graph.readers[tensor] if each.operands[:1] == (tensor,))
            is_coarsened = any(is_hybrid(graph, each) for each in readers)
            step = largest(result) / _STEPS_OF_INT8 if is_coarsened else 0
            if step or (self._unit and kind is DataType.FLOAT32):
                written.replace(self._shifted(result, step / 2))

    def _shifted(self, reals: Array, least: float) -> Array:
        # Whole numbers may be sizes or indices to come, or an activation's zeros.
        sizes = least * (reals != 0) + self._unit * np.abs(reals) * (reals != np.rint(reals))
        shift = np.nan_to_num(sizes, posinf=0) * self._random.uniform(-1, 1, reals.shape)
        return np.asarray(reals + shift).astype(reals.dtype)

    def _stepped(self, codes: Array, kind: DataType) -> Array:
        is_off = self._random.random(codes.shape) < max(_SHARE_OFF, 2 / codes.size)
        steps = self._random.choice((-1, 1), codes.shape) * is_off
        return np.asarray(np.clip(codes.astype(np.int64) + steps, *kind.integer_range)).astype(
            codes.dtype
        )
