import numpy as np

from luci_interp.kernels.image.grid_sample import GridPadding, GridSample, GridSampleParams
from luci_interp.kernels.image.resampling import Coordinates, Interpolation, NearestRounding
from luci_interp.kernels.image.resize import Resize, ResizeParams
from luci_interp.loaders.torch.node import AtenNode, Held, Size, fixed
from luci_interp.loaders.torch.registry import maps

# In the order of torch's codes.
_MODES = (Interpolation.LINEAR, Interpolation.NEAREST, Interpolation.CUBIC)
_PADDINGS = (GridPadding.ZEROS, GridPadding.BORDER, GridPadding.REFLECTION)


@maps("grid_sampler_2d", "grid_sampler_3d")
def grid_sample(
    node: AtenNode, x: Held, grid: Held, mode: int, padding: int, corners: bool
) -> Held:
    params = GridSampleParams(_MODES[mode], _PADDINGS[padding], corners)
    return node.emit(GridSample, x, grid, params=params)


def _used_scale(node: AtenNode, x: Held, mode: Interpolation, axis: int, scale: float) -> float:
    """Some of torch's kernels take a short cut where an axis keeps its size, or doubles it."""
    size, cuts = x.shape[axis], [1] if mode is Interpolation.LINEAR else []
    is_small_image = x.rank == 4 and sum(s for s in node.shape[2:] if isinstance(s, int)) <= 128
    if mode is Interpolation.NEAREST and is_small_image:
        cuts = [1, 2]
    return next(
        (cut for cut in cuts if isinstance(size, int) and node.shape[axis] == cut * size), scale
    )


def _resize(
    node: AtenNode,
    x: Held,
    sizes: list[Size] | None,
    scales: list[float] | None,
    mode: Interpolation,
    coordinates: Coordinates,
) -> Held:
    params = ResizeParams(
        mode, coordinates, NearestRounding.FLOOR, tuple(range(2, x.rank)), like_torch=True
    )
    if scales:
        factors = [_used_scale(node, x, mode, *each) for each in enumerate(fixed(*scales), 2)]
        return node.emit(Resize, x, None, np.array(factors, np.float64), params=params)
    return node.emit(Resize, x, None, None, node.vector(sizes or ()), params=params)


@maps(*(f"upsample_nearest{rank}d.vec" for rank in (1, 2, 3)))
def nearest(node: AtenNode, x: Held, sizes: list[Size] | None, scales: list[float] | None) -> Held:
    return _resize(node, x, sizes, scales, Interpolation.NEAREST, Coordinates.ASYMMETRIC)


@maps(*(f"upsample_{way}d.vec" for way in ("linear1", "bilinear2", "trilinear3", "bicubic2")))
def interpolate(
    node: AtenNode, x: Held, sizes: list[Size] | None, corners: bool, scales: list[float] | None
) -> Held:
    mode = Interpolation.CUBIC if "cubic" in node.operator else Interpolation.LINEAR
    coordinates = Coordinates.ALIGN_CORNERS if corners else Coordinates.HALF_PIXEL
    return _resize(node, x, sizes, scales, mode, coordinates)
