from typing import Any

from luci_interp.core import ModelError, UnsupportedError
from luci_interp.kernels.common.gates import GateActivation, GateFunction
from luci_interp.kernels.recurrent import recurrent
from luci_interp.kernels.recurrent.dynamic_lstm import DynamicQuantizeLSTM
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps
from luci_interp.loaders.translation import KernelSpec

# The default alpha and beta of the functions that take them; None where there is no default.
_DEFAULTS: dict[GateFunction, tuple[float | None, ...]] = {
    GateFunction.AFFINE: (1.0, 0.0),
    GateFunction.LEAKY_RELU: (0.01,),
    GateFunction.THRESHOLDED_RELU: (1.0,),
    GateFunction.SCALED_TANH: (None, None),
    GateFunction.HARD_SIGMOID: (0.2, 0.5),
    GateFunction.ELU: (1.0,),
}


def _activations(node: OnnxNode) -> tuple[GateActivation, ...]:
    """Each function takes the next alpha and the next beta, if it has a use for them."""
    supplies = [iter(node.floats(f"activation_{name}", ())) for name in ("alpha", "beta")]
    activations = []
    for name in node.texts("activations", ()):
        if name.lower() not in tuple(GateFunction):
            raise UnsupportedError(f"the activation '{name}' is not supported")
        function = GateFunction(name.lower())
        values = []
        for supply, default in zip(supplies, _DEFAULTS.get(function, ())):
            if (value := next(supply, default)) is None:
                raise ModelError(f"the activation '{name}' lacks its alpha or beta")
            values.append(value)
        activations.append(GateActivation(function, *values))
    return tuple(activations)


def _options(node: OnnxNode) -> dict[str, Any]:
    return {
        "direction": node.choice("direction", recurrent.Direction, "forward"),
        "batch_first": node.opset >= 14 and node.flag("layout"),
        "hidden_size": node.int("hidden_size") if node.has("hidden_size") else None,
        "activations": _activations(node),
        "clip": node.float("clip", 0.0),
    }


@maps("RNN", since=7)
def rnn(node: OnnxNode) -> KernelSpec:
    options = _options(node)
    # The standard's own default names two activations, whatever the direction.
    if (
        options["direction"] != recurrent.Direction.BIDIRECTIONAL
        and len(options["activations"]) == 2
    ):
        options["activations"] = options["activations"][:1]
    return KernelSpec(recurrent.RNN, recurrent.RecurrentParams(**options))


@maps("GRU", since=7)
def gru(node: OnnxNode) -> KernelSpec:
    params = recurrent.GRUParams(
        **_options(node), linear_before_reset=node.flag("linear_before_reset")
    )
    return KernelSpec(recurrent.GRU, params)


def _lstm_params(node: OnnxNode) -> recurrent.LSTMParams:
    return recurrent.LSTMParams(**_options(node), couples_gates=node.flag("input_forget", False))


@maps("LSTM", since=7)
def lstm(node: OnnxNode) -> KernelSpec:
    return KernelSpec(recurrent.LSTM, _lstm_params(node))


@maps("DynamicQuantizeLSTM", domain=MICROSOFT)
def dynamic_quantize_lstm(node: OnnxNode) -> KernelSpec:
    return KernelSpec(DynamicQuantizeLSTM, _lstm_params(node))
