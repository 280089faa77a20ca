"""All that reads, cuts or writes a model file. Loaders only translate; kernels compute."""

from luci_interp.loaders.detect import FORMATS, ModelSource, format_of, load

__all__ = ["FORMATS", "ModelSource", "format_of", "load"]
