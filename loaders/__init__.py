"""All that reads, cuts or writes a model file. Loaders only translate; kernels compute."""

from luci_interp.loaders.detect import ModelSource, load

__all__ = ["ModelSource", "load"]
