"""WAV files, scaled and laid out for an input that takes a waveform."""

import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, DataType, InputError
from luci_interp.golden.data.fitting import Fitter
from luci_interp.golden.data.ports import Port, check_size
from luci_interp.golden.data.stored import reading

_STEREO = 2
# What exporters call an open axis of a spectrogram.
_FEATURES = re.compile("feat|mel|freq|mfcc", re.IGNORECASE)


class Track(NamedTuple):
    """How an input holds a sound. Its other axes have the size 1."""

    rank: int
    time_axis: int
    # None if it is open.
    length: int | None
    # The axis of size 2, if it takes stereo.
    channel_axis: int | None

    @property
    def channels(self) -> int:
        return 1 if self.channel_axis is None else _STEREO


def track_of(port: Port, path: Path) -> Track:
    shape = port.tensor_type(str(path)).shape
    sizes = [a if isinstance(a, int) else None for a in ((None,) if shape is None else shape)]
    # The first axis counts the batch, unless no other could be time.
    times = [at for at, size in enumerate(sizes) if size is None or size > _STEREO]
    times = [at for at in times if at or sizes[0]] or times
    pairs = [at for at, size in enumerate(sizes) if size == _STEREO]
    fixed = [at for at in times if sizes[at]]
    has_features = any(_FEATURES.search(str(axis)) for axis in shape or ())
    is_table = len(pairs) > 1 or (len(times) > 1 and (bool(fixed) or has_features))
    if not times or is_table or 0 in sizes:
        raise InputError(
            f"{path}: is a sound, but {port} does not have the shape of a waveform; "
            "compute the model's features, and save them with `numpy.save`"
        )
    return Track(len(sizes), times[-1], sizes[times[-1]], next(iter(pairs), None))


def read_sound(path: Path, port: Port, track: Track, fitter: Fitter) -> Array:
    values = _fitted(_frames(path, fitter), track, path, fitter)
    declared = port.tensor_type(str(path))
    if declared.element_type.is_integer and not declared.is_quantized:
        values = _as_pcm(values, declared.element_type, port, path)
    sizes = {track.time_axis: len(values), track.channel_axis: track.channels}
    is_time_first = track.channel_axis is None or track.time_axis < track.channel_axis
    ordered = values if is_time_first else values.T
    return ordered.reshape([sizes.get(axis, 1) for axis in range(track.rank)])


def _frames(path: Path, fitter: Fitter) -> Array:
    """Time by channels, from -1 to 1."""
    from scipy.io import wavfile

    with reading(path, "WAV file"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitter.limits.check_bytes(path.stat().st_size, str(path))
        _, stored = wavfile.read(path)
    if any("EOF" in str(each.message) for each in caught):
        fitter.warn("cut off", f"{path}: is shorter than its header says")
    if not stored.size:
        raise InputError(f"{path}: holds no sound")
    frames: Array = stored.reshape(len(stored), -1).astype(np.float64)
    if stored.dtype.kind == "f":
        return frames
    # Only 8-bit sound is unsigned, with silence in the middle.
    return np.asarray(frames / 2 ** (8 * stored.itemsize - 1) - (stored.dtype.kind == "u"))


def _fitted(frames: Array, track: Track, path: Path, fitter: Fitter) -> Array:
    count, channels = frames.shape
    if channels not in (1, track.channels):
        fitter.warn("channels", f"{path}: its {channels} channels are averaged")
        frames = frames.mean(axis=1, keepdims=True)
    length = track.length or count
    check_size((length, track.channels), frames.itemsize, fitter.limits, str(path))
    if length != count:
        change = "cut" if length < count else "padded with silence"
        fitter.warn(change, f"{path}: its {count:,} frames are {change} to the input's {length:,}")
    fitted = np.zeros((length, track.channels))
    fitted[:count] = frames[:length]
    return fitted


def _as_pcm(values: Array, kind: DataType, port: Port, path: Path) -> Array:
    if kind is not DataType.INT16:
        raise InputError(f"{path}: is a sound, which suits floats and int16, not {port}")
    return np.asarray(np.clip(np.rint(np.nan_to_num(values) * 2**15), *kind.integer_range), "i2")
