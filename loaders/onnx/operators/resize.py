import numpy as np

from luci_interp.kernels.image.resampling import Coordinates, Interpolation, NearestRounding
from luci_interp.kernels.image.resize import AspectRatio, Resize, ResizeParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec, Operand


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
