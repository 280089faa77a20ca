"""Attention and rotary embeddings."""

from luci_interp.kernels.exports import exports_of

__getattr__, __dir__ = exports_of(__name__)
