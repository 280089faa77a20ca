"""Many elements give one: sums, extremes, ranks and pools."""

from luci_interp.kernels.exports import exports_of

__getattr__, __dir__ = exports_of(__name__)
