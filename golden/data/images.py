"""Pictures, resized, scaled and laid out for an input."""

from __future__ import annotations

import logging
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from luci_interp.core import Array, DataType, InputError, TensorType
from luci_interp.golden.data.fitting import Fitter
from luci_interp.golden.data.ports import Port, check_size
from luci_interp.golden.data.samples import DataOptions
from luci_interp.golden.data.stored import reading

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow hands these to another program, itself or by way of what they enclose, or only names them.
_UNREAD_FORMATS = {"EPS", "IPTC", "BUFR", "GRIB", "HDF5", "MPEG", "WMF"}
# Their further frames are a phone's preview, or layers.
_STILL_FORMATS = ("MPO", "PSD")
# They have at most 16 bits, even where Pillow gives 32.
_SHALLOW_FORMATS = ("PNG", "PPM")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_WHITE = 255

# Without a handler, what Pillow logs of a damaged file would be printed beside our own error.
logging.getLogger("PIL").addHandler(logging.NullHandler())


class _Frame(NamedTuple):
    """How an input holds a picture. None is an open axis."""

    height: int | None
    width: int | None
    channels: int
    # -3 or -1; None if there is no such axis.
    channel_axis: int | None


def is_image_suffix(suffix: str) -> bool:
    from PIL import Image

    found = Image.registered_extensions().get(suffix)
    return found == "MPO" or found in _formats()


def _formats() -> list[str]:
    from PIL import Image

    Image.init()
    return [name for name in Image.ID if name not in _UNREAD_FORMATS]


def read_image(
    path: Path, port: Port, options: DataOptions, fitter: Fitter, prefers_channels_first: bool
) -> Array:
    declared = port.tensor_type(str(path))
    frame = _frame(declared, prefers_channels_first)
    if frame is None:
        raise InputError(f"{path}: is an image, but {port} does not have the shape of one")
    if frame != _frame(declared, not prefers_channels_first):
        order = "first" if prefers_channels_first else "last"
        fitter.warn("layout", f"{port} could have its channels first or last; they are put {order}")
    pixels = _scaled(_pixels(path, frame, fitter), declared, options, fitter, str(path))
    return (
        pixels[..., 0]
        if frame.channel_axis is None
        else np.moveaxis(pixels, -1, frame.channel_axis)
    )


def _frame(declared: TensorType, prefers_channels_first: bool) -> _Frame | None:
    axes = [axis if isinstance(axis, int) else None for axis in declared.shape or ()]
    if len(axes) == 2 and axes[0] != 1 and None not in axes:
        return _Frame(axes[0], axes[1], 1, None)
    if len(axes) not in (3, 4) or (len(axes) == 4 and axes[0] not in (1, None)):
        return None
    first, middle, last = axes[-3:]
    layouts = [
        (first, _Frame(middle, last, first or 3, -3)),
        (last, _Frame(first, middle, last or 3, -1)),
    ]
    if len(axes) == 3 and first is None and last not in (None, *_MODES):
        return _Frame(middle, last, 1, None)
    ordered = layouts if prefers_channels_first else layouts[::-1]
    fixed = [frame for channels, frame in ordered if channels in _MODES]
    return next(iter(fixed or [frame for channels, frame in ordered if channels is None]), None)


def _pixels(path: Path, frame: _Frame, fitter: Fitter) -> Array:
    """Height by width by channels, from 0 to 255: uint8, or floats if the file has finer steps."""
    from PIL import Image, ImageOps

    with (
        reading(path, "image"),
        warnings.catch_warnings(action="ignore"),
        Image.open(path, formats=_formats()) as opened,
    ):
        check_size((*opened.size, 4), 4, fitter.limits, str(path))
        if getattr(opened, "is_animated", False) and opened.format not in _STILL_FORMATS:
            raise InputError(f"{path}: has several frames; save the one that you mean")
        if opened.mode == "F" or (opened.mode == "I" and opened.format not in _SHALLOW_FORMATS):
            raise InputError(f"{path}: its 32-bit pixels have no known range; save them as .npy")
        image = _in_mode(ImageOps.exif_transpose(opened), _MODES[frame.channels], path, fitter)
        size = (frame.width or image.width, frame.height or image.height)
        check_size((*size, frame.channels), 8, fitter.limits, str(path))
        pixels: Array = np.atleast_3d(np.asarray(image.resize(size, Image.Resampling.BILINEAR)))
    if image.mode == "F":
        pixels = np.repeat(pixels / np.float64(257), frame.channels, axis=-1)
        pixels[..., 3:] = _WHITE
    return pixels


def _in_mode(image: Image, mode: str, path: Path, fitter: Fitter) -> Image:
    if image.mode.startswith("I"):
        # Pillow would clip 16 bits to 8 instead of scaling them.
        from PIL.Image import fromarray

        return fromarray(np.asarray(image).astype(np.float32))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if mode != "RGBA" and np.asarray(image.getchannel("A")).min() < _WHITE:
            fitter.warn("alpha", f"{path}: transparency is ignored, as the input has no alpha")
    return image.convert(mode)


def _scaled(
    pixels: Array, declared: TensorType, options: DataOptions, fitter: Fitter, label: str
) -> Array:
    kind = declared.element_type
    if options.mean is None and options.std is None:
        if kind in (DataType.UINT8, DataType.INT8):
            # Black is the least code and white the greatest, whatever they stand for.
            return np.asarray(np.rint(pixels) + np.float64(kind.integer_range[0]), kind.numpy)
        if kind.is_integer and not declared.is_quantized:
            return np.asarray(np.rint(pixels), np.int64)
        return pixels / np.float64(_WHITE)
    if not (kind.is_float or declared.is_quantized):
        raise InputError(f"{label}: --mean and --std need a float or quantized input, not {kind}")
    mean = np.ravel(np.asarray(0 if options.mean is None else options.mean, np.float64))
    std = np.ravel(np.asarray(1 if options.std is None else options.std, np.float64))
    if not {mean.size, std.size} <= {1, pixels.shape[-1]}:
        raise InputError(
            f"{label}: --mean and --std take one number, or one for each of the input's "
            f"{pixels.shape[-1]} channel(s)"
        )
    if not (np.isfinite(mean).all() and np.isfinite(std).all() and (std > 0).all()):
        raise InputError(f"{label}: --mean must be finite, and --std finite and above 0")
    if max(*mean, *std) > 1:
        fitter.warn("units", "--mean or --std is above 1, so pixels count from 0 to 255, not to 1")
        return np.asarray((pixels - mean) / std)
    return np.asarray((pixels / np.float64(_WHITE) - mean) / std)
