"""A lossy model's float twin: its own operators and constants, with no tensor rounded or clipped.

Beside the source, a right twin is off only by the rounding of its constants. So a fault shows far
below the error of the quantized run, whatever the inputs are.
"""

from collections.abc import Sequence
from dataclasses import replace

import ml_dtypes
import numpy as np

from luci_interp.core import DataType, Model, TensorInfo, TensorType, Trait, Value
from luci_interp.core.data_type import FLOAT8S
from luci_interp.golden.align.coded_twin import CodedTranslator, no_twin
from luci_interp.golden.align.operation import Constant, Operation
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.rounding import folded_activation, honest_step
from luci_interp.golden.analysis.reductions import (
    HALVES,
    NARROW_FLOATS,
    reductions_of,
    rounds_inside,
)
from luci_interp.golden.numerics.values import real_values
from luci_interp.golden.runtimes.base import Settings
from luci_interp.kernels.elementwise.cast import Cast
from luci_interp.kernels.movement.identity import Identity


class Twin(Program):
    def __init__(self, model: Model, settings: Settings, is_source: bool = False) -> None:
        # Tensors that hold codes on a scale that is known only at run time.
        self.opaque: set[int] = set()
        self._translator = CodedTranslator(self, self.opaque, is_source)
        # float64 precision is what turns a 16-bit float graph into its twin.
        super().__init__(model, settings, not HALVES.isdisjoint(reductions_of(model)))

    def real_inputs(self, values: Sequence[Value]) -> list[Value]:
        return [self.real(tensor, value) for tensor, value in zip(self.graph.inputs, values)]

    def real(self, tensor: int, value: Value) -> Value:
        """A value of the model itself as the twin holds it."""
        if not isinstance(value, np.ndarray):
            return value
        real = real_values(value, self.grids.get(tensor))
        is_float8 = tensor in self.grids and DataType.from_numpy(value.dtype) in FLOAT8S
        return value if real is value and not is_float8 else real.astype(np.float32)

    def activated(self, tensor: int, lanes: list[Value]) -> list[Value]:
        """With the Relu or Relu6 that a range from zero may stand for."""
        clamp = folded_activation(self.grids.get(tensor))
        return [clamp(np.asarray(lane)) for lane in lanes] if clamp else lanes

    def declare(self, tensor: int, declared: TensorType) -> TensorType:
        if declared.is_quantized or declared.element_type in HALVES:
            self.grids[tensor] = declared
            return TensorType(DataType.FLOAT32, declared.shape)
        return declared

    def constant(self, info: TensorInfo) -> Constant:
        stored = super().constant(info)
        kind = DataType.from_numpy(stored.array.dtype)
        if stored.quantization is not None:
            real = stored.quantization.dequantize(stored.array).astype(np.float32)
            scale = stored.quantization.broadcast(real.ndim)[0]
            step = None if info.is_variable else honest_step(real, scale, kind)
            return Constant(real, step=step, grid=TensorType(kind, None, stored.quantization))
        return _widened(stored) if kind in HALVES else stored

    def translate(self, operation: Operation) -> Operation:
        if operation.has(Trait.CALLS) and self._passes_codes(operation):
            raise no_twin(operation.node, "it passes codes to or from a subgraph")
        if operation.has(Trait.CONVERTS) and operation.has(Trait.ENCODES | Trait.DECODES):
            return replace(operation, kernel=Identity)
        return self._translator.translate(
            self._unrounded_cast(operation) if operation.kernel is Cast else operation
        )

    def _unrounded_cast(self, operation: Operation) -> Operation:
        to, constant = operation.params.to, operation.constants.get(0)
        if constant and DataType.from_numpy(constant.array.dtype) in FLOAT8S:
            operation = operation.with_operand(0, _widened(constant))
        if to in NARROW_FLOATS:
            self.grids[operation.writes[0]] = TensorType(to, None)
        return replace(operation, kernel=Identity, params=None) if to in FLOAT8S else operation

    def _passes_codes(self, operation: Operation) -> bool:
        grids = (self.grids.get(t) for t in (*operation.node.reads, *operation.writes))
        is_coded = any(grid and grid.is_quantized for grid in grids)
        is_opaque = not self.opaque.isdisjoint(operation.reads)
        return (is_coded or is_opaque) and rounds_inside(self.model, operation.node)


def _widened(constant: Constant) -> Constant:
    real, limits = constant.array.astype(np.float32), ml_dtypes.finfo(constant.array.dtype)
    step = np.nan_to_num(np.abs(real), posinf=0) * np.float32(limits.eps)
    return Constant(real, step=np.maximum(step, np.float32(limits.smallest_subnormal)))
