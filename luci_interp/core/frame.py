"""One graph's tensors and kernels inside one interpreter."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from luci_interp.core.context import Context
from luci_interp.core.errors import UnsupportedError, check
from luci_interp.core.kernel import Kernel
from luci_interp.core.model import Graph, Node
from luci_interp.core.tensor import Tensor
from luci_interp.core.tensor_type import TensorType, Value, format_shape

# To notice a change in data that `configure` read, we keep it: only if as small as a shape.
_LARGEST_KEPT_OPERAND = 256


class BoundKernel:
    """A node's kernel, which is configured again only when what `configure` read has changed."""

    def __init__(self, kernel: Kernel[Any]) -> None:
        self.kernel = kernel
        self._input_types: list[TensorType | None] | None = None
        self._data_read: list[tuple[Tensor, bytes]] = []
        self._promises: list[TensorType | None] = []

    def configure(self) -> None:
        kernel = self.kernel
        input_types = [tensor._type for tensor in kernel.inputs]
        if input_types == self._input_types and all(
            tensor.data.tobytes() == data for tensor, data in self._data_read
        ):
            # The last run has filled in the open axes.
            for tensor, promise in zip(kernel.outputs, self._promises):
                tensor._type = promise
            return
        self._input_types = None
        kernel.forget_prepared()
        for tensor in kernel.inputs:
            tensor._was_read = False
        for tensor in kernel.outputs:
            tensor._type = tensor.declared
        kernel.configure()
        self._check_sizes()
        self._promises = [tensor._type for tensor in kernel.outputs]
        read = [tensor for tensor in kernel.inputs if tensor._was_read and not tensor.is_constant]
        if all(_can_keep(tensor) for tensor in read):
            self._data_read = [(tensor, tensor.data.tobytes()) for tensor in read]
            self._input_types = input_types

    def _check_sizes(self) -> None:
        for tensor in self.kernel.outputs:
            if tensor._type is not None and tensor._type.shape is not None:
                sizes = [axis for axis in tensor._type.shape if isinstance(axis, int)]
                check(min(sizes, default=0) >= 0, f"the result would be {tensor._type}")
                count = math.prod(sizes) * tensor.dtype.itemsize
                self.kernel.context.limits.check_bytes(count, f"the result {tensor._type}")


def _can_keep(tensor: Tensor) -> bool:
    return (
        tensor.holds_array and tensor.size <= _LARGEST_KEPT_OPERAND and not tensor.dtype.hasobject
    )


class Frame:
    """Makes tensors and kernels when first needed, so a frame for a few nodes is cheap."""

    def __init__(self, graph: Graph, context: Context, in_float64: bool) -> None:
        self.graph = graph
        self.context = context
        self.is_running = False
        self.tensors: dict[int, Tensor] = {}
        self._in_float64 = in_float64
        self._kernels: dict[Node, BoundKernel] = {}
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

    def configured(self, node: Node) -> Kernel[Any]:
        if node not in self._kernels:
            if node.kernel is None:
                raise UnsupportedError(node.unsupported)
            inputs = [self.tensor(i) for i in node.operands]
            outputs = [self.tensor(i) for i in node.outputs]
            kernel = node.kernel(inputs, outputs, node.params, self.context)
            self._kernels[node] = BoundKernel(kernel)
        bound = self._kernels[node]
        bound.configure()
        return bound.kernel

    def check_results(self, node: Node) -> None:
        for index in node.writes:
            tensor = self.tensors[index]
            if not tensor.is_written:
                check(False, f"the kernel did not write '{tensor.name}'")
            declared = tensor.declared
            # One wrong declaration spreads to all that follow, so only the first is reported.
            if self._has_contradiction or declared is None or not tensor.holds_array:
                continue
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
            tensor.is_constant = False
            self._unbind(index)

    def restore(self) -> None:
        """Free what the last run left, and bring back constants that were overwritten."""
        for index, tensor in self.tensors.items():
            info = self.graph.tensors[index]
            if tensor.is_constant or info.is_variable:
                continue
            if info.constant is None:
                tensor.release()
            else:
                tensor.assign(info.constant)
                tensor.is_constant = True
                self._unbind(index)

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

    def _unbind(self, index: int) -> None:
        for reader in self.graph.readers[index]:
            if bound := self._kernels.pop(reader, None):
                bound.kernel.forget_prepared()
