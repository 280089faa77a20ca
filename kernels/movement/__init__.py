"""Elements are rearranged, repeated or left out, in a way that does not depend on them."""

from luci_interp.kernels.exports import exports_of

__getattr__, __dir__ = exports_of(__name__)
