"""One graph's tensors and kernels inside one interpreter."""

from __future__ import annotations

import numpy as np

from luci_interp.core.binding import BoundKernel
from luci_interp.core.context import Context
from luci_interp.core.errors import UnsupportedError, check
from luci_interp.core.graph import Graph, Node
from luci_interp.core.tensor import Tensor
from luci_interp.core.tensor_type import TensorType, Value, format_shape


class Frame:
    """Makes tensors and kernels when first needed, so a frame for a few nodes is cheap."""

    def __init__(self, graph: Graph, context: Context, in_float64: bool) -> None:
        self.graph = graph
        self.context = context
        self.is_running = False
        self.tensors: dict[int, Tensor] = {}
        self._in_float64 = in_float64
        self._kernels: dict[Node, BoundKernel] = {}
        self._checked_types: dict[int, TensorType | None] = {}
        self._has_contradiction = False

    def tensor(self, index: int | None) -> Tensor:
        if index is None:
            omitted = Tensor.omitted()
            omitted._in_float64 = self._in_float64
            return omitted
        if index not in self.tensors:
            info = self.graph.tensors[index]
            tensor = self.tensors[index] = Tensor(info.name, info.type)
            tensor._in_float64 = self._in_float64
            if info.constant is not None:
                tensor.assign(info.constant)
                tensor.is_constant = not info.is_variable
            elif info.is_variable:
                self._clear_variable(tensor)
        return self.tensors[index]

    @property
    def live_bytes(self) -> int:
        results = (t for t in self.tensors.values() if t.holds_array and not t.is_constant)
        return sum(each.stored.nbytes for each in results)

    def bind(self, node: Node) -> BoundKernel:
        if node not in self._kernels:
            if node.kernel is None:
                raise UnsupportedError(node.unsupported)
            inputs = [self.tensor(i) for i in node.operands]
            outputs = [self.tensor(i) for i in node.outputs]
            kernel = node.kernel(inputs, outputs, node.params, self.context)
            self._kernels[node] = BoundKernel(kernel)
        return self._kernels[node]

    def accept_results(self, node: Node, are_constant: bool) -> None:
        for index in node.writes:
            tensor = self.tensors[index]
            if not tensor.is_written:
                check(False, f"the kernel did not write '{tensor.name}'")
            if tensor.is_constant != are_constant:
                self._set_constant(index, are_constant)
            if tensor._type is not self._checked_types.get(index):
                self._checked_types[index] = tensor._type
                self._check_declaration(tensor)

    def _check_declaration(self, tensor: Tensor) -> None:
        declared = tensor.declared
        # One wrong declaration spreads to all that follow, so only the first is reported.
        if self._has_contradiction or declared is None or not tensor.holds_array:
            return
        if not declared.admits(tensor.shape):
            self._has_contradiction = True
            self.context.warn(
                f"'{tensor.name}' is declared as {format_shape(declared.shape)} "
                f"but computes as {format_shape(tensor.shape)}"
            )

    def overwrite(self, index: int, value: Value) -> None:
        """Replace a value from outside. A replaced constant stays so until `restore`."""
        tensor = self.tensor(index)
        tensor.assign(value)
        if tensor.is_constant:
            self._set_constant(index, False)

    def restore(self) -> None:
        """Free what the last run left, and bring back constants that were overwritten."""
        for index, tensor in self.tensors.items():
            info = self.graph.tensors[index]
            if info.is_variable:
                continue
            if info.constant is None:
                tensor.release()
            elif not tensor.is_constant:
                tensor.assign(info.constant)
                self._set_constant(index, True)

    def clear_variables(self) -> None:
        for index, tensor in self.tensors.items():
            info = self.graph.tensors[index]
            if info.is_variable and info.constant is not None:
                tensor.assign(info.constant)
            elif info.is_variable:
                self._clear_variable(tensor)

    def _clear_variable(self, tensor: Tensor) -> None:
        declared = tensor.declared
        check(declared and declared.is_static, f"state '{tensor.name}' needs a fixed shape")
        self.context.limits.check_bytes(tensor.size * tensor.dtype.itemsize, f"'{tensor.name}'")
        zero = tensor.zero_point if tensor.is_quantized else 0
        tensor.assign(np.full(tensor.shape, zero, tensor.dtype))

    def _set_constant(self, index: int, is_constant: bool) -> None:
        """Its readers start afresh, and pass the change on to their results when they next run."""
        self.tensors[index].is_constant = is_constant
        for reader in self.graph.readers[index]:
            if bound := self._kernels.pop(reader, None):
                bound.kernel.forget_prepared()
