from luci_interp.core import UnsupportedError
from luci_interp.kernels.image.grid_sample import (
    AffineGrid,
    AffineGridParams,
    GridPadding,
    GridSample,
    GridSampleParams,
)
from luci_interp.kernels.image.resampling import Interpolation
from luci_interp.kernels.image.roi_pooling import (
    MaxRoiPool,
    RoiAlign,
    RoiAlignParams,
    RoiMode,
    RoiPoolParams,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec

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
    params = RoiPoolParams(node.ints("pooled_shape"), node.float("spatial_scale"))
    return KernelSpec(MaxRoiPool, params)


@maps("RoiAlign", since=10)
def roi_align(node: OnnxNode) -> KernelSpec:
    default = "half_pixel" if node.opset >= 16 else "output_half_pixel"
    coordinates = node.text("coordinate_transformation_mode", default)
    if coordinates not in ("half_pixel", "output_half_pixel"):
        raise UnsupportedError(f"coordinate_transformation_mode '{coordinates}' is not supported")
    params = RoiAlignParams(
        (node.int("output_height"), node.int("output_width")),
        node.float("spatial_scale"),
        node.choice("mode", RoiMode),
        node.int("sampling_ratio"),
        half_pixel=coordinates == "half_pixel",
    )
    return KernelSpec(RoiAlign, params)
