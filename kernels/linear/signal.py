"""Fourier transforms, and the windows and mel filters that go with them."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS, INDICES, NUMBERS
from luci_interp.kernels.common.operands import (
    check_rank,
    check_same_type,
    check_shape,
    read_ints,
    read_scalar,
    resolve_axis,
    widen,
)


def _read_count(tensor: Tensor, role: str, least: int = 1) -> int:
    check(tensor.element_type in INDICES, f"{role} must be an integer, not {tensor.type}")
    count: int = read_scalar(tensor, role)
    check(count >= least, f"{role} must be at least {least}, not {count}")
    return count


def _is_complex(signal: Tensor) -> bool:
    check(
        signal.rank >= 2 and signal.shape[-1] in (1, 2),
        f"a signal ends in an axis of 1 (real) or 2 (complex), unlike {signal.type}",
    )
    return signal.shape[-1] == 2


def _join_parts(parts: Array) -> Array:
    wide = np.ascontiguousarray(widen(parts))
    return (wide.view(np.result_type(wide, 1j)) if parts.shape[-1] == 2 else wide)[..., 0]


def _split_parts(values: Array) -> Array:
    return np.ascontiguousarray(values)[..., None].view(values.real.dtype)


@dataclass(frozen=True)
class DFTParams:
    inverse: bool = False
    # The spectrum of a real signal, without the half that mirrors the other.
    onesided: bool = False


class DFT(Kernel[DFTParams]):
    """The Fourier transform along one axis, of a signal cut or padded to the given length."""

    takes = Arity(1, optional=2)
    types = FLOATS
    traits = Trait.TRANSFORMS

    def configure(self) -> None:
        x, length, axis = self.inputs
        inverse, onesided = self.params.inverse, self.params.onesided
        self.check_type(x)
        is_complex = _is_complex(x)
        check(
            not onesided or is_complex == inverse,
            f"this one-sided transform needs {'complex' if inverse else 'real'} input",
        )
        given = -2 if axis.is_omitted else _read_count(axis, "the axis", -x.rank)
        self._axis = resolve_axis(given, x.rank)
        check(self._axis < x.rank - 1, "the last axis holds real and imaginary parts, not a signal")
        gives_real, size = inverse and onesided, x.shape[self._axis]
        natural = 2 * (size - 1) if gives_real else size
        self._length = natural if length.is_omitted else _read_count(length, "the length")
        check(min(size, self._length) > 0, f"a signal of {size} values is too short")
        shape = [*x.shape[:-1], 1 if gives_real else 2]
        shape[self._axis] = self._length // 2 + 1 if onesided and not inverse else self._length
        self.output.resize(shape, like=x)

    def execute(self) -> None:
        x = _join_parts(self.inputs[0].data)
        y: Array
        if self.params.onesided:
            y = (np.fft.irfft if self.params.inverse else np.fft.rfft)(x, self._length, self._axis)
        else:
            y = (np.fft.ifft if self.params.inverse else np.fft.fft)(x, self._length, self._axis)
        self.output.write_rounded(_split_parts(y))


@dataclass(frozen=True)
class STFTParams:
    onesided: bool = True


class STFT(Kernel[STFTParams]):
    """The Fourier transform of each windowed frame of [batch, time, 1 or 2]."""

    takes = Arity(2, optional=2)
    types = FLOATS
    traits = Trait.TRANSFORMS

    def configure(self) -> None:
        x, step, window, length = self.inputs
        self.check_type(x)
        check_same_type(x, window)
        check_rank(x, 3, "the signal")
        check(not (_is_complex(x) and self.params.onesided), "a one-sided STFT needs real input")
        batch, samples, _ = x.shape
        self._step = _read_count(step, "the frame step")
        natural = samples if window.is_omitted else window.size
        self._length = natural if length.is_omitted else _read_count(length, "the frame length")
        if not window.is_omitted:
            check_shape(window, (self._length,), "the window")
        check(
            0 < self._length <= samples,
            f"a frame of {self._length} does not fit a signal of {samples}",
        )
        bins = self._length // 2 + 1 if self.params.onesided else self._length
        self.output.resize((batch, (samples - self._length) // self._step + 1, bins, 2), like=x)

    def execute(self) -> None:
        x, _, window, _ = self.inputs
        frames = np.lib.stride_tricks.sliding_window_view(_join_parts(x.data), self._length, axis=1)
        frames = frames[:, :: self._step]
        if not window.is_omitted:
            frames = frames * widen(window.data)
        spectra = np.fft.rfft(frames) if self.params.onesided else np.fft.fft(frames)
        self.output.write_rounded(_split_parts(spectra))


class RFFT2D(Kernel[None]):
    """The one-sided transform over the last two axes, cut or padded to the two given lengths."""

    takes = Arity(2)
    types = frozenset({DataType.FLOAT32, DataType.FLOAT64})
    traits = Trait.TRANSFORMS

    def configure(self) -> None:
        x, lengths = self.inputs
        self.check_type(x)
        check(x.rank >= 2, f"the input must have rank 2 or more, not {x.rank}")
        check_shape(lengths, (2,), "the lengths")
        rows, columns = self._lengths = read_ints(lengths, "the lengths")
        check(min(rows, columns) > 0, f"the lengths {rows} and {columns} must be positive")
        self.output.resize((*x.shape[:-2], rows, columns // 2 + 1), DataType.COMPLEX64)

    def execute(self) -> None:
        # TFLite transforms in double precision too.
        x = self.inputs[0].data.astype(np.float64)
        self.output.write_rounded(np.fft.rfft2(x, self._lengths))


@dataclass(frozen=True)
class CosineWindowParams:
    coefficients: tuple[float, ...]
    periodic: bool = True
    element_type: DataType = DataType.FLOAT32


class CosineWindow(Kernel[CosineWindowParams]):
    """a0 - a1 cos(t) + a2 cos(2t) over one turn of t: Hann's, Hamming's or Blackman's window."""

    types = INDICES

    def configure(self) -> None:
        self.output.resize((_read_count(self.inputs[0], "the size", 0),), self.params.element_type)
        self.check_type(self.output, NUMBERS, "a result")

    def execute(self) -> None:
        size = self.output.size
        angle = 2 * np.pi * np.arange(size) / (size if self.params.periodic else size - 1)
        window = np.zeros(size)
        for order, coefficient in enumerate(self.params.coefficients):
            window += (-1) ** order * coefficient * np.cos(order * angle)
        self.output.write_rounded(window)


@dataclass(frozen=True)
class MelWeightMatrixParams:
    element_type: DataType = DataType.FLOAT32


class MelWeightMatrix(Kernel[MelWeightMatrixParams]):
    """Triangular filters, evenly spaced in mels, whose corners fall on whole frequency bins."""

    takes = Arity(5)
    types = INDICES

    def configure(self) -> None:
        bands = _read_count(self.inputs[0], "the number of bands", 0)
        length = _read_count(self.inputs[1], "the transform's length")
        for edge in self.inputs[3:]:
            self.check_type(edge, FLOATS, "an edge")
        self.output.resize((length // 2 + 1, bands), self.params.element_type)
        self.check_type(self.output, NUMBERS, "a result")

    def execute(self) -> None:
        bins, bands = self.output.shape
        length, rate = self.inputs[1].data.item(), _read_count(self.inputs[2], "the sample rate")
        edges = np.array([read_scalar(edge, "an edge") for edge in self.inputs[3:]], np.float64)
        bins_per_hertz = (length + 1) / rate
        check(
            edges[0] >= 0 and edges[0] <= edges[1] and edges[1] * bins_per_hertz <= bins,
            f"{edges[0]:g} to {edges[1]:g} Hz is not a band of a signal sampled at {rate} Hz",
        )
        low, high = 2595 * np.log10(1 + edges / 700)
        # The standard's own test leaves the last corner one step short of the upper edge.
        mels = np.linspace(low, high, bands + 2, endpoint=False)
        corners = np.floor(700 * (10 ** (mels / 2595) - 1) * (length + 1) / rate)
        left, peak, right = corners[:-2], corners[1:-1], corners[2:]
        at = np.arange(bins)[:, None]
        slope = np.where(at < peak, peak - left, right - peak)
        self.output.write_rounded(np.maximum(0, 1 - np.abs(at - peak) / np.maximum(slope, 1)))
