"""What operators compute, a family to a folder. Knows no file format.

Each kernel class, its params class and what those are made of can be imported from here, or from
its family.
"""

from luci_interp.kernels.exports import exports_of

__getattr__, __dir__ = exports_of(__name__)
