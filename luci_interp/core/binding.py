"""A kernel inside a frame, which does not repeat work whose operands have not changed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from luci_interp.core.errors import fail
from luci_interp.core.kernel import ControlFlow, Kernel
from luci_interp.core.tensor import Tensor
from luci_interp.core.tensor_type import Array, TensorType

# To notice a change in data that `configure` read, we keep it: only if as small as a shape.
_LARGEST_KEPT_OPERAND = 256
# A larger view of an operand is made anew, which is quick, and leaves the cache to real copies.
_LARGEST_KEPT_VIEW = 1 << 12


class BoundKernel:
    """Configures again only when what `configure` read has changed, and folds constants.

    The frame drops it when one of its operands becomes constant or stops being so.
    """

    def __init__(self, kernel: Kernel[Any]) -> None:
        self.kernel = kernel
        self.is_control_flow = isinstance(kernel, ControlFlow)
        self.results = [tensor for tensor in kernel.outputs if not tensor.is_omitted]
        # Whether the results are arrays that depend on constants alone.
        self.gives_constants = False
        self._is_foldable = _is_foldable(kernel)
        self._folded: list[tuple[Tensor, TensorType | None, Array]] | None = None
        self._input_types: list[TensorType | None] | None = None
        self._data_read: list[tuple[Tensor, bytes]] = []
        self._promises: list[TensorType | None] = []

    def run(self) -> None:
        """Give the results their values. Control flow is only configured: it needs the executor."""
        if self._folded is not None:
            for tensor, type, value in self._folded:
                tensor._type, tensor._value = type, value
            return
        self._compute()
        if self._is_foldable:
            # Results are kept from the second run on, so that a single run needs no more memory.
            if self.gives_constants:
                self._keep_results()
            self.gives_constants = all(tensor.holds_array for tensor in self.results)

    # NaN and overflow are results to compare, not accidents.
    @np.errstate(all="ignore")
    def _compute(self) -> None:
        self._configure()
        if not self.is_control_flow:
            self.kernel.execute()

    def _keep_results(self) -> None:
        operands = [tensor._value for tensor in self.kernel.inputs if tensor.holds_array]
        arrays = [tensor._value for tensor in self.results]
        size = sum(map(_bytes_held, arrays))
        is_view = any(np.may_share_memory(a, b) for a in arrays for b in operands)
        if not (is_view and size > _LARGEST_KEPT_VIEW) and self.kernel.reserve(size):
            self._folded = [(tensor, tensor._type, tensor._value) for tensor in self.results]

    def _configure(self) -> None:
        kernel = self.kernel
        input_types = [tensor._type for tensor in kernel.inputs]
        if input_types == self._input_types and not (
            self._data_read and any(each.data.tobytes() != data for each, data in self._data_read)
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
                if min(sizes, default=0) < 0:
                    fail(f"the result would be {tensor._type}")
                count, limits = math.prod(sizes) * tensor.dtype.itemsize, self.kernel.context.limits
                if count > limits.tensor_bytes:
                    limits.check_bytes(count, f"the result {tensor._type}")


def _can_keep(tensor: Tensor) -> bool:
    return (
        tensor.holds_array and tensor.size <= _LARGEST_KEPT_OPERAND and not tensor.dtype.hasobject
    )


def _is_foldable(kernel: Kernel[Any]) -> bool:
    operands = [tensor for tensor in kernel.inputs if not tensor.is_omitted]
    return (
        bool(operands)
        and all(tensor.is_constant for tensor in operands)
        and not (kernel.is_random or isinstance(kernel, ControlFlow))
        and is_builtin(type(kernel))
    )


def is_builtin(kernel: type) -> bool:
    """A user's own kernel may keep state that we cannot see."""
    return kernel.__module__.startswith("luci_interp.")


def _bytes_held(array: Array) -> int:
    """A view keeps all of the array behind it alive."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array.nbytes
