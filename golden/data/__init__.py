"""A model's inputs: generated to suit their use, or read from users' files."""

from luci_interp.golden.data.named import read_named_arrays
from luci_interp.golden.data.opening import Inputs, input_files, open_samples
from luci_interp.golden.data.samples import DataOptions, Sample, Samples
from luci_interp.golden.data.shapes import has_open_axes
from luci_interp.golden.data.writing import save_samples

__all__ = [
    "DataOptions",
    "Inputs",
    "Sample",
    "Samples",
    "has_open_axes",
    "input_files",
    "open_samples",
    "read_named_arrays",
    "save_samples",
]
