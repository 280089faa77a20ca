"""Conversions to and from codes, and operators that take their scales as operands."""

from luci_interp.kernels.exports import exports_of

__getattr__, __dir__ = exports_of(__name__)
