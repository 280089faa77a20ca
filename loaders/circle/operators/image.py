from luci_interp.core import ModelError
from luci_interp.kernels.image.resampling import Coordinates, Interpolation, NearestRounding
from luci_interp.kernels.image.resize import Resize, ResizeParams
from luci_interp.kernels.image.suppression import PaddedNonMaxSuppression
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

# By (align_corners, half_pixel_centers).
_BILINEAR = {
    (False, False): Coordinates.ASYMMETRIC,
    (False, True): Coordinates.HALF_PIXEL,
    (True, False): Coordinates.ALIGN_CORNERS,
}
_NEAREST = {
    (False, False): (Coordinates.ASYMMETRIC, NearestRounding.FLOOR),
    (False, True): (Coordinates.TF_HALF_PIXEL_FOR_NN, NearestRounding.FLOOR),
    (True, False): (Coordinates.ALIGN_CORNERS, NearestRounding.ROUND_PREFER_CEIL),
    (True, True): (Coordinates.HALF_PIXEL_ALIGN_CORNERS, NearestRounding.ROUND_PREFER_CEIL),
}
_HEIGHT_AND_WIDTH = (1, 2)


def _flags(node: CircleNode, table: str) -> tuple[bool, bool]:
    options = node.options(table)
    return bool(options.alignCorners), bool(options.halfPixelCenters)


def _spec(node: CircleNode, params: ResizeParams) -> KernelSpec:
    return KernelSpec(Resize, params, [node.input(0), None, None, *node.inputs[1:]])


@maps("RESIZE_BILINEAR")
def resize_bilinear(node: CircleNode) -> KernelSpec:
    coordinates = _BILINEAR.get(_flags(node, "ResizeBilinearOptions"))
    if coordinates is None:
        raise ModelError("align_corners and half_pixel_centers cannot both be set")
    mode = Interpolation.LINEAR
    return _spec(node, ResizeParams(mode, coordinates, axes=_HEIGHT_AND_WIDTH, like_tflite=True))


@maps("RESIZE_NEAREST_NEIGHBOR")
def resize_nearest_neighbor(node: CircleNode) -> KernelSpec:
    coordinates, rounding = _NEAREST[_flags(node, "ResizeNearestNeighborOptions")]
    mode = Interpolation.NEAREST
    return _spec(
        node, ResizeParams(mode, coordinates, rounding, _HEIGHT_AND_WIDTH, like_tflite=True)
    )


maps_plainly(
    {
        "NON_MAX_SUPPRESSION_V4": PaddedNonMaxSuppression,
        "NON_MAX_SUPPRESSION_V5": PaddedNonMaxSuppression,
    }
)
