"""How far a right runtime may be from our values in a small model, found by trial.

We run the model again with each value disturbed as another runtime may round it, and see how far
the outputs move. So a sum that cancels, or a step that a later layer amplifies, needs no rule.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial

import ml_dtypes
import numpy as np

from luci_interp.core import Array, DataType, Graph, LuciError, Model, Node, Trait, Value
from luci_interp.golden.conformance.cases import CaseTolerance
from luci_interp.golden.numerics.tolerance import NOISE_MULTIPLE, Tolerance, typical
from luci_interp.golden.numerics.values import as_float64, difference, is_float, largest
from luci_interp.golden.runtimes.base import Settings
from luci_interp.golden.runtimes.interpreter import InterpreterSession, Written
from luci_interp.golden.runtimes.pieces import Pieces

_COPYING = Trait.COPIES | Trait.PADS | Trait.JOINS | Trait.MERGES
_EXACT = _COPYING | Trait.SELECTS | Trait.MEASURES | Trait.DECIDES
# In each trial, codes move up, down, or at random.
_DIRECTIONS = (1, -1, 0, 0)
# A sum of n terms, one after another, is about √n / 6 units in the last place of its terms off.
# This covers some 100,000 of them. Narrower floats are summed in float32, and rounded once.
_UNITS = 64
# Polynomials for tanh, erf and exp err by a few units in the last place of 1.
_APPROXIMATION = 2.0**-20
_OUTLIER = 100


def only_moves(model: Model) -> bool:
    """Whether it copies, picks or compares values, and computes none."""
    return all(node.has(_EXACT) or not node.reads for node in model.all_nodes())


def gives_codes(graph: Graph, tensor: int) -> bool:
    declared, producer = graph.tensors[tensor].type, graph.producers.get(tensor)
    if declared and declared.is_quantized:
        return True
    # ONNX's tensors do not say so themselves.
    if producer and producer.has(Trait.MONOTONE | Trait.RECTIFIES) and tensor == producer.writes[0]:
        return producer.has(Trait.GIVES_CODES) or gives_codes(graph, producer.reads[0])
    return bool(producer and producer.has(Trait.GIVES_CODES))


class Leeway:
    def __init__(
        self, model: Model, inputs: Sequence[Value], expected: Sequence[Value], settings: Settings
    ) -> None:
        self._model, self._inputs, self._settings = model, inputs, settings
        self._expected = {
            tensor: value
            for tensor, given in zip(model.graph.outputs, expected)
            if isinstance(value := given, np.ndarray)
        }
        self._floats = {t: value for t, value in self._expected.items() if is_float(value)}
        self._codes = [
            t for t in self._expected if t not in self._floats and gives_codes(model.graph, t)
        ]
        self._fixed = Pieces(model).fixed

    def tolerance(self) -> CaseTolerance:
        if only_moves(self._model):
            return CaseTolerance(0, 0, exact_integers=True)
        changes = self._changes(is_optimized=False)
        rtol, atol = self._float_limits(changes)
        # ONNX rescales in floats and leaves their order open. Circle and TFLite are exact.
        is_open = any(node.has(Trait.GIVES_CODES) for node in self._model.all_nodes())
        steps = max(self._steps(changes), int(is_open and bool(self._codes)))
        wider = self._float_limits(self._optimized_changes)[1] if self._rounds_inside else 0
        return CaseTolerance(rtol, atol, True, steps, self.optimized_steps, wider)

    @property
    def optimized_steps(self) -> int:
        """One for the last layer, and what the steps of earlier ones come to."""
        return 1 + (
            self._steps(self._optimized_changes) if self._codes and self._rounds_inside else 0
        )

    @cached_property
    def _optimized_changes(self) -> dict[int, Array]:
        return self._changes(is_optimized=True)

    @cached_property
    def _rounds_inside(self) -> bool:
        """Whether a value is quantized on its way to an output."""
        return any(
            _quantizes_operand(graph, node)
            or any(_is_inner_code(graph, node, tensor) for tensor in node.writes)
            for graph in self._model.graphs
            for node in graph.nodes
            if node not in self._fixed
        )

    def _steps(self, changes: dict[int, Array]) -> int:
        return int(max((largest(changes[tensor]) for tensor in self._codes), default=0))

    def _float_limits(self, changes: dict[int, Array]) -> list[float]:
        """`rtol` and `atol`."""
        limits = [self._limits_of(tensor, changes[tensor]) for tensor in self._floats]
        return [float(max(column)) for column in zip((0, 0), *limits)]

    def _limits_of(self, tensor: int, change: Array) -> tuple[float, float]:
        value = self._floats[tensor]
        operands = [x for x in self._inputs if isinstance(x, np.ndarray) and is_float(x)]
        kind = DataType.from_numpy(max((x.dtype for x in (value, *operands)), key=_epsilon))
        size = np.abs(as_float64(value))
        # A few huge values, such as a mask's, must not excuse errors in the rest.
        fixed = Tolerance.fixed(np.array(min(largest(size), _OUTLIER * typical(size))), kind)
        unexplained = np.fmax(change - fixed.rtol * size, 0)
        terms = max((typical(np.abs(as_float64(x))) for x in operands), default=0)
        found = Tolerance.from_noise(value, unexplained / NOISE_MULTIPLE, kind, terms)
        return fixed.rtol, max(
            fixed.atol, (found.uncapped() if self._rounds_inside else found).atol
        )

    def _changes(self, is_optimized: bool) -> dict[int, Array]:
        """The most that each element of each output moves."""
        wanted = [*self._floats, *self._codes]
        changes = {t: np.zeros_like(as_float64(self._expected[t])) for t in wanted}
        session = InterpreterSession(self._model, wanted, self._settings)
        for seed, direction in enumerate(_DIRECTIONS if wanted else ()):
            disturb = _Disturbance(self._fixed, seed, direction, is_optimized)
            # Where a disturbed value was a size, the trial says nothing.
            with suppress(LuciError), np.errstate(all="ignore"):
                for tensor, value in session.sample(self._inputs, disturb, disturb).items():
                    if (array := np.asarray(value)).shape == self._expected[tensor].shape:
                        change = np.abs(difference(array, self._expected[tensor]))
                        changes[tensor] = np.fmax(changes[tensor], np.nan_to_num(change, posinf=0))
        return changes


def _epsilon(dtype: np.dtype[np.generic]) -> float:
    return float(ml_dtypes.finfo(dtype).eps)


class _Disturbance:
    def __init__(self, fixed: set[Node], seed: int, direction: int, is_optimized: bool) -> None:
        self._fixed, self._direction, self._is_optimized = fixed, direction, is_optimized
        self._random = np.random.default_rng(seed)

    def __call__(self, written: Written) -> None:
        node, value, graph = written.node, written.array, written.frame.graph
        if value is None or node in self._fixed or (node and not node.reads):
            return
        if DataType.from_numpy(value.dtype).is_float:
            written.replace(np.asarray(self._floats(written, value)).astype(value.dtype))
        elif node and _is_inner_code(graph, node, written.tensor) and self._may_be_off(node):
            moved = value.astype(np.int64) + (self._direction or self._signs(value))
            ends = DataType.from_numpy(value.dtype).integer_range
            written.replace(np.asarray(np.clip(moved, *ends)).astype(value.dtype))

    def _signs(self, like: Array) -> Array:
        return np.asarray(2 * self._random.integers(0, 2, like.shape, np.int8) - 1)

    def _floats(self, written: Written, value: Array) -> Array:
        graph, node = written.frame.graph, written.node
        share = _epsilon(value.dtype) * (_UNITS if value.itemsize >= 4 else 1)
        wide = value.astype(np.float64)
        # Whole numbers may be sizes or masks.
        error = share * np.where(wide == np.rint(wide), 0, np.abs(wide))
        if node and node.has(Trait.APPROXIMATED):
            error = error + _APPROXIMATION
        error = error * self._signs(value)
        if any(map(partial(self._may_quantize, graph), graph.readers[written.tensor])):
            # Either side may round it to 8 bits, and each is then up to half a step off.
            step = np.where(value == 0, 0, largest(value) / 127)
            error = error + step * self._random.uniform(-1, 1, value.shape)
        return np.asarray(wide + error)

    def _may_quantize(self, graph: Graph, node: Node) -> bool:
        is_free = self._is_optimized or node.has(Trait.ROUNDS_INSIDE)
        return is_free and _quantizes_operand(graph, node)

    def _may_be_off(self, node: Node) -> bool:
        """The floats that an encoder takes are disturbed already; those inside a kernel are not."""
        return self._is_optimized or (node.has(Trait.GIVES_CODES) and not node.has(Trait.ENCODES))


def _is_inner_code(graph: Graph, node: Node, tensor: int) -> bool:
    """A later result would be a scale or a zero point."""
    is_inner = tensor == node.writes[0] and tensor not in graph.outputs
    return is_inner and not node.has(_EXACT) and gives_codes(graph, tensor)


def _quantizes_operand(graph: Graph, node: Node) -> bool:
    """Whether a runtime may quantize the node's float operand, to suit its quantized weights."""
    if node.has(Trait.ROUNDS_INSIDE):
        return True
    if not node.reads or node.has(Trait.CODED | _EXACT) or _is_coded(graph, node.reads[0]):
        return False
    if node.has(Trait.CONTRACTS):
        return any(_is_coded(graph, tensor) for tensor in node.reads[1:])
    return any(gives_codes(graph, tensor) for tensor in node.reads[1:])


def _is_coded(graph: Graph, tensor: int) -> bool:
    """Whether it holds codes, or what codes stand for."""
    producer = graph.producers.get(tensor)
    is_decoded = producer and producer.has(Trait.DECODES) and producer.has(Trait.CODED)
    return bool(is_decoded) or gives_codes(graph, tensor)
