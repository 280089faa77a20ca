from typing import Any

from luci_interp.core import UnsupportedError
from luci_interp.kernels.common.fused import Activation
from luci_interp.kernels.recurrent import sequence_lstm, sequence_rnn
from luci_interp.kernels.recurrent.basic_lstm import BasicLSTM
from luci_interp.kernels.recurrent.circle_gru import CircleGRU, CircleGRUParams
from luci_interp.kernels.recurrent.lstm_layer import SequenceLSTMParams
from luci_interp.kernels.recurrent.stateful import SequenceParams
from luci_interp.kernels.recurrent.svdf import SVDF, SVDFParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec

_FULL_KERNEL, _BASIC_KERNEL = 0, 1
_INTERMEDIATES_OF_8BIT_GATES = 12


def _sequence_options(node: CircleNode, table: str) -> dict[str, Any]:
    """The tables of one-step and one-way operators lack the options that they have no use for."""
    options = node.options(table)
    return {
        "activation": node.activation(table),
        "time_major": bool(getattr(options, "timeMajor", True)),
        "asymmetric_inputs": bool(options.asymmetricQuantizeInputs),
        "merges_outputs": bool(getattr(options, "mergeOutputs", False)),
    }


@maps("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(node: CircleNode) -> KernelSpec:
    table = "RNNOptions" if node.operator == "RNN" else "SequenceRNNOptions"
    return KernelSpec(
        sequence_rnn.UnidirectionalSequenceRNN, SequenceParams(**_sequence_options(node, table))
    )


@maps("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(node: CircleNode) -> KernelSpec:
    options = _sequence_options(node, "BidirectionalSequenceRNNOptions")
    return KernelSpec(sequence_rnn.BidirectionalSequenceRNN, SequenceParams(**options))


def _lstm_params(node: CircleNode, table: str) -> SequenceLSTMParams:
    if len(node.intermediates) == _INTERMEDIATES_OF_8BIT_GATES:
        raise UnsupportedError("the integer LSTM with 8-bit gates (8x8_8) is not supported")
    declared = [node.info(index).type for index in node.intermediates]
    inner = [kind.quantization if kind else None for kind in declared]
    return SequenceLSTMParams(
        **_sequence_options(node, table),
        cell_clip=node.options(table).cellClip,
        projection_clip=node.options(table).projClip,
        inner_scales=tuple(each.scale[0] if each else 0.0 for each in inner),
        hidden_zero_point=inner[-1].zero_point[0] if inner and inner[-1] else 0,
    )


@maps("LSTM")
def lstm(node: CircleNode) -> KernelSpec:
    params, kernel = _lstm_params(node, "LSTMOptions"), node.options("LSTMOptions").kernelType
    if kernel == _FULL_KERNEL:
        return KernelSpec(sequence_lstm.UnidirectionalSequenceLSTM, params)
    if kernel != _BASIC_KERNEL:
        raise UnsupportedError(f"kernel type {kernel} is not supported")
    if params.activation != Activation.TANH or params.cell_clip or params.projection_clip:
        raise UnsupportedError("the basic kernel is defined only with tanh and without clips")
    return KernelSpec(BasicLSTM)


@maps("UNIDIRECTIONAL_SEQUENCE_LSTM")
def unidirectional_lstm(node: CircleNode) -> KernelSpec:
    params = _lstm_params(node, "UnidirectionalSequenceLSTMOptions")
    return KernelSpec(sequence_lstm.UnidirectionalSequenceLSTM, params)


@maps("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(node: CircleNode) -> KernelSpec:
    params = _lstm_params(node, "BidirectionalSequenceLSTMOptions")
    return KernelSpec(sequence_lstm.BidirectionalSequenceLSTM, params)


@maps("SVDF")
def svdf(node: CircleNode) -> KernelSpec:
    options, activation = node.options("SVDFOptions"), node.activation("SVDFOptions")
    params = SVDFParams(options.rank, activation, bool(options.asymmetricQuantizeInputs))
    return KernelSpec(SVDF, params)


@maps("GRU")
def gru(node: CircleNode) -> KernelSpec:
    options, activation = node.options("GRUOptions"), node.activation("GRUOptions")
    if activation not in (Activation.NONE, Activation.TANH):
        raise UnsupportedError(f"fused activation {activation.name} is not supported")
    params = CircleGRUParams(bool(options.timeMajor), bool(options.returnSequences))
    return KernelSpec(CircleGRU, params)
