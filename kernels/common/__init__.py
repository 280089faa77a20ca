"""What several families share: operand checks, windows, activations and integer arithmetic."""

from luci_interp.kernels.exports import exports_of

__getattr__, __dir__ = exports_of(__name__)
