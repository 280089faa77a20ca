"""An operator with packed weights, restated as one on the real values that they stand for."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

from luci_interp.core import Array, Kernel, Tensor


class RealWeights(NamedTuple):
    values: Array
    # For each value, the distance to the next that its codes could hold.
    steps: Array
    bits: int


class Expansion(NamedTuple):
    kernel: type[Kernel[Any]]
    params: Any
    # A number is the position of one of the packed operator's own operands.
    operands: tuple[int | RealWeights | None, ...]


@runtime_checkable
class Expandable(Protocol):
    def expansion(self) -> Expansion | None:
        """Needs no `configure`. None unless the weights and their scales are constants."""


def are_fixed(*tensors: Tensor) -> bool:
    return all(tensor.is_constant or tensor.is_omitted for tensor in tensors)
