from luci_interp.core import UnsupportedError
from luci_interp.kernels.linear.fully_connected import FullyConnected, FullyConnectedParams
from luci_interp.kernels.linear.matmul import MatMul, MatMulParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.circle.schema import enum_names
from luci_interp.loaders.translation import KernelSpec

_WEIGHT_FORMATS = enum_names("FullyConnectedOptionsWeightsFormat")


@maps("FULLY_CONNECTED")
def fully_connected(node: CircleNode) -> KernelSpec:
    options = node.options("FullyConnectedOptions")
    weights_format = _WEIGHT_FORMATS.get(options.weightsFormat, options.weightsFormat)
    if weights_format not in ("DEFAULT", "SHUFFLED4x16INT8"):
        raise UnsupportedError(f"weights format {weights_format} is not supported")
    params = FullyConnectedParams(
        node.activation("FullyConnectedOptions"),
        options.keepNumDims,
        options.asymmetricQuantizeInputs,
        shuffled_weights=weights_format != "DEFAULT",
    )
    return KernelSpec(FullyConnected, params)


@maps("BATCH_MATMUL")
def batch_matmul(node: CircleNode) -> KernelSpec:
    options = node.options("BatchMatMulOptions")
    params = MatMulParams(options.adjointLhs, options.adjointRhs, options.asymmetricQuantizeInputs)
    return KernelSpec(MatMul, params)
