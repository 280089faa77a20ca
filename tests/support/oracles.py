"""Other runtimes, as the source of expected values."""

from luci_interp.golden.runtimes.base import Settings
from luci_interp.golden.runtimes.isolated import Isolated
from luci_interp.golden.runtimes.registry import RUNTIMES


def _open(runtime, model, wanted):
    return runtime.open(model, wanted or model.graph.outputs, Settings(model.arithmetic))


def in_onnxruntime(model, wanted=None):
    return _open(RUNTIMES["onnxruntime"], model, wanted)


def in_litert(model, wanted=None):
    """In a child process, since some legal models crash it."""
    return _open(Isolated(RUNTIMES["litert"].as_reference(), 300), model, wanted)
