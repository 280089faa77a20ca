import numpy as np

from luci_interp.core import UnsupportedError
from luci_interp.kernels.image import roi_pooling
from luci_interp.kernels.image.grid_sample import (
    AffineGrid,
    AffineGridParams,
    GridPadding,
    GridSample,
    GridSampleParams,
)
from luci_interp.kernels.image.image_decoder import ImageDecoder, ImageDecoderParams, PixelFormat
from luci_interp.kernels.image.resampling import Coordinates, Interpolation, NearestRounding
from luci_interp.kernels.image.resize import AspectRatio, Resize, ResizeParams
from luci_interp.kernels.image.suppression import NonMaxSuppression, NonMaxSuppressionParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec, Operand


@maps("ImageDecoder", since=20)
def image_decoder(node: OnnxNode) -> KernelSpec:
    return KernelSpec(ImageDecoder, ImageDecoderParams(node.choice("pixel_format", PixelFormat)))


# Their names before opset 20.
_TWO_DIMENSIONAL_MODES = {"bilinear": Interpolation.LINEAR, "bicubic": Interpolation.CUBIC}


@maps("GridSample", since=16)
def grid_sample(node: OnnxNode) -> KernelSpec:
    mode = _TWO_DIMENSIONAL_MODES.get(node.text("mode")) or node.choice("mode", Interpolation)
    padding = node.choice("padding_mode", GridPadding)
    return KernelSpec(GridSample, GridSampleParams(mode, padding, node.flag("align_corners")))


@maps("AffineGrid", since=20)
def affine_grid(node: OnnxNode) -> KernelSpec:
    return KernelSpec(AffineGrid, AffineGridParams(node.flag("align_corners")))


@maps("MaxRoiPool")
def max_roi_pool(node: OnnxNode) -> KernelSpec:
    params = roi_pooling.RoiPoolParams(node.ints("pooled_shape"), node.float("spatial_scale"))
    return KernelSpec(roi_pooling.MaxRoiPool, params)


@maps("RoiAlign", since=10)
def roi_align(node: OnnxNode) -> KernelSpec:
    default = "half_pixel" if node.opset >= 16 else "output_half_pixel"
    coordinates = node.text("coordinate_transformation_mode", default)
    if coordinates not in ("half_pixel", "output_half_pixel"):
        raise UnsupportedError(f"coordinate_transformation_mode '{coordinates}' is not supported")
    params = roi_pooling.RoiAlignParams(
        (node.int("output_height"), node.int("output_width")),
        node.float("spatial_scale"),
        node.choice("mode", roi_pooling.RoiMode),
        node.int("sampling_ratio"),
        half_pixel=coordinates == "half_pixel",
    )
    return KernelSpec(roi_pooling.RoiAlign, params)


def _asymmetric(node: OnnxNode, scales: Operand) -> KernelSpec:
    mode = node.choice("mode", Interpolation, "nearest")
    params = ResizeParams(mode, Coordinates.ASYMMETRIC, NearestRounding.CEIL_IF_SHRINKING)
    return KernelSpec(Resize, params, [node.input(0), None, scales])


@maps("Upsample", since=7)
def upsample_by_attribute(node: OnnxNode) -> KernelSpec:
    return _asymmetric(node, np.array(node.floats("scales"), np.float32))


@maps("Upsample", since=9)
@maps("Resize", since=10)
def upsample_by_input(node: OnnxNode) -> KernelSpec:
    return _asymmetric(node, node.input(1))


@maps("Resize", since=11)
def resize(node: OnnxNode) -> KernelSpec:
    params = ResizeParams(
        mode=node.choice("mode", Interpolation),
        coordinates=node.choice("coordinate_transformation_mode", Coordinates),
        nearest_rounding=node.choice("nearest_mode", NearestRounding),
        axes=node.ints("axes", ()) or None,
        aspect_ratio=node.choice("keep_aspect_ratio_policy", AspectRatio, "stretch"),
        antialias=node.flag("antialias", False),
        cubic_coefficient=node.float("cubic_coeff_a"),
        exclude_outside=node.flag("exclude_outside"),
        extrapolation_value=node.float("extrapolation_value"),
    )
    return KernelSpec(Resize, params)


@maps("NonMaxSuppression", since=10)
def non_max_suppression(node: OnnxNode) -> KernelSpec:
    return KernelSpec(NonMaxSuppression, NonMaxSuppressionParams(node.flag("center_point_box")))
