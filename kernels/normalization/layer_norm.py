"""Normalization over the trailing axes, as transformers use it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Shape, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS
from luci_interp.core.kernel import Bounds
from luci_interp.core.tensor_type import format_shape
from luci_interp.kernels.common.operands import (
    broadcast_shapes,
    check_same_type,
    resolve_axis,
    widen,
)
from luci_interp.kernels.reduction.reduction import mean


class Standardized(NamedTuple):
    # A fresh array, which the caller may overwrite.
    values: Array
    mean: Array
    inverse_deviation: Array


def standardize(x: Array, axes: Shape, epsilon: float, centers: bool = True) -> Standardized:
    """Zero mean and unit variance over the axes; without centering, a unit root mean square."""
    center = mean(x, axes) if centers else np.zeros((), x.dtype)
    # Two passes: E[x²] - E[x]² cancels badly where the mean is large.
    values = x - center if centers else x
    squares = np.asarray(np.square(values))
    inverse_deviation = 1 / np.sqrt(mean(squares, axes) + epsilon)
    scaled = np.multiply(values, inverse_deviation, out=squares)
    return Standardized(scaled, center, inverse_deviation)


def scale_and_shift(fresh: Array, scale: Tensor, bias: Tensor) -> Array:
    """fresh * scale + bias, in place."""
    fresh *= widen(scale.data)
    if not bias.is_omitted:
        fresh += widen(bias.data)
    return fresh


def write_wanted(outputs: Sequence[Tensor], *results: Array) -> None:
    for output, result in zip(outputs, results):
        if not output.is_omitted:
            output.write_rounded(result)


def check_broadcasts_to(tensor: Tensor, shape: Shape, role: str) -> None:
    if not tensor.is_omitted:
        check(
            broadcast_shapes(tensor.shape, shape) == shape,
            f"{role} {format_shape(tensor.shape)} does not broadcast to {format_shape(shape)}",
        )


@dataclass(frozen=True)
class LayerNormalizationParams:
    # The first of the axes that are normalized together.
    axis: int = -1
    epsilon: float = 1e-5
    # The type of the statistics that are outputs. They are computed in at least float32.
    stash_type: DataType = DataType.FLOAT32


class _TrailingNormalization(Kernel[LayerNormalizationParams]):
    types = FLOATS
    centers: ClassVar[bool]

    def configure(self) -> None:
        x, scale = self.inputs[:2]
        self.check_type(x)
        self.check_type(scale, role="a scale")
        stash_type = self.params.stash_type
        check(stash_type in FLOATS, f"statistics cannot have the type {stash_type}")
        axis = resolve_axis(self.params.axis, x.rank)
        self.axes = tuple(range(axis, x.rank))
        check_broadcasts_to(scale, x.shape, "the scale")
        self.output.resize(x.shape, scale.element_type)
        for statistic in self.outputs[1:]:
            if not statistic.is_omitted:
                statistic.resize(x.shape[:axis] + (1,) * len(self.axes), stash_type)

    def standardize(self) -> Standardized:
        x = widen(self.inputs[0].data)
        if self.params.stash_type is DataType.FLOAT64:
            x = x.astype(np.float64, copy=False)
        return standardize(x, self.axes, self.params.epsilon, self.centers)

    @classmethod
    def result_bounds(cls, params: LayerNormalizationParams, operands: Sequence[Array]) -> Bounds:
        x, scale, *bias = operands
        reach = math.sqrt(math.prod(x.shape[params.axis :]) - cls.centers) * np.abs(scale)
        return sum(bias) - reach, sum(bias) + reach


class LayerNormalization(_TrailingNormalization):
    """(x - mean) / sqrt(variance + epsilon) * scale + bias; also the mean and 1 / that root."""

    takes = Arity(2, optional=1)
    gives = Arity(1, optional=2)
    centers = True
    traits = Trait.BLENDS

    def configure(self) -> None:
        super().configure()
        x, scale, bias = self.inputs
        check_same_type(scale, bias)
        check_broadcasts_to(bias, x.shape, "the bias")

    def execute(self) -> None:
        _, scale, bias = self.inputs
        values, *statistics = self.standardize()
        write_wanted(self.outputs, scale_and_shift(values, scale, bias), *statistics)


class RMSNormalization(_TrailingNormalization):
    """x / sqrt(mean(x²) + epsilon) * scale, in the scale's type; also 1 / that root."""

    takes = Arity(2)
    gives = Arity(1, optional=1)
    centers = False

    def execute(self) -> None:
        values, _, inverse_deviation = self.standardize()
        write_wanted(self.outputs, values * widen(self.inputs[1].data), inverse_deviation)
