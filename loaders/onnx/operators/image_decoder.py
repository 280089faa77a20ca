from luci_interp.kernels.image.image_decoder import ImageDecoder, ImageDecoderParams, PixelFormat
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("ImageDecoder", since=20)
def image_decoder(node: OnnxNode) -> KernelSpec:
    return KernelSpec(ImageDecoder, ImageDecoderParams(node.choice("pixel_format", PixelFormat)))
