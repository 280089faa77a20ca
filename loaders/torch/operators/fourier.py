"""Complex numbers and Fourier transforms."""

from luci_interp.core import DataType
from luci_interp.kernels.elementwise import binary, unary
from luci_interp.kernels.linear.fourier import Complex, ComplexParams, Fourier, FourierParams
from luci_interp.kernels.movement.concat import Pack, PackParams
from luci_interp.loaders.torch.node import AtenNode, Held, Size
from luci_interp.loaders.torch.operators.indexing import select
from luci_interp.loaders.torch.registry import maps


@maps("complex")
def from_parts(node: AtenNode, real: Held, imaginary: Held) -> Held:
    return node.emit(Complex, real, imaginary, params=ComplexParams(node.type), to=node.type)


@maps("view_as_complex")
def from_pairs(node: AtenNode, x: Held) -> Held:
    return from_parts(node, select(node, x, -1, 0), select(node, x, -1, 1))


@maps("polar")
def from_polar(node: AtenNode, size: Held, angle: Held) -> Held:
    units = (node.emit(kernel, angle) for kernel in (unary.Cos, unary.Sin))
    return from_parts(node, *(node.emit(binary.Mul, size, each) for each in units))


@maps("view_as_real")
def to_pairs(node: AtenNode, x: Held) -> Held:
    parts = (node.emit(kernel, x, to=node.type) for kernel in (unary.Real, unary.Imag))
    return node.emit(Pack, *parts, params=PackParams(axis=-1))


def _transform(
    node: AtenNode,
    x: Held,
    axes: list[int],
    scaling: int,
    inverse: bool,
    onesided: bool,
    length: Size | None = None,
) -> Held:
    """torch's codes 0, 1 and 2 divide by 1, by the root of the number of points, and by that."""
    params = FourierParams(tuple(axes), node.type, inverse, onesided, scaling / 2)
    size = None if length is None else node.typed(length, DataType.INT64)
    return node.emit(Fourier, x, size, params=params, to=node.type)


@maps("_fft_r2c")
def of_real(node: AtenNode, x: Held, axes: list[int], scaling: int, onesided: bool) -> Held:
    return _transform(node, x, axes, scaling, False, onesided)


@maps("_fft_c2r")
def to_real(node: AtenNode, x: Held, axes: list[int], scaling: int, length: Size) -> Held:
    return _transform(node, x, axes, scaling, True, True, length)


@maps("_fft_c2c")
def of_complex(node: AtenNode, x: Held, axes: list[int], scaling: int, forward: bool) -> Held:
    return _transform(node, x, axes, scaling, not forward, False)
