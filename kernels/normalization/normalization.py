"""Operators that give groups of values zero mean and unit variance."""

import math
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS
from luci_interp.core.domains import POSITIVE
from luci_interp.kernels.common.fused import Activation, activate
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.common.operands import check_same_type, check_shape, resolve_axes, widen
from luci_interp.kernels.normalization.layer_norm import standardize, write_wanted
from luci_interp.kernels.reduction.reduction import mean


def _from_channel_axis(tensor: Tensor, rank: int) -> Array:
    """Values for each channel, shaped to broadcast over an input with its channels first."""
    return widen(tensor.data).reshape(tensor.shape + (1,) * (rank - 1 - tensor.rank))


@dataclass(frozen=True)
class BatchNormalizationParams:
    epsilon: float = 1e-5
    # Normalize by the batch's own statistics, and update the running ones.
    training: bool = False
    momentum: float = 0.9
    # False keeps statistics for each pixel of each channel.
    spatial: bool = True


class BatchNormalization(Kernel[BatchNormalizationParams]):
    """Takes the data, scale, bias, mean and variance.

    Training also gives the running mean and variance, and the batch's mean and 1 / deviation.
    """

    takes = Arity(5)
    gives = Arity(1, optional=4)
    types = FLOATS
    traits = Trait.BLENDS | Trait.ALGEBRAIC
    domains = {4: POSITIVE}
    turning_points = ()

    def configure(self) -> None:
        x, *statistics = self.inputs
        self.check_type(x)
        check(x.rank >= 1, "the input needs a batch axis")
        shape = (x.shape[1:2] if self.params.spatial else x.shape[1:]) or (1,)
        for tensor, role in zip(statistics, ("the scale", "the bias", "the mean", "the variance")):
            self.check_type(tensor, role=role)
            check_shape(tensor, shape, role)
        self.output.resize(x.shape, like=x)
        for output in self.outputs[1:]:
            if not output.is_omitted:
                check(self.params.training, "only training gives more than one output")
                output.resize(shape, like=self.inputs[3])

    def execute(self) -> None:
        x = widen(self.inputs[0].data)
        scale, bias, center, variance = (_from_channel_axis(t, x.ndim) for t in self.inputs[1:])
        if self.params.training:
            center, variance = self._train(x, center, variance)
        y = x - center
        y *= scale / np.sqrt(variance + self.params.epsilon)
        y += bias
        self.output.write_rounded(y)

    def _train(self, x: Array, old_mean: Array, old_variance: Array) -> tuple[Array, Array]:
        """Write the statistics, and return the batch's mean and variance."""
        params = self.params
        axes = (0, *range(2, x.ndim)) if params.spatial else (0,)
        center = mean(x, axes)
        variance = mean(np.square(x - center), axes)
        statistics = (
            old_mean * params.momentum + center * (1 - params.momentum),
            old_variance * params.momentum + variance * (1 - params.momentum),
            center,
            1 / np.sqrt(variance + params.epsilon),
        )
        write_wanted(self.outputs[1:], *(s.reshape(self.inputs[3].shape) for s in statistics))
        return center, variance


@dataclass(frozen=True)
class InstanceNormalizationParams:
    epsilon: float = 1e-5
    layout: Layout = Layout.CHANNELS_LAST
    activation: Activation | None = None


class InstanceNormalization(Kernel[InstanceNormalizationParams]):
    """Normalize each channel of each image. One scale or bias may serve all channels."""

    takes = Arity(3)
    types = FLOATS
    traits = Trait.BLENDS

    def configure(self) -> None:
        x, scale, bias = self.inputs
        self.check_type(x)
        check_same_type(x, scale, bias)
        check(x.rank >= 3, f"the input must have at least rank 3, not {x.rank}")
        for tensor, role in ((scale, "the scale"), (bias, "the bias")):
            if tensor.shape != (1,):
                check_shape(tensor, (x.shape[self.params.layout.channel_axis],), role)
        self.output.resize(x.shape, like=x)

    def execute(self) -> None:
        (x, scale, bias), layout = self.inputs, self.params.layout
        image = layout.to_channels_first(widen(x.data))
        y = standardize(image, tuple(range(2, x.rank)), self.params.epsilon).values
        y *= _from_channel_axis(scale, x.rank)
        y += _from_channel_axis(bias, x.rank)
        self.output.write_rounded(layout.from_channels_first(activate(y, self.params.activation)))


@dataclass(frozen=True)
class GroupNormalizationParams:
    groups: int
    epsilon: float = 1e-5
    # Before opset 21 the scale and bias have a value for each group.
    scales_each_channel: bool = True


class GroupNormalization(Kernel[GroupNormalizationParams]):
    """Normalize each group of neighbouring channels of each image."""

    takes = Arity(3)
    types = FLOATS
    traits = Trait.BLENDS

    def configure(self) -> None:
        x, scale, bias = self.inputs
        self.check_type(x)
        check_same_type(x, scale, bias)
        check(x.rank >= 2, f"the input must have at least rank 2, not {x.rank}")
        channels, groups = x.shape[1], self.params.groups
        check(
            groups > 0 and channels % groups == 0,
            f"{channels} channels do not split into {groups} groups",
        )
        shape = (channels if self.params.scales_each_channel else groups,)
        check_shape(scale, shape, "the scale")
        check_shape(bias, shape, "the bias")
        self.output.resize(x.shape, like=x)

    def execute(self) -> None:
        x, scale, bias = (widen(tensor.data) for tensor in self.inputs)
        groups = self.params.groups
        grouped = x.reshape(len(x), groups, x.shape[1] // groups, math.prod(x.shape[2:]))
        y = standardize(grouped, (2, 3), self.params.epsilon).values
        y *= scale.reshape(groups, -1, 1)
        y += bias.reshape(groups, -1, 1)
        self.output.write_rounded(y.reshape(x.shape))


@dataclass(frozen=True)
class MeanVarianceNormalizationParams:
    # Empty means all.
    axes: tuple[int, ...] = (0, 2, 3)
    # Added to the deviation, not to the variance.
    epsilon: float = 1e-9


class MeanVarianceNormalization(Kernel[MeanVarianceNormalizationParams]):
    types = FLOATS

    def configure(self) -> None:
        x = self.inputs[0]
        self.check_type(x)
        self.axes = resolve_axes(self.params.axes or range(x.rank), x.rank)
        self.output.resize(x.shape, like=x)

    def execute(self) -> None:
        x = widen(self.inputs[0].data)
        centered = x - mean(x, self.axes)
        deviation = np.sqrt(mean(np.square(centered), self.axes))
        self.output.write_rounded(centered / (deviation + self.params.epsilon))
