import math
from functools import partial

import numpy as np

from luci_interp.core import DataType
from luci_interp.kernels.creation.shape import Size as Count
from luci_interp.kernels.elementwise import binary, unary
from luci_interp.kernels.reduction import reduction
from luci_interp.kernels.reduction.cumulative import CumProd, CumSum
from luci_interp.kernels.reduction.ranking import ArgExtremeParams, ArgMax, ArgMin, TopK, TopKParams
from luci_interp.loaders.torch.node import AtenNode, Held, KernelClass, Size, fixed, ints
from luci_interp.loaders.torch.registry import maps

Axes = int | list[int] | None


def reduce(kernel: KernelClass, node: AtenNode, x: Held, axes: Axes, keeps: bool) -> Held:
    """No axes stand for all."""
    named = [axes] if isinstance(axes, int) else axes or []
    params = reduction.ReduceParams(keeps, noop_with_empty_axes=False)
    return node.emit(kernel, x, ints(*named), params=params)


def _along(
    kernel: KernelClass, node: AtenNode, x: Held, axes: Axes, keeps: bool, *_: object
) -> Held:
    x = node.cast(x, node.type)
    if x.type is DataType.BOOL and x.type not in kernel.types:
        x = node.cast(x, DataType.INT64)
    return reduce(kernel, node, x, axes, keeps)


def _whole(kernel: KernelClass, node: AtenNode, x: Held, *_: object) -> Held:
    return _along(kernel, node, x, None, False)


maps("sum.dim_IntList")(partial(_along, reduction.ReduceSum))
maps("mean.dim")(partial(_along, reduction.ReduceMean))
maps("prod.dim_int")(partial(_along, reduction.ReduceProd))
maps("amax")(partial(_along, reduction.ReduceMax))
maps("amin")(partial(_along, reduction.ReduceMin))
maps("mean")(partial(_whole, reduction.ReduceMean))
maps("prod")(partial(_whole, reduction.ReduceProd))
maps("max")(partial(_whole, reduction.ReduceMax))
maps("min")(partial(_whole, reduction.ReduceMin))


@maps("any", "any.dim", "any.dims")
def any_of(node: AtenNode, x: Held, axes: Axes = None, keeps: bool = False) -> Held:
    flags = node.cast(x, DataType.BOOL)
    return flags if axes == [] else reduce(reduction.ReduceAny, node, flags, axes, keeps)


def _position(kernel: KernelClass, node: AtenNode, x: Held, axis: int | None, keeps: bool) -> Held:
    if axis is not None and x.rank:
        return node.emit(
            kernel, x, params=ArgExtremeParams(axis, keeps, nan_wins=True), to=DataType.INT64
        )
    found = node.emit(
        kernel, node.reshape(x, [-1]), params=ArgExtremeParams(nan_wins=True), to=DataType.INT64
    )
    return node.unsqueeze(found, *range(x.rank if keeps else 0))


maps("argmax")(partial(_position, ArgMax))
maps("argmin")(partial(_position, ArgMin))


@maps("max.dim", "min.dim")
def extreme(node: AtenNode, x: Held, axis: int, keeps: bool) -> tuple[Held | None, Held | None]:
    is_max = node.operator == "aten.max.dim"
    value, place = (reduction.ReduceMax, ArgMax) if is_max else (reduction.ReduceMin, ArgMin)
    return (
        reduce(value, node, x, axis, keeps) if 0 in node.wanted else None,
        _position(place, node, x, axis, keeps) if 1 in node.wanted else None,
    )


@maps("topk")
def top_k(
    node: AtenNode, x: Held, k: Size, axis: int, largest: bool, is_sorted: bool
) -> list[Held]:
    keys = node.with_rank(node.cast(x, DataType.UINT8) if x.type is DataType.BOOL else x, 1)
    params = TopKParams(axis, largest, is_sorted)
    operands = [keys, node.vector([k if x.rank else 1])]
    results = node.emit_all(TopK, operands, params, [keys.type, DataType.INT64])
    return [node.without_rank(each, x, 1) for each in results]


@maps("sort")
def sort(node: AtenNode, x: Held, axis: int, descending: bool) -> list[Held]:
    return top_k(node, x, node.size(x, axis) if x.rank else 1, axis, descending, True)


@maps("sort.stable")
def stable_sort(node: AtenNode, x: Held, stable: bool, axis: int, descending: bool) -> list[Held]:
    return sort(node, x, axis, descending)


@maps("cumsum", "cumprod")
def cumulative(node: AtenNode, x: Held, axis: int, *_: object) -> Held:
    kernel = CumSum if node.operator == "aten.cumsum" else CumProd
    y = node.emit(kernel, node.with_rank(node.cast(x, node.type), 1), ints(axis))
    return node.without_rank(y, x, 1)


@maps("linalg_vector_norm")
def vector_norm(node: AtenNode, x: Held, order: float, axes: Axes, keeps: bool, *_: object) -> Held:
    kind, (order,) = node.wide_type, fixed(order)
    x = node.cast(node.cast(x, node.type), kind)
    if order in (1, 2):
        return reduce(
            reduction.ReduceL1 if order == 1 else reduction.ReduceL2, node, x, axes, keeps
        )
    if order == 0:
        flags = node.cast(node.cast(x, DataType.BOOL), kind)
        return reduce(reduction.ReduceSum, node, flags, axes, keeps)
    sizes = node.emit(unary.Abs, x)
    if math.isinf(order):
        extreme = reduction.ReduceMax if order > 0 else reduction.ReduceMin
        return reduce(extreme, node, sizes, axes, keeps)
    powers = node.emit(binary.Pow, sizes, node.typed(order, kind))
    sums = reduce(reduction.ReduceSum, node, powers, axes, keeps)
    return node.emit(binary.Pow, sums, node.typed(1 / order, kind))


def deviations(node: AtenNode, x: Held, axes: Axes) -> tuple[Held, Held]:
    """The mean, which keeps its axes, and how far each value is from it."""
    center = reduce(reduction.ReduceMean, node, x, axes, True)
    return center, node.emit(binary.Sub, x, center)


@maps("var.correction")
def variance(node: AtenNode, x: Held, axes: Axes, correction: float | None, keeps: bool) -> Held:
    kind, (correction,) = node.wide_type, fixed(1 if correction is None else correction)
    squares = node.emit(unary.Square, deviations(node, node.cast(x, kind), axes)[1])
    if not correction:
        return reduce(reduction.ReduceMean, node, squares, axes, keeps)
    sums = reduce(reduction.ReduceSum, node, squares, axes, keeps)
    terms, results = (node.cast(node.emit(Count, y, to=DataType.INT64), kind) for y in (x, sums))
    free = node.emit(
        binary.Sub, node.emit(binary.Div, terms, results), node.typed(correction, kind)
    )
    return node.emit(binary.Div, sums, node.emit(binary.Maximum, free, np.zeros((), kind.numpy)))


@maps("var_mean.correction")
def moments(
    node: AtenNode, x: Held, axes: Axes, correction: float | None, keeps: bool
) -> list[Held]:
    mean = reduce(reduction.ReduceMean, node, x, axes, keeps)
    return [variance(node, x, axes, correction, keeps), mean]


@maps("var.dim")
def unbiased_variance(node: AtenNode, x: Held, axes: Axes, unbiased: bool, keeps: bool) -> Held:
    return variance(node, x, axes, int(unbiased), keeps)
