"""Each element of the result comes from the same place in the operands."""

from luci_interp.kernels.exports import exports_of

__getattr__, __dir__ = exports_of(__name__)
