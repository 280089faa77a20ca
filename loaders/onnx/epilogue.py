"""The activation attributes of onnxruntime's fused operators."""

from collections.abc import Sequence

from luci_interp.core import ModelError, UnsupportedError
from luci_interp.kernels.common.gates import GateActivation, GateFunction
from luci_interp.kernels.linear.fused_products import Epilogue

_VALUE_COUNTS = {
    **dict.fromkeys(("", "Relu", "Tanh", "Sigmoid", "Softplus", "Softsign"), 0),
    **dict.fromkeys(("LeakyRelu", "ThresholdedRelu", "Elu"), 1),
    **dict.fromkeys(("Clip", "HardSigmoid", "ScaledTanh", "Selu"), 2),
}


def make_epilogue(activation: str, values: Sequence[float]) -> Epilogue:
    """From an operator's name and its attributes' values, in their order."""
    if activation not in _VALUE_COUNTS:
        raise UnsupportedError(f"fused activation '{activation}' is not supported")
    if len(values) < _VALUE_COUNTS[activation]:
        raise ModelError(f"fused {activation} needs {_VALUE_COUNTS[activation]} parameters")
    if not activation:
        return Epilogue()
    if activation == "Clip":
        return Epilogue(bounds=(values[0], values[1]))
    if activation == "Selu":
        return Epilogue(GateActivation(GateFunction.ELU, values[0]), gain=values[1])
    return Epilogue(GateActivation(GateFunction(activation.lower()), *values[:2]))
