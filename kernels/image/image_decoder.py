"""Image files inside a model."""

import io
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Array, DataType, Kernel
from luci_interp.kernels.common.operands import check_rank

# Those of the standard, by Pillow's names. Pillow knows others, and runs programs for some.
_FORMATS = ("BMP", "JPEG", "JPEG2000", "TIFF", "PNG", "WEBP", "PPM")


class PixelFormat(StrEnum):
    RGB = "RGB"
    BGR = "BGR"
    GRAYSCALE = "Grayscale"


@dataclass(frozen=True)
class ImageDecoderParams:
    pixel_format: PixelFormat = PixelFormat.RGB


class ImageDecoder(Kernel[ImageDecoderParams]):
    """A file's bytes as [height, width, channels]. A damaged file gives an empty image."""

    types = frozenset({DataType.UINT8})

    def configure(self) -> None:
        self.check_type(self.inputs[0])
        check_rank(self.inputs[0], 1)
        self._channels = 1 if self.params.pixel_format == PixelFormat.GRAYSCALE else 3
        self.output.resize((None, None, self._channels), DataType.UINT8)

    def execute(self) -> None:
        from PIL import Image

        try:
            pixels = self._decode()
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            self.context.warn("the image cannot be decoded, so the result is empty")
            pixels = np.empty((0, 0, self._channels), np.uint8)
        is_reversed = self.params.pixel_format == PixelFormat.BGR
        self.output.write(pixels[..., ::-1] if is_reversed else pixels)

    def _decode(self) -> Array:
        from PIL import Image

        with Image.open(io.BytesIO(self.inputs[0].data.tobytes()), formats=_FORMATS) as image:
            self.context.limits.check_bytes(
                image.height * image.width * self._channels, "the image"
            )
            return np.atleast_3d(np.asarray(image.convert("L" if self._channels == 1 else "RGB")))
