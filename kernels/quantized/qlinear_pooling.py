"""onnxruntime's means of 8-bit codes.

Each takes the codes, their scale and zero point, and the result's scale and zero point.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Shape, Trait, check
from luci_interp.core.data_type import QUANTIZED_8
from luci_interp.core.kernel import Params
from luci_interp.kernels.common.fixed_point import saturate
from luci_interp.kernels.common.float_form import ONE_OPERAND, FloatForm
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.common.operands import check_same_type, resolve_axes
from luci_interp.kernels.common.window import pad_image, window_view
from luci_interp.kernels.quantized.qlinear_scaling import read_scaling
from luci_interp.kernels.reduction.global_pooling import GlobalAveragePool
from luci_interp.kernels.reduction.pooling import AveragePool, AveragePoolParams, Pool
from luci_interp.kernels.reduction.reduction import reduced_shape


class _QLinearMean(Kernel[Params]):
    takes = Arity(4, optional=1)
    types = QUANTIZED_8
    traits = Trait.GIVES_CODES

    def read_quantization(self) -> None:
        x = self.inputs[0]
        self.check_type(x)
        check_same_type(x, *self.inputs[2::2])
        self.source, self.result = read_scaling(self, 1), read_scaling(self, 3)

    def write_mean(self, axes: Shape) -> None:
        """Sum exactly, then rescale once."""
        x = self.inputs[0].data
        count = math.prod(x.shape[axis] for axis in axes)
        check(count or not self.output.size, "the mean of no codes is undefined")
        total = (x.sum(axes, np.int64) - count * self.source.zero_point).astype(np.float32)
        steps = total * (self.source.scale / (self.result.scale * np.float32(count)))
        self.write_codes(np.rint(steps) + self.result.zero_point)

    def write_codes(self, codes: Array) -> None:
        self.output.write(saturate(codes, self.output.element_type).reshape(self.output.shape))


class _QLinearAxesMean(_QLinearMean[Params]):
    @abstractmethod
    def choose_axes(self, rank: int) -> tuple[Shape, bool]:
        """The axes to average over, and whether they stay."""

    def configure(self) -> None:
        self.read_quantization()
        x = self.inputs[0]
        self.axes, keep_dims = self.choose_axes(x.rank)
        self.output.resize(reduced_shape(x.shape, self.axes, keep_dims), like=x)

    def execute(self) -> None:
        self.write_mean(self.axes)


@dataclass(frozen=True)
class QLinearReduceMeanParams:
    # Empty means all.
    axes: tuple[int, ...] = ()
    keep_dims: bool = True


class QLinearReduceMean(_QLinearAxesMean[QLinearReduceMeanParams]):
    def choose_axes(self, rank: int) -> tuple[Shape, bool]:
        return resolve_axes(self.params.axes or range(rank), rank), self.params.keep_dims


@dataclass(frozen=True)
class QLinearGlobalAveragePoolParams:
    layout: Layout = Layout.CHANNELS_FIRST


class QLinearGlobalAveragePool(_QLinearAxesMean[QLinearGlobalAveragePoolParams]):
    float_form = FloatForm(GlobalAveragePool, ONE_OPERAND, result_scale=3)

    def choose_axes(self, rank: int) -> tuple[Shape, bool]:
        check(rank >= 3, f"the input must have at least rank 3, not {rank}")
        return _spatial_axes(self.params.layout, rank), True


class QLinearAveragePool(_QLinearMean[AveragePoolParams], Pool[AveragePoolParams]):
    """Unlike in `AveragePool`, `count_include_pad` also counts what ceil mode adds to the pads."""

    float_form = FloatForm(AveragePool, ONE_OPERAND, result_scale=3)

    def configure(self) -> None:
        self.read_quantization()
        super().configure()

    def execute(self) -> None:
        x, params = self.inputs[0].data, self.params
        if all(s.kernel == s.size and s.before == s.after == 0 for s in self.slides):
            self.write_mean(_spatial_axes(params.layout, x.ndim))
            return
        real = self.source.real(x)
        padded = pad_image(real, self.slides, self.first_axis)
        taps = window_view(padded, self.slides, self.first_axis)
        # Ties are common here, and the order of onnxruntime's float32 sum decides them.
        sums = sum(taps[..., *tap] for tap in np.ndindex(*params.kernel_shape))
        counts = self.divisors().astype(np.float32)
        if params.count_include_pad:
            counts.fill(math.prod(params.kernel_shape))
        self.write_codes(np.rint(sums / counts / self.result.scale + self.result.zero_point))


def _spatial_axes(layout: Layout, rank: int) -> Shape:
    return layout.split_shape(tuple(range(rank)))[2]
