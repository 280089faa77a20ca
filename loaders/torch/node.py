"""An ATen node as a mapping sees it: a place to put the kernels that compute it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import torch

from luci_interp.core import Array, DataType, Kernel, TensorInfo, TensorType, UnsupportedError
from luci_interp.core.graph import Origin
from luci_interp.core.tensor_type import OpenShape
from luci_interp.kernels.creation.shape import Shape, ShapeParams
from luci_interp.kernels.elementwise.cast import Cast, CastParams
from luci_interp.kernels.movement.concat import Pack, PackParams
from luci_interp.kernels.movement.reshape import Reshape, Squeeze, Unsqueeze
from luci_interp.loaders.torch.tensors import element_type, torch_type
from luci_interp.loaders.translation import GraphDraft, KernelSpec


@dataclass(frozen=True)
class Held:
    """A tensor of our graph. A number that is known only at run time is one of rank 0."""

    index: int
    type: DataType
    # What torch traced it as. The steps within one node have none.
    traced: Any = field(default=None, compare=False)
    shape: OpenShape = ()

    @property
    def rank(self) -> int:
        return len(self.shape)


Number: TypeAlias = Held | float
Size: TypeAlias = Held | int
Operand: TypeAlias = Held | Array | None
KernelClass: TypeAlias = type[Kernel[Any]]


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def fixed(*values: Any) -> tuple[Any, ...]:
    """Options and sizes that a mapping must know while it translates."""
    if any(isinstance(value, Held | str) for value in values):
        raise UnsupportedError(
            "a size or an option that is known only at run time is not supported"
        )
    return values


def promoted(a: Number, b: Number) -> DataType:
    """The type in which torch combines two operands."""

    def stand_in(x: Number) -> Any:
        if not isinstance(x, Held):
            return x
        if not isinstance(x.traced, torch.Tensor):
            return x.type.numpy.type(0).item()
        return torch.empty((1,) * x.rank, dtype=torch_type(x.type))

    if all(isinstance(x, float) or not isinstance(stand_in(x), torch.Tensor) for x in (a, b)):
        return DataType.from_numpy(np.result_type(stand_in(a), stand_in(b)))
    return element_type(torch.result_type(stand_in(a), stand_in(b)))


@dataclass
class AtenNode:
    draft: GraphDraft
    operator: str
    name: str
    origin: Origin | None
    # As torch traced them. A mapping may give None for a result that is not `wanted`.
    results: Sequence[TensorType | None] = ()
    wanted: Collection[int] = ()

    @property
    def type(self) -> DataType:
        """The first result's. What a mapping gives is cast to the type that torch traced."""
        assert self.results[0]
        return self.results[0].element_type

    @property
    def shape(self) -> OpenShape:
        assert self.results[0]
        return self.results[0].shape or ()

    @property
    def wide_type(self) -> DataType:
        """For a formula of several steps, which torch rounds only at its end."""
        return DataType.FLOAT32 if self.type.is_float and self.type.bits < 32 else self.type

    def emit(
        self,
        kernel: KernelClass,
        *operands: Operand,
        params: Any = None,
        to: DataType | None = None,
    ) -> Held:
        """Add a step. Its result has the type `to`, by default that of its main operand."""
        (result,) = self.emit_all(kernel, operands, params, [to or _main_type(kernel, operands)])
        return result

    def emit_all(
        self,
        kernel: KernelClass,
        operands: Sequence[Operand],
        params: Any,
        types: Sequence[DataType],
    ) -> list[Held]:
        if operands[kernel.typed_input :]:
            kind = _main_type(kernel, operands)
            if kind not in (getattr(kernel, "plain_types", None) or kernel.types):
                raise UnsupportedError(f"{self.operator} of {kind} is not supported")
        results = [self.new_tensor(kind) for kind in types]
        given = [each.index if isinstance(each, Held) else each for each in operands]
        self.draft.add_node(
            self.operator,
            self.name,
            [each.index for each in operands if isinstance(each, Held)],
            [each.index for each in results],
            lambda: KernelSpec(kernel, params, given),
            self.origin,
        )
        return results

    def new_tensor(self, kind: DataType) -> Held:
        info = TensorInfo(f"{self.name}:{len(self.draft.tensors)}", TensorType(kind, None))
        return Held(self.draft.add_tensor(info), kind)

    def cast(self, x: Held, to: DataType) -> Held:
        if x.type is to:
            return x
        return Held(self.emit(Cast, x, params=CastParams(to), to=to).index, to, shape=x.shape)

    def typed(self, x: Number, to: DataType) -> Held | Array:
        if isinstance(x, Held):
            return self.cast(x, to)
        if isinstance(x, complex) and not to.is_complex:
            raise UnsupportedError(f"{self.operator} of a complex number is not supported")
        with np.errstate(all="ignore"):
            return np.array(x).astype(to.numpy)

    def size(self, x: Held, axis: int) -> Size:
        size = x.shape[axis]
        if isinstance(size, int):
            return size
        params = ShapeParams(axis % x.rank, axis % x.rank + 1)
        return self.emit(Squeeze, self.emit(Shape, x, params=params, to=DataType.INT64))

    def sizes(self, x: Held) -> Held | Array:
        if all(isinstance(size, int) for size in x.shape):
            return ints(*fixed(*x.shape))
        return self.emit(Shape, x, params=ShapeParams(), to=DataType.INT64)

    def vector(self, sizes: Sequence[Size]) -> Held | Array:
        if not any(isinstance(size, Held) for size in sizes):
            return ints(*fixed(*sizes))
        parts = (self.typed(size, DataType.INT64) for size in sizes)
        return self.emit(Pack, *parts, params=PackParams())

    def reshape(self, x: Held, sizes: Sequence[Size]) -> Held:
        return self.emit(Reshape, x, self.vector(sizes))

    def unsqueeze(self, x: Held, *axes: int) -> Held:
        return self.emit(Unsqueeze, x, ints(*axes)) if axes else x

    def squeeze(self, x: Held, *axes: int) -> Held:
        return self.emit(Squeeze, x, ints(*axes)) if axes else x

    def with_rank(self, x: Held, rank: int) -> Held:
        """With leading axes of 1, as torch reads an image without a batch, or a lone number."""
        return self.unsqueeze(x, *range(rank - x.rank))

    def without_rank(self, y: Held, x: Held, rank: int) -> Held:
        """Undo `with_rank` in a result."""
        return self.squeeze(y, *range(rank - x.rank))


def _main_type(kernel: KernelClass, operands: Sequence[Operand]) -> DataType:
    main = operands[kernel.typed_input]
    assert main is not None
    return main.type if isinstance(main, Held) else DataType.from_numpy(main.dtype)
